"""Choosing a file's reader by its extension."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from statorbench.recordings.errors import InputError
from statorbench.recordings.readers.raw import Raw
from statorbench.recordings.readers.reading import Reading

LARGEST_FILE_BYTES = 2_000_000_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A reader is imported only when its format turns up. Any other extension is tried as text.
READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".lvm", ".dat", ".asc", ".prn"), "text.read_text"),
    **dict.fromkeys(WORKBOOKS, "text.read_text"),
    **dict.fromkeys((".npy", ".npz"), "npy.read_numpy"),
    **dict.fromkeys((".cfg", ".cff"), "instruments.read_comtrade"),
    ".tdms": "instruments.read_tdms",
    ".mat": "matlab.read_matlab",
}


def main_file(path: Path) -> Path:
    """Return the file itself or, for the .dat of a COMTRADE pair, its .cfg."""
    return (path.suffix.lower() == ".dat" and _beside(path, ".cfg")) or path


def checked_size(path: Path) -> int:
    """Return a file's size in bytes, or refuse it."""
    if not path.is_file():
        raise InputError(f"{path} is a folder. Name a file." if path.is_dir() else f"{path}: no such file.")
    size = ((path.suffix.lower() == ".cfg" and _beside(path, ".dat")) or path).stat().st_size
    if size > LARGEST_FILE_BYTES:
        raise InputError(f"{path} has {size / 1e9:.3g} GB, and the limit for one file is 2 GB. Split it.")
    if not size:
        raise InputError(f"{path} is empty.")
    return size


def read_raw(path: Path, reading: Reading) -> Iterator[Raw]:
    """Yield each recording in a file."""
    path = main_file(path)
    checked_size(path)
    module, function = READERS.get(path.suffix.lower(), READERS[".csv"]).split(".")
    reader = getattr(importlib.import_module(f"statorbench.recordings.readers.{module}"), function)
    with blamed_on(path):
        yield from reader(path, reading)


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Report a library's failure as bad input. On a damaged file, they raise errors of every type."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{path} is damaged, or not what its extension says ({type(error).__name__}: {error}). "
            "Copy or export it again."
        ) from error


def _beside(path: Path, suffix: str) -> Path | None:
    return next(filter(Path.exists, map(path.with_suffix, (suffix, suffix.upper()))), None)
