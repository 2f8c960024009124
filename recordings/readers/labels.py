"""Which files make which recordings, and their labels, groups and further columns."""

import csv
import glob
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath
from statorbench.recordings.readers.formats import READERS, blamed_on, checked_size, main_file
from statorbench.recordings.readers.notes import note
from statorbench.recordings.readers.text import text_opener

Facts = dict[str, str]
FILE_COLUMN = re.compile(r"file_?(name|path)?|path")


@dataclass(frozen=True)
class Entry:
    """The files of one recording, and what is known of it: `label`, `group`, `file` and any more."""

    files: list[Path]
    facts: Facts


def list_entries(
    paths: Sequence[StrPath], label: str | None, table: StrPath | None, folders: Sequence[str], *, join: bool
) -> list[Entry]:
    """Match files with their facts. Without a label or a table, the label is the folder's name."""
    if label is not None and (table or not label.strip()):
        raise InputError("Give one --label, or a table with --labels, but not both.")
    rows = read_label_table(Path(table)) if table else {}
    if table and not paths:
        paths = [Path(table).parent / row["file"].replace("\\", "/") for row in rows.values()]
    files = _find_files(paths, Path(table) if table else None)
    if not (label or table or "label" in folders):
        if folders:
            raise InputError("--folders must name a label, unless --label or --labels gives it.")
        note(
            files[0].absolute().parent,
            "each file's folder gives its label. --label or --labels gives another.",
        )
        folders = ["label"]
    listed = _match(files, rows, Path(table)) if table else {file: {} for file in files}
    root = Path(os.path.commonpath([file.resolve().parent for file in files]))
    entries: dict[object, Entry] = {}
    for file in files:
        facts = _folder_facts(file, folders) | ({"label": label.strip()} if label else {}) | listed[file]
        name = file.resolve().relative_to(root).as_posix()
        key = facts.pop("recording", "") or (file.resolve().parent if join else file)
        facts |= {"group": facts.get("group") or name, "file": name}
        entry = entries.setdefault(key, Entry([], facts))
        if entry.facts["label"] != facts["label"]:
            raise InputError(f"{entry.files[0]} and {file} are joined, but have different labels.")
        entry.files.append(file)
    for column in ("label", "group") if table else ("label",):
        _merge_spellings([entry.facts for entry in entries.values()], column)
    return list(entries.values())


def read_label_table(path: Path) -> dict[int, Facts]:
    """Return a table's rows by their number. The header is the first row that has `file` and `label`."""
    checked_size(path)
    with blamed_on(path):
        with text_opener(path)() as file:
            text = file.read()
        tables = [
            list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"
        ]
    for table in tables:
        for number, cells in enumerate(table, 1):
            names = [re.sub(r"[\s/]+", "_", cell.strip().lower()) for cell in cells]
            names = names if "file" in names else ["file" if FILE_COLUMN.fullmatch(n) else n for n in names]
            if "file" in names and "label" in names:
                return _rows(path, names, enumerate(table[number:], number + 1))
    raise InputError(f"{path} has no header with the columns file and label. Add one.")


def _rows(path: Path, names: list[str], lines: Iterable[tuple[int, list[str]]]) -> dict[int, Facts]:
    if "length" in names or any(name and names.count(name) > 1 for name in names):
        raise InputError(f"{path}: a column's name is repeated, or is length, which is reserved. Rename it.")
    rows = {}
    for number, cells in lines:
        cells = [cell.strip() for cell in cells]
        if not any(cells) or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}, row {number} has more cells than the header. Put text with commas in quotes."
            )
        rows[number] = row = {
            name: cell for name, cell in zip(names, cells + [""] * len(names), strict=False) if name
        }
        for name in ("file", "label", "group"):
            if row.get(name) == "":
                raise InputError(f"{path}, row {number} has no {name}. Fill it in, or remove the row.")
    if not rows:
        raise InputError(f"{path} lists no files.")
    return rows


def _find_files(paths: Sequence[StrPath], table: Path | None) -> list[Path]:
    found: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            inside = [
                file for file in sorted(path.rglob("*")) if file.is_file() and not _is_litter(file, path)
            ]
            if others := [file for file in inside if file.suffix.lower() not in READERS]:
                note(path, f"left out {len(others)} file(s) of no known format, such as {others[0].name}.")
            found += [file for file in inside if file.suffix.lower() in READERS]
        else:
            # Windows' shells leave wildcards to the program.
            matches = [] if path.exists() else sorted(glob.glob(str(path)))  # noqa: PTH207
            found += map(Path, matches) if matches else [path]
    files = {main_file(file).resolve(): main_file(file) for file in found}
    if table:
        files.pop(table.resolve(), None)
    if not files:
        raise InputError("There are no files to import. Name files or folders, or a table with --labels.")
    return list(files.values())


def _is_litter(file: Path, folder: Path) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(folder).parts)


def _match(files: Sequence[Path], rows: dict[int, Facts], table: Path) -> dict[Path, Facts]:
    """Give each file the row whose path leads to it, or else the row that has most of its path's end."""
    exact, endings = defaultdict(list), defaultdict(list)
    for number, row in rows.items():
        written = row["file"].replace("\\", "/")
        exact[main_file(table.parent / written).resolve()].append(number)
        endings[PurePosixPath(written.casefold()).parts].append(number)
    matched, taken = {}, {}
    for file in files:
        parts = PurePosixPath(file.absolute().as_posix().casefold()).parts
        ends = [
            (*parts[first:-1], last)
            for first in range(len(parts))
            for last in (parts[-1], file.stem.casefold())
        ]
        numbers = exact.get(file.resolve()) or next(filter(None, map(endings.get, ends)), None)
        if not numbers:
            raise InputError(f"{table} has no row for {file}. Add one, or leave the file out.")
        first, *more = numbers
        if other := next((number for number in more if rows[number] != rows[first]), None):
            raise InputError(f"{table}, rows {first} and {other} both describe {file}. Remove one.")
        if first in taken:
            raise InputError(
                f"{table}, row {first} fits both {taken[first]} and {file}. Write its folder too."
            )
        taken |= dict.fromkeys(numbers, file)
        matched[file] = rows[first]
    if unused := [number for number in rows if number not in taken]:
        note(table, f"{len(unused)} row(s) fit none of the given files, the first being row {unused[0]}.")
    return matched


def _folder_facts(file: Path, folders: Sequence[str]) -> Facts:
    names = Path(os.path.abspath(file)).parts[1:-1]  # noqa: PTH100  (a link's own folder counts)
    if len(names) < len(folders):
        raise InputError(f"{file} lies in too few folders to give {'/'.join(folders)}. Give --label.")
    return {key: name for key, name in zip(reversed(folders), reversed(names), strict=False) if key != "-"}


def _merge_spellings(rows: Sequence[Facts], column: str) -> None:
    first: dict[str, str] = {}
    for row in rows:
        spelling = first.setdefault(row[column].casefold(), row[column])
        if spelling != row[column]:
            note(row["file"], f"the {column} {row[column]!r} is taken as {spelling!r}.")
            row[column] = spelling
