"""From a dataset to what a learner sees: split, windows, resolution, noise."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from statorbench.recordings.channels import TRUTH
from statorbench.recordings.dataset import Dataset, Signals
from statorbench.recordings.degradation import add_noise, coarse_length, noise_level, sample_step
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.header import Split
from statorbench.recordings.schema import Strict
from statorbench.recordings.splits import PARTS, TEST, TRAIN, assign_parts
from statorbench.recordings.task import Task
from statorbench.recordings.windows import Windows, cut_windows, place_windows, window_samples


class Preparation(Strict):
    """All that decides the prepared data. `window_ms` and `split` default to the dataset's own."""

    window_ms: PositiveFloat | None = None
    sample_time_ms: PositiveFloat | None = None
    anti_alias: bool = False
    snr_db: float | Literal["clean"] = "clean"
    noise: Literal["per-channel", "per-window"] = "per-channel"
    channels: tuple[str, ...] | None = None
    train_windows: PositiveInt | None = None  # train on at most this many
    split: Split | None = None
    fold: NonNegativeInt = 0
    seed: NonNegativeInt = 0  # of the windows' offsets and the noise; the split has its own


@dataclass(frozen=True)
class Prepared:
    """A task and its data. `test` is empty where the split holds nothing out."""

    task: Task
    train: Windows
    validation: Windows
    test: Windows


class Memory:
    """Lets preparations that differ only in fold or noise share their work. The datasets must not change."""

    def __init__(self) -> None:
        self.windows = lru_cache(maxsize=8)(place_windows)
        self.parts = lru_cache(maxsize=32)(assign_parts)
        self.signals = lru_cache(maxsize=6)(_Cut.signals)


def plan(
    dataset: Dataset,
    preparation: Preparation,
    test_dataset: Dataset | None = None,
    memory: Memory | None = None,
) -> tuple[Task, int]:
    """Return the task and the number of training windows, or refuse, without reading a signal."""
    task, placed = _place(dataset, preparation, test_dataset, memory or Memory())
    return task, len(placed[TRAIN].rows)


def prepare(
    dataset: Dataset,
    preparation: Preparation | None = None,
    test_dataset: Dataset | None = None,
    memory: Memory | None = None,
) -> Prepared:
    """Split by group, then cut windows, coarsen them and add noise.

    With a `test_dataset`, all of that is the test data, and `dataset` gives only training and validation data.
    """
    preparation, memory = preparation or Preparation(), memory or Memory()
    task, placed = _place(dataset, preparation, test_dataset, memory)
    parts = [_read(part, task, memory) for part in placed]
    if preparation.snr_db != "clean":
        level = noise_level(parts[TRAIN].signals, preparation.snr_db)
        for index, part in enumerate(parts):
            if preparation.noise == "per-window":
                level = noise_level(part.signals, preparation.snr_db, per_window=True)
            seed = [preparation.seed, preparation.fold, index]
            parts[index] = replace(part, signals=add_noise(part.signals, level, task.channels, seed))
    return Prepared(task, *parts)


@dataclass(frozen=True)
class _Cut:
    """How one dataset is cut."""

    dataset: Dataset
    window_ms: float | None
    step: float
    anti_alias: bool
    seed: int

    @property
    def source_samples(self) -> int:
        return window_samples(self.dataset, self.window_ms)

    def signals(self) -> Signals:
        placed = place_windows(self.dataset, self.window_ms, self.seed)
        return cut_windows(self.dataset, placed, self.source_samples, self.step, anti_alias=self.anti_alias)


@dataclass(frozen=True)
class _Part:
    cut: _Cut
    rows: pd.DataFrame  # of `place_windows`


def _place(
    dataset: Dataset, preparation: Preparation, other: Dataset | None, memory: Memory
) -> tuple[Task, list[_Part]]:
    header = dataset.header
    split = preparation.split or header.split
    if other is not None:
        split = Split(test=0, validation=split.validation, seed=split.seed)
    window_ms = preparation.window_ms or header.window_ms
    step = sample_step(header.sample_rate_hz, preparation.sample_time_ms)
    cut = _Cut(dataset, window_ms, step, preparation.anti_alias, preparation.seed if window_ms else 0)
    windows = memory.windows(dataset, window_ms, cut.seed)
    part_of = memory.parts(dataset, split, preparation.fold)[windows["recording"]]
    parts = [_Part(cut, windows[part_of == index]) for index in range(len(PARTS))]
    parts[TRAIN] = _Part(cut, _at_most(parts[TRAIN].rows, preparation.train_windows, preparation.seed))

    channels = _channels(dataset, preparation.channels)
    labels = dataset.labels
    if header.healthy_label not in labels and (windows["label"] == header.healthy_label).any():
        labels = (str(header.healthy_label), *labels)
    task = Task(
        channels=channels,
        units=tuple(header.units[header.channels.index(name)] for name in channels),
        sample_rate_hz=header.sample_rate_hz / step,
        samples=coarse_length(cut.source_samples, step),
        labels=labels,
        healthy_label=header.healthy_label,
        ratings=header.ratings,
        supply_frequency_hz=header.supply_frequency_hz,
        source_rate_hz=header.sample_rate_hz,
        anti_alias=preparation.anti_alias,
    )
    _check_classes(task, parts if split.test or split.folds > 1 else parts[:TEST], dataset, preparation.fold)
    if other is not None:
        parts[TEST] = _place_other(other, task, cut, preparation.seed, memory)
    return task, parts


