"""The figures behind a verdict, which an engineer can check with a meter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statorbench.diagnosis.survey import ALTERNATING, Survey, sequences
from statorbench.recordings.channels import CURRENTS, VOLTAGES


@dataclass(frozen=True)
class Evidence:
    """Medians over the windows that bear the verdict out. What wasn't recorded is None."""

    frequency_hz: float
    rms: dict[str, float]  # of the fundamental, in A or V
    offsets: dict[str, float]
    current_unbalance: float | None  # |I-/I+|
    current_unbalance_deg: float | None
    voltage_unbalance: float | None  # |V-/V+|
    voltage_unbalance_deg: float | None


def gather_evidence(surveyed: Survey, channels: Sequence[str]) -> Evidence | None:
    """Return the evidence, or None if no phase alternates."""
    surveyed = surveyed[surveyed.resolved]
    rows = {name: row for row, name in enumerate(channels) if name in ALTERNATING}
    if not rows or not len(surveyed):
        return None
    rms = np.median(np.abs(surveyed.phasors), axis=0) / np.sqrt(2)
    offsets = np.median(surveyed.offsets, axis=0)
    return Evidence(
        _short(np.median(surveyed.frequency_hz)),
        {name: _short(rms[row]) for name, row in rows.items()},
        {name: _short(offsets[row]) for name, row in rows.items()},
        *_unbalance(surveyed, channels, CURRENTS),
        *_unbalance(surveyed, channels, VOLTAGES),
    )


def _unbalance(
    surveyed: Survey, channels: Sequence[str], phases: Sequence[str]
) -> tuple[float | None, float | None]:
    if (found := sequences(surveyed.phasors, channels, phases)) is None:
        return None, None
    ratio = complex(np.median(found.unbalance.real), np.median(found.unbalance.imag))
    return _short(abs(ratio)), _short(np.angle(ratio, deg=True))


def _short(value: float | np.floating) -> float:
    return float(f"{value:.5g}")
