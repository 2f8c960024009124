"""Occlusion maps drawn over their signals, from the results alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from statorbench.recordings.files import StrPath
from statorbench.recordings.style import figure

COLOURS = ScalarMappable(Normalize(-1, 1), "RdBu_r")
OPACITY = 0.55


def plot_occlusion(results: Mapping[str, Mapping[str, Any]], path: StrPath, *, force: bool = True) -> None:
    """Draw the results of `occlude`, with a column for each named model and a row for each class."""
    labels = list(
        dict.fromkeys(shown["label"] for result in results.values() for shown in result["examples"])
    )
    with figure(path, max(7, 4.5 * len(results)), 1.2 + 1.3 * len(labels), force=force) as drawn:
        grid = drawn.subplots(len(labels), len(results), sharex="col", squeeze=False)
        for column, (name, result) in zip(grid.T, results.items(), strict=True):
            for example in result["examples"]:
                _draw(column[labels.index(example["label"])], example, result)
            column[0].set_title(f"{name}\n", fontweight="bold")
            column[-1].set_xlabel("Time (ms)")
        bar = drawn.colorbar(COLOURS, ax=grid, location="bottom", aspect=50, alpha=OPACITY, pad=0.02)
        onsets = "\nDashed: the true onset" * any(result["onset"] for result in results.values())
        bar.set_label(f"Fall in the true class's log-odds when blanked, over each map's largest{onsets}")


def _draw(axes: Axes, example: Mapping[str, Any], result: Mapping[str, Any]) -> None:
    signal, starts_ms = np.array(example["signal"]), np.array(result["starts_ms"])
    step_ms = result["sample_time_ms"]
    time_ms = step_ms * np.arange(len(signal))
    covered = (
        np.abs(time_ms[:, None] + step_ms / 2 - starts_ms - result["size_ms"] / 2) < result["size_ms"] / 2
    )
    drops = covered @ example["drops"] / covered.sum(axis=1)
    largest = np.abs(drops).max()
    axes.plot(time_ms, signal, color="0.15", linewidth=0.5)
    axes.imshow(
        drops[None] / (largest or 1),
        extent=(0, step_ms * len(signal), *axes.get_ylim()),
        cmap=COLOURS.cmap,
        vmin=-1,
        vmax=1,
        alpha=OPACITY,
        aspect="auto",
        interpolation="nearest",
    )
    if example["onset_ms"] is not None:
        axes.axvline(example["onset_ms"], color="black", linestyle="--", linewidth=1.5)
    mistake = "" if example["predicted"] == example["label"] else f", taken for {example['predicted']}"
    axes.set_title(example["label"] + mistake, loc="left", fontsize="small")
    axes.set_title(f"largest {largest:.2g}", loc="right", fontsize="small", color="0.4")
    axes.set_ylabel(f"{example['channel']} ({example['unit']})" if example["unit"] else example["channel"])
    axes.grid(visible=False)
