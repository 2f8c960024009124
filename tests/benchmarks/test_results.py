"""The published studies, which also show that folders of format version 1 still open."""

import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

from statorbench.benchmarks import report_study
from statorbench.benchmarks.comparisons import published_for
from statorbench.benchmarks.folder import Folder
from statorbench.benchmarks.published import BUILT_IN, Figure

RESULTS = Path(__file__).parents[2] / "results"
FOLDERS = sorted(file.parent.name for file in RESULTS.glob("*/study.json"))


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("name", FOLDERS)
def test_each_report_is_made_again_from_what_is_committed(name, tmp_path):
    made = shutil.ignore_patterns("report.*", "*.csv", "*.tex")
    again = report_study(shutil.copytree(RESULTS / name, tmp_path / name, ignore=made)).folder
    assert (again / "report.md").read_text("utf-8") == (RESULTS / name / "report.md").read_text("utf-8")
    pd.testing.assert_frame_equal(
        pd.read_csv(again / "results.csv"), pd.read_csv(RESULTS / name / "results.csv")
    )


def test_each_figure_of_the_papers_has_its_cell():
    rows = [
        row
        for name in ("bi-resnet-paper", "skowron-paper")
        for row in Folder(RESULTS / name).read_study().rows
    ]
    experiments = {"Figure 5a": "Six classes", "Figure 5b": "Sixteen classes"}
    figures = pd.read_csv(BUILT_IN["papers"], dtype=str, keep_default_na=False).to_dict("records")
    assert len(figures) == 190
    for cells in figures:
        figure = Figure(
            **{key: value for key, value in cells.items() if value and key in Figure.model_fields}
        )
        own = [row for row in rows if row.experiment == experiments.get(cells["table"], cells["table"])]
        assert any(published_for(row, [figure.model_dump()]) for row in own), cells


def test_the_verdicts_quote_the_figures_of_the_claims_script():
    claims = runpy.run_path(str(RESULTS / "claims.py"))
    lines = [*claims["paired_differences"](), *claims["rank_correlations"]()]
    text = " ".join((RESULTS / "README.md").read_text("utf-8").split())
    assert lines
    assert [line for line in lines if line[1] not in text] == []
