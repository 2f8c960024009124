"""Making a dataset of a user's files."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

import pandas as pd

from statorbench.recordings.dataset import Dataset, Signals
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import StrPath, check_output
from statorbench.recordings.header import Header, Ratings
from statorbench.recordings.readers.batches import Batches, Row
from statorbench.recordings.readers.cells import EMPTY, NUMBER, Dialect
from statorbench.recordings.readers.clock import SAME_RATE
from statorbench.recordings.readers.formats import checked_size
from statorbench.recordings.readers.labels import Entry, list_entries
from statorbench.recordings.readers.notes import each_note_once, note
from statorbench.recordings.readers.reading import Reading
from statorbench.recordings.readers.source import Source, read_recordings
from statorbench.recordings.schema import validate
from statorbench.recordings.storage import DatasetWriter, read_dataset

HEALTHY = ("healthy", "normal", "ok", "good")
OPERATING_POINT = re.compile(r"operating_point|(load|frequency|speed|torque)(_.*)?")
WINDOW_MS = 200.0
LONGEST_WHOLE_MS = 1000


def import_recordings(
    files: Sequence[StrPath] | StrPath,
    output: StrPath,
    *,
    label: str | None = None,
    labels: StrPath | None = None,
    folders: Sequence[str] = (),
    reading: Reading | None = None,
    join: bool = False,
    separate_groups: bool = False,
    healthy_label: str | None = None,
    ratings: Ratings | Mapping[str, float] | None = None,
    supply_frequency_hz: float | None = None,
    window_ms: float | None = None,
    force: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Dataset:
    """Write files, or all files in folders, to one dataset file, and return it.

    Labels come from `label`, from the table `labels`, or from the names of the last `folders`, such as
    ("label", "group"). `join` makes one recording of each folder's files. `separate_groups` makes each recording
    of an array a group of its own. `progress` is called with the bytes just read and their total.
    """
    with each_note_once():
        paths = files if isinstance(files, Sequence) and not isinstance(files, str) else [files]
        entries = list_entries(paths, label, labels, folders, join=join)
        sources = [labels, *(file for entry in entries for file in entry.files)]
        check_output(output, force=force, inputs=sources)
        sizes = [sum(map(checked_size, entry.files)) for entry in entries]
        rows, total = _typed_rows(entries), sum(sizes)

        def recordings() -> Iterator[tuple[Source, Row]]:
            for entry, row, size in zip(entries, rows, sizes, strict=True):
                for index, source in enumerate(read_recordings(entry.files, reading)):
                    if index == 1 and not separate_groups:
                        note(
                            entry.files[0],
                            "its recordings form one group. If each is a run of its own, give --separate-groups.",
                        )
                    yield source, row | ({"group": f"{row['group']}[{index}]"} if separate_groups else {})
                if progress:
                    progress(size, total)

        found = recordings()
        first = next(found)
        attributes = {
            "sample_rate_hz": first[0].sample_rate_hz,
            "channels": first[0].channels,
            "units": first[0].units,
            "healthy_label": _healthy_label(rows, healthy_label),
            "ratings": ratings or {},
            "supply_frequency_hz": supply_frequency_hz,
            "operating_point": [name for name in rows[0] if OPERATING_POINT.fullmatch(name)],
            "window_ms": window_ms,
            "source": f"Imported from {sum(len(entry.files) for entry in entries)} file(s)",
        }
        header = validate(Header, attributes, "import")
        # Text shrinks to about a third.
        with DatasetWriter.create(output, header, size_bytes=total // 3, force=force) as writer:
            batches = Batches(writer, header)
            for source, row in chain([first], found):
                batches.add(_like(first[0], source), row)
            batches.flush()
            if window_ms is None and (window_ms := _default_window(batches.lengths, header.sample_rate_hz)):
                note(
                    output, f"learners will see windows of {window_ms:g} ms. --window-ms sets another length."
                )
                writer.amend(window_ms=window_ms)
    return read_dataset(output)


def _typed_rows(entries: Sequence[Entry]) -> list[Row]:
    """Return each entry's facts, with the further columns as numbers where all their values are."""
    table = pd.DataFrame([entry.facts for entry in entries])
    dialects = [Dialect(";", decimal) for decimal in ".,"]
    for name in table.columns.difference(["label", "group", "file"]):
        cells = table[name].fillna("")
        fitting = [dialect for dialect in dialects if {*map(dialect.kind, cells)} - {EMPTY} == {NUMBER}]
        # Where both decimal marks fit, as for 1,500, the point is the usual one, and a comma may be either.
        if len(fitting) == 1 or (fitting and not cells.str.contains(",").any()):
            table[name] = cells.map(fitting[0].number)
    return list(table.to_dict("records"))


def _healthy_label(rows: Sequence[Row], given: str | None) -> str | None:
    labels = {row["label"].casefold(): row["label"] for row in rows}
    has_events = "start_s" in rows[0] or "end_s" in rows[0]
    if given and given.casefold() not in labels and not has_events:
        raise InputError(
            f"--healthy-label: no recording has the label {given!r}. {suggest(given, labels.values())}"
        )
    names = [given.casefold()] if given else HEALTHY
    found = next(
        (labels[name] for name in names if name in labels), given or (HEALTHY[0] if has_events else None)
    )
    if found is None and len(labels) > 1:
        note("labels", "none is called healthy. --healthy-label names the class without a fault.")
    return found


def _like(first: Source, source: Source) -> Iterator[Signals]:
    """Return a recording's blocks, with the channels in the first recording's order."""
    if not math.isclose(source.sample_rate_hz, first.sample_rate_hz, rel_tol=SAME_RATE):
        raise InputError(
            f"{source.name} is sampled at {source.sample_rate_hz:g} Hz, and {first.name} at "
            f"{first.sample_rate_hz:g} Hz. A dataset has one rate: give --interpolate with --sample-rate."
        )
    if source.channels == first.channels:
        order = list(range(len(first.channels)))
    else:
        own, wanted = ([name.casefold() for name in one.channels] for one in (source, first))
        if sorted(own) != sorted(wanted):
            raise InputError(
                f"{source.name} has the channels {', '.join(source.channels)}, and {first.name} has "
                f"{', '.join(first.channels)}. Pick the same ones from each with --channels."
            )
        order = [own.index(name) for name in wanted]
    for name, unit, index in zip(first.channels, first.units, order, strict=True):
        if unit and source.units[index] not in ("", unit):
            raise InputError(
                f"{name} is in {source.units[index]} in {source.name}, but in {unit} in {first.name}."
            )
    return (block[order] for block in source.blocks())


def _default_window(lengths: set[int], rate_hz: float) -> float | None:
    """Return a window where whole recordings can't serve as examples, being unequal or long."""
    shortest_ms = 1000 * min(lengths) / rate_hz
    window_ms = min(WINDOW_MS, shortest_ms)
    is_needed = len(lengths) > 1 or shortest_ms > LONGEST_WHOLE_MS + 1000 / rate_hz
    holds_two_samples = window_ms * rate_hz >= 2000
    return window_ms if is_needed and holds_two_samples else None
