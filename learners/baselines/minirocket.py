"""`minirocket`: aeon's transform, with the scaler and ridge classifier that aeon's own classifier has."""

from typing import Any, Self

import numpy as np
from aeon.transformations.collection.convolution_based import MiniRocket
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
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


def build(task: Task, settings: Settings) -> Any:
    return make_pipeline(
        ChannelScaler(),
        MiniRocket(n_kernels=settings["kernels"]),
        StandardScaler(with_mean=False),
        RidgeClassifierCV(alphas=np.logspace(-3, 3, 10)),
    )
