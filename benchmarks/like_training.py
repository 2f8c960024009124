"""A dataset, prepared as a model's own data was."""

from dataclasses import replace

import numpy as np

from statorbench.diagnosis.card import Card
from statorbench.recordings.dataset import Dataset
from statorbench.recordings.errors import InputError
from statorbench.recordings.preparation import Preparation, Prepared, plan, prepare


def prepare_like_training(card: Card, dataset: Dataset) -> Prepared:
    """Return windows that the model takes, with its class numbers. Its own dataset splits as it did in training."""
    task = card.task
    if unknown := [label for label in dataset.labels if label not in task.labels]:
        raise InputError(f"The dataset has the class {unknown[0]!r}, which the model doesn't know.")
    faster = dataset.header.sample_rate_hz > card.source_rate_hz == task.sample_rate_hz
    fixed = {
        "channels": task.channels,
        "sample_time_ms": 1000 / task.sample_rate_hz,
        "anti_alias": task.anti_alias or faster,
    }
    preparation = (card.preparation or Preparation()).model_copy(update=fixed)
    uneven = dataset.recordings["length"].nunique() > 1
    if uneven or plan(dataset, preparation)[0].samples != task.samples:
        preparation = preparation.model_copy(update={"window_ms": 1000 * card.window_s})
    found = prepare(dataset, preparation)
    numbers = np.array([task.labels.index(label) for label in found.task.labels])
    parts = (found.train, found.validation, found.test)
    return Prepared(task, *(replace(part, targets=numbers[part.targets]) for part in parts))
