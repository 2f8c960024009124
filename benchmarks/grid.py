"""Expanding an experiment into cells."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from statorbench import learners
from statorbench.benchmarks import training
from statorbench.benchmarks.cells import Cell
from statorbench.benchmarks.datasets import Source
from statorbench.benchmarks.folder import Row
from statorbench.benchmarks.study import Experiment
from statorbench.recordings.degradation import sample_step
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.header import Header, Split
from statorbench.recordings.preparation import Preparation
from statorbench.recordings.schema import validate

MOST_CELLS = 100_000
DATA_KEYS = training.DATA_KEYS | {"calibrate"}
OWN_COLUMNS = ("sample_time_ms", "snr_db", "intra_links")


@dataclass(frozen=True)
class Entry:
    """A row and its cell. With `trials`, the cell waits for them to choose its learning rate."""

    row: Row
    cell: Cell
    searches_rate: bool
    trials: tuple[Cell, ...] = ()


def check_size(experiments: list[Experiment], folds: dict[str, int]) -> None:
    count = sum(
        math.prod(len(values) for key, values in each.axes().items() if key in _keys_for(learner, each))
        * (1 + len(each.variants))
        * len(each.seeds)
        * folds.get(each.name, 1)
        for each in experiments
        for learner in each.learners
    )
    if count > MOST_CELLS:
        raise InputError(f"The study has {count:,} cells, and the limit is {MOST_CELLS:,}. Part it.")


def _keys_for(learner: str, experiment: Experiment) -> set[str]:
    """A learner takes the keys that it declares. A user's own also takes those that no other learner has."""
    stated = {*experiment.grid, *(key for variant in experiment.variants.values() for key in variant)}
    built_in = [name for name in experiment.learners if name in learners.LEARNERS]
    known = DATA_KEYS.union(["intra_links"], *(learners.setting_names(name) for name in built_in))
    if (unknown := stated - known) and len(built_in) == len(experiment.learners):
        key = min(unknown)
        raise InputError(f"grid.{key}: no learner here has that setting. {suggest(key, sorted(known))}")
    own = DATA_KEYS | learners.setting_names(learner)
    return set(own if learner in built_in else own | unknown)


@dataclass(frozen=True)
class Grid:
    """An experiment, with its data found."""

    experiment: Experiment
    data: Source
    test_data: Source | None

    @property
    def header(self) -> Header:
        return self.data.open().header

    @property
    def split(self) -> Split:
        """With a test dataset, the folds are its own: they choose the recordings to calibrate on."""
        default = (self.test_data or self.data).open().header.split
        split = validate(Split, default.model_dump() | self.experiment.split, "split")
        if not (split.test or split.folds > 1 or self.test_data):
            raise InputError("split.test: a study needs test data. Give it a share above 0.")
        return split

    def entries(self, learner: str) -> Iterator[Entry]:
        """Yield a learner's distinct cells, in the order of the grid."""
        keys = _keys_for(learner, self.experiment)
        axes = {key: values for key, values in self.experiment.axes().items() if key in keys}
        source, seen = learners.learner_digest(learner), set()
        for name, variant in {"": {}, **self.experiment.variants}.items():
            for values in itertools.product(*axes.values()):
                changes = {key: value for key, value in variant.items() if key in keys}
                for entry in self._point(
                    learner, source, dict(zip(axes, values, strict=True)), name, changes
                ):
                    if entry.cell.key not in seen:
                        seen.add(entry.cell.key)
                        yield entry

    def _point(
        self, learner: str, source: str, point: dict[str, Any], name: str, changes: dict[str, Any]
    ) -> Iterator[Entry]:
        experiment, header, split = self.experiment, self.header, self.split
        values = point | changes
        preparation, calibrate = self._data_settings(values)
        overrides = {key: value for key, value in values.items() if key not in DATA_KEYS}
        if "precision" in learners.setting_names(learner):
            overrides.setdefault("precision", experiment.precision)
        settings = learners.resolve(learner, experiment.budget, overrides)

        plain = Preparation(window_ms=header.window_ms).model_dump() | {"calibrate": ()}
        data = preparation.model_dump() | {"calibrate": calibrate}
        data_keys = [key for key in sorted(DATA_KEYS) if key != "train_windows" or key in values]
        defaults = learners.resolve(learner, experiment.budget, {})
        names_data = bool(changes.keys() & DATA_KEYS)
        row: dict[str, Any] = {
            "experiment": experiment.name,
            "learner": learner,
            "sample_time_ms": preparation.sample_time_ms or round(1000 / header.sample_rate_hz, 6),
            "snr_db": preparation.snr_db,
            "intra_links": settings.get("intra_links"),
            "data_variant": _variant(data, plain, data_keys, changes, name if names_data else ""),
            "learner_variant": _variant(
                settings, defaults, list(overrides), changes, "" if names_data else name
            ),
            "point": values,
            "at_defaults": settings == defaults,
        }
        shape = [self.data.identity, preparation.window_ms, preparation.sample_time_ms, preparation.channels]
        folds = split.folds if calibrate or not self.test_data else 1
        for seed, fold in itertools.product(experiment.seeds, range(folds)):
            cell = Cell(
                kind=experiment.kind,
                data=self.data,
                test_data=self.test_data,
                calibrate=calibrate,
                preparation=preparation.model_copy(update={"split": split, "seed": seed, "fold": fold}),
                learner=learner,
                learner_digest=source,
                budget=experiment.budget,
                settings=settings,
                options=experiment.options,
            )
            placed = Row(**row, seed=seed, fold=fold, cost_key=cell.cost_key(shape), key=None)
            yield Entry(placed, cell, searches_rate="learning_rate" not in overrides)

    def _data_settings(self, values: dict[str, Any]) -> tuple[Preparation, tuple[str, ...]]:
        """Put the data's settings in one canonical form, so that equal cells have equal keys."""
        experiment, header = self.experiment, self.header
        stated = experiment.model_dump(include=set(DATA_KEYS)) | {
            k: v for k, v in values.items() if k in DATA_KEYS
        }
        calibrate = validate(Experiment, {"calibrate": stated.pop("calibrate")}, "grid").calibrate
        if calibrate and not (self.data.recipe and self.test_data):
            raise InputError(
                "calibrate needs a recipe as the dataset, and real recordings as the test_dataset."
            )
        preparation = validate(Preparation, stated, "grid")
        canonical: dict[str, Any] = {"window_ms": preparation.window_ms or header.window_ms}
        if sample_step(header.sample_rate_hz, preparation.sample_time_ms) == 1:
            canonical |= {"sample_time_ms": None, "anti_alias": False}
        if preparation.snr_db == "clean":
            canonical["noise"] = "per-channel"
        if preparation.channels == header.channels:
            canonical["channels"] = None
        return preparation.model_copy(update=canonical), calibrate


def _variant(
    actual: dict[str, Any], defaults: dict[str, Any], keys: list[str], changes: dict[str, Any], name: str
) -> str:
    """Name what differs from the defaults. A named variant's name stands for its own changes."""
    differing = [key for key in keys if actual[key] != defaults.get(key) and key not in OWN_COLUMNS]
    named = [name] if name and changes.keys() & set(differing) else []
    return "; ".join(
        named + [f"{key}={_text(actual[key])}" for key in differing if not (named and key in changes)]
    )


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return "+".join(map(_text, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)
