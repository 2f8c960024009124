"""What one recording tells: its fundamental, and what lies around that."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import periodogram

from statorbench.recordings.channels import CURRENTS, VOLTAGES, find_phases
from statorbench.recordings.errors import InputError
from statorbench.recordings.phasors import (
    ROTATIONS,
    Complex,
    Real,
    Sequences,
    estimate_frequency,
    fit_phasors,
)
from statorbench.recordings.readers.source import Source

LONGEST_S, MOST_SAMPLES = 10, 2_000_000  # of a longer recording, the start is enough
WINDOW_CYCLES, FEWEST_CYCLES = 10, 1.9
HARMONICS = (5, 7)
LEAST_FUNDAMENTAL = 0.6  # of the currents' power


@dataclass(frozen=True)
class Phases:
    """Three currents or voltages. Peak phasors are [window, phase], at their angle to the window's I+."""

    phasors: Complex
    offsets: Real  # [phase]
    noise: float  # rms of all that is left of the signal
    white_noise: float  # rms of its flat floor alone
    harmonics: dict[int, float]  # peak values

    @property
    def windows(self) -> Sequences:
        return Sequences.of(self.phasors)

    @property
    def typical(self) -> Sequences:
        """The median window, which a passing disturbance doesn't move."""
        return Sequences.of(np.median(self.phasors.real, axis=0) + 1j * np.median(self.phasors.imag, axis=0))

    @property
    def size(self) -> float:
        return float(np.abs(self.typical.positive))

    @property
    def unbalance(self) -> complex:
        return complex(self.typical.unbalance)

    @property
    def zero_share(self) -> float:
        return float(np.abs(self.typical.zero)) / self.size

    def summary(self) -> str:
        """Return the rms value and the unbalance of currents, in words."""
        angle = np.angle(self.unbalance, deg=True)
        return (
            f"{self.size / math.sqrt(2):.3g} A with I-/I+ of {abs(self.unbalance):.1%} at {angle:.0f} degrees"
        )

    def without(self, gains: Real) -> "Phases":
        """Return what sensors of equal gain would have seen."""
        return replace(self, phasors=self.phasors / gains)


@dataclass(frozen=True)
class Measurement:
    """One recording's steady state. A negative frequency means that b leads a."""

    label: str
    name: str
    frequency_hz: float
    sample_rate_hz: float
    waveform: Real  # the currents of the middle window
    currents: Phases
    voltages: Phases | None


def read_start(source: Source) -> Real:
    """Return as much of a recording as calibration uses."""
    wanted, blocks, samples = min(math.ceil(LONGEST_S * source.sample_rate_hz), MOST_SAMPLES), [], 0
    for block in source.blocks():
        blocks.append(block)
        if (samples := samples + block.shape[1]) >= wanted:
            break
    return np.concatenate(blocks, axis=1)[:, :wanted]


def measure(
    label: str, name: str, signals: Real, channels: tuple[str, ...], rate_hz: float, band_hz: float
) -> Measurement:
    """Measure [channel, time]. Noise counts up to `band_hz`, since a model's input is filtered to that."""
    if (rows := find_phases(channels, CURRENTS)) is None:
        raise InputError(
            f"calibration needs ia, ib and ic, and this has {', '.join(channels)}. Name them with --channels."
        )
    if not np.isfinite(signals).all():
        raise InputError("some values are missing or infinite.")
    signals = signals.astype(float)
    rough_hz = abs(float(estimate_frequency(signals[rows], rate_hz))) if signals.shape[1] > 8 else 0
    if (cycles := signals.shape[1] * rough_hz / rate_hz) < FEWEST_CYCLES:
        raise InputError(
            f"the currents go through {cycles:.1f} cycles. Record two or more, of a running motor."
        )
    count = max(1, int(cycles / WINDOW_CYCLES + 0.05))
    windows = np.stack(np.split(signals[:, : signals.shape[1] // count * count], count, axis=1))
    frequencies = estimate_frequency(windows[:, rows], rate_hz)
    phasors = fit_phasors(windows, frequencies, rate_hz)
    power = (np.abs(phasors[:, rows]) ** 2).sum(axis=1) / 2
    if not np.median(power - LEAST_FUNDAMENTAL * windows[:, rows].var(axis=2).sum(axis=1)) > 0:
        raise InputError("the currents have no clear fundamental. Record the motor while it runs steadily.")
    turn = np.exp(-1j * np.angle(phasors[:, rows] @ ROTATIONS))[:, None]
    rest = _without_line(windows, frequencies, rate_hz)[1]

    def phases(found: list[int]) -> Phases:
        return _describe(turn * phasors[:, found], rest[:, found], frequencies, rate_hz, band_hz)

    voltages = find_phases(channels, VOLTAGES)
    return Measurement(
        label=label,
        name=name,
        frequency_hz=float(np.median(frequencies)),
        sample_rate_hz=rate_hz,
        waveform=windows[count // 2, rows],
        currents=phases(rows),
        voltages=phases(voltages) if voltages else None,
    )


def _without_line(windows: Real, frequencies: Real, rate_hz: float) -> tuple[Complex, Real]:
    phasors = fit_phasors(windows, frequencies, rate_hz)
    turning = np.exp(2j * np.pi * np.abs(frequencies)[:, None, None] * np.arange(windows.shape[2]) / rate_hz)
    return phasors, windows - (phasors[..., None] * turning).real


def _describe(phasors: Complex, rest: Real, frequencies: Real, rate_hz: float, band_hz: float) -> Phases:
    harmonics = {}
    for order in HARMONICS:
        if order * np.abs(frequencies).max() < 0.95 * min(band_hz, rate_hz / 2):
            line, rest = _without_line(rest, order * frequencies, rate_hz)
            harmonics[order] = float(np.median(np.abs(line)))
    hertz, density = periodogram(rest, rate_hz, "hann")
    density = density[..., hertz <= band_hz]
    return Phases(
        phasors=phasors,
        offsets=np.median(rest.mean(axis=2), axis=0),
        noise=math.sqrt(np.median(density.mean(axis=(1, 2))) * band_hz),
        white_noise=math.sqrt(np.median(density) / math.log(2) * band_hz),
        harmonics=harmonics,
    )
