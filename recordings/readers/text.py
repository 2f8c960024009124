"""Delimited text, from a file, a workbook or a live stream. LabVIEW's LVM is one such text."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
from python_calamine import CalamineWorkbook

from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.readers.headings import Headings
from statorbench.recordings.readers.layout import find_layout
from statorbench.recordings.readers.notes import note
from statorbench.recordings.readers.raw import Chunk, Raw
from statorbench.recordings.readers.reading import Reading
from statorbench.recordings.readers.rows import RowParser

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "latin_1"]
PIECE_CHARACTERS = 1 << 22
LONGEST_LINE = 1 << 16
LONGEST_PREAMBLE = 5000
# The layout is judged from this many consecutive lines of figures.
HEAD_LINES = 80


def detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(1 << 14)
    found = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1).best()
    return "utf-8-sig" if not found or found.encoding in ("ascii", "utf_8") else found.encoding


def text_opener(path: Path, sheet: str | None = None) -> Callable[[], TextIO]:
    """Return a function that opens a file as text. A workbook gives one sheet, with tabs between its cells."""
    if path.suffix.lower() in WORKBOOKS:
        text = _sheet_text(path, sheet)
        return lambda: io.StringIO(text)
    encoding = detect_encoding(path)
    return lambda: path.open(encoding=encoding, errors="replace")


def read_text(path: Path, reading: Reading) -> Iterator[Raw]:
    reopen = text_opener(path, reading.variable)
    with reopen() as file:
        head = _head(str(path), iter(lambda: file.readline(LONGEST_LINE), ""))

    def pieces(skip: int) -> Iterator[str]:
        with reopen() as file:
            for _ in range(skip):
                file.readline()
            while text := file.read(PIECE_CHARACTERS) + file.readline():
                yield text if text.endswith("\n") else text + "\n"

    yield _raw(str(path), head, pieces, reading)


def read_live(stream: io.BufferedIOBase, name: str, reading: Reading) -> Raw:
    """Read rows as they arrive. This waits for the first `HEAD_LINES`, and after that for none."""
    arrivals = _arrivals(stream, name)
    arrived: list[str] = []

    def lines() -> Iterator[str]:
        for text in arrivals:
            arrived.append(text)
            yield from io.StringIO(text)

    def pieces(skip: int) -> Iterator[str]:
        body = "".join(islice(io.StringIO("".join(arrived)), skip, None))
        arrived.clear()
        return filter(None, chain([body], arrivals))

    return _raw(name, _head(name, lines()), pieces, reading)


def _raw(name: str, head: list[str], pieces: Callable[[int], Iterator[str]], reading: Reading) -> Raw:
    layout = find_layout(name, head, reading.decimal)
    headings = Headings(head, layout)
    if not reading.channels and (header := headings.short_header()):
        raise InputError(
            f"{name}: the header has {len(header)} name(s), but row {layout.start + 1} has {len(layout.columns)} "
            "numbers. If commas serve as decimal marks, save it with semicolons. Else give --channels."
        )
    parser = RowParser(name, layout, head[: layout.start])

    def chunks() -> Iterator[Chunk]:
        return parser.chunks(pieces(layout.start))

    return Raw(name, headings.columns(), chunks, headings.rate_hz(), headings.unread())


def _head(name: str, lines: Iterator[str]) -> list[str]:
    """Return the preamble and the first lines of figures."""
    head: list[str] = []
    run = 0
    for line in islice(lines, LONGEST_PREAMBLE):
        if "\0" in line.rstrip("\0"):
            raise InputError(
                f"{name} is not text, and its extension names no other known format. "
                "Export it as CSV, LVM, TDMS, MAT, COMTRADE, NPY or XLSX."
            )
        if len(line) >= LONGEST_LINE:
            raise InputError(
                f"{name}, row {len(head) + 1} is too long for the limit of 256 channels. "
                "Write a column for each channel and a row for each sample."
            )
        head.append(line.rstrip("\n\x1a\0"))
        if re.search(r"\w", line):
            digits, letters = (len(re.findall(kind, line)) for kind in (r"\d", r"[^\W\d]"))
            run = run + 1 if digits > letters else max(0, run - 1)
        if run >= HEAD_LINES:
            break
    return head


def _arrivals(stream: io.BufferedIOBase, name: str) -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder("utf-8-sig")("replace"), translate=True
    )
    rest = ""
    while data := stream.read1(PIECE_CHARACTERS):
        whole, end, rest = (rest + decoder.decode(data)).rpartition("\n")
        if len(rest) > LONGEST_LINE:
            raise InputError(f"{name}: {len(rest)} characters came without a line's end. Send rows of text.")
        if end:
            yield whole + end
    if rest:
        yield rest + "\n"


def _sheet_text(path: Path, wanted: str | None) -> str:
    with CalamineWorkbook.from_path(path) as book:
        if wanted and wanted not in book.sheet_names:
            raise InputError(f"{path} has no sheet {wanted!r}. {suggest(wanted, book.sheet_names)}")
        names = [wanted] if wanted else book.sheet_names
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        sheet = max(sheets, key=lambda sheet: sheet.height)
        if sum(other.height > 0 for other in sheets) > 1:
            note(path, f"read only the longest sheet, {sheet.name!r}. Choose another with --variable.")
        return "".join(
            "\t".join(map(_cell_text, row)) + "\n" for row in sheet.to_python(skip_empty_area=False)
        )


def _cell_text(value: Any) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return repr(value).removesuffix(".0") if isinstance(value, float) else " ".join(str(value).split())
