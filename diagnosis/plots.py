"""Drawing diagnoses: what was measured above what the model made of it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from statorbench.diagnosis.alarms import UNDETERMINED, fault_probability
from statorbench.diagnosis.survey import sequences
from statorbench.diagnosis.verdicts import Diagnosis
from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath, check_output
from statorbench.recordings.style import figure

MOST_FILES = 24
MOST_LABELS = 12


def check_plot(path: StrPath, files: int, *, force: bool) -> None:
    """Refuse a plot that can't be drawn. Call it before long work."""
    if not 0 < files <= MOST_FILES:
        raise InputError(f"{path}: one plot holds 1 to {MOST_FILES} files, not {files}.")
    check_output(path, force=force)


def plot_diagnoses(diagnoses: Sequence[Diagnosis], path: StrPath, *, force: bool = False) -> None:
    """Draw each diagnosis's currents, unbalance and timeline, two side by side."""
    check_plot(path, len(diagnoses), force=force)
    columns = min(2, len(diagnoses))
    rows = -(-len(diagnoses) // columns)
    with figure(path, 7.5 * columns, 5.5 * rows, force=force) as drawn:
        panels = drawn.subfigures(rows, columns, squeeze=False)
        for panel, found in zip(panels.flat, diagnoses, strict=False):
            verdict = f"{found.verdict} ({found.cause})" if found.cause else found.verdict
            panel.suptitle(f"{Path(found.file).name}: {verdict}" if found.file else verdict)
            if found.decisions is not None:
                _draw(found, *panel.subplots(3, sharex=True))


def _draw(found: Diagnosis, levels: Axes, unbalance: Axes, timeline: Axes) -> None:
    made, card, channels = found.decisions, found.card, found.channels
    assert made is not None
    time = made.start_s + card.window_s
    marker = "." if len(time) < 50 else None
    shown = [name for name in channels if name in CURRENTS] or channels[:3]
    for name in shown:
        levels.plot(
            time, np.abs(made.survey.phasors[:, channels.index(name)]) / np.sqrt(2), marker=marker, label=name
        )
    levels.set(ylabel="Fundamental (A rms)" if shown[0] in CURRENTS else "Fundamental (rms)")
    for name, phases in (("I-/I+", CURRENTS), ("V-/V+", VOLTAGES)):
        if (parts := sequences(made.survey.phasors, channels, phases)) is not None:
            unbalance.plot(time, 100 * np.minimum(np.abs(parts.unbalance), 2), marker=marker, label=name)
    unbalance.set(ylabel="Unbalance (%)")

    probabilities = np.where(made.judged[:, None], made.probabilities, np.nan)
    if card.healthy is not None:
        timeline.plot(
            time, fault_probability(probabilities, card), marker=marker, color="0.2", label="any fault"
        )
        timeline.axhline(card.alarm.threshold, color="0.5", linestyle=":", label="threshold")
    states = [event.label for event in made.events if event.label != card.task.healthy_label]
    colours = {label: f"C{index}" for index, label in enumerate(dict.fromkeys(states), 3)} | {
        UNDETERMINED: "0.5"
    }
    ends = [*(event.time_s for event in made.events[1:]), time[-1]]
    named: set[str] = set()
    for event, end in zip(made.events, ends, strict=False):
        if event.label in states:
            is_new = event.label not in named and len(named) < MOST_LABELS
            legend = f"state: {event.label}" if is_new else None
            timeline.axvspan(
                event.time_s, end, color=colours[event.label], alpha=0.3, linewidth=0, label=legend
            )
            named.add(event.label)
    timeline.set(xlabel="End of the window (s)", ylabel="Probability", ylim=(-0.05, 1.05))
    for axes in (levels, unbalance):
        axes.set_ylim(0, 1.15 * max(axes.dataLim.y1, 1e-9) if axes.lines else 1)
    for axes in (levels, unbalance, timeline):
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
