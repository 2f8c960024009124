"""Turning lines of text into numbers: by Arrow where they are regular, else one by one."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from statorbench.recordings.errors import InputError
from statorbench.recordings.readers.cells import CLOCK, EMPTY, NUMBER, STAMP
from statorbench.recordings.readers.layout import COMMENT, Layout
from statorbench.recordings.readers.notes import note
from statorbench.recordings.readers.raw import Chunk, Values

ARROW_TYPES = {NUMBER: pa.float64(), STAMP: pa.string(), EMPTY: pa.null()}
FEW_LINES = 200


class RowParser:
    """Parses the text that follows a preamble."""

    def __init__(self, name: str, layout: Layout, preamble: Sequence[str]) -> None:
        self._name, self._layout = name, layout
        dialect = layout.dialect
        self._captions = {dialect.split(line)[0] for line in preamble if line.strip()} - {""}
        self._noted = False
        names = [str(index) for index in range(len(layout.kinds))]
        types = {
            name: ARROW_TYPES[kind]
            for name, kind in zip(names, layout.kinds, strict=True)
            if kind in ARROW_TYPES
        }
        self._options = (
            csv.ReadOptions(column_names=names),
            csv.ParseOptions(delimiter=dialect.separator),
            csv.ConvertOptions(
                column_types=types, include_columns=list(types), decimal_point=dialect.decimal
            ),
        )

    def chunks(self, texts: Iterable[str]) -> Iterator[Chunk]:
        """Yield the rows of each piece of text. Every piece ends with a line's end."""
        row = self._layout.start + 1
        for data in map(str.encode, texts):
            lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            yield from (chunk for chunk in self._parse(data, row, lines) if len(chunk.rows))
            row += lines

    def _parse(self, data: bytes, row: int, lines: int) -> Iterator[Chunk]:
        if chunk := self._regular(data, row, lines):
            yield chunk
        elif lines <= FEW_LINES:
            yield self._irregular(data.decode(), row)
        else:
            # A few odd lines shouldn't slow down all the rest.
            split = data.split(b"\n")[:-1]
            step = max(FEW_LINES, lines // 16)
            for first in range(0, lines, step):
                part = split[first : first + step]
                yield from self._parse(b"\n".join(part) + b"\n", row + first, len(part))

    def _regular(self, data: bytes, row: int, lines: int) -> Chunk | None:
        if self._layout.dialect.separator == " ":
            data = _single_spaces(data)
        try:
            table = csv.read_csv(pa.py_buffer(data), *self._options)
        except pa.ArrowInvalid:
            return None
        rows = np.arange(row, row + lines)
        if len(table) < lines:
            rows = rows[np.diff(np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")), prepend=-1) > 1]
        if len(table) != len(rows):
            return None
        values = np.empty((len(self._layout.columns), len(rows)))
        for target, index in zip(values, self._layout.columns, strict=True):
            column = table[str(index)]
            if column.null_count:
                return None
            target[:] = _time_of_day(column) if self._layout.kinds[index] == STAMP else column.to_numpy()
        return Chunk(values, rows)

    def _irregular(self, text: str, first: int) -> Chunk:
        layout, dialect = self._layout, self._layout.dialect
        columns = layout.columns
        kept: dict[int, list[str]] = {}
        for row, line in enumerate(text.split("\n"), first):
            cells = dialect.split(line.strip("\x1a\0"))
            if not any(cells):
                continue
            kinds = "".join(map(dialect.kind, cells))
            is_caption = layout.is_caption(kinds)
            if not layout.is_data(kinds) and (
                line.startswith(COMMENT) or (is_caption and cells[0] in self._captions)
            ):
                self._note_skipped(row)
            elif is_caption:
                kept[row] = [""] * len(columns)
            elif any(
                kind == NUMBER and layout.kinds[at : at + 1] in ("", EMPTY) for at, kind in enumerate(kinds)
            ):
                raise InputError(
                    f"{self._name}, row {row} has more numbers than the rows before it. Mend that row."
                )
            else:
                kept[row] = [cells[index] if index < len(cells) else "" for index in columns]
        values = np.empty((len(columns), len(kept)))
        for target, index, down in zip(values, columns, zip(*kept.values(), strict=True), strict=False):
            is_stamp = layout.kinds[index] == STAMP
            target[:] = _time_of_day(pa.array(down)) if is_stamp else [dialect.number(cell) for cell in down]
        return Chunk(values, np.array(list(kept), np.int64))

    def _note_skipped(self, row: int) -> None:
        if not self._noted:
            note(self._name, f"skipped comments or repeated headers, first in row {row}.")
        self._noted = True


def _time_of_day(stamps: pa.Array) -> Values:
    """Return seconds since midnight. Only steps matter, so the date, and its many spellings, need no reading."""
    parts = pc.extract_regex(stamps, CLOCK)
    total = np.zeros(len(stamps))
    for name, seconds in (("hours", 3600), ("minutes", 60), ("seconds", 1)):
        digits = pc.replace_substring_regex(pc.struct_field(parts, name), "[,:]", ".")
        total += seconds * np.asarray(pc.utf8_lpad(digits, 1, "0").cast(pa.float64()))
    return total


def _single_spaces(data: bytes) -> bytes:
    text = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    repeated = (text == ord(" ")) & (np.roll(text, 1) <= ord(" "))
    return bytes(text[~repeated]).replace(b" \n", b"\n")
