"""The cells of delimited text, and which separator and decimal mark a file uses."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from statorbench.recordings.errors import InputError

EMPTY, NUMBER, STAMP, TEXT = " ", "n", "s", "t"
CLOCK = r"(?:(?P<hours>\d{1,2}):)?(?P<minutes>\d{1,2}):(?P<seconds>\d\d(?:[.,:]\d+)?)"
DATE = r"\d[\w./-]{5,10}|\d\d? \w{3,9}\.? \d{2,4}|\w{3,9} \d\d?,? \d{4}"
TIMESTAMP = re.compile(rf"'?(?:(?:{DATE}),?[ T_]+)?{CLOCK} ?(?i:[ap]m|z|utc|[+-]\d\d:?\d\d)?")
MISSING = re.compile(r"(?i)[+-]?(nan|inf(inity)?|∞|#?n/?a|null|none|-*|\?|#\w+[!?])")
SPACES = re.compile(r'"[^"]*"|\S+(?: [\[(][^\])]*[\])])?')
SAMPLE_LINES = 24


@dataclass(frozen=True)
class Dialect:
    """A separator, of which " " stands for any run of white space, and a decimal mark."""

    separator: str
    decimal: str

    def split(self, line: str) -> list[str]:
        if self.separator == " ":
            return [cell.strip('"') for cell in SPACES.findall(line)]
        if '"' in line and len(line) < csv.field_size_limit():
            cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        else:
            cells = line.split(self.separator)
        return [cell.strip() for cell in cells]

    def kind(self, cell: str) -> str:
        if self._number.fullmatch(cell):
            return NUMBER
        return EMPTY if MISSING.fullmatch(cell) else STAMP if TIMESTAMP.fullmatch(cell) else TEXT

    def number(self, cell: str) -> float:
        """Return a cell's value, or NaN."""
        return float(cell.translate(self._to_python)) if self._number.fullmatch(cell) else float("nan")

    @cached_property
    def _thousands(self) -> str:
        return ",.".replace(self.decimal, "") + "' \N{RIGHT SINGLE QUOTATION MARK}\xa0\u202f"

    @cached_property
    def _number(self) -> re.Pattern[str]:
        mark, grouped = re.escape(self.decimal), rf"[1-9]\d{{0,2}}(?:[{self._thousands}]\d{{3}})+"
        digits = rf"(?:\d+|{grouped})(?:{mark}\d+)?|{mark}\d+" + (r"|\d+\." if self.decimal == "." else "")
        return re.compile(rf"[+\-\N{{MINUS SIGN}}]?(?:{digits})(?:[eE][+\-\N{{MINUS SIGN}}]?\d+)?")

    @cached_property
    def _to_python(self) -> dict[int, str | None]:
        return {
            **dict.fromkeys(map(ord, self._thousands)),
            ord(self.decimal): ".",
            ord("\N{MINUS SIGN}"): "-",
        }


DIALECTS = [Dialect(separator, decimal) for separator in ",;\t| " for decimal in ".,"]


def find_dialect(name: str, lines: Sequence[str], decimal: str | None) -> Dialect:
    """Return the dialect that explains most of the text as numbers.

    Sniffers go by the regularity of separators, which a preamble or a decimal comma defeats.
    """
    filled = [line for line in lines if line.strip()]
    sample = filled[-SAMPLE_LINES:]
    text = "".join(sample)
    usual = DIALECTS[0]
    if (
        decimal != ","
        and "." in text
        and {usual.kind(cell) for line in sample for cell in usual.split(line)} == {NUMBER}
    ):
        return usual
    candidates = [
        dialect
        for dialect in DIALECTS
        if decimal in (None, dialect.decimal) and (dialect.separator in text + ",; ")
    ]
    best = max(candidates, key=lambda dialect: _explained(dialect, sample))
    if decimal or best.decimal == "." or not all(re.fullmatch(r"-?\d+,\d+", line) for line in sample[-3:]):
        return best
    # 12,5 is one number or two. A header of one or two names tells which.
    other = [line for line in filled if not re.fullmatch(r"-?\d+(,\d+)?", line)]
    if not other:
        raise InputError(
            f"{name}: {sample[-1]!r} may be one number or two. Say which mark is the decimal one, with "
            "--decimal , or --decimal ."
        )
    return usual if "," in other[-1] else best


def _explained(dialect: Dialect, lines: Sequence[str]) -> float:
    score = 0.0
    for line in lines:
        for cell in dialect.split(line):
            if dialect.kind(cell) in (NUMBER, STAMP):
                # Of two readings of 1,234, prefer the one without a thousands mark.
                score += len(cell) - 0.5 * (",.".replace(dialect.decimal, "") in cell)
            elif re.search(r"[;\t]", cell) or (dialect.separator == " " and re.search(r",\S", cell)):
                score -= len(cell)
    # Spaces part titles too, and hide empty cells, so they must explain clearly more.
    return score * (0.8 if dialect.separator == " " else 1)
