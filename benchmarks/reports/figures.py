"""The figures of a classification experiment."""

import itertools
import math
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from statorbench.benchmarks.comparisons import Comparison, Condition, Contender, Score
from statorbench.benchmarks.results import confusion
from statorbench.recordings.style import PALETTE, figure

AXIS_NAMES = {"sample_time_ms": "sample time (ms)", "snr_db": "SNR (dB)", "intra_links": "intra-links n"}
MARKERS = "osD^vP<>Xph*"
MOST_PANELS, MOST_CLASSES_WRITTEN = 12, 16
LEGEND_COLUMNS = 24  # a wider legend squeezes the plot


def _look(comparison: Comparison, learner: str) -> dict[str, Any]:
    index = comparison.experiment.learners.index(learner)
    return {"color": PALETTE[index % len(PALETTE)], "marker": MARKERS[index % len(MARKERS)]}


def _metric(comparison: Comparison) -> str:
    return f"{comparison.metric.replace('_', ' ')} (%)"


def _percent(score: Score) -> tuple[float, list[list[float]]]:
    """Return the score, and its distances to the ends of its interval."""
    value, (low, high) = score.estimate.value, score.estimate.interval()
    return 100 * value, [[100 * max(value - low, 0)], [100 * max(high - value, 0)]]


def _layout(count: int, most_columns: int) -> tuple[int, int]:
    rows = math.ceil(count / most_columns)
    return rows, math.ceil(count / rows)


def _panels(drawn: Figure, count: int, most_columns: int, **options: Any) -> list[Any]:
    axes = list(drawn.subplots(*_layout(count, most_columns), squeeze=False, **options).flat)
    for unused in axes[count:]:
        unused.remove()
    return axes[:count]


def _legend(drawn: Figure) -> None:
    lines: dict[Any, Any] = {line.get_label(): line for axis in drawn.axes for line in axis.containers}
    names = [textwrap.fill(name, LEGEND_COLUMNS, break_on_hyphens=False) for name in lines]
    drawn.legend(lines.values(), names, loc="outside right center", frameon=False)


def _variant_without(variant: str, key: str) -> str:
    return "; ".join(part for part in variant.split("; ") if not part.startswith(f"{key}="))


def _without(contender: Contender, key: str) -> Contender:
    links = None if key == "intra_links" else contender.intra_links
    return Contender(contender.learner, links, _variant_without(contender.variant, key))


def lines_against(comparison: Comparison, key: str) -> dict[str, dict[Contender, dict[Any, Score]]]:
    """Return the scores by panel, line and value of `key`. Nothing else changes along a learner's one line."""
    leads = {_without(lead, key) for lead in comparison.leads()}
    panels: dict[str, dict[Contender, dict[Any, Score]]] = defaultdict(lambda: defaultdict(dict))
    for (contender, condition), score in comparison.scores.items():
        if key in score.row.point and (line := _without(contender, key)) in leads:
            parts = condition._replace(variant=_variant_without(condition.variant, key)).parts()
            named = zip(Condition._fields, parts, strict=True)
            title = ", ".join(part for field, part in named if part and field != key)
            panels[title][line].setdefault(_tick(score.row.point[key]), score)
    return panels


def draw_against(comparison: Comparison, key: str, path: Path) -> None:
    """Draw the score against one key of the grid, with a panel for each value of the data's other keys."""
    panels = lines_against(comparison, key)
    ticks = sorted(
        dict.fromkeys(tick for panel in panels.values() for line in panel.values() for tick in line),
        key=lambda tick: math.inf if isinstance(tick, str) else tick,
    )
    shown = list(panels.items())[:MOST_PANELS]
    rows, columns = _layout(len(shown), 3)
    with figure(path, 2 + 3.6 * columns + (columns == 1), 0.3 + 3.2 * rows) as drawn:
        for axis, (title, lines) in zip(_panels(drawn, len(shown), 3, sharey=True), shown, strict=True):
            for place, (contender, line) in enumerate(lines.items()):
                at = [index for index, tick in enumerate(ticks) if tick in line]
                values, errors = zip(*(_percent(line[ticks[index]]) for index in at), strict=True)
                nudged = np.add(at, 0.02 * (place - (len(lines) - 1) / 2))
                look = _look(comparison, contender.learner)
                axis.errorbar(nudged, values, np.hstack(errors), label=str(contender), elinewidth=0.7, **look)
            axis.set_xticks(
                range(len(ticks)), [tick if isinstance(tick, str) else f"{tick:g}" for tick in ticks]
            )
            axis.set(title=title, xlabel=AXIS_NAMES.get(key, key))
        drawn.supylabel(_metric(comparison), fontsize="medium")
        _legend(drawn)


def _tick(value: Any) -> Any:
    return " ".join(map(str, value)) if isinstance(value, list) else value


