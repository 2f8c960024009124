"""A dataset, prepared as a model's own data was."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from statorbench.diagnosis.card import Card
from statorbench.recordings.dataset import Dataset
from statorbench.recordings.errors import InputError
from statorbench.recordings.preparation import Memory, Preparation, Prepared, plan, prepare
from statorbench.recordings.windows import cut_windows

# Each part of the split is thinned to about so many values (32 MB), but to no fewer windows than so many.
MOST_VALUES = 2**23
FEWEST_WINDOWS = 1000


def prepare_like_training(card: Card, dataset: Dataset) -> Prepared:
    """Return windows that the model takes, with its class numbers. Its own dataset splits as it did in training.

    Of a large part only a seeded sample is kept, so the signals in memory don't grow with the dataset.
    """
    task = card.task
    _check_labels(dataset.labels, card)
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
    most = max(FEWEST_WINDOWS, MOST_VALUES // (len(dataset.header.channels) * task.samples))
    found = prepare(dataset, preparation, memory=_Sample(preparation, most))
    _check_labels(found.task.labels, card)  # windows outside a fault may add the healthy class
    numbers = np.array([task.labels.index(label) for label in found.task.labels])
    parts = (found.train, found.validation, found.test)
    return Prepared(task, *(replace(part, targets=numbers[part.targets]) for part in parts))


def _check_labels(labels: tuple[str, ...], card: Card) -> None:
    if unknown := [label for label in labels if label not in card.task.labels]:
        raise InputError(f"The dataset has the class {unknown[0]!r}, which the model doesn't know.")


class _Sample(Memory):
    """Has `prepare` place and read only about `most` windows of each part, with the classes in proportion."""

    def __init__(self, preparation: Preparation, most: int) -> None:
        super().__init__()
        self._preparation, self._most, self._all_windows = preparation, most, self.windows
        self.windows = lru_cache(self._some_windows)
        self.signals = lru_cache(
            lambda cut: cut_windows(
                cut.dataset,
                self.windows(cut.dataset, cut.window_ms, cut.seed),
                cut.source_samples,
                cut.step,
                anti_alias=cut.anti_alias,
            )
        )

    def _some_windows(self, dataset: Dataset, window_ms: float | None, seed: int) -> pd.DataFrame:
        windows = self._all_windows(dataset, window_ms, seed)
        parts = self.parts(dataset, self._preparation.split or dataset.header.split, self._preparation.fold)
        shuffled = windows.assign(part=parts[windows["recording"]]).sample(frac=1, random_state=0)
        by_class = shuffled.groupby(["part", "label"])["label"]
        share = self._most / shuffled.groupby("part")["label"].transform("size")
        kept = by_class.cumcount() < share * by_class.transform("size")
        return windows[kept.sort_index()].reset_index(drop=True)
