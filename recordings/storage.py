"""The dataset file: HDF5, written and read in pieces."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import h5py
import numpy as np
import pandas as pd

from statorbench.recordings.dataset import EVENT_TYPES, ContentHash, Dataset, Piece, Signals, no_events
from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath, atomic_path
from statorbench.recordings.header import Header
from statorbench.recordings.schema import validate

FORMAT_VERSION = 1
CHUNK_SAMPLES = 16_384
BUFFERED_ROWS = 4096  # an append costs the same for few rows as for many
JSON_ATTRIBUTES = ("ratings", "split", "operating_point")


class DatasetWriter:
    """Appends recordings to a new dataset file. Get one from `DatasetWriter.create`."""

    def __init__(self, file: h5py.File, header: Header) -> None:
        self._file = file
        self._header = header
        self._hash = ContentHash()
        self._tables: list[pd.DataFrame] = []
        self._events: list[pd.DataFrame] = []
        self._stored = 0  # recordings whose rows are in the file
        self._count = 0

    @classmethod
    @contextmanager
    def create(
        cls, path: StrPath, header: Header, *, size_bytes: int = 0, force: bool = False
    ) -> Iterator[Self]:
        """Open a file that appears at `path` only when whole. `size_bytes` must fit on the free disk."""
        with atomic_path(path, force=force) as scratch:
            free = shutil.disk_usage(scratch.parent).free
            if size_bytes > free:
                raise InputError(f"{path} needs {size_bytes / 1e9:.3g} GB, and {free / 1e9:.3g} GB are free.")
            # Without a chunk cache, a full disk fails the write itself and not some later flush.
            file = h5py.File(scratch, "w", rdcc_nbytes=0)
            try:
                writer = cls(file, header)
                yield writer
                writer._seal()
            except BaseException:
                with suppress(OSError, RuntimeError):
                    file.close()
                raise
            file.close()

    def add(self, piece: Piece) -> None:
        """Append recordings."""
        count, channels, samples = piece.signals.shape
        first = self._count
        if "signals" not in self._file:
            chunk = (1, channels, -(-samples // -(-samples // CHUNK_SAMPLES)))
            self._file.create_dataset(
                "signals",
                (0, channels, 0),
                "f4",
                maxshape=(None, channels, None),
                chunks=chunk,
                fillvalue=np.nan,
            )
        signals = self._file["signals"]
        signals.resize((first + count, channels, max(signals.shape[2], samples)))
        chunk_samples = signals.chunks[2]
        for row, (recording, length) in enumerate(zip(piece.signals, piece.lengths, strict=True), first):
            if length == chunk_samples:  # spares HDF5 filling the chunk and copying into it
                signals.id.write_direct_chunk((row, 0, 0), np.ascontiguousarray(recording[:, :length], "f4"))
            else:
                signals[row, :, :length] = recording[:, :length]
        self._hash.add_signals(piece)
        self._tables.append(piece.recordings.assign(length=piece.lengths))
        if len(piece.events):
            self._events.append(piece.events_from(first))
        self._count += count
        if self._count - self._stored >= BUFFERED_ROWS:
            self._store_rows()

    def _store_rows(self) -> None:
        if not self._tables:
            return
        table = pd.concat(self._tables, ignore_index=True)
        table = table.assign(label=table["label"].astype(str), group=table["group"].astype(str))
        events = pd.concat(self._events or [no_events()]).astype(EVENT_TYPES)
        for name, rows in (("recordings", table), ("events", events)):
            self._hash.add_rows(name, rows, _append(self._file, name, rows))
        self._tables, self._events, self._stored = [], [], self._count

    def extend(self, block: Signals) -> None:
        """Lengthen the last recording by a [channel, time] block."""
        self._store_rows()
        signals, lengths = self._file["signals"], self._file["recordings/length"]
        start = int(lengths[-1])
        lengths[-1] = stop = start + block.shape[1]
        signals.resize(max(signals.shape[2], stop), axis=2)
        signals[self._count - 1, :, start:stop] = block
        self._hash.extend(block)

    def add_lead_in(self, signals: Signals) -> None:
        """Keep, apart from /signals, what came just before each of the first recordings."""
        self._file["lead_in"] = signals

    def amend(self, **attributes: object) -> None:
        """Correct the header with what only the whole input could tell, such as its exact rate."""
        self._header = self._header.model_copy(update=attributes)

    def _seal(self) -> None:
        if not self._count:
            raise InputError("There are no recordings to write.")
        self._store_rows()
        for name, value in self._header.model_dump(mode="json", exclude_none=True).items():
            if name in ("channels", "units"):
                self._file[name] = np.array(value, h5py.string_dtype())
            else:
                self._file.attrs[name] = json.dumps(value) if name in JSON_ATTRIBUTES else value
        self._file.attrs["content_hash"] = self._hash.hexdigest(self._header)
        self._file.flush()
        # Written last: what a killed process leaves behind must not open as a dataset.
        self._file.attrs["format_version"] = FORMAT_VERSION


def _append(file: h5py.File, name: str, table: pd.DataFrame) -> int:
    """Append rows, and return the first one's number. Where a column is missing, numbers are NaN and text is empty."""
    group = file[name] if name in file else file.create_group(name, track_order=True)
    first = len(group["label"]) if "label" in group else 0
    for column in dict.fromkeys([*group, *table]):
        values = table.get(column)
        if column not in group:
            if not column or "/" in column or column == ".":
                raise InputError(f"A column can't be named {column!r}. Use a name without a slash.")
            kind = "i8" if column in ("length", "recording") else "f8"
            numeric = pd.api.types.is_numeric_dtype(values)
            group.create_dataset(
                column,
                (0,),
                kind if numeric else h5py.string_dtype(),
                maxshape=(None,),
                chunks=(512,),
                fillvalue=np.nan if numeric and kind == "f8" else None,
            )
        stored = group[column]
        stored.resize((first + len(table),))
        if values is not None and len(values):
            is_text = stored.dtype == object
            stored[first:] = (
                values.fillna("").astype(str).to_numpy(object) if is_text else values.to_numpy(float)
            )
    return first