def _place_other(other: Dataset, task: Task, like: _Cut, seed: int, memory: Memory) -> _Part:
    """Cut a test dataset into windows of the task's duration and rate."""
    _channels(other, task.channels)
    if other.content_hash == like.dataset.content_hash:
        raise InputError("test_dataset is the training dataset itself. Leave it out to split that by group.")
    window_ms = like.source_samples * 1000 / like.dataset.header.sample_rate_hz
    whole = like.window_ms is None and np.allclose(
        other.recordings["length"] * 1000 / other.header.sample_rate_hz, window_ms
    )
    step = sample_step(other.header.sample_rate_hz, 1000 / task.sample_rate_hz)
    cut = _Cut(other, None if whole else window_ms, step, like.anti_alias, seed)
    if coarse_length(cut.source_samples, step) < task.samples:
        raise InputError(f"test_dataset's rate gives fewer than {task.samples} samples in {window_ms:g} ms.")
    windows = memory.windows(other, cut.window_ms, cut.seed)
    labels = (*other.labels, *windows["label"].unique())  # windows outside a fault may add the healthy class
    if unknown := [label for label in labels if label not in task.labels]:
        raise InputError(f"test_dataset has the class {unknown[0]!r}, which the training dataset lacks.")
    return _Part(cut, windows)


def _channels(dataset: Dataset, chosen: tuple[str, ...] | None) -> tuple[str, ...]:
    inputs = tuple(name for name in dataset.header.channels if name != TRUTH)
    for name in chosen or ():
        if name == TRUTH:
            raise InputError(f"channels: {TRUTH} is the truth, and never a learner's input.")
        if name not in inputs:
            raise InputError(f"channels: the dataset has no channel {name!r}. {suggest(name, inputs)}")
    return chosen or inputs


def _at_most(rows: pd.DataFrame, count: int | None, seed: int) -> pd.DataFrame:
    """Keep a random `count` of the windows, with the classes in proportion."""
    if count is None or len(rows) <= count:
        return rows
    by_label = rows.sample(frac=1, random_state=seed).groupby("label")["label"]
    share = by_label.cumcount() / by_label.transform("size")
    return rows.loc[share.sort_values(kind="stable").index[:count].sort_values()]


def _check_classes(task: Task, parts: list[_Part], dataset: Dataset, fold: int) -> None:
    if len(task.labels) < 2:
        raise InputError(
            f"All recordings have the label {task.labels[0]!r}. Learning needs two classes or more."
        )
    for name, part in zip(PARTS, parts, strict=False):
        present = set(part.rows["label"].unique())
        for label in task.labels:
            if label not in present:
                groups = dataset.recordings.loc[dataset.recordings["label"] == label, "group"].nunique()
                raise InputError(
                    f"Class {label!r} has no window in the {name} data of fold {fold}; it is in {groups} "
                    "group(s). Record more of it, or choose another split or a shorter window."
                )


def _read(part: _Part, task: Task, memory: Memory) -> Windows:
    dataset, rows = part.cut.dataset, part.rows
    channels = [dataset.header.channels.index(name) for name in task.channels]
    signals = np.ascontiguousarray(
        memory.signals(part.cut)[np.ix_(rows.index, channels)][..., : task.samples]
    )
    recordings = rows["recording"].to_numpy()
    if (bad := np.argwhere(~np.isfinite(signals).all(axis=2))).size:
        window, channel = bad[0]
        raise InputError(
            f"Recording {recordings[window]} has missing values in {task.channels[channel]}. "
            "Leave out that recording, or that channel with `channels`."
        )
    targets = pd.Index(task.labels).get_indexer(rows["label"]).astype(np.int64)
    groups = dataset.recordings["group"].to_numpy(str)[recordings]
    return Windows(signals, targets, groups, recordings, rows["onset_s"].to_numpy(float))
