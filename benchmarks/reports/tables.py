"""The tables of a classification experiment."""

from collections.abc import Iterator
from statistics import mode

import numpy as np

from statorbench.benchmarks.comparisons import Comparison, Condition, Contender, Difference, Score
from statorbench.benchmarks.reports.markup import Table
from statorbench.benchmarks.statistics import Estimate

MOST_COLUMNS = 6


def _wide(
    caption: str, corner: str, cells: dict[tuple[str, str], str], columns: list[str]
) -> Iterator[Table]:
    """Lay cells out by (row, column), in as many tables as it takes to fit a page."""
    used = [column for column in columns if any(column == found for _, found in cells)]
    for part in np.array_split(used, -(-len(used) // MOST_COLUMNS)) if used else []:
        names = dict.fromkeys(row for row, _ in cells)
        rows = [[name, *(cells.get((name, column), "") for column in part)] for name in names]
        yield Table(caption, [corner, *part], [row for row in rows if any(row[1:])])
        caption = "Continued."


def _with_interval(estimate: Estimate) -> str:
    low, high = estimate.interval()
    return f"{100 * estimate.value:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def score_tables(comparison: Comparison) -> Iterator[Table]:
    cells = {
        (str(contender), str(condition)): _with_interval(score.estimate)
        + (f" [{' or '.join(f'{figure:g}' for figure in score.published)}]" if score.published else "")
        for (contender, condition), score in comparison.scores.items()
    }
    caption = f"{comparison.metric.replace('_', ' ').capitalize()} in %, with its 95% interval."
    if any(score.published for score in comparison.scores.values()):
        caption += " In square brackets: the published figure, measured by others on their own recordings."
    return _wide(caption, "learner", cells, list(map(str, comparison.conditions)))


def family_tables(comparison: Comparison) -> Iterator[Table]:
    cells = {}
    for (contender, condition), score in comparison.scores.items():
        estimate, crossed = comparison.family_scores(score)
        cells[str(contender), str(condition)] = f"{_with_interval(estimate)}; {100 * crossed:.2f}"
    caption = (
        f"Accuracy in % when classes are merged into {', '.join(comparison.experiment.families)} and the rest; "
        "then the % of all windows that belong to one of those and were given to another."
    )
    return _wide(caption, "learner", cells, list(map(str, comparison.conditions)))


def difference_tables(comparison: Comparison, differences: list[Difference]) -> Iterator[Table]:
    cells = {
        (f"{each.first} minus {each.second}", str(each.condition or "mean")): (
            f"{100 * each.value:+.1f} ({100 * each.low:+.1f} to {100 * each.high:+.1f}) {each.verdict}"
        )
        for each in differences
    }
    caption = f"Paired differences in points. These {len(differences)} intervals hold together at 95%."
    return _wide(caption, "pair", cells, ["mean", *map(str, comparison.conditions)])


def rank_table(comparison: Comparison) -> Table:
    rows = [[learner, f"{rank:.2f}"] for learner, rank in comparison.ranks().items()]
    caption = "Mean rank across the grid; 1 is the best. A rank ignores the intervals."
    return Table(caption, ["learner", "mean rank"], rows)


def cost_table(scores: dict[Contender, Score], condition: Condition) -> Table:
    rows = []
    for contender, score in scores.items():
        rates = sorted({cell["settings"].get("learning_rate") for cell in score.cells} - {None})
        # A study can move between machines, and a mean over two of them would be true of neither.
        hardware = mode(cell["hardware"] for cell in score.cells)
        train_s = np.mean([cell["train_s"] for cell in score.cells if cell["hardware"] == hardware])
        rows.append(
            [
                contender,
                f"{parameters:,}" if (parameters := score.costs["parameters"]) else "",
                *(
                    f"{score.costs[level]:.3g}" if level in score.costs else ""
                    for level in ("p50_ms", "p99_ms")
                ),
                f"{train_s:.1f}",
                hardware.partition(" (")[0],
                ", ".join(f"{rate:g}" for rate in rates),
            ]
        )
    columns = ["learner", "parameters", "p50 (ms)", "p99 (ms)", "training (s)", "trained on", "learning rate"]
    return Table(f"Costs at {condition}. Latency is for one window on one thread.", columns, rows)
