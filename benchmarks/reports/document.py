"""Putting a report together, and drawing its figures."""

import base64
from pathlib import Path

import jinja2
import pandas as pd
from markdown_it import MarkdownIt

from statorbench.benchmarks.comparisons import Comparison, Difference
from statorbench.benchmarks.folder import Folder
from statorbench.benchmarks.kinds import KINDS, Kind
from statorbench.benchmarks.reports import context, figures, tables
from statorbench.benchmarks.reports.markup import Document, Table
from statorbench.benchmarks.results import Results
from statorbench.recordings.files import write_text
from statorbench.recordings.spreadsheets import write_csv

SUMMARY_COLUMNS = (
    *("experiment", "learner", "condition", "metric", "score", "low", "high", "seeds"),
    *("parameters", "latency_ms_p50", "published_percent"),
)
DIFFERENCE_COLUMNS = (
    "experiment",
    "first",
    "second",
    "condition",
    "value",
    "low",
    "high",
    "seeds",
    "verdict",
)


def write_all(folder: Folder) -> None:
    results, document = Results(folder), Document(folder.path)
    write_csv(results.table(), folder.path / "results.csv")
    document.heading(results.record.title, 1)
    context.write_warnings(document, results)
    summary, differences, detailed = [], [], set()
    for experiment in results.record.experiments:
        document.heading(experiment.name)
        document.paragraph(context.describe_experiment(experiment, results))
        comparison = Comparison(results, experiment)
        summary += _summary(comparison)
        if not comparison.scores:
            continue
        if experiment.kind != "classify":
            _write_kind(document, comparison, KINDS[experiment.kind])
            continue
        found = comparison.differences()
        differences += [_difference_line(experiment.name, each) for each in found]
        _write_scores(document, comparison, found)
        if (data := (experiment.dataset, experiment.test_dataset)) not in detailed:
            detailed.add(data)
            _write_details(document, comparison)
    context.write_method(document, results)

    write_csv(pd.DataFrame(summary, columns=list(SUMMARY_COLUMNS)), folder.path / "summary.csv")
    write_csv(pd.DataFrame(differences, columns=list(DIFFERENCE_COLUMNS)), folder.path / "differences.csv")
    _write_documents(document, results.record.title, folder.path)


def _summary(comparison: Comparison) -> list[tuple[object, ...]]:
    return [
        (
            *(comparison.experiment.name, str(contender), str(condition), comparison.metric),
            *(score.estimate.value, *score.estimate.interval(), len(score.estimate.by_seed)),
            *(str(score.costs["parameters"] or ""), score.costs.get("p50_ms")),
            " or ".join(f"{figure:g}" for figure in score.published),
        )
        for (contender, condition), score in comparison.scores.items()
    ]


def _difference_line(experiment: str, each: Difference) -> tuple[object, ...]:
    names = map(str, (each.first, each.second, each.condition or "mean"))
    return experiment, *names, each.value, each.low, each.high, each.seeds, each.verdict


def _write_scores(document: Document, comparison: Comparison, differences: list[Difference]) -> None:
    for table in tables.score_tables(comparison):
        document.table(table)
    varied = [
        key
        for key in comparison.experiment.grid
        if len({str(score.row.point[key]) for score in comparison.scores.values() if key in score.row.point})
        > 1
    ]
    for key in varied:
        figures.draw_against(comparison, key, document.figure(f"Accuracy against {key}"))
    if not varied or comparison.experiment.variants:
        figures.draw_scores(comparison, document.figure("Accuracy"))
    if comparison.experiment.families:
        for table in tables.family_tables(comparison):
            document.table(table)
    for table in tables.difference_tables(comparison, differences):
        document.table(table)
    if len(comparison.conditions) > 1 and len(comparison.leads()) > 1:
        document.table(tables.rank_table(comparison))


def _write_kind(document: Document, comparison: Comparison, kind: Kind) -> None:
    """Tabulate every seed and fold, and draw the first."""
    every, first = {}, {}
    for (contender, condition), score in comparison.scores.items():
        name = f"{contender}, {condition}" if len(comparison.conditions) > 1 else str(contender)
        first[name] = score.cells[0]["detail"]
        for cell in score.cells:
            seed, fold = cell["preparation"]["seed"], cell["preparation"]["fold"]
            every[f"{name}, seed {seed}{f', fold {fold}' if fold else ''}"] = cell["detail"]
    if rows := kind.rows(every):
        document.table(Table(kind.caption, list(rows[0]), [list(row.values()) for row in rows]))
    kind.draw(first, document.figure(comparison.experiment.kind))


def _write_details(document: Document, comparison: Comparison) -> None:
    """Costs, confusion and learning, at the first point of a dataset's first experiment."""
    condition = comparison.conditions[0]
    scores = {
        lead: comparison.scores[lead, condition]
        for lead in comparison.leads()
        if (lead, condition) in comparison.scores
    }
    if not scores:
        return
    document.table(tables.cost_table(scores, condition))
    figures.draw_costs(comparison, scores, condition, document.figure("Accuracy against size and latency"))
    figures.draw_confusion(scores, condition, document.figure("Confusion matrices"))
    if networks := {lead: score for lead, score in scores.items() if score.cells[0]["curve"]}:
        figures.draw_curves(comparison, networks, document.figure("Learning curves"))


def _write_documents(document: Document, title: str, folder: Path) -> None:
    for earlier in set(folder.glob("figures/[0-9][0-9]*-*.png")) - set(document.figures):
        earlier.unlink()
    text, latex = "\n\n".join(document.blocks) + "\n", "\n\n".join(document.latex_tables) + "\n"
    write_text(folder / "report.md", text)
    write_text(folder / "tables.tex", f"% Needs \\usepackage{{booktabs}}.\n\n{latex}")

    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse(text)
    for image in (child for token in tokens for child in token.children or () if child.type == "image"):
        picture = base64.b64encode((folder / str(image.attrs["src"])).read_bytes()).decode()
        image.attrs["src"] = f"data:image/png;base64,{picture}"
    template = jinja2.Template(
        Path(__file__).with_name("page.html.jinja").read_text("utf-8"), autoescape=True
    )
    body = parser.renderer.render(tokens, parser.options, {})
    write_text(folder / "report.html", template.render(title=title, body=body, latex=latex))
