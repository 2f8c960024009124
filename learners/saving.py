"""The model file: safetensors, with the card in its metadata. Nothing in it is run or imported."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from statorbench.diagnosis.card import Card, parse_card
from statorbench.learners.budgets import resolve
from statorbench.learners.entries import Learner
from statorbench.learners.predictors import Trained, TrainedClassifier, TrainedNetwork
from statorbench.learners.registry import LEARNERS, find_learner
from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath, atomic_path

CARD_KEY = "card"
Arrays = dict[str, NDArray[Any]]


def can_save(learner_name: str) -> bool:
    """Tell whether the learner's models are plain arrays: any network's are, and some classifiers'."""
    learner = find_learner(learner_name)
    return learner.saveable or (learner.outside and learner.network)


def check_saveable(learner_name: str) -> None:
    """Refuse a learner whose models can't be saved. Call it before training."""
    if not can_save(learner_name):
        raise _needs_pickle(learner_name)


def save(trained: Trained, path: StrPath, *, force: bool = False) -> None:
    """Write a model and its card to one file."""
    if isinstance(trained, TrainedNetwork):
        state = trained.model.state_dict()
        arrays = {key: np.array(tensor.cpu().numpy(), order="C") for key, tensor in state.items()}
    elif find_learner(trained.card.learner).saveable:
        arrays = trained.model.to_arrays()
    else:
        raise _needs_pickle(trained.card.learner)
    with atomic_path(path, force=force) as scratch:
        scratch.write_bytes(serialise(arrays, {CARD_KEY: trained.card.model_dump_json()}))


def load(path: StrPath, learner: str | None = None) -> Trained:
    """Read a model that `save` wrote. A user's own learner is built only if `learner` names it."""
    card, arrays = _read(path)
    entry = _learner(card, learner, path)
    try:
        model = entry.build(card.task, resolve(entry.name, "standard", card.settings))
        if not hasattr(model, "load_state_dict"):
            trained: Trained = TrainedClassifier(card, model.from_arrays(arrays))
            trained.probabilities(np.ones((1, len(card.task.channels), card.task.samples), np.float32))
            return trained
        import torch

        model.load_state_dict({key: torch.from_numpy(array) for key, array in arrays.items()})
    except (RuntimeError, LookupError, ValueError, AttributeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{path}: its weights don't fit {entry.name}: {cause}") from None
    return TrainedNetwork(card, model)


def _read(path: StrPath) -> tuple[Card, Arrays]:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file. `statorbench train` writes one.")
    try:
        with safe_open(Path(path), framework="numpy") as file:
            text = (file.metadata() or {}).get(CARD_KEY)
            if text is None:
                raise InputError(f"{path} has no model card. `statorbench train` writes a model that has.")
            return parse_card(text, path), {key: file.get_tensor(key) for key in file.offset_keys()}
    except (SafetensorError, TypeError) as error:
        raise InputError(
            f"{path} is not a model file, or is damaged ({error}). `statorbench train` writes one."
        ) from None


def _learner(card: Card, named: str | None, path: StrPath) -> Learner:
    if card.learner in LEARNERS:
        return LEARNERS[card.learner]
    if named is not None:
        return find_learner(named)
    if ":" in card.learner:
        raise InputError(
            f"{path} was made with the learner {card.learner!r}, and a file never decides what is imported. "
            "If you trust that code, name it with --learner (in Python, learner=)."
        )
    raise InputError(
        f"{path} needs the learner {card.learner!r}, which this release lacks. Upgrade statorbench."
    )


def _needs_pickle(learner_name: str) -> InputError:
    return InputError(
        f"{learner_name} can't be saved: only a pickle could hold it, and opening a pickle runs its code. "
        "Use it in a study, or train a network or `sequence`."
    )
