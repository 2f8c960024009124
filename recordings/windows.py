"""Cutting recordings into labelled windows."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from statorbench.recordings.dataset import Dataset, Signals
from statorbench.recordings.degradation import coarse_length, coarsen
from statorbench.recordings.errors import InputError


@dataclass(frozen=True)
class Windows:
    """Signals as [window, channel, time], and what is known of each window."""

    signals: Signals
    targets: NDArray[np.int64]  # indices into the task's labels
    groups: NDArray[np.str_]
    recordings: NDArray[np.int64]
    onsets_s: NDArray[np.float64]  # from the window's start; NaN where no fault begins inside it

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Any) -> "Windows":
        return Windows(*(getattr(self, field.name)[rows] for field in fields(self)))


def window_samples(dataset: Dataset, window_ms: float | None) -> int:
    """Return a window's length in the dataset's own samples."""
    shortest, longest = dataset.recordings["length"].agg(["min", "max"])
    ms_per_sample = 1000 / dataset.header.sample_rate_hz
    if window_ms is None:
        if shortest != longest:
            raise InputError(
                f"The recordings last from {shortest * ms_per_sample:g} to {longest * ms_per_sample:g} ms. "
                "Set window_ms to cut them into equal windows."
            )
        return int(longest)
    samples = round(window_ms / ms_per_sample)
    if not 2 <= samples <= longest:
        raise InputError(
            f"window_ms = {window_ms:g} must lie between two samples ({2 * ms_per_sample:g} ms) and the "
            f"longest recording ({longest * ms_per_sample:g} ms)."
        )
    return samples


def place_windows(dataset: Dataset, window_ms: float | None, seed: int) -> pd.DataFrame:
    """Return each window's `recording`, `start` sample, `label` and `onset_s`, without reading a signal."""
    samples = window_samples(dataset, window_ms)
    lengths = dataset.recordings["length"].to_numpy()
    recording = np.repeat(np.arange(len(dataset)), lengths // samples)
    # Random offsets, because the place of a regular cut in the supply's cycle can tell the class.
    start = np.random.default_rng(seed).integers(lengths[recording] - samples + 1)
    labels = dataset.recordings["label"].to_numpy(object)[recording]
    windows = pd.DataFrame({"recording": recording, "start": start, "label": labels, "onset_s": np.nan})

    rate = dataset.header.sample_rate_hz
    pairs = windows[["recording", "start"]].reset_index().merge(dataset.events, on="recording")
    begin, end = (pairs[edge] * rate - pairs["start"] for edge in ("start_s", "end_s"))
    pairs["inside"] = (end.clip(0, samples) - begin.clip(0, samples)).round(6) / samples
    pairs["onset_s"] = (begin / rate).where((begin > 0) & (begin < samples))
    main = pairs.sort_values("inside", kind="stable").drop_duplicates("index", keep="last").set_index("index")
    windows["onset_s"] = pairs.groupby("index")["onset_s"].min()
    if window_ms is None:
        return windows
    label = main["label"].where(main["inside"] >= 0.5).mask(main["inside"] == 0, dataset.header.healthy_label)
    windows.loc[main.index, "label"] = label
    return windows.dropna(subset="label").reset_index(drop=True)


def cut_windows(
    dataset: Dataset, placed: pd.DataFrame, samples: int, step: float, *, anti_alias: bool = False
) -> Signals:
    """Read the placed windows of all channels, keeping one sample in every `step`."""
    recording, start = placed["recording"].to_numpy(), placed["start"].to_numpy()
    cut = np.empty((len(placed), len(dataset.header.channels), coarse_length(samples, step)), np.float32)
    first = 0
    for piece in dataset.pieces():
        rows = slice(*np.searchsorted(recording, [first, first + len(piece.signals)]))
        if rows.stop > rows.start:
            view = np.lib.stride_tricks.sliding_window_view(piece.signals, samples, axis=2)
            whole = view[recording[rows] - first, :, start[rows]]
            cut[rows] = coarsen(whole, step, anti_alias=anti_alias)
        first += len(piece.signals)
    return cut
