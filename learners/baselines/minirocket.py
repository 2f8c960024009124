"""`minirocket`: aeon's transform, with the scaler and ridge classifier that aeon's own classifier has."""

from typing import Self

import numpy as np
from aeon.transformations.collection.convolution_based import MiniRocket
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from statorbench.learners.entries import Settings
from statorbench.recordings.dataset import Signals
from statorbench.recordings.task import Task


class ChannelScaler(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Standardises each channel. MiniRocket adds channels up, so volts would otherwise drown amps."""

    def fit(self, X: Signals, y: object = None) -> Self:
        self.scaler_ = StandardScaler().fit(X.transpose(0, 2, 1).reshape(-1, X.shape[1]))
        return self

    def transform(self, X: Signals) -> Signals:
        return np.asarray((X - self.scaler_.mean_[:, None]) / self.scaler_.scale_[:, None], np.float32)


class MiniRocketPipeline(Pipeline):  # type: ignore[misc]
    @property
    def parameter_count(self) -> int:
        """The ridge's weights, and the one bias that each feature draws from the data."""
        ridge = self["ridge"]
        return int(ridge.coef_.size + ridge.intercept_.size + ridge.n_features_in_)


def build(task: Task, settings: Settings) -> MiniRocketPipeline:
    steps = {
        "channels": ChannelScaler(),
        "minirocket": MiniRocket(n_kernels=settings["kernels"]),
        "features": StandardScaler(with_mean=False),
        "ridge": RidgeClassifierCV(alphas=np.logspace(-3, 3, 10)),
    }
    return MiniRocketPipeline(list(steps.items()))
