"""Trained learners as predictors. Classifiers never import torch."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from statorbench.diagnosis.card import Card
from statorbench.diagnosis.predictor import Predictor
from statorbench.recordings.dataset import Signals
from statorbench.recordings.errors import InputError

Scores = NDArray[np.float32]
# Input values in one batch of a prediction: a CPU is fastest while the activations fit its cache.
BATCH_VALUES = {"cpu": 2**15, "cuda": 2**19, "classifier": 2**20}
SMALLEST_PROBABILITY = 1e-6


class Trained(Predictor):
    """A model with its card. `curve` has a row for each validated epoch, and `epoch` is the one that was kept."""

    batch_values = BATCH_VALUES["classifier"]

    def __init__(
        self, card: Card, model: Any, curve: Sequence[dict[str, float]] = (), epoch: int | None = None
    ) -> None:
        self.card, self.model, self.curve, self.epoch = card, model, list(curve), epoch

    @property
    def parameters(self) -> int | None:
        """The count of fitted numbers; None for a classifier that doesn't state it."""
        return getattr(self.model, "parameter_count", None)

    def on(self, device: str) -> "Trained":
        """Return a predictor that computes on `device`, if this kind of model can. This one stays as it is."""
        return self

    def logits(self, windows: Signals) -> Scores:
        """Return [batch, class] before the temperature and the softmax."""
        task = self.card.task
        shape = (len(task.channels), task.samples)
        if windows.shape[1:] != shape:
            raise InputError(
                f"The model takes windows of [batch, {shape[0]}, {shape[1]}], not {list(windows.shape)}."
            )
        windows = np.require(windows, np.float32, ["C", "W"])
        size = max(1, self.batch_values // (shape[0] * shape[1]))
        if 0 < len(windows) <= size:
            return self._logits(windows)
        logits = np.empty((len(windows), len(task.labels)), np.float32)
        for first in range(0, len(windows), size):
            logits[first : first + size] = self._logits(windows[first : first + size])
        return logits

    def probabilities(self, windows: Signals) -> Scores:
        logits = self.logits(windows)
        odds = np.exp((logits - logits.max(axis=1, keepdims=True)) / self.card.temperature)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    @abstractmethod
    def _logits(self, batch: Signals) -> Scores: ...


class TrainedNetwork(Trained):
    """`model` is a torch module in evaluation mode, which gives logits."""

    batch_values = BATCH_VALUES["cpu"]
    device = "cpu"

    def __init__(
        self, card: Card, model: Any, curve: Sequence[dict[str, float]] = (), epoch: int | None = None
    ) -> None:
        super().__init__(card, model.eval(), curve, epoch)

    @property
    def parameters(self) -> int:
        return sum(weights.numel() for weights in self.model.parameters())

    def on(self, device: str) -> Trained:
        if device == self.device:
            return self
        moved = TrainedNetwork(self.card, copy.deepcopy(self.model).to(device), self.curve, self.epoch)
        moved.device, moved.batch_values = device, BATCH_VALUES[device.partition(":")[0]]
        return moved

    def _logits(self, batch: Signals) -> Scores:
        import torch

        with torch.inference_mode():
            logits: Scores = self.model(torch.from_numpy(batch).to(self.device)).cpu().numpy()
        return logits


class TrainedClassifier(Trained):
    """`model` is a fitted scikit-learn classifier, whose classes are the indices of the task's labels."""

    def _logits(self, batch: Signals) -> Scores:
        if hasattr(self.model, "predict_proba"):
            probabilities = self.model.predict_proba(batch)
        elif hasattr(self.model, "decision_function"):
            margins = np.asarray(self.model.decision_function(batch), np.float32)
            return np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins
        else:
            probabilities = np.eye(len(self.card.task.labels))[self.model.predict(batch)]
        return np.asarray(np.log(np.maximum(probabilities, SMALLEST_PROBABILITY)), np.float32)
