"""Delimited text, from a file, a workbook or a live stream. LabVIEW's LVM is one such text."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from statorbench.recordings.errors import InputError
from statorbench.recordings.readers.decoding import text_opener
from statorbench.recordings.readers.headings import Headings
from statorbench.recordings.readers.layout import find_layout
from statorbench.recordings.readers.raw import MOST_CHANNELS, Chunk, Raw
from statorbench.recordings.readers.reading import Reading
from statorbench.recordings.readers.rows import RowParser

PIECE_CHARACTERS = 1 << 22
LONGEST_LINE = 1 << 16
LONGEST_PREAMBLE = 5000
# The layout is judged from this many consecutive lines of figures.
HEAD_LINES = 80

Item = TypeVar("Item")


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

    if path.stat().st_size <= PIECE_CHARACTERS:
        yield _raw(str(path), head, pieces, reading)
    else:
        # Reading, parsing and the caller's work overlap, since Arrow and NumPy release the interpreter's lock.
        raw = _raw(str(path), head, lambda skip: _ahead(pieces(skip)), reading)
        yield replace(raw, chunks=lambda: _ahead(raw.chunks()))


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
                f"{name}, row {len(head) + 1} is too long for the limit of {MOST_CHANNELS} channels. "
                "Write a column for each channel and a row for each sample."
            )
        head.append(line.rstrip("\n\x1a\0"))
        if re.search(r"\w", line):
            digits, letters = (len(re.findall(kind, line)) for kind in (r"\d", r"[^\W\d]"))
            run = run + 1 if digits > letters else max(0, run - 1)
        if run >= HEAD_LINES:
            break
    return head


def _ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Yield each item while a thread makes the next."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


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
