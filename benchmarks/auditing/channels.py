"""Channels that hold the label itself, such as a trigger, and not a measurement of its effects."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from statorbench.benchmarks.auditing.finding import Finding
from statorbench.benchmarks.auditing.telling import TOO_FEW_GROUPS, Features, Telling, tell
from statorbench.recordings.channels import TRUTH, UNITS
from statorbench.recordings.dataset import Dataset

SPANS, SPAN_SAMPLES = 8, 16_384
NEAR_PERFECT = 0.9
# Healthy, open and stepped: the field current's level may rightly tell this many classes apart.
FIELD_CLASSES = 3
SILENT_SHARE = 0.05


def find_label_channels(dataset: Dataset, sample: pd.DataFrame) -> Finding:
    """Judge each channel by its level alone. A fault's own effect rarely spells out every class that way."""
    mean, end, spread, changes = np.stack(
        [_summary(dataset, *row) for row in sample["length"].items()], axis=2
    )
    reasons, figures = {}, {}
    for index, name in enumerate(dataset.header.channels):
        if name == TRUTH:
            continue
        views = {"mean": mean[index, :, None], "end": end[index, :, None]}
        if name not in UNITS:
            views["spread"] = spread[index, :, None]
        if (telling := tell(views, sample)) is None:
            continue
        figures[name] = asdict(telling)
        if telling.is_real and (reason := _reason(name, telling, spread[index], changes[index], sample)):
            reasons[name] = f"The channel {name!r} {reason}: alone it gives {telling}."
    if not figures:
        return Finding("label channel", False, TOO_FEW_GROUPS)
    mend = " Leave it out with `channels`, unless it will be measured in service too."
    message = " ".join(reasons.values()) + mend if reasons else "No channel gives the label away."
    return Finding("label channel", bool(reasons), message, {"channels": list(reasons), "scores": figures})


def _summary(dataset: Dataset, index: int, length: int) -> Features:
    """Return each channel's mean, closing mean, spread and number of changes, as [4, channel]."""
    if length <= SPANS * SPAN_SAMPLES:
        signals = dataset.signals[index, :, :length]
    else:
        starts = np.linspace(0, length - SPAN_SAMPLES, SPANS).astype(int)
        signals = np.hstack([dataset.signals[index, :, start : start + SPAN_SAMPLES] for start in starts])
    closing = signals[:, -max(1, signals.shape[1] // 10) :]
    changes = np.count_nonzero(signals[:, 1:] != signals[:, :-1], axis=1)
    return np.stack([signals.mean(axis=1), closing.mean(axis=1), signals.std(axis=1), changes])


def _reason(
    name: str, telling: Telling, spread: Features, changes: Features, sample: pd.DataFrame
) -> str | None:
    """Say why a channel that tells the label is no ordinary measurement, if it isn't."""
    by_level = telling.view != "spread"
    tells_all = by_level and telling.balanced_accuracy >= NEAR_PERFECT
    if name == "i_field":
        return "spells out the label" if tells_all and telling.chance < 1 / FIELD_CLASSES else None
    if tells_all:
        return "spells out the label"
    if np.mean(changes <= 2) >= 0.95:
        return "holds a value or steps, as a flag does"
    if name in UNITS:
        return None
    if by_level and telling.singled_out:
        return f"marks the class {telling.singled_out!r}"
    usual = pd.Series(spread).groupby(sample["label"].to_numpy()).median()
    return f"is silent in the class {usual.idxmin()!r}" if usual.min() < SILENT_SHARE * usual.max() else None
