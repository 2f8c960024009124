"""Small tables of text that people type, such as labels."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from statorbench.recordings.errors import InputError
from statorbench.recordings.readers.decoding import text_opener
from statorbench.recordings.readers.formats import blamed_on, checked_size


def read_table(
    path: Path, required: Sequence[str], aliases: Mapping[str, str] | None = None
) -> dict[int, dict[str, str]]:
    """Return a table's rows by their number, with the columns' names in lower case.

    The header is the first row that has the `required` columns, or `aliases` of them. They may have no empty cell.
    """
    checked_size(path)
    with blamed_on(path):
        with text_opener(path, whole=True)() as file:
            text = file.read()
        tables = [
            list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"
        ]
    for table in tables:
        for number, cells in enumerate(table, 1):
            names = [re.sub(r"[\s/]+", "_", clean(cell).lower()) for cell in cells]
            if aliases and not set(required) <= set(names):
                names = [aliases.get(name, name) for name in names]
            if set(required) <= set(names):
                return _rows(path, names, required, enumerate(table[number:], number + 1))
    raise InputError(f"{path} has no header with the columns {' and '.join(required)}. Add one.")


def clean(text: str) -> str:
    """Return text without control characters, and with accents in one form, as macOS has another."""
    return unicodedata.normalize("NFC", re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)).strip()


def _rows(
    path: Path, names: list[str], required: Sequence[str], lines: Iterable[tuple[int, list[str]]]
) -> dict[int, dict[str, str]]:
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path} has two columns called {twice[0]}. Rename one.")
    rows = {}
    for number, line in lines:
        cells = [clean(cell) for cell in line]
        if not any(cells) or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}, row {number} has more cells than the header. Put text with commas in quotes."
            )
        cells += [""] * (len(names) - len(cells))
        rows[number] = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        if empty := [name for name in required if not rows[number][name]]:
            raise InputError(f"{path}, row {number} has no {empty[0]}. Fill it in, or remove the row.")
    if not rows:
        raise InputError(f"{path} has no rows below its header.")
    return rows
