"""The published studies, which also show that folders of format version 1 still open."""

import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from statorbench.benchmarks import report_study
from statorbench.benchmarks.comparisons import published_for
from statorbench.benchmarks.published import BUILT_IN, Figure
from statorbench.benchmarks.reports.figures import lines_against
from statorbench.benchmarks.reports.tables import cost_table

RESULTS = Path(__file__).parents[2] / "results"
FOLDERS = sorted(file.parent.name for file in RESULTS.glob("*/study.json"))
CLAIMS = runpy.run_path(str(RESULTS / "claims.py"))
analysis = CLAIMS["analysis"]


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("name", FOLDERS)
def test_each_report_is_made_again_from_what_is_committed(name, tmp_path):
    made = shutil.ignore_patterns("report.*", "*.csv", "*.tex")
    again = report_study(shutil.copytree(RESULTS / name, tmp_path / name, ignore=made)).folder
    assert (again / "report.md").read_text("utf-8") == (RESULTS / name / "report.md").read_text("utf-8")
    pd.testing.assert_frame_equal(
        pd.read_csv(again / "results.csv"), pd.read_csv(RESULTS / name / "results.csv")
    )


@pytest.mark.parametrize("name", FOLDERS)
def test_each_study_is_whole(name):
    assert set(pd.read_csv(RESULTS / name / "results.csv")["status"]) == {"ok"}


def test_each_figure_of_the_papers_stands_beside_a_measured_one():
    experiments = {"Figure 5a": "Six classes", "Figure 5b": "Sixteen classes"}
    figures = pd.read_csv(BUILT_IN["papers"], dtype=str, keep_default_na=False).to_dict("records")
    assert len(figures) == 190
    for cells in figures:
        figure = Figure(
            **{key: value for key, value in cells.items() if value and key in Figure.model_fields}
        )
        study = "skowron-paper" if cells["learner"].startswith("skowron") else "bi-resnet-paper"
        scores = analysis(study, experiments.get(cells["table"], cells["table"])).scores.values()
        beside = [score for score in scores if published_for(score.row, [figure.model_dump()])]
        assert any(figure.accuracy_percent in score.published for score in beside), cells


@pytest.mark.parametrize(
    ("key", "panels", "line", "points"),
    [
        ("noise", ["10 ms, -1 dB"], "bi-resnet n=1", {"per-channel": 1, "per-window": 1}),
        (
            "intra_links",
            ["10 ms, -1 dB", "10 ms, -1 dB, noise=per-window"],
            "bi-resnet",
            {n: n for n in range(5)},
        ),
    ],
)
def test_a_line_in_a_figure_names_the_settings_that_it_holds_fixed(key, panels, line, points):
    drawn = lines_against(analysis("bi-resnet-paper", "Table VIII"), key)
    assert list(drawn) == panels
    contender, scores = next(iter(drawn[panels[0]].items()))
    assert (str(contender), {tick: score.row.intra_links for tick, score in scores.items()}) == (line, points)


def test_a_training_time_is_that_of_the_one_machine_named_beside_it():
    (contender, condition), score = next(iter(analysis("bi-resnet-paper", "Table IX").scores.items()))
    times = [("GPU", 2), ("Core (avx2)", 200), ("GPU", 4)]
    cells = [score.cells[0] | {"hardware": name, "train_s": seconds} for name, seconds in times]
    table = cost_table({contender: replace(score, cells=cells)}, condition)
    row = dict(zip(table.columns, table.rows[0], strict=True))
    assert (row["training (s)"], row["trained on"]) == ("3.0", "GPU")


def test_the_verdicts_quote_the_figures_of_the_claims_script():
    lines = CLAIMS["figures"]()
    text = " ".join((RESULTS / "README.md").read_text("utf-8").split())
    assert lines
    assert [line for line in lines if line[1] not in text] == []
