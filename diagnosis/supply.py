"""Telling an unbalanced supply from a fault.

A sound motor meets a negative-sequence voltage with about its locked-rotor impedance. So the supply explains
I- only if I-/V- is such an admittance: lagging, and a few times the rated one.
"""

import numpy as np
from numpy.typing import NDArray

from statorbench.recordings.header import Ratings
from statorbench.recordings.phasors import Sequences

# Locked-rotor current over rated current; without a nameplate, over the present one, which may be at no load.
HIGHEST_RATIO = 9.0
NO_LOAD_SHARE = 0.35
LAGS = np.radians([5, 95])
USUAL_ADMITTANCES = np.outer([4, 7.5], np.exp(-1j * np.radians([45, 70]))).reshape(-1, 1)  # corners, per unit
HARMLESS_TURN = np.radians(45)  # of I-; faults in different phases lie 120 degrees apart


def blame_supply(
    voltage: Sequences, current: Sequences, ratings: Ratings
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return where the supply explains all of I-, and where it may turn I- enough to hide a fault's phase."""
    present = np.abs(current.positive)
    rated = np.sqrt(2) * ratings.current_a if ratings.current_a else present / NO_LOAD_SHARE
    per_unit = rated * voltage.negative / np.maximum(np.abs(voltage.positive), 1e-30)
    lag = np.angle(per_unit * current.negative.conj())
    explained = (
        (np.abs(current.negative) < HIGHEST_RATIO * np.abs(per_unit)) & (lag > LAGS[0]) & (lag < LAGS[1])
    )
    from_fault = current.negative - USUAL_ADMITTANCES * per_unit
    turned = np.abs(np.angle(from_fault * current.negative.conj())).max(axis=0) > HARMLESS_TURN
    return explained, turned & ~explained
