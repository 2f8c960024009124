"""`sequence`: textbook features, judged by a linear discriminant, a forest, or the mean of the two.

The discriminant sees only the symmetrical components, and needs few recordings. The forest sees all features,
and copes with many operating points and with aliasing. Both are kept as plain arrays.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from statorbench.learners.baselines.features import features
from statorbench.learners.entries import Settings
from statorbench.recordings.dataset import Signals
from statorbench.recordings.phasors import Real
from statorbench.recordings.task import Task

Arrays = dict[str, NDArray[Any]]
Targets = NDArray[np.int64]
FOREST_SHARES = {"both": 0.5, "discriminant": 0.0, "forest": 1.0}  # the first wins a tie
SHRINKAGE = 0.05
CHUNK_VALUES = 2**20


class SequenceClassifier:
    """Follows scikit-learn's interface, and imports that package only to fit."""

    def __init__(self, task: Task, classifier: str = "auto", trees: int = 150) -> None:
        self.task, self.classifier, self.trees = task, classifier, trees
        self.random_state: int | None = None
        self.arrays_: Arrays = {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("task", "classifier", "trees", "random_state")}

    def set_params(self, **parameters: Any) -> Self:
        vars(self).update(parameters)
        return self

    def fit(self, X: Signals, y: Targets, X_val: Signals | None = None, y_val: Targets | None = None) -> Self:
        """With `classifier = "auto"`, balanced accuracy on the validation data chooses the forest's share."""
        from sklearn.metrics import balanced_accuracy_score

        few, many = self._features(X)
        self.arrays_ = _fit_discriminant(few, y) | _fit_forest(many, y, self.trees, self.random_state)
        share = FOREST_SHARES.get(self.classifier, FOREST_SHARES["both"])
        if self.classifier == "auto" and X_val is not None:
            few, many = self._features(X_val)
            linear, votes = _discriminate(self.arrays_, few), _vote(self.arrays_, many)
            share = max(
                FOREST_SHARES.values(),
                key=lambda w: balanced_accuracy_score(y_val, ((1 - w) * linear + w * votes).argmax(axis=1)),
            )
        self.arrays_["forest_share"] = np.array([share])
        return self

    def predict_proba(self, X: Signals) -> Real:
        few, many = self._features(X)
        share = self.arrays_["forest_share"][0]
        linear = (1 - share) * _discriminate(self.arrays_, few)
        return np.asarray(linear + share * _vote(self.arrays_, many) if share else linear)

    def predict(self, X: Signals) -> Targets:
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    @property
    def parameter_count(self) -> int:
        """The discriminant's weights and one number for each node of the forest, as far as they are used."""
        share = self.arrays_["forest_share"][0]
        sizes = {key: array.size for key, array in self.arrays_.items()}
        return (sizes["weights"] + sizes["biases"] if share < 1 else 0) + (sizes["votes"] if share > 0 else 0)

    def to_arrays(self) -> Arrays:
        """Return all that was learned."""
        return {key: np.ascontiguousarray(array) for key, array in self.arrays_.items()}

    def from_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Take over what `to_arrays` gave, in place of a fit."""
        self.arrays_ = dict(arrays)
        return self

    def _features(self, windows: Signals) -> tuple[Real, Real]:
        size = max(1, CHUNK_VALUES // windows[0].size)
        chunks = [
            features(windows[first : first + size], self.task) for first in range(0, len(windows), size)
        ]
        few, many = zip(*chunks, strict=True)
        return np.concatenate(few), np.concatenate(many).astype(np.float32)


def _fit_discriminant(x: Real, y: Targets) -> Arrays:
    """Equal priors, and a pooled covariance that is shrunk towards its diagonal."""
    classes = [x[y == label] for label in range(y.max() + 1)]
    means = np.stack([rows.mean(axis=0) for rows in classes])
    within = np.mean([np.cov(rows, rowvar=False, bias=True) for rows in classes], axis=0)
    # The floor keeps a feature that never moved, such as I0 on three wires, from deciding by rounding error.
    floor = 1e-4 * x.var(axis=0) + 1e-8 * (1 + np.square(x.mean(axis=0)))
    weights = np.linalg.solve(
        (1 - SHRINKAGE) * within + np.diag(SHRINKAGE * within.diagonal() + floor), means.T
    )
    return {"weights": weights, "biases": -0.5 * np.einsum("kf,fk->k", means, weights)}


def _discriminate(arrays: Arrays, x: Real) -> Real:
    logits = x @ arrays["weights"] + arrays["biases"]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _fit_forest(x: Real, y: Targets, count: int, seed: int | None) -> Arrays:
    """Return the nodes of all trees in one table. A leaf is its own child."""
    from sklearn.ensemble import ExtraTreesClassifier

    forest = ExtraTreesClassifier(count, max_features=0.3, class_weight="balanced", random_state=seed)
    trees = [estimator.tree_ for estimator in forest.fit(x, y).estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))
    return {
        "roots": roots.astype(np.int32),
        "children": np.concatenate(children).astype(np.int32),
        "features": np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.int32),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "votes": np.concatenate([tree.value[:, 0].argmax(axis=1) for tree in trees]).astype(np.int32),
    }


def _vote(arrays: Arrays, x: Real) -> Real:
    """Walk all trees for all windows at once, and return each class's share of the votes."""
    trees, classes = len(arrays["roots"]), len(arrays["biases"])
    nodes, windows = np.tile(arrays["roots"], len(x)), np.repeat(np.arange(len(x)), trees)
    walking = np.arange(len(nodes))
    while walking.size:
        here = nodes[walking]
        right = x[windows[walking], arrays["features"][here]] > arrays["thresholds"][here]
        nodes[walking] = below = arrays["children"][here, right.view(np.int8)]
        walking = walking[below > here]  # children follow their parent, so even a damaged table ends
    votes = np.bincount(windows * classes + arrays["votes"][nodes], minlength=len(x) * classes)
    return votes.reshape(len(x), classes) / trees


def build(task: Task, settings: Settings) -> SequenceClassifier:
    return SequenceClassifier(task, settings["classifier"], settings["trees"])
