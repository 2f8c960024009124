"""NumPy's NPY and NPZ files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from statorbench.recordings.readers.arrays import Variable, gather_arrays
from statorbench.recordings.readers.raw import Raw
from statorbench.recordings.readers.reading import Reading


def read_numpy(path: Path, reading: Reading) -> Iterator[Raw]:
    if path.suffix.lower() == ".npy":
        arrays = {"": np.load(path, mmap_mode="r", allow_pickle=False)}
    else:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    variables = [
        Variable((key, field) if field else (key,), array[field] if field else array)
        for key, array in arrays.items()
        for field in array.dtype.names or [""]
    ]
    return gather_arrays(str(path), variables, reading)
