"""How well a few features tell the label, and whether luck could do as well.

Each recording is classed by its nearest neighbours in other groups. Neighbours don't depend on the labels, so
the whole cross-validation can be repeated cheaply on shuffled ones, which gives a permutation test.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Features = NDArray[np.floating[Any]]
SHUFFLES, BATCH = 999, 111
SIGNIFICANCE = 0.002
# A score must also gain this share of the way from chance to 100%.
LEAST_GAIN = 0.05
MOST_NEIGHBOURS = 15
TOO_FEW_GROUPS = "Not checked: too few classes lie in two groups or more."


@dataclass(frozen=True)
class Telling:
    """The score of the best view. `singled_out` is a class that it tells from the rest with hardly an error."""

    view: str
    balanced_accuracy: float
    chance: float
    p_value: float
    recordings: int
    singled_out: str | None

    @property
    def is_real(self) -> bool:
        gain = (self.balanced_accuracy - self.chance) / (1 - self.chance)
        return self.p_value <= SIGNIFICANCE and gain >= LEAST_GAIN

    def __str__(self) -> str:
        score = f"{self.balanced_accuracy:.0%} balanced accuracy"
        return f"{score}, where chance is {self.chance:.0%} (p = {self.p_value:.2g})"


def tell(views: Mapping[str, Features], table: pd.DataFrame) -> Telling | None:
    """Score each view, [recording, feature], against the table's labels. None means too few groups to tell.

    Shuffles move whole groups' labels, and each scores its own best view, so more views don't mean more luck.
    """
    usable = np.all([np.isfinite(view).all(axis=1) for view in views.values()], axis=0)
    groups_of_label = table[usable].groupby("label")["group"].nunique()
    usable &= table["label"].map(groups_of_label).to_numpy(float) > 1
    table = table[usable]
    targets, labels = pd.factorize(table["label"])
    if len(labels) < 2:
        return None
    groups = pd.factorize(table["group"])[0]
    generator = np.random.default_rng(0)
    count = int(np.clip(np.bincount(targets).min() * 0.8, 1, MOST_NEIGHBOURS))
    voters = {name: _neighbours(view[usable], groups, count, generator) for name, view in views.items()}
    scores = {name: _scores(weights, targets[:, None], len(labels))[0] for name, weights in voters.items()}
    best = max(scores, key=lambda name: scores[name])
    units = table.groupby(["group", "label"]).ngroup().to_numpy()
    p_value = _p_value(scores[best], list(voters.values()), targets, units, generator)
    singled_out = _singled_out(voters[best], targets, labels)
    return Telling(best, float(scores[best]), 1 / len(labels), p_value, len(table), singled_out)


def _p_value(
    score: float,
    voters: Sequence[Any],
    targets: NDArray[np.intp],
    units: NDArray[np.intp],
    generator: np.random.Generator,
) -> float:
    """Return how often labels shuffled among the units do as well. It stops once significance is out of reach."""
    classes = int(targets.max()) + 1
    unit_targets = targets[np.unique(units, return_index=True)[1]]
    tried = as_good = 0
    while tried < SHUFFLES and as_good + 1 <= SIGNIFICANCE * (SHUFFLES + 1):
        shuffled = generator.permuted(np.tile(unit_targets[:, None], BATCH), axis=0)[units]
        luck = np.max([_scores(weights, shuffled, classes) for weights in voters], axis=0)
        tried, as_good = tried + BATCH, as_good + int((luck >= score - 1e-9).sum())
    return (as_good + 1) / (tried + 1)


def _singled_out(weights: Any, targets: NDArray[np.intp], labels: Sequence[str]) -> str | None:
    predicted = _predict(weights, targets[:, None], len(labels))[:, 0]
    overlaps = [
        ((predicted == k) & (targets == k)).sum() / ((predicted == k) | (targets == k)).sum()
        for k in range(len(labels))
    ]
    return str(labels[int(np.argmax(overlaps))]) if max(overlaps) >= 0.9 else None


def _neighbours(
    features: Features, groups: NDArray[np.intp], count: int, generator: np.random.Generator
) -> Any:
    """Return a sparse matrix of each recording's votes: its nearest in other groups, the nearer the heavier."""
    centred = features - features.mean(axis=0, dtype=float)
    points = centred / (centred.std(axis=0) + 1e-6 * np.abs(features).max(axis=0) + 1e-30)
    # Jitter breaks ties by lot, and not by the recordings' order, which often follows the label.
    points = np.c_[points, 1e-4 * generator.random(len(points))]
    distances = (points**2).sum(axis=1) - 2 * points @ points.T
    distances[groups[:, None] == groups] = np.inf
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    nearest = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(axis=1), 1)
    weights = np.isfinite(np.take_along_axis(distances, nearest, 1)) * np.linspace(1, 0.5, count)
    starts = count * np.arange(len(points) + 1)
    return sparse.csr_array((weights.ravel().astype("f4"), nearest.ravel(), starts), distances.shape)


def _predict(weights: Any, targets: NDArray[np.intp], classes: int) -> NDArray[np.intp]:
    """Return a prediction for each recording and each labelling in `targets`, [recording, labelling]."""
    best, predicted = np.zeros(targets.shape, np.float32), np.zeros_like(targets)
    for label in range(classes):
        members = (targets == label).astype(np.float32)
        votes = weights @ (members / members.sum(axis=0))
        np.putmask(predicted, votes > best, label)
        np.maximum(best, votes, out=best)
    return predicted


def _scores(weights: Any, targets: NDArray[np.intp], classes: int) -> Features:
    """Return each labelling's balanced accuracy."""
    cells = targets + classes * np.arange(targets.shape[1])
    right = _predict(weights, targets, classes) == targets
    recall = np.bincount(cells.ravel(), right.ravel()) / np.bincount(cells.ravel())
    return np.asarray(recall.reshape(-1, classes).mean(axis=1))
