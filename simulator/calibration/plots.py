"""Simulated against measured."""

import numpy as np
from matplotlib.axes import Axes

from statorbench.recordings.channels import CURRENTS
from statorbench.recordings.errors import located
from statorbench.recordings.files import StrPath
from statorbench.recordings.phasors import Complex, Real, estimate_frequency, symmetrical_components
from statorbench.recordings.style import PALETTE, figure
from statorbench.simulator.calibration.drafts import Draft, settled
from statorbench.simulator.calibration.measuring import Measurement
from statorbench.simulator.draws import highest, lowest
from statorbench.simulator.generation import simulate_dataset
from statorbench.simulator.recipe import Recipe

LABEL_BOX = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
SHOWN_CYCLES, MOST_WAVEFORMS = 2, 4
PLOTTED_RECORDINGS, PLOTTED_CYCLES = 400, 6


def plot_calibration(
    recipe: Recipe, pairs: list[tuple[Measurement, Measurement]], gains: Real, path: StrPath, *, force: bool
) -> None:
    """Draw each (measured, twin) pair's currents, and the recordings among the recipe's classes."""
    shown = list({measured.label: (measured, twin) for measured, twin in pairs[::-1]}.values())[::-1]
    shown, classes = shown[:MOST_WAVEFORMS], _sample_unbalances(recipe)
    with figure(path, 11, 5, force=force) as drawn:
        left, right = np.ravel(np.asarray(drawn.subfigures(1, 2)))
        rows = left.subplots(len(shown), squeeze=False)[:, 0]
        for axes, (measured, twin) in zip(rows, shown, strict=True):
            _waveforms(axes, measured, twin, gains)
        left.legend(*rows[0].get_legend_handles_labels(), ncols=3, loc="outside lower center")
        rows[-1].set_xlabel("Time (ms)")
        _unbalance(right.subplots(), [measured for measured, _ in pairs], classes)


def _sample_unbalances(recipe: Recipe) -> dict[str, Complex]:
    """Return I-/I+ of a sample of each class, once its fault has settled."""
    draft = Draft.of(recipe)
    rate = max(2000, 10 * round(highest(recipe.frequency_hz)))
    duration_s = PLOTTED_CYCLES / lowest(recipe.frequency_hz)
    keys = {key: draft.keys[key] for key in ("machine", "supply", "load")} | {
        "recordings": max(PLOTTED_RECORDINGS, len(recipe.classes)),
        "sensors": draft.keys["sensors"]
        | {"channels": CURRENTS, "sample_rate_hz": rate, "duration_s": duration_s},
        "classes": [
            entry | {"fault": [*map(settled, entry.get("fault", ()))]} for entry in draft.keys["classes"]
        ],
    }
    with located("The calibrated recipe"):
        sample = simulate_dataset(keys)
    ratios = symmetrical_components(sample.signals, estimate_frequency(sample.signals, rate), rate).unbalance
    return {label: ratios[sample.recordings["label"] == label] for label in sample.labels}


def _waveforms(axes: Axes, measured: Measurement, twin: Measurement, gains: Real) -> None:
    rate, frequency = measured.sample_rate_hz, measured.frequency_hz
    start = np.angle(symmetrical_components(measured.waveform, frequency, rate).positive)
    samples = measured.waveform[:, : round(SHOWN_CYCLES * rate / frequency) + 1]
    time, fine = np.arange(samples.shape[1]) / rate, np.linspace(0, SHOWN_CYCLES / frequency, 200)
    every = max(1, len(time) // 80)
    waves = (twin.currents.phasors[0, :, None] * np.exp(1j * (2 * np.pi * frequency * fine + start))).real
    for name, dots, line, colour in zip(CURRENTS, samples, gains[:, None] * waves, PALETTE, strict=False):
        axes.plot(1000 * fine, line, color=colour, label=name)
        axes.plot(1000 * time[::every], dots[::every], "o", color=colour, markersize=3)
    axes.set(
        title=f"{measured.label}: measured (dots) and simulated fundamental (lines)", ylabel="Current (A)"
    )


def _unbalance(axes: Axes, measured: list[Measurement], classes: dict[str, Complex]) -> None:
    for index, (label, ratios) in enumerate(classes.items()):
        axes.plot(100 * ratios.real, 100 * ratios.imag, ".", color=PALETTE[index % len(PALETTE)], alpha=0.6)
        centre = 100 * np.median(ratios.real), 100 * np.median(ratios.imag)
        axes.text(*centre, label, ha="center", va="center", zorder=2, bbox=LABEL_BOX)
    points = 100 * np.concatenate([each.currents.windows.unbalance for each in measured])
    axes.plot(points.real, points.imag, "kx", label="measured", zorder=3)
    axes.set(
        title="Unbalance I-/I+ of the recipe's classes", xlabel="Real part (%)", ylabel="Imaginary part (%)"
    )
    axes.set_aspect("equal", "datalim")
    axes.legend()
