"""The settings of training, the three budgets, and their resolution. This file loads without torch."""

import json
from typing import Any

from statorbench.learners.entries import Learner, Option, Settings
from statorbench.learners.registry import find_learner
from statorbench.recordings.errors import InputError, suggest

# The defaults are the budget `standard`.
TRAINING = {
    "epochs": Option(15, (1, 100_000)),
    "min_steps": Option(600, (0, 10_000_000)),  # small training sets get more epochs, up to this many steps
    "batch_size": Option(32, (2, 65_536)),
    "optimizer": Option("adam", words=("adam", "sgd")),
    "learning_rate": Option(0.003, (1e-8, 10.0)),
    "momentum": Option(0.9, (0.0, 0.999)),  # for Adam, its first beta
    "weight_decay": Option(1e-4, (0.0, 1.0)),
    "clip_norm": Option(1.0, (0.0, 1e6)),  # 0: no clipping
    "schedule": Option("cosine", words=("cosine", "plateau", "step")),
    "drop_epochs": Option(10, (1, 100_000)),
    "drop_factor": Option(0.5, (0.001, 1.0)),
    "shuffle": Option("every-epoch", words=("every-epoch", "once", "never")),
    "validations": Option(15, (1, 100_000)),  # at most this many epochs, evenly spaced, are scored
    "keep": Option("best", words=("best", "last")),
    "precision": Option("fp32", words=("fp32", "bf16")),
}
BUDGETS: dict[str, Settings] = {
    "quick": {"epochs": 4, "min_steps": 72, "batch_size": 16, "validations": 2},
    "standard": {},
    # The Bi-ResNet paper's protocol. A learner's own `protocol` is laid over it.
    "paper": {
        "epochs": 100,
        "min_steps": 0,
        "batch_size": 64,
        "learning_rate": 0.01,
        "clip_norm": 0.0,
        "schedule": "plateau",
        "validations": 100,
    },
}
SEARCHED_RATES = (0.001, 0.003, 0.01)


def resolve(learner_name: str, budget: str = "standard", overrides: Settings | None = None) -> dict[str, Any]:
    """Return every setting of the learner and of its training, as one flat dict that JSON can hold."""
    learner, overrides = find_learner(learner_name), overrides or {}
    _check_budget(budget)
    options = _options(learner)
    settings = {key: option.default for key, option in options.items()}
    if learner.network:
        settings |= {**BUDGETS[budget], **(learner.protocol if budget == "paper" else {}), **learner.settings}
        if "epochs" in overrides:
            settings["min_steps"] = 0  # whoever names the epochs means them
    for key, value in overrides.items():
        if key not in options and not learner.outside:
            raise InputError(f"{learner.name} has no setting {key!r}. {suggest(key, options)}")
        settings[key] = options.get(key, Option(None)).read(value, f"{learner.name}, {key}")
    try:
        return dict(json.loads(json.dumps(settings, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{learner.name}: settings must be numbers, text or lists of them. {error}."
        ) from None


def setting_names(learner_name: str) -> set[str]:
    """Return the keys that the learner declares, with those of training if it is a network."""
    return set(_options(find_learner(learner_name)))


def learning_rates(learner_name: str, budget: str) -> tuple[float, ...]:
    """Return the rates to compare on validation data. Empty means that there is nothing to search."""
    _check_budget(budget)
    return SEARCHED_RATES if budget == "standard" and find_learner(learner_name).network else ()


def _options(learner: Learner) -> dict[str, Option]:
    return {**(TRAINING if learner.network else {}), **learner.options}


def _check_budget(budget: str) -> None:
    if budget not in BUDGETS:
        raise InputError(f"There is no budget {budget!r}. {suggest(budget, BUDGETS)}")
