"""Names, units and the sample rate, from the text above and beside a block of numbers."""

import re
from collections.abc import Sequence

from statorbench.recordings.readers.cells import DATE, NUMBER, STAMP, TEXT
from statorbench.recordings.readers.layout import Layout
from statorbench.recordings.readers.raw import TIME_OF_DAY, Column
from statorbench.recordings.readers.spellings import is_time, plain, standard_name, without_unit
from statorbench.recordings.readers.units import INTERVAL_KEY, RATE_KEY, is_unit, rate_from

NAME_KEY = re.compile(r"source|(trace|channel|signal)?names?")
UNIT_KEY = re.compile(r"(y|v|vertical|channel)?units?(label)?")
TIME_UNIT_KEY = re.compile(r"(x|h|horizontal)units?(label)?")


class Headings:
    """What the first lines of a file say about its columns."""

    def __init__(self, lines: Sequence[str], layout: Layout) -> None:
        self._layout = layout
        self._above = [line.lstrip("#%/ ") for line in lines[: layout.start]]
        self._rows = [row for row in map(self._split, self._above) if any(row)]
        self._beside = []
        if layout.columns[0] > 1:
            left = (layout.dialect.split(line)[: layout.columns[0]] for line in lines[layout.start :])
            self._beside = [row for row in left if len(row) > 1 and row[0]]
        self._names = self._find_names()

    def columns(self) -> list[Column]:
        indices = self._layout.columns
        names, units = self._cells(self._names), self._cells(self._find_units())
        first = min(1, len(indices) - 1)  # settings beside the data describe the channel that follows time
        for key, value, *_ in self._beside:
            if NAME_KEY.fullmatch(plain(key)):
                names[first] = names[first] or value
            elif UNIT_KEY.fullmatch(plain(key)):
                units[first] = units[first] or value
        return [
            Column(name, TIME_OF_DAY if self._layout.kinds[index] == STAMP else unit)
            for index, name, unit in zip(indices, names, units, strict=True)
        ]

    def short_header(self) -> list[str]:
        """Return the row above the data if it names channels, but too few to tell which is which."""
        row = self._rows[-1] if self._rows and not self._names else []
        return row if any(standard_name(without_unit(cell)) for cell in row) else []

    def unread(self) -> list[str]:
        """Return the names of the columns that hold no numbers."""
        first, width = self._layout.columns[0], len(self._layout.kinds)
        others = [
            (index, name)
            for index, name in enumerate(self._names[:width])
            if index not in self._layout.columns
        ]
        return [
            name
            for index, name in others
            if name and (index > first or self._layout.kinds[index] == TEXT) and not self._is_setting(index)
        ]

    def rate_hz(self) -> float | None:
        """Return the rate that a setting states, with its value after it or below it."""
        dialect = self._layout.dialect
        below = [
            f"{key}: {value}"
            for upper, lower in zip(self._rows, self._rows[1:], strict=False)
            for key, value in zip(upper, lower, strict=False)
            if dialect.kind(value) == NUMBER
        ]
        thousands = r"[.' ]" if dialect.decimal == "," else r"[,' ]"
        mark = "[.,]" if dialect.decimal == "," and dialect.separator != "," else r"\."
        setting = re.compile(
            rf"(?:^|[,;\t|\"(]|\s\s)\s*(?P<key>(?:{INTERVAL_KEY}|{RATE_KEY})(?:_\w+)?)"
            r" ?(?:[\[(](?P<stated>[^\])]+)[\])])?"
            rf"[\"\s,;|:=]+\+?(?:(?P<whole>[1-9]\d{{0,2}}(?:{thousands}\d00)(?:{thousands}000)*(?= ?Hz|\"?$))"
            rf"|(?P<value>\d+(?:{mark}\d+)?(?:e[+-]?\d+)?))(?![\d:/-])[\"\s,;]*(?P<unit>[^\W\d][\w/]*)?",
            re.IGNORECASE,
        )
        for line in [*self._above, *map(": ".join, self._beside), *below]:
            if found := setting.search(line):
                value = (
                    re.sub(r"\D", "", found["whole"]) if found["whole"] else found["value"].replace(",", ".")
                )
                unit = found["stated"] or found["unit"] or ""
                # A word after the value is its unit, or else the next setting's name.
                for reading in (unit, "") if len(unit) > 3 else (unit,):
                    if rate := rate_from(found["key"], float(value), reading):
                        return rate
        return None

    def _split(self, line: str) -> list[str]:
        wide = re.split(r"\s{2,}|\t|\s*[,;]\s*", line.strip())
        is_aligned = self._layout.dialect.separator == " " and len(wide) == len(self._layout.kinds)
        return wide if is_aligned else self._layout.dialect.split(line)

    def _cells(self, row: list[str]) -> list[str]:
        return [row[index] if index < len(row) else "" for index in self._layout.columns]

    def _channels(self, row: list[str]) -> list[str]:
        """Return a row's cells over the data, but for a first one that may be a caption or stand over time."""
        cells = self._cells(row)
        return cells[1:] if len(cells) > 1 and self._layout.columns[0] == 0 else cells

    def _spans(self, row: list[str]) -> bool:
        cells = self._channels(row)
        return len(row) > self._layout.columns[-1] and 2 * sum(map(bool, cells)) > len(cells)

    def _is_units(self, row: list[str]) -> bool:
        cells = [cell for cell in self._cells(row) if cell]
        if UNIT_KEY.fullmatch(plain(row[0])):
            return True
        return bool(cells) and 2 * sum(map(is_unit, cells)) >= len(cells) and not self._opens_with_time(row)

    def _opens_with_time(self, row: list[str]) -> bool:
        return is_time(row[0]) and not is_unit(row[0])

    def _is_names(self, row: list[str]) -> bool:
        kinds = {self._layout.dialect.kind(cell) for cell in self._channels(row) if cell}
        numbered = self._opens_with_time(row) or NAME_KEY.fullmatch(plain(row[0]))
        is_date = all(re.fullmatch(DATE, cell) for cell in self._channels(row))
        is_words = TEXT in kinds and STAMP not in kinds and not is_date
        return self._spans(row) and (is_words or (kinds == {NUMBER} and bool(numbered)))

    def _find_names(self) -> list[str]:
        """Return the nearest row of names. Rows of units, and rows that repeat one word, are a last resort."""
        rows = [row for row in reversed(self._rows) if self._is_names(row)]
        words = [
            row for row in rows if not self._is_units(row) and not TIME_UNIT_KEY.fullmatch(plain(row[0]))
        ]
        distinct = [
            row for row in words if len(set(self._channels(row))) > 1 or len(self._channels(row)) == 1
        ]
        return next(iter(distinct or words or rows), [])

    def _find_units(self) -> list[str]:
        rows = [row for row in reversed(self._rows) if not TIME_UNIT_KEY.fullmatch(plain(row[0]))]
        near = rows[: rows.index(self._names)] if self._names in rows else []
        keyed = [row for row in rows if UNIT_KEY.fullmatch(plain(row[0]))]
        keyed += [row for row in rows[len(near) + 1 : len(near) + 2] if all(map(is_unit, self._cells(row)))]
        found = next((row for row in near + keyed if self._is_units(row)), [])
        if found and not is_unit(found[0]):
            found = ["", *found[1:]]
        # Some oscilloscopes put the channel before each unit, as in CH1:V.
        return [unit.rpartition(":")[2] for unit in found]

    def _is_setting(self, index: int) -> bool:
        return (
            plain(self._names[index]) in ("comment", "date", "start", "increment")
            or "=" in self._names[index]
        )
