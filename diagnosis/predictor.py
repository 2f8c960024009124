"""A trained model, on whichever runtime."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from statorbench.diagnosis.card import Card
from statorbench.recordings.dataset import Signals


class Predictor(ABC):
    """Classifies float32 windows of [batch, channel, time] in physical units."""

    card: Card

    @abstractmethod
    def probabilities(self, windows: Signals) -> NDArray[np.float32]:
        """Return [batch, class] for any size of batch, at the card's temperature."""
