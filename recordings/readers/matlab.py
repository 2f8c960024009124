"""MAT files, v4 to v7.3: arrays, structs, tables, timeseries and Simulink's logs."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import matio
import numpy as np
import pandas as pd

from statorbench.recordings.readers.arrays import Variable, gather_arrays
from statorbench.recordings.readers.raw import Raw
from statorbench.recordings.readers.reading import Reading
from statorbench.recordings.readers.units import convert

DEEPEST = 12  # objects can refer to each other in a circle
VALUE_FIELDS = ("values", "Values", "data", "Data")
NAME_FIELDS = ("label", "Name", "name")


def read_matlab(path: Path, reading: Reading) -> Iterator[Raw]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about classes that it leaves as plain properties
        content = matio.load_from_mat(str(path), add_table_attrs=True)
    content = {key: value for key, value in content.items() if not key.startswith("__")}
    return gather_arrays(str(path), list(_walk((), content)), reading)


def _walk(path: tuple[str, ...], value: Any) -> Iterator[Variable]:
    if len(path) > DEEPEST:
        return
    if getattr(value, "classname", None) == "timeseries" and hasattr(value, "properties"):
        yield _timeseries(path, value.properties)
    elif isinstance(value, pd.DataFrame):
        times = value.index.to_numpy() if value.index.dtype.kind in "Mm" else None
        units = [*value.attrs.get("VariableUnits", []), *[""] * value.shape[1]]
        for (key, column), unit in zip(value.items(), units, strict=False):
            yield Variable((*path, str(key)), column.to_numpy(), str(unit), times=times)
    elif isinstance(fields := getattr(value, "properties", value), Mapping):
        # A logged signal is a struct of its values and its name.
        label = next(filter(None, (_text(fields.get(key)) for key in NAME_FIELDS)), "")
        for key, inner in fields.items():
            yield from _walk((*path, label if label and key in VALUE_FIELDS else str(key)), inner)
    elif isinstance(value, np.ndarray):
        yield from _walk_array(path, value)


def _walk_array(path: tuple[str, ...], array: Any) -> Iterator[Variable]:
    if array.dtype.names is None and array.dtype != object:
        yield Variable(
            path, np.asarray(array).astype(object).astype(str) if array.dtype.kind == "T" else array
        )
    elif array.size and all(texts := [_text(item) for item in array.flat]):
        yield Variable(path, np.array(texts))
    else:
        for number, item in enumerate(array.flat, 1):
            inner = {key: item[key] for key in array.dtype.names} if array.dtype.names else item
            yield from _walk(path if array.size == 1 else (*path, f"{path[-1]}_{number}"), inner)


def _timeseries(path: tuple[str, ...], series: Mapping[str, Any]) -> Variable:
    clock = series["TimeInfo"].properties
    seconds = convert(_text(clock.get("Units")))[1]
    name = _text(series.get("Name"))
    path = (*path, name) if name not in ("", "unnamed") else path
    unit = _text(series["DataInfo"].properties.get("Units"))
    data = np.asarray(series["Data_"])
    if np.size(clock.get("Increment_", [])) and np.isfinite(step := clock["Increment_"].item()):
        return Variable(path, data, unit, rate_hz=1 / (step * seconds))
    times = clock["Time_"] if np.size(clock["Time_"]) else series["Time_"]
    return Variable(path, data, unit, times=seconds * np.ravel(times))


def _text(value: Any) -> str:
    is_text = isinstance(value, np.ndarray) and value.dtype.kind in "UT"
    return "".join(value.ravel().tolist()) if is_text else ""
