"""Currents that pass the guards' wide margins, yet lie at a level that a class never showed in training.

A model can take a sound motor that is overloaded, or read at the wrong scale, for a faulty one.
"""

import numpy as np
from numpy.typing import NDArray

from statorbench.diagnosis.card import Card
from statorbench.diagnosis.limits import BALANCED, LEVEL_FACTOR
from statorbench.diagnosis.measures import three_phases
from statorbench.recordings.channels import CURRENTS
from statorbench.recordings.phasors import Complex, Real, Sequences

LEVEL, QUIETEST = "currents.level", "currents.quietest"
ABOVE = 1.25
BELOW = 2  # the fundamental alone can be well under the training windows' rms, which includes their noise


class Levels:
    """The currents' rms in each class of the training data. The card must have limits for it."""

    def __init__(self, card: Card) -> None:
        self._card = card
        low, high = np.transpose(card.limits.measures[LEVEL])
        self._low, self._high = low * LEVEL_FACTOR, high / LEVEL_FACTOR
        self._floor, self._ceiling = self._low / BELOW, self._high * ABOVE
        self._never_balanced = np.isin(card.task.labels, card.limits.never_balanced)

    def stray(self, level: Real | float, labels: NDArray[np.intp] | int) -> NDArray[np.bool_]:
        """Return where a level lies well outside its class's."""
        return np.asarray((level < self._floor[labels]) | (level > self._ceiling[labels]))

    def unseen(self, level: Real, faults: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Return where neither the fault nor the healthy motor, from which it sets out, was balanced at a level."""
        healthy = self._card.healthy
        by_fault = self._never_balanced[faults] | self.stray(level, faults)
        return by_fault & (healthy is None or self.stray(level, healthy))

    def steady_and_unseen(self, measured: dict[str, Real], faults: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Return the windows that stay at an unseen level. One in which a fault begins or ends only passes it."""
        return self.unseen(measured[LEVEL], faults) & (ABOVE * measured[QUIETEST] > measured[LEVEL])

    def balanced_and_unseen(self, phasors: Complex, faults: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Return where the fundamentals, as [window, channel], are balanced at an unseen level."""
        three = three_phases(phasors, self._card.task, CURRENTS)
        assert three is not None
        level = np.sqrt((np.abs(three) ** 2).mean(axis=1) / 2)
        return self.unseen(level, faults) & (np.abs(Sequences.of(three).unbalance) < BALANCED)

    def describe(self, level: float, label: int) -> str:
        """Set a level against the class's or, if it suits that, against the healthy motor's."""
        if self._card.healthy is not None and not self.stray(level, label):
            label = self._card.healthy
        return (
            f"The currents are {level:.3g} A rms, and the model met {self._card.task.labels[label]} only at "
            f"{self._low[label]:.3g} to {self._high[label]:.3g} A. Check --scale and the load."
        )
