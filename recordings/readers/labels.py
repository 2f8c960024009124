"""Which files make which recordings, and their labels, groups and further columns."""

import glob
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath
from statorbench.recordings.readers.formats import READERS, main_file
from statorbench.recordings.readers.notes import note
from statorbench.recordings.readers.tables import clean, read_table

Facts = dict[str, str]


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
    rows = _label_rows(Path(table)) if table else {}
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
        facts = _folder_facts(file, folders) | ({"label": clean(label)} if label else {}) | listed[file]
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


def _label_rows(table: Path) -> dict[int, Facts]:
    rows = read_table(table, ("file", "label"), {"filename": "file", "file_name": "file", "path": "file"})
    for number, row in rows.items():
        if "length" in row:
            raise InputError(f"{table}: the dataset has a column length of its own. Rename this one.")
        if row.get("group") == "":
            raise InputError(f"{table}, row {number} has no group. Fill it in.")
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
    matched: dict[Path, Facts] = {}
    taken: dict[int, Path] = {}
    for file in files:
        parts = PurePosixPath(clean(file.absolute().as_posix()).casefold()).parts
        ends = [
            (*parts[first:-1], last)
            for first in range(len(parts))
            for last in (parts[-1], PurePosixPath(parts[-1]).stem)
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
    return {
        key: clean(name) for key, name in zip(reversed(folders), reversed(names), strict=False) if key != "-"
    }


def _merge_spellings(rows: Sequence[Facts], column: str) -> None:
    first: dict[str, str] = {}
    for row in rows:
        spelling = first.setdefault(row[column].casefold(), row[column])
        if spelling != row[column]:
            note(row["file"], f"the {column} {row[column]!r} is taken as {spelling!r}.")
            row[column] = spelling
