"""Occlusion maps: which stretch of a window a model's answer rests on, and whether that is the fault's onset."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import PositiveFloat, PositiveInt

from statorbench.diagnosis.predictor import Predictor
from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.dataset import Signals
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.schema import Strict
from statorbench.recordings.task import Task
from statorbench.recordings.windows import Windows

Values = NDArray[np.float64]
BATCH_VALUES = 2**22
TINY = float(np.finfo(np.float32).tiny)


class OcclusionOptions(Strict):
    """The defaults are the Bi-ResNet paper's 50 and 25 samples at 1 ms."""

    size_ms: PositiveFloat = 50
    stride_ms: PositiveFloat = 25
    channels: tuple[str, ...] | None = None  # those to blank; left out: all
    windows: PositiveInt = 30  # at most; the classes take turns


def check_occlusion(task: Task, options: OcclusionOptions) -> None:
    """Refuse options that don't fit the task. Call it before training."""
    for name in options.channels or ():
        if name not in task.channels:
            raise InputError(f"channels: the model reads no channel {name!r}. {suggest(name, task.channels)}")
    if options.stride_ms > options.size_ms:
        raise InputError(
            f"A stride of {options.stride_ms:g} ms leaves gaps between patches of {options.size_ms:g} ms."
        )
    if _samples(options.size_ms, task) >= task.samples:
        raise InputError(
            f"A patch of {options.size_ms:g} ms hides the model's whole window of "
            f"{1000 * task.samples / task.sample_rate_hz:g} ms. Choose a smaller size and stride."
        )


