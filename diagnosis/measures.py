"""Plain measures of a window, by which the guards tell whether it is like the training data.

None needs the frequency, so they hold where the supply aliases too.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from statorbench.diagnosis.survey import ALTERNATING
from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.dataset import Signals
from statorbench.recordings.phasors import ROTATIONS, Real
from statorbench.recordings.task import Task

CLIPPING = "sensors.clipping"  # among a card's measures: 1 if any channel clips, or else 0
GROUPS = {"currents": CURRENTS, "voltages": VOLTAGES}
CLARKE = np.stack([2 / 3 * ROTATIONS.real, 2 / 3 * ROTATIONS.imag, np.full(3, 1 / 3)])
RATE_HZ = 1000  # faster windows are thinned to about this
CLIPPING_RATE_HZ = 2500
SLICES = 8
TINY = 1e-30

LEAST_FLAT_SHARE = 0.03
FLAT_SAMPLES_A_CYCLE = 2.2  # sampled in step with the supply, a clean crest can repeat twice a cycle


def measure(windows: Signals, task: Task) -> dict[str, Real]:
    """Return measures named "subject.kind" of windows at the task's rate, most telling first.

    level: rms. quietest: the lowest rms in an eighth of the window. balance: the weakest phase's rms over the
    strongest's. residual: the rms of the phases' mean, over the level. rotation: about 1 where b lags a, and -1
    where it leads. power.active, power.reactive: as shares of the apparent power.
    """
    thinned = windows[..., :: _stride(windows, task.sample_rate_hz, RATE_HZ)].astype(np.float64)
    found: dict[str, Real] = {}
    vectors = {}
    alone = list(task.channels)
    for group, phases in GROUPS.items():
        if (three := three_phases(thinned, task, phases)) is not None:
            vectors[group] = CLARKE @ three
            found |= {f"{group}.{kind}": value for kind, value in _three_phase(three, vectors[group]).items()}
            alone = [name for name in alone if name not in phases]
    if len(vectors) == len(GROUPS):
        v, i = vectors["voltages"][:, :2], vectors["currents"][:, :2]
        apparent = np.sqrt(_dot(v, v) * _dot(i, i)) + TINY
        found |= {"power.active": _dot(v, i) / apparent, "power.reactive": _cross(i, v) / apparent}
    for name in alone:
        channel = thinned[:, task.channels.index(name)]
        found[f"{name}.level"] = np.sqrt(np.vecdot(channel, channel) / channel.shape[1])
    return found


def three_phases(windows: NDArray[Any], task: Task, phases: tuple[str, ...]) -> NDArray[Any] | None:
    """Return [window, 3, ...] if the task has two of the phases or all. On three wires, two give the third."""
    rows = [task.channels.index(name) for name in phases if name in task.channels]
    if len(rows) != 2:
        return windows[:, rows] if len(rows) == 3 else None
    absent = [name in task.channels for name in phases].index(False)
    return np.insert(windows[:, rows], absent, -windows[:, rows].sum(axis=1), axis=1)


def clipping(raw: Signals, task: Task, frequency_hz: Real, sample_rate_hz: float) -> NDArray[np.bool_]:
    """Return [window, channel]: whether unfiltered windows rest on an extreme longer than a crest does."""
    stride = _stride(raw, sample_rate_hz, CLIPPING_RATE_HZ)
    thinned = np.ascontiguousarray(raw[..., ::stride])
    samples = thinned.shape[2]
    least = max(3, LEAST_FLAT_SHARE * samples)
    clipped = np.zeros(thinned.shape[:2], bool)
    for extreme in (thinned.max(axis=2), thinned.min(axis=2)):
        count = (thinned == extreme[..., None]).sum(axis=2, dtype=np.int32)
        if count.max() <= least:
            continue
        turn = frequency_hz * stride / sample_rate_hz  # cycles from one sample to the next
        suspect = count > np.maximum(least, FLAT_SAMPLES_A_CYCLE * np.ceil(turn * samples))[:, None]
        suspect &= [name in ALTERNATING for name in task.channels]
        window, channel = np.nonzero(suspect)
        is_voltage = np.array([name in VOLTAGES for name in task.channels])[channel]
        share = count[suspect] / samples
        clipped[suspect] |= _is_cut(thinned[suspect], extreme[suspect], share, turn[window], is_voltage)
    return clipped


def _is_cut(
    signals: Signals, extreme: Signals, share: Real, turn: Real, is_voltage: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Tell a cut crest from the other flats: a coarse converter's top code, a dead phase, an inverter's pulses."""
    amplitude = np.ptp(signals, axis=1) / 2
    gaps = np.diff(np.sort(signals, axis=1), axis=1)
    code = np.minimum(np.where(gaps > 0, gaps, np.inf).min(axis=1), amplitude / 10)
    # Over less than a cycle, the flat is a smaller share of the cycle than of the window.
    of_cycle = share * np.minimum(1, turn * signals.shape[1])
    beyond_code = amplitude * (1 - np.cos(np.pi * of_cycle)) > 2 * code
    at_crest = np.abs(extreme - signals.mean(axis=1)) > 0.7 * signals.std(axis=1) + 1e-3 * np.abs(extreme)
    jump = np.abs(np.diff(signals, axis=1)).max(axis=1)
    switched = is_voltage & (jump > amplitude * np.maximum(0.3, 3 * 2 * np.pi * turn))
    return np.asarray(beyond_code & at_crest & ~switched)


def _three_phase(phases: Real, vector: Real) -> dict[str, Real]:
    windows, _, samples = phases.shape
    by_phase = np.vecdot(phases, phases)
    total = by_phase.sum(axis=1) + TINY
    slices = min(SLICES, samples)
    sliced = phases[..., samples % slices :].reshape(windows, 3, slices, -1)
    plane, zero = vector[:, :2, 1:], vector[:, 2]
    motion = plane - vector[:, :2, :-1]
    return {
        "quietest": np.sqrt(np.vecdot(sliced, sliced).sum(axis=1).min(axis=1) / (3 * sliced.shape[3])),
        "level": np.sqrt(total / (3 * samples)),
        "balance": np.sqrt(by_phase.min(axis=1) / (by_phase.max(axis=1) + TINY)),
        "residual": np.sqrt(3 * np.vecdot(zero, zero) / total),
        "rotation": _cross(plane, motion) / np.sqrt(_dot(plane, plane) * _dot(motion, motion) + TINY),
    }


def _dot(a: Real, b: Real) -> Real:
    return np.asarray(np.vecdot(a, b).sum(axis=1))


def _cross(a: Real, b: Real) -> Real:
    return np.asarray(np.vecdot(a[:, 0], b[:, 1]) - np.vecdot(a[:, 1], b[:, 0]))


def _stride(windows: Signals, sample_rate_hz: float, lowest_hz: float) -> int:
    return max(1, min(int(sample_rate_hz / lowest_hz), windows.shape[2] // 40))