def draw_scores(comparison: Comparison, path: Path) -> None:
    """Draw each contender's score and interval, with a panel for each condition."""
    conditions, contenders = comparison.conditions[:MOST_PANELS], comparison.contenders
    rows, columns = _layout(len(conditions), 3)
    with figure(path, 2.5 + 3 * columns, rows * (0.9 + 0.24 * len(contenders))) as drawn:
        for axis, condition in zip(
            _panels(drawn, len(conditions), 3, sharex=True, sharey=True), conditions, strict=True
        ):
            for place, contender in enumerate(contenders):
                if score := comparison.scores.get((contender, condition)):
                    value, error = _percent(score)
                    axis.errorbar(value, place, xerr=error, **_look(comparison, contender.learner))
            axis.set_yticks(range(len(contenders)), list(map(str, contenders)))
            axis.set(title=str(condition), xlabel=_metric(comparison), ylim=(len(contenders) - 0.5, -0.5))
            axis.tick_params(labelbottom=True)


def pareto_front(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Return the (cost, score) points that no cheaper one equals or beats."""
    front: list[tuple[float, float]] = []
    for cost, value in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or value > front[-1][1]:
            front.append((cost, value))
    return front


def draw_costs(
    comparison: Comparison, scores: dict[Contender, Score], condition: Condition, path: Path
) -> None:
    costs = {"parameters": "parameters", "p50_ms": "latency at batch 1 on one thread (ms)"}
    with figure(path, 9.5, 3.8) as drawn:
        for axis, (cost, name) in zip(drawn.subplots(1, 2, sharey=True), costs.items(), strict=True):
            points = []
            for contender, score in scores.items():
                if amount := score.costs.get(cost):
                    value, error = _percent(score)
                    look = _look(comparison, contender.learner)
                    axis.errorbar(
                        amount, value, error, label=str(contender), linestyle="", elinewidth=0.7, **look
                    )
                    points.append((amount, value))
            if points:
                decades = np.log10([min(points)[0] / 1.2, max(points)[0] * 1.2])
                left, right = 10 ** np.floor(decades[0]), 10 ** np.ceil(decades[1])
                front = pareto_front(points)
                front.append((right, front[-1][1]))  # so that a front of one point shows too
                axis.step(*zip(*front, strict=True), where="post", color="0.6", zorder=1)
                axis.set(xscale="log", xlim=(left, right))
            axis.xaxis.set_major_formatter(EngFormatter() if cost == "parameters" else "{x:,.10g}")
            axis.xaxis.set_minor_formatter("")
            axis.set_xlabel(name)
        drawn.axes[0].set_ylabel(_metric(comparison))
        drawn.suptitle(f"{condition}. The grey line is the Pareto front.", fontsize="medium")
        _legend(drawn)


def draw_confusion(scores: dict[Contender, Score], condition: Condition, path: Path) -> None:
    labels = next(iter(scores.values())).cells[0]["labels"]
    most_columns, side = (4, 2.9) if len(labels) <= 8 else (3, 4)
    rows, columns = _layout(len(scores), most_columns)
    with figure(path, 0.6 + side * columns, 0.8 + side * rows) as drawn:
        for axis, (contender, score) in zip(
            _panels(drawn, len(scores), most_columns), scores.items(), strict=True
        ):
            counts = np.sum([confusion(cell) for cell in score.cells], axis=0)
            shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
            axis.imshow(shares, cmap="Blues", vmin=0, vmax=100)
            if len(labels) <= MOST_CLASSES_WRITTEN:
                for true, said in np.argwhere(shares >= 0.5):
                    ink = "white" if shares[true, said] > 60 else "black"
                    axis.text(
                        said, true, f"{shares[true, said]:.0f}", ha="center", va="center", color=ink, size=7
                    )
            axis.set_xticks(range(len(labels)), labels, rotation=90, size=7)
            axis.set_yticks(range(len(labels)), labels, size=7)
            axis.set_title(str(contender))
            axis.grid(False)
        title = f"{condition}. Rows: true class. Columns: answer, in % of the row."
        drawn.suptitle(title, fontsize="medium", wrap=True)


def draw_curves(comparison: Comparison, scores: dict[Contender, Score], path: Path) -> None:
    """Draw the learning curves of the first seed and fold."""
    quantities = ("train_loss", "validation_loss", "validation_accuracy")
    with figure(path, 11, 3.4) as drawn:
        axes = drawn.subplots(1, len(quantities))
        for (axis, quantity), (contender, score) in itertools.product(
            zip(axes, quantities, strict=True), scores.items()
        ):
            curve = pd.DataFrame(score.cells[0]["curve"])
            look = _look(comparison, contender.learner)
            axis.errorbar(curve["epoch"], curve[quantity], label=str(contender), markersize=3, **look)
            axis.set(
                xlabel="epoch", title=quantity.replace("_", " ").replace("accuracy", "accuracy, balanced")
            )
            axis.locator_params("x", integer=True)
        _legend(drawn)