def occlude(
    predictor: Predictor,
    windows: Windows,
    options: OcclusionOptions | None = None,
    progress: Callable[..., None] | None = None,
) -> dict[str, Any]:
    """Blank one patch after another, and note how far the log-odds of the true class fall.

    The result is plain data for JSON: the patches, one example of each class with its map, and `onset`, the
    score over the windows in which a fault begins (None if there are none). `progress(1, total)` follows each window.
    """
    options, task = options or OcclusionOptions(), predictor.card.task
    check_occlusion(task, options)
    size, stride = _samples(options.size_ms, task), _samples(options.stride_ms, task)
    starts = np.unique(np.append(np.arange(0, task.samples - size, stride), task.samples - size))
    rows = [task.channels.index(name) for name in options.channels or task.channels]
    # Zero speed or field current would be a fault of its own, so such channels lose only their swing.
    alternating = np.isin(task.channels, (*VOLTAGES, *CURRENTS))
    fill = np.where(alternating, 0, windows.signals.mean(axis=(0, 2), dtype=np.float64))[rows, None]

    chosen = _choose(windows, options.windows)
    maps, examples = [], {}
    for window, target, onset_s in zip(chosen.signals, chosen.targets, chosen.onsets_s, strict=True):
        whole = predictor.probabilities(window[None])
        blanked = []
        for batch in np.array_split(starts, min(len(starts), 1 + len(starts) * window.size // BATCH_VALUES)):
            copies = np.repeat(window[None], len(batch), axis=0)
            for copy, start in zip(copies, batch, strict=True):
                copy[rows, start : start + size] = fill
            blanked.append(predictor.probabilities(copies))
        maps.append(_log_odds(whole, target) - _log_odds(np.concatenate(blanked), target))
        if target not in examples:
            shown = rows[_most_telling(window[rows], onset_s * task.sample_rate_hz)]
            examples[target] = {
                "label": task.labels[target],
                "predicted": task.labels[whole.argmax()],
                "onset_ms": None if np.isnan(onset_s) else 1000 * float(onset_s),
                "channel": task.channels[shown],
                "unit": task.units[shown],
                "signal": [float(f"{value:.4g}") for value in window[shown]],
                "drops": maps[-1].round(4).tolist(),
            }
        if progress:
            progress(1, len(chosen))
    ms = 1000 / task.sample_rate_hz
    return {
        "sample_time_ms": ms,
        "size_ms": size * ms,
        "starts_ms": (starts * ms).tolist(),
        "examples": [examples[target] for target in sorted(examples)],
        "onset": _score(np.array(maps), 1000 * chosen.onsets_s, (starts + size / 2) * ms, size * ms),
    }


def occlusion_rows(results: Mapping[str, Mapping[str, Any]]) -> list[dict[str, str]]:
    """Return the onset scores of named results as the rows of a table, each beside what chance would give."""
    return [
        {
            "model": name,
            "faults": str(score["windows"]),
            "onset found": f"{score['hit_rate']:.0%} (chance {score['chance_hit_rate']:.0%})",
            "median distance, ms": f"{score['median_error_ms']:.0f} (chance {score['chance_error_ms']:.0f})",
            "weight on the fault": f"{score['share_in_fault']:.0%} (chance {score['chance_share']:.0%})",
        }
        for name, result in results.items()
        if (score := result["onset"])
    ]


def _samples(duration_ms: float, task: Task) -> int:
    return max(1, round(duration_ms * task.sample_rate_hz / 1000))


def _choose(windows: Windows, count: int) -> Windows:
    """One window of each class, and then only those in which a fault begins. No model has a say."""
    table = pd.DataFrame({"target": windows.targets, "settled": np.isnan(windows.onsets_s)})
    table["turn"] = table.sort_values("settled", kind="stable").groupby("target").cumcount()
    table = table[(table["turn"] == 0) | ~table["settled"]].sort_values("turn", kind="stable")
    return windows[table.index[:count].to_numpy()]


def _log_odds(probabilities: Signals, target: int) -> Values:
    """Log-odds go on telling patches apart after a probability has rounded to 1."""
    shares = probabilities.astype(np.float64) + TINY
    return np.asarray(np.log(shares[:, target] / np.delete(shares, target, axis=1).sum(axis=1)))


def _most_telling(window: Signals, onset: float) -> int:
    """Return the channel whose level or spread changes most at the onset, or else the first."""
    if not 1 < onset < window.shape[1] - 1:
        return 0
    before, after = np.split(window, [round(onset)], axis=1)
    change = np.hypot(after.mean(axis=1) - before.mean(axis=1), after.std(axis=1) - before.std(axis=1))
    return int((change / (np.sqrt(np.square(window).mean(axis=1)) + TINY)).argmax())


def _score(maps: Values, onsets_ms: Values, centres_ms: Values, size_ms: float) -> dict[str, float] | None:
    """A map places the onset where it rises most clearly, which suits both a peak and a lasting step.

    A hit is within one patch's length of the truth. Places that tie share the credit.
    """
    begins = ~np.isnan(onsets_ms)
    if not begins.any():
        return None
    maps, after_ms = maps[begins], centres_ms - onsets_ms[begins, None]
    # The least-squares step before each patch but the first: how far the sum so far lags, in its own deviations.
    before = np.arange(1, maps.shape[1])
    lag = (maps.mean(axis=1, keepdims=True) - maps).cumsum(axis=1)[:, :-1]
    rise = (lag / np.sqrt(before * before[::-1])).round(9)
    placed = rise == rise.max(axis=1, keepdims=True)
    distance_ms = np.abs(after_ms[:, 1:])
    near, touching = distance_ms <= size_ms, after_ms > -size_ms / 2
    return {
        "windows": int(begins.sum()),
        "hit_rate": float(np.average(near, axis=1, weights=placed).mean()),
        "chance_hit_rate": float(near.mean()),
        "median_error_ms": float(np.median(np.average(distance_ms, axis=1, weights=placed))),
        "chance_error_ms": float(np.median(distance_ms)),
        "share_in_fault": float(np.average(touching, axis=1, weights=maps.clip(0) + TINY).mean()),
        "chance_share": float(touching.mean()),
    }
