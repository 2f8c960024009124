"""The fundamental of a stretch of signal: its frequency, each channel's phasor, and the clamps' offsets."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from statorbench.recordings.channels import CURRENTS, VOLTAGES, find_phases
from statorbench.recordings.dataset import Signals
from statorbench.recordings.phasors import (
    Complex,
    Real,
    Sequences,
    estimate_frequency,
    fit_phasors,
)

ALTERNATING = (*VOLTAGES, *CURRENTS)
RATE_HZ = 2000  # enough for any supply; faster signals are averaged down to it
FEWEST_CYCLES = 0.9  # in less, an offset and a phasor can't be told apart


@dataclass(frozen=True)
class Survey:
    """One row for each stretch."""

    frequency_hz: Real
    phasors: Complex  # [stretch, channel], peak values
    offsets: Real  # [stretch, channel]; the plain mean where the stretch isn't resolved
    resolved: np.ndarray[Any, np.dtype[np.bool_]]  # whether the stretch holds enough of a cycle

    def __len__(self) -> int:
        return len(self.frequency_hz)

    def __getitem__(self, rows: Any) -> "Survey":
        return Survey(self.frequency_hz[rows], self.phasors[rows], self.offsets[rows], self.resolved[rows])

    @classmethod
    def joined(cls, parts: Sequence["Survey"]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def survey(stretches: Signals, channels: Sequence[str], sample_rate_hz: float) -> Survey:
    """Fit a tone and an offset to each stretch of [stretch, channel, time].

    `channels` names the rows, or as many of the first as may tell the frequency.
    """
    signals, rate = _averaged(stretches, sample_rate_hz)
    samples = signals.shape[-1]
    frequency = np.abs(estimate_frequency(_steadiest(signals, channels), rate))
    phasors = fit_phasors(signals, frequency, rate)
    resolved = frequency * samples / rate >= FEWEST_CYCLES
    turning = np.exp(2j * np.pi / rate * frequency[:, None] * np.arange(samples)).mean(axis=1)
    offsets = signals.mean(axis=2) - (phasors * (turning * resolved)[:, None]).real
    return Survey(frequency, phasors, offsets, resolved)


def phasors_at(stretches: Signals, frequency_hz: Real, sample_rate_hz: float) -> Complex:
    """Return [stretch, channel] where the frequency is already known."""
    signals, rate = _averaged(stretches, sample_rate_hz)
    return fit_phasors(signals, frequency_hz, rate)


def sequences(phasors: Complex, channels: Sequence[str], phases: Sequence[str]) -> Sequences | None:
    """Return the symmetrical components of the three `phases`, or None if one wasn't recorded."""
    rows = find_phases(channels, phases)
    return None if rows is None else Sequences.of(phasors[:, rows])


def _averaged(stretches: Signals, sample_rate_hz: float) -> tuple[Real, float]:
    step = max(1, min(int(sample_rate_hz / RATE_HZ), stretches.shape[-1] // 16))
    whole = stretches[..., : stretches.shape[-1] // step * step]
    # Missing values are the guards' to report.
    finite = np.where(np.isfinite(whole), whole, 0).astype(np.float64)
    return finite.reshape(*whole.shape[:-1], -1, step) @ np.full(step, 1 / step), sample_rate_hz / step


def _steadiest(signals: Real, channels: Sequence[str]) -> Real:
    """Return the three phases that tell the frequency best. Faults disturb the voltages least."""
    rows = find_phases(channels, VOLTAGES) or find_phases(channels, CURRENTS)
    if rows is not None:
        return signals[:, rows]
    row = next((row for row, name in enumerate(channels) if name in ALTERNATING), 0)
    return np.asarray(signals[:, row, None] * np.array([[1.0], [0], [0]]))
