import shutil
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from statorbench.benchmarks import report_study, run_study
from statorbench.benchmarks.reports.markup import Table
from statorbench.recordings import write_dataset

pytestmark = pytest.mark.usefixtures("in_process")
AWKWARD = ("<script>", "=1+1", "a_b%", "../x", "$\\frac{$")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@given(st.text("ab_*`[]()<>|&;#!\\~$:-", min_size=1, max_size=12))
def test_any_text_stays_text_in_a_table(text):
    page = Page(MarkdownIt("commonmark").enable("table").render(Table("", ["h"], [[text]]).to_markdown()))
    assert page.tags == ["table", "thead", "tr", "th", "tbody", "tr", "td"]
    assert "".join(page.texts).split() == ["h", text]


def test_awkward_names_stay_text_everywhere(bench, make_dataset):
    data = make_dataset(50, labels=AWKWARD)
    write_dataset("=2+2.h5", data.header, data.pieces())
    variants = {name: {"trees": 5 + index} for index, name in enumerate(AWKWARD)}
    keys = {"dataset": "=2+2.h5", "learners": ["sequence"], "title": "</title><script>", "variants": variants}
    run_study(bench.study(name="s.toml", **keys, experiments=[{"name": "../../<script>"}]), "deep/out")

    out = bench.folder / "deep/out"
    page = Page((out / "report.html").read_text())
    assert "script" not in page.tags
    assert all(f"sequence, {name}" in page.texts for name in AWKWARD)
    assert page.links
    assert all(link.startswith("data:image/png") for link in page.links)
    results = pd.read_csv(out / "results.csv")
    assert (set(results["dataset"]), "'=1+1" in set(results["variant"])) == ({"'=2+2"}, True)
    assert r"sequence, a\_b\% &" in (out / "tables.tex").read_text()
    assert {figure.parent for figure in bench.folder.rglob("*.png")} == {out / "figures"}


def test_the_report_is_made_again_from_its_folder_alone(bench, tmp_path_factory):
    Path("figures.csv").write_text(
        "From the paper\nLearner;Sample_Time_ms;Accuracy_Percent\n\nSequence;20;87,5\n"
    )
    grid = {"sample_time_ms": [1, 20]}
    run_study(bench.study(learners=["sequence", bench.learner()], grid=grid, published="figures.csv"), "out")
    text = Path("out/report.md").read_text()
    assert "50 Hz supply of data aliases to 0 Hz" in text
    assert text.count(r"\[87.5\]") == 1
    assert "better" not in text

    alone = shutil.move("out", tmp_path_factory.mktemp("alone"))
    Path("data.h5").unlink()
    for made in (*Path(alone).glob("*.csv"), *Path(alone).glob("report.*"), *Path(alone).glob("figures/*")):
        made.unlink()
    assert (report_study(alone).folder / "report.md").read_text() == text


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(("recipe", "kind"), [("seed = 0", "simulated"), ("", "recorded")])
def test_a_generated_file_is_listed_as_simulated(bench, make_dataset, recipe, kind):
    data = make_dataset(60, recipe=recipe)
    write_dataset("made.h5", data.header, data.pieces())
    run_study(bench.study(dataset="made.h5", learners=["sequence"]), "out")
    assert f"| made | {kind} |" in Path("out/report.md").read_text()
