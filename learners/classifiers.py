"""Fitting any scikit-learn classifier under the same rules as the networks."""

import inspect
from typing import Any

from sklearn.utils.class_weight import compute_sample_weight

from statorbench.recordings.windows import Windows


def fit_classifier(model: Any, train: Windows, validation: Windows, seed: int) -> None:
    """Fit with the given seed and with equal weight on each class, wherever the classifier leaves those open."""
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    wanted = {"random_state": seed, "class_weight": "balanced"}
    for key, value in parameters.items():
        if value is None and (name := key.rpartition("__")[2]) in wanted:
            model.set_params(**{key: wanted[name]})

    prefix, last = (f"{model.steps[-1][0]}__", model[-1]) if hasattr(model, "steps") else ("", model)
    accepted = inspect.signature(last.fit).parameters
    extras = {}
    if "sample_weight" in accepted and f"{prefix}class_weight" not in parameters:
        extras[f"{prefix}sample_weight"] = compute_sample_weight("balanced", train.targets)
    if "X_val" in accepted and last is model:
        extras |= {"X_val": validation.signals, "y_val": validation.targets}
    # A copy, as other learners go on to use these windows.
    model.fit(train.signals.copy(), train.targets, **extras)
