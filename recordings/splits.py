"""Parting recordings into training, validation and test data, never through a group."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from statorbench.recordings.dataset import Dataset
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.header import Split

PARTS = ("training", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
# A column with more values than this is continuous: whole bands of it are held out.
MOST_LEVELS = 20
OPERATING_BANDS = 3


def assign_parts(dataset: Dataset, split: Split, fold: int) -> NDArray[np.int64]:
    """Return TRAIN, VALIDATION or TEST for each recording."""
    if not 0 <= fold < split.folds:
        raise InputError(f"There is no fold {fold}: the split has {split.folds}, counted from 0.")
    table = dataset.recordings
    generator = np.random.default_rng(split.seed)
    if split.by == "group":
        tested = _hold_out(_strata(table, "group"), split, fold, generator).loc[table["group"]].to_numpy()
    else:
        tested = _hold_out_values(_values(dataset, split), table, split, fold, generator)
    rest = table[~tested]
    validating = Split(test=split.validation)
    validated = _hold_out(_strata(rest, "group"), validating, 0, np.random.default_rng([split.seed, fold, 1]))
    parts = np.full(len(table), TEST)
    parts[~tested] = np.where(validated.loc[rest["group"]], VALIDATION, TRAIN)
    return parts


def _strata(table: pd.DataFrame, unit: str) -> pd.Series:
    """Give each unit its rarest label, so that rare classes are spread with most care."""
    pairs = table[[unit, "label"]].drop_duplicates()
    rarity = pairs.groupby("label")[unit].transform("size")
    ordered = pairs.assign(rarity=rarity).sort_values(["rarity", "label"], kind="stable")
    return ordered.drop_duplicates(unit).set_index(unit)["label"]


def _hold_out(strata: pd.Series, split: Split, fold: int, generator: np.random.Generator) -> pd.Series:
    """Return whether each unit is held out, with equal shares of each stratum."""
    shuffled = strata.iloc[generator.permutation(len(strata))].sort_values(kind="stable")
    if split.folds > 1:
        return pd.Series(np.arange(len(shuffled)) % split.folds == fold, shuffled.index)
    by_stratum = shuffled.groupby(shuffled)
    size = by_stratum.transform("size")
    wanted = (size * split.test).round().clip(lower=int(split.test > 0), upper=size - 1)
    return by_stratum.cumcount() < wanted


def _values(dataset: Dataset, split: Split) -> pd.Series:
    table = dataset.recordings
    if split.by in table:
        return _banded(table[split.by], split.folds if split.folds > 1 else round(1 / max(split.test, 0.05)))
    if split.by == "operating_point" and dataset.header.operating_point:
        bands = [_banded(table[column], OPERATING_BANDS) for column in dataset.header.operating_point]
        return table.groupby(bands, dropna=False).ngroup()
    raise InputError(f"split.by: the recordings have no column {split.by!r}. {suggest(split.by, table)}")


def _banded(column: pd.Series, bands: int) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > MOST_LEVELS:
        return pd.qcut(column, bands, labels=False, duplicates="drop")
    return column


def _hold_out_values(
    values: pd.Series, table: pd.DataFrame, split: Split, fold: int, generator: np.random.Generator
) -> NDArray[np.bool_]:
    codes, levels = pd.factorize(values, sort=True, use_na_sentinel=False)
    if len(levels) < max(split.folds, 2):
        raise InputError(
            f"split.by: {split.by} has {len(levels)} value(s), too few for {split.folds} fold(s)."
        )
    spans = pd.Series(codes).groupby(table["group"].to_numpy()).nunique()
    if (spans > 1).any():
        raise InputError(
            f"split.by: group {spans.idxmax()!r} has several values of {split.by}, and a group is never parted. "
            "Split by group, or by a column that is constant within each group."
        )
    if split.folds > 1:
        return np.asarray(codes % split.folds == fold)
    held = _hold_out(pd.Series("", range(len(levels))), split, fold, generator)
    return np.asarray(held.loc[codes])
