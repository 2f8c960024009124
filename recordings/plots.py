"""A look at a dataset: waveforms, spectra and current loci by class."""

import logging
from typing import Any

import numpy as np

from statorbench.recordings.channels import CURRENTS, find_phases
from statorbench.recordings.dataset import Dataset, Signals
from statorbench.recordings.files import StrPath
from statorbench.recordings.phasors import space_vector
from statorbench.recordings.style import figure

MOST_CLASSES = 24
MOST_SAMPLES = 20_000
CYCLES_SHOWN = 10
# In inches. Fixed margins take half the time of a layout that measures every tick.
WIDTH, ROW = 11, 1.6
LEFT, RIGHT, TOP, BOTTOM = 0.9, 0.2, 0.55, 0.55
ROW_GAP, COLUMN_GAP = 0.5, 0.7


def plot_dataset(dataset: Dataset, path: StrPath, *, force: bool = False) -> None:
    """Draw the first recording of each class, one class to a row."""
    header = dataset.header
    examples = dataset.recordings.drop_duplicates("label")
    if len(examples) > MOST_CLASSES:
        logging.getLogger(__name__).info("Drawing the first %d of %d classes.", MOST_CLASSES, len(examples))
        examples = examples.head(MOST_CLASSES)
    currents = find_phases(header.channels, CURRENTS)
    shown = currents or [index for index, unit in enumerate(header.units) if unit == header.units[0]][:3]
    unit, rate = header.units[shown[0]], header.sample_rate_hz
    onsets = dataset.events.groupby("recording")["start_s"].min()
    widths = [3, 2, 1] if currents else [3, 2]
    height = TOP + ROW * len(examples) - ROW_GAP + BOTTOM

    with figure(path, WIDTH, height, force=force) as drawn:
        drawn.set_layout_engine(None)
        grid = _margins(height, len(widths))
        rows = drawn.subplots(
            len(examples), len(widths), squeeze=False, width_ratios=widths, gridspec_kw=grid
        )
        for axes, (index, label) in zip(rows, examples["label"].items(), strict=True):
            onset = round(onsets.get(index, 0) * rate)
            first = max(0, onset - MOST_SAMPLES // 2)
            stop = min(first + MOST_SAMPLES, examples["length"][index])
            signals = np.nan_to_num(dataset.signals[index, :, first:stop][shown])
            peak_hz = _draw_spectrum(axes[1], signals[0], rate)
            span = int(CYCLES_SHOWN * rate / peak_hz)
            start = max(0, onset - first - span // 3)
            part = signals[:, start : start + span]
            axes[0].plot((first + start + np.arange(part.shape[1])) / rate, part.T, linewidth=0.8)
            if onset:
                axes[0].axvline(onset / rate, color="0.2", linestyle=":")
            axes[0].set_title(label, loc="left", fontweight="bold")
            axes[0].set_ylabel(unit)
            if currents:
                locus = space_vector(part)
                axes[2].plot(locus.real, locus.imag, linewidth=0.6)
                axes[2].set_aspect("equal", adjustable="datalim")
        names = [header.channels[index] for index in shown]
        drawn.legend(rows[0, 0].lines[: len(names)], names, loc="upper left", ncols=3, frameon=False)
        captions = ["time (s)", f"frequency (Hz), {names[0]}", f"current locus ({unit})"]
        for axis, caption in zip(rows[-1], captions, strict=False):
            axis.set_xlabel(caption)


def _margins(height: float, columns: int) -> dict[str, float]:
    """Return the margins as Matplotlib wants them: as shares of the figure, and of a mean panel."""
    panel = (WIDTH - LEFT - RIGHT - (columns - 1) * COLUMN_GAP) / columns
    return {
        "left": LEFT / WIDTH,
        "right": 1 - RIGHT / WIDTH,
        "top": 1 - TOP / height,
        "bottom": BOTTOM / height,
        "wspace": COLUMN_GAP / panel,
        "hspace": ROW_GAP / (ROW - ROW_GAP),
    }


def _draw_spectrum(axis: Any, signal: Signals, rate: float) -> float:
    """Draw the amplitude spectrum, and return the frequency of its peak."""
    taper = np.hamming(len(signal))
    amplitude = (
        2 * np.abs(np.fft.rfft((signal - signal.mean()) * taper, max(len(signal), 2)))[1:] / taper.sum()
    )
    frequency = np.fft.rfftfreq(max(len(signal), 2), 1 / rate)[1:]
    axis.semilogx(frequency, 20 * np.log10(amplitude + 1e-9), linewidth=0.7)
    axis.xaxis.set_major_formatter("{x:g}")
    axis.minorticks_off()  # laying them out is slow
    axis.set_ylabel("dB")
    return float(frequency[amplitude.argmax()])
