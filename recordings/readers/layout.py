"""Finding the block of numbers in delimited text, under any preamble."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from statorbench.recordings.errors import InputError
from statorbench.recordings.readers.cells import EMPTY, NUMBER, STAMP, TEXT, Dialect, find_dialect
from statorbench.recordings.readers.raw import check_width

COMMENT = ("#", "%", "//")


@dataclass(frozen=True)
class Layout:
    """Where the numbers stand. Lines and cells count from 0."""

    dialect: Dialect
    kinds: str  # of each cell in a typical row
    start: int = 0

    @property
    def columns(self) -> list[int]:
        return [index for index, kind in enumerate(self.kinds) if kind in (NUMBER, STAMP)]

    def is_caption(self, kinds: str) -> bool:
        """Tell whether a row opens with a word in or just before the data, as "Range, 5, 5" and totals do."""
        first = len(kinds) - len(kinds.lstrip(EMPTY))
        return kinds[first : first + 1] == TEXT and self.kinds[first : first + 2].strip(EMPTY)[:1] in (
            NUMBER,
            STAMP,
        )

    def is_data(self, kinds: str) -> bool:
        return all(
            kinds[index : index + 1] == self.kinds[index] for index in self.columns
        ) and not self.is_caption(kinds)


def find_layout(name: str, lines: Sequence[str], decimal: str | None = None) -> Layout:
    """Return the layout of a file that begins with these lines."""
    dialect = find_dialect(name, lines, decimal)
    if lines:
        # Leave room for a time column beside each channel. The exact count is checked later.
        check_width(name, len(dialect.split(lines[-1])) // 2 - 1)
    cells = {
        number: dialect.split(line)
        for number, line in enumerate(lines)
        if not (line.startswith(COMMENT) and number + 1 < len(lines))
    }
    rows = {number: "".join(map(dialect.kind, row)) for number, row in cells.items() if any(row)}
    layout = Layout(dialect, _typical(list(rows.values())))
    if NUMBER not in layout.kinds:
        raise InputError(
            f"{name} holds no block of plain numbers. It should have a row for each sample, "
            "with units in the header only."
        )
    start = _start(layout, rows, cells)
    body = [kinds for number, kinds in rows.items() if number >= start and not layout.is_caption(kinds)]
    return replace(layout, start=start, kinds=_with_sparse_columns(layout.kinds, body))


def _typical(rows: Sequence[str]) -> str:
    """Return the commonest row of the largest block of rows that have their numbers in the same cells."""
    runs = [list(run) for _, run in groupby(rows, lambda kinds: kinds.replace(TEXT, EMPTY).rstrip())]
    largest = max(reversed(runs), key=lambda run: len(run) * run[0].count(NUMBER), default=[""])
    return Counter(reversed(largest)).most_common(1)[0][0]


def _start(layout: Layout, rows: dict[int, str], cells: dict[int, list[str]]) -> int:
    """Return the first line of data. Damaged rows at the top are data too, so that they get reported."""
    numbers = list(rows)
    whole = [layout.is_data(rows[number]) for number in numbers]
    first = next((at for at in range(len(whole) - 1) if whole[at] and whole[at + 1]), None)
    first = whole.index(True) if first is None else first
    while first > 0:
        over = rows[numbers[first - 2]] if first > 1 else ""
        if not _is_damaged(layout, cells[numbers[first - 1]], rows[numbers[first - 1]], over):
            break
        first -= 1
    if first == 0 and len(numbers) > 1 and _counts_columns(cells[numbers[0]], cells[numbers[1]]):
        first = 1
    return numbers[first]


def _is_damaged(layout: Layout, cells: list[str], kinds: str, over: str) -> bool:
    """Tell whether a row just above the data belongs to it. `over` is the row above that."""
    lead = layout.columns[0]
    if layout.is_data(kinds) or any(cell.lower() == "nan" for cell in cells):
        return True
    if layout.is_data(over):
        return NUMBER in kinds or TEXT not in kinds or len(layout.columns) == 1
    if layout.is_caption(kinds):
        return NUMBER in kinds and bool(re.match(r"[+-]?\d", "".join(cells[lead : lead + 1])))
    under_header = set(over.strip()) == {TEXT} and len(over) > layout.columns[-1]
    return NUMBER in kinds[lead:] and (len(kinds) > layout.columns[-1] or under_header)


def _counts_columns(first: list[str], second: list[str]) -> bool:
    """Tell whether the first row is 0, 1, 2, ..., as a data frame without names is saved."""
    filled = [cell for cell in first if cell]
    counts = any(filled == [str(base + step) for step in range(len(filled))] for base in (0, 1))
    return counts and len(filled) > 1 and not all(cell.lstrip("-").isdigit() for cell in second if cell)


def _with_sparse_columns(typical: str, body: Sequence[str]) -> str:
    """Count a column with holes as data, unless it holds the values of settings that stand beside the data."""
    width = max(map(len, body))
    down = ["".join(column) for column in zip(*(kinds.ljust(width) for kinds in body), strict=True)]
    kinds = ""
    for kind, column in zip(typical.ljust(width), down, strict=False):
        if kind not in (NUMBER, STAMP):
            is_setting = kinds[-1:] == TEXT and typical[len(kinds) - 1 : len(kinds)] != TEXT
            is_sparse = column.count(NUMBER) > column.count(TEXT) and not is_setting
            kind = NUMBER if is_sparse else TEXT if column.strip(EMPTY) else EMPTY
        kinds += kind
    return kinds[: max(len(typical), len(kinds.rstrip(EMPTY + TEXT)))]
