"""Simulated against measured."""

import numpy as np
from matplotlib.axes import Axes

from statorbench.recordings.channels import CURRENTS
from statorbench.recordings.files import StrPath
from statorbench.recordings.phasors import Complex, Real, symmetrical_components
from statorbench.recordings.style import PALETTE, figure
from statorbench.simulator.calibration.measuring import Measurement

LABEL_BOX = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
SHOWN_CYCLES, MOST_WAVEFORMS = 2, 4


def plot_calibration(
    pairs: list[tuple[Measurement, Measurement]],
    gains: Real,
    classes: dict[str, Complex],
    path: StrPath,
    force: bool,
) -> None:
    """Draw each (measured, twin) pair's currents, and the recordings among the recipe's classes."""
    shown = list({measured.label: (measured, twin) for measured, twin in pairs[::-1]}.values())[::-1]
    shown = shown[:MOST_WAVEFORMS]
    with figure(path, 11, 5, force=force) as drawn:
        left, right = np.ravel(np.asarray(drawn.subfigures(1, 2)))
        rows = left.subplots(len(shown), squeeze=False)[:, 0]
        for axes, (measured, twin) in zip(rows, shown, strict=True):
            _waveforms(axes, measured, twin, gains)
        left.legend(*rows[0].get_legend_handles_labels(), ncols=3, loc="outside lower center")
        rows[-1].set_xlabel("Time (ms)")
        _unbalance(right.subplots(), [measured for measured, _ in pairs], classes)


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