def write_dataset(
    path: StrPath, header: Header, pieces: Iterable[Piece], *, size_bytes: int = 0, force: bool = False
) -> None:
    """Write a dataset file from pieces, such as `dataset.pieces()`. Memory holds one piece at a time."""
    with DatasetWriter.create(path, header, size_bytes=size_bytes, force=force) as writer:
        for piece in pieces:
            writer.add(piece)


def read_dataset(path: StrPath) -> Dataset:
    """Open a dataset file. Signals stay on disk until they are indexed."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file.")
    try:
        file = h5py.File(path, "r", locking=False)
        attributes = dict(file.attrs)
        version = attributes.pop("format_version", None)
        if version is None:
            raise InputError(f"{path} is HDF5, but not a finished statorbench dataset.")
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}. Upgrade statorbench to read it.")
        stored_hash = attributes.pop("content_hash")
        attributes |= {name: json.loads(attributes[name]) for name in JSON_ATTRIBUTES}
        attributes |= {name: list(file[name].asstr()) for name in ("channels", "units")}
        header = validate(Header, attributes, path)
        recordings, events = _table(file["recordings"]), _table(file["events"])
        return Dataset(header, file["signals"], recordings, events, stored_hash, file.get("lead_in"))
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path} is cut short, damaged or not a dataset file ({error}). Copy it again, or make a dataset "
            "of an instrument's files with `statorbench import`."
        ) from None


def _table(group: h5py.Group) -> pd.DataFrame:
    return pd.DataFrame(
        {name: (column.asstr() if column.dtype == object else column)[:] for name, column in group.items()}
    )
