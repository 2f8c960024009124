"""What ought to say nothing of the label: the signal before the onset, the start, length and operating point."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
import pandas as pd

from statorbench.benchmarks.auditing.finding import Finding
from statorbench.benchmarks.auditing.sample import draw_sample, measure
from statorbench.benchmarks.auditing.telling import TOO_FEW_GROUPS, Features, tell
from statorbench.recordings.channels import CURRENTS, TRUTH, VOLTAGES, find_phases
from statorbench.recordings.dataset import Dataset, Signals
from statorbench.recordings.header import Header
from statorbench.recordings.phasors import estimate_frequency, fit_phasors, space_vector

FEWEST_SAMPLES, MOST_SAMPLES = 16, 2048
# Enough for two cycles of a drive at 10 Hz.
OPENING_S = 0.2


def check_before_onset(dataset: Dataset) -> Finding:
    """Tell the class from the signal before the fault. Healthy recordings join with as much of their start."""
    check, table = "before the onset", dataset.recordings
    if dataset.lead_in is not None:
        signals, table = dataset.lead_in, table.iloc[: len(dataset.lead_in)]
        samples = signals.shape[2]
    else:
        onsets = dataset.events.groupby("recording")["start_s"].min() * dataset.header.sample_rate_hz
        if (late := onsets[onsets > FEWEST_SAMPLES]).empty:
            return Finding(check, False, "Not checked: no fault begins within a recording.")
        signals, samples = dataset.signals, min(int(late.quantile(0.1)) - 1, MOST_SAMPLES)
        healthy_length = table["length"].where(table["label"] == dataset.header.healthy_label)
        table = table[onsets.reindex(table.index).fillna(healthy_length) >= samples]
    sample = draw_sample(table)
    features = measure(signals, sample, slice(samples), _levels)
    views = {name: features[:, index] for index, name in enumerate(dataset.header.channels) if name != TRUTH}
    views["all channels"] = np.hstack(list(views.values()))
    advice = "The rig drifted between classes, so scores overstate what the fault itself shows."
    return _finding(check, "The signal before the fault", views, sample, advice)


def measure_opening(dataset: Dataset, sample: pd.DataFrame) -> pd.DataFrame | None:
    """Return the fundamental's `angle` at the first sample and its `frequency_hz`, or None if a recording is short."""
    header = dataset.header
    phases = find_phases(header.channels, VOLTAGES) or find_phases(header.channels, CURRENTS)
    samples = min(int(sample["length"].min()), max(int(OPENING_S * header.sample_rate_hz), 256))
    if samples < FEWEST_SAMPLES:
        return None
    step = -(-samples // MOST_SAMPLES)
    rate = header.sample_rate_hz / step

    def fundamental(signals: Signals) -> Features:
        # One channel alone is taken as three phases of which two are dead.
        chosen: Features = np.nan_to_num(signals[:, phases] if phases else signals[:, :1] * np.eye(3, 1))
        known = header.supply_frequency_hz
        frequency = np.full(len(chosen), known) if known else np.abs(estimate_frequency(chosen, rate))
        # The first cycle alone: a fault that begins later would turn the angle, and so seem to be told by it.
        cycles = np.maximum(rate / np.maximum(frequency, 1e-3), 4).round().astype(int)
        waves = zip(space_vector(chosen).real, frequency, cycles, strict=True)
        angle = np.angle([fit_phasors(wave[None, :cycle], hz, rate)[0] for wave, hz, cycle in waves])
        return np.column_stack([angle, frequency])

    features = measure(dataset.signals, sample, slice(0, samples, step), fundamental)
    return pd.DataFrame(features, columns=["angle", "frequency_hz"])


def check_start(header: Header, sample: pd.DataFrame, opening: pd.DataFrame | None) -> Finding:
    """Tell the class from the fundamental's angle at the first sample."""
    if opening is None:
        return Finding("starting angle", False, "Not checked: a recording is too short.")
    views = {"angle": np.column_stack([np.cos(opening["angle"]), np.sin(opening["angle"])])}
    advice = (
        "Windows at random offsets, as this dataset's window_ms gives, remove that; regular cuts don't."
        if header.window_ms and header.window_ms * header.sample_rate_hz < 1000 * sample["length"].min()
        else "Set window_ms a cycle or more below the recordings' length, so that windows start at random."
    )
    return _finding("starting angle", "The starting angle", views, sample, advice)


def check_length(sample: pd.DataFrame) -> Finding:
    if sample["length"].nunique() == 1:
        return Finding("length", False, "The recordings are equally long.")
    views = {"length": np.log(sample[["length"]].to_numpy(float))}
    advice = "The classes were recorded in different ways, which may have left other marks."
    return _finding("length", "The length", views, sample, advice)


def check_operating_point(header: Header, sample: pd.DataFrame, opening: pd.DataFrame | None) -> Finding:
    """Tell the class from the columns that state the operating point or, with none, from the frequency."""
    stated = [name for name in header.operating_point if name in sample]
    if stated:
        columns = sample[stated]
    elif opening is not None:
        columns = pd.DataFrame({"measured frequency": opening["frequency_hz"].round()})
    else:
        return Finding("operating point", False, "Not checked: none is stated, and a recording is too short.")
    views = {name: _encode(column) for name, column in columns.items() if column.nunique(dropna=False) > 1}
    if not views:
        message = "It doesn't vary." if stated else "None is stated, and the frequency doesn't vary."
        return Finding("operating point", False, message)
    if len(views) > 1:
        views[" and ".join(views)] = np.hstack(list(views.values()))
    advice = "Record every class at the same operating points."
    return _finding("operating point", "The operating point", views, sample, advice)


def _finding(
    check: str, subject: str, views: Mapping[str, Features], sample: pd.DataFrame, advice: str
) -> Finding:
    telling = tell(views, sample)
    if telling is None:
        return Finding(check, False, TOO_FEW_GROUPS)
    subject += f" ({telling.view})" if len(views) > 1 and telling.is_real else ""
    message = (
        f"{subject} tells the label: {telling}. {advice}"
        if telling.is_real
        else f"{subject} gives {telling}."
    )
    return Finding(check, telling.is_real, message, asdict(telling))


def _levels(signals: Signals) -> Features:
    """Return each channel's offset, amplitude and roughness, as [recording, channel, 3]."""
    return np.stack([signals.mean(axis=2), signals.std(axis=2), np.diff(signals, 2).std(axis=2)], axis=2)


def _encode(column: pd.Series) -> Features:
    if pd.api.types.is_numeric_dtype(column):
        # A missing value counts as a level of its own.
        return np.asarray(column.fillna(2 * column.min() - column.max() - 1), float)[:, None]
    return np.asarray(pd.get_dummies(column), float)
