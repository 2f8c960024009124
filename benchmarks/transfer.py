"""Training on a recipe that was calibrated on one fold of real recordings, to be tested on the other folds."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from statorbench import recordings, simulator
from statorbench.benchmarks.cells import Cell, step_digest
from statorbench.benchmarks.datasets import recipe_source
from statorbench.recordings.dataset import Dataset
from statorbench.recordings.errors import InputError
from statorbench.recordings.files import cache_dir, digest, make_once, write_text
from statorbench.recordings.splits import TEST, assign_parts


def calibrated_datasets(cell: Cell) -> tuple[Dataset, Dataset]:
    """Return the calibrated recipe's dataset, and all real recordings outside the cell's fold."""
    assert cell.test_data is not None and cell.data.recipe is not None
    real, recipe, fold = cell.test_data.open(), cell.data.recipe, cell.preparation.fold
    in_fold = assign_parts(real, cell.preparation.split or real.header.split, fold) == TEST
    rows = []
    for label in cell.calibrate:
        if not (found := np.flatnonzero(in_fold & (real.recordings["label"] == label))).size:
            raise InputError(
                f"calibrate: fold {fold} of {cell.test_data.name} has no recording of {label!r}."
            )
        rows.append(int(found[0]))

    def make(path: Path) -> None:
        sources = [(label, _source(real, row)) for label, row in zip(cell.calibrate, rows, strict=True)]
        write_text(path, simulator.calibrate(recipe, sources).text)

    key = digest([cell.data.identity, cell.test_data.identity, rows, step_digest("calibrate")])
    make_once(path := cache_dir() / "calibrated" / f"{key}.toml", make)
    simulated = recipe_source(cell.data.name, path).open(jobs=1)
    return simulated, _select(real, tuple(np.flatnonzero(~in_fold).tolist()))


def _source(dataset: Dataset, row: int) -> recordings.Source:
    header, name = dataset.header, str(dataset.recordings["group"].iat[row])
    return recordings.Source(
        name, header.channels, header.units, header.sample_rate_hz, lambda: iter([dataset.recording(row)])
    )


@lru_cache(maxsize=8)
def _select(dataset: Dataset, rows: tuple[int, ...]) -> Dataset:
    """Cells of one fold get the same object, and so share its windows."""
    return dataset.select(rows)
