"""Recordings that repeat or overlap across groups, and so can land on both sides of a split."""

from collections.abc import Iterator

import xxhash

from statorbench.benchmarks.auditing.finding import Finding
from statorbench.recordings.dataset import PIECE_VALUES, Dataset, Signals

# Of a larger dataset, only the start of each recording is read.
MOST_VALUES = 100_000_000
FEWEST_SAMPLES = 256
STRETCH = 32


def find_duplicates(dataset: Dataset) -> Finding:
    """Compare whole recordings, and the stretches at their peaks, which a shifted copy has too."""
    channels = len(dataset.header.channels)
    samples = min(max(MOST_VALUES // len(dataset), FEWEST_SAMPLES * channels), PIECE_VALUES) // channels
    samples = min(samples, dataset.signals.shape[2])
    lengths, groups = dataset.recordings["length"].to_numpy(), dataset.recordings["group"].to_numpy(object)
    owners: dict[int, int] = {}
    twins: dict[int, int] = {}
    step = PIECE_VALUES // (channels * samples)
    for first in range(0, len(dataset), step):
        for index, signals in enumerate(dataset.signals[first : first + step, :, :samples], first):
            for mark in _fingerprints(signals[:, : lengths[index]]):
                if groups[owner := owners.setdefault(mark, index)] != groups[index]:
                    twins.setdefault(index, owner)
    figures = {"duplicates": len(twins), "recordings": len(dataset), "samples_compared": samples}
    if not twins:
        return Finding("duplicates", False, "No recording repeats or overlaps one in another group.", figures)
    pairs = [[owner, index] for index, owner in twins.items()][:20]
    example = " and ".join(f"{index} (group {groups[index]!r})" for index in pairs[0])
    message = (
        f"{len(twins)} recording(s) repeat or overlap one in another group, such as recordings {example}. "
        "Put such recordings in one group, or remove the copies."
    )
    return Finding("duplicates", True, message, figures | {"pairs": pairs})


def _fingerprints(signals: Signals) -> Iterator[int]:
    yield xxhash.xxh3_64_intdigest(signals.tobytes())
    leading = signals[:3]  # the phases, where there are any
    for peak in {*leading.argmax(axis=1).tolist(), *leading.argmin(axis=1).tolist()}:
        stretch = signals[:, peak : peak + STRETCH]
        # A flat or coarse stretch can recur by chance.
        if len(set(stretch[:3].ravel().tolist())) >= STRETCH:
            yield xxhash.xxh3_64_intdigest(stretch.tobytes())
