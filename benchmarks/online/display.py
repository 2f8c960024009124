"""The table and the figure of on-line studies, from their results alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from statorbench.recordings.files import StrPath

Results = Mapping[str, Mapping[str, Any]]
RULES = {"chosen": "chosen on validation runs", "first_output": "first output"}
PAPER_DETECTION_MS = 20  # Skowron et al., for five shorted turns


def online_rows(results: Results) -> list[dict[str, str]]:
    """Return two rows of text for each named result: its chosen alarm, and one raised by any first output."""
    return [_row(name, result, rule) for name, result in results.items() for rule in RULES]


def _row(name: str, result: Mapping[str, Any], rule: str) -> dict[str, str]:
    point = result[rule]
    low, high = point["false_alarms_interval"]
    return {
        "Model": name,
        "Alarm": f"{RULES[rule]}: {point['threshold']:g} for {point['persistence_ms']:g} ms",
        "Detection, ms": _times(point["detection_ms"]),
        "Classification, ms": _times(point["classification_ms"]),
        "Missed": f"{point['missed']} of {result['faults']}",
        "False alarms an hour": f"{_rate(point['false_alarms_per_hour'])} ({_rate(low)} to {_rate(high)})",
        "Healthy hours": f"{result['healthy_hours']:.3g}",
    }


def _times(quartiles: Sequence[float | None]) -> str:
    low, median, high = ("never" if value is None else f"{value:.0f}" for value in quartiles)
    return median if quartiles[0] is None else f"{median} ({low} to {high})"


def _rate(per_hour: float) -> str:
    return f"{per_hour:.0f}" if per_hour >= 10 else f"{per_hour:.2g}"


def plot_online(results: Results, path: StrPath) -> None:
    """Draw median detection time and missed faults against false alarms, on the test runs."""
    from statorbench.recordings.style import figure

    with figure(path, 9, 4) as drawn:
        delay, missed = drawn.subplots(1, 2, sharex=True)
        for index, (name, result) in enumerate(results.items()):
            colour, front = f"C{index}", _front(result["trade_off"])
            for points, style in (
                (result["trade_off"], {"marker": ".", "linestyle": "", "alpha": 0.25}),
                (front, {"marker": ".", "drawstyle": "steps-post", "label": name}),
                ([result["chosen"]], {"marker": "*", "markersize": 13, "markeredgecolor": "black"}),
            ):
                rates = [point["false_alarms_per_hour"] for point in points]
                medians = [point["detection_ms"][1] or float("nan") for point in points]
                delay.plot(rates, medians, color=colour, **style)
                missed.plot(
                    rates,
                    [100 * point["missed"] / result["faults"] for point in points],
                    color=colour,
                    **style,
                )
        delay.axhline(PAPER_DETECTION_MS, color="0.4", linestyle=":", label="Skowron et al.'s bound")
        delay.plot(
            [],
            [],
            "*",
            color="white",
            markersize=11,
            markeredgecolor="black",
            label="chosen on validation runs",
        )
        delay.set_xscale("symlog", linthresh=1, linscale=0.5)
        delay.set(yscale="log", ylabel="Median detection time (ms)")
        delay.set_xlim(-0.2, 1.5 * max(10, delay.dataLim.x1))
        missed.set(ylabel="Missed faults (%)", ylim=(-3, 103))
        for axis in (delay.xaxis, delay.yaxis):
            axis.set_major_formatter("{x:g}")
        delay.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
        drawn.supxlabel("False alarms an hour", fontsize="medium")
        drawn.legend(*delay.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)


def _front(points: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Return the alarms than which no other is both quieter and faster."""
    front: list[Mapping[str, Any]] = []
    detecting = [point for point in points if point["detection_ms"][1] is not None]
    for point in sorted(detecting, key=lambda point: (point["false_alarms"], point["detection_ms"][1])):
        if not front or point["detection_ms"][1] < front[-1]["detection_ms"][1]:
            front.append(point)
    return front
