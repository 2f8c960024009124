"""Opening a text file, or a workbook's sheet, as text."""

import io
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
from python_calamine import CalamineWorkbook

from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.readers.formats import WORKBOOKS
from statorbench.recordings.readers.notes import note

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "latin_1"]
SAMPLE_BYTES = 1 << 14
NOT_ASCII = bytes(range(128, 256))


def detect_encoding(path: Path, *, whole: bool = False) -> str:
    """Judge by the file's start, where a recording has its words, or else by the `whole` of it."""
    with path.open("rb") as file:
        # A sample that ends in half a character would not pass for UTF-8.
        sample = file.read() if whole else file.read(SAMPLE_BYTES).rstrip(NOT_ASCII)
    found = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1).best()
    return "utf-8-sig" if not found or found.encoding in ("ascii", "utf_8") else found.encoding


def text_opener(path: Path, sheet: str | None = None, *, whole: bool = False) -> Callable[[], TextIO]:
    """Return a function that opens a file as text. A workbook gives one sheet, with tabs between its cells."""
    if path.suffix.lower() in WORKBOOKS:
        text = _sheet_text(path, sheet)
        return lambda: io.StringIO(text)
    encoding = detect_encoding(path, whole=whole)
    return lambda: path.open(encoding=encoding, errors="replace")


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
