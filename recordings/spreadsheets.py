"""CSV files in which text stays text."""

import re

import pandas as pd

from statorbench.recordings.files import StrPath, write_text

FORMULA = re.compile(r"[=+\-@\t\r]")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(table: pd.DataFrame, path: StrPath, *, force: bool = True) -> None:
    """Write a table, with an apostrophe before any text that a spreadsheet would run as a formula."""
    text = {name: table[name].map(_inert) for name in table if not pd.api.types.is_numeric_dtype(table[name])}
    safe = table.assign(**text).rename(columns=_inert)
    write_text(path, safe.to_csv(index=False, lineterminator="\n", float_format="%.6g"), force=force)


def _inert(value: object) -> object:
    is_formula = isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value
