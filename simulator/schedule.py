"""What happens when: each recording's faults and set points, as a sequence of stages."""

import math
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from statorbench.simulator.draws import Draws, Floats, Integers, lowest
from statorbench.simulator.recipe import PAIRS, PHASES, Change, Fault, FaultKind, Recipe

KINDS = ("", *get_args(FaultKind))  # the first marks an empty slot
# `phase` counts a, b, c or ab, bc, ca. `size` is the shorted fraction, the field's factor or the broken bars.
FAULT = np.dtype(
    [("kind", int), ("phase", int), *((name, float) for name in ("size", "resistance", "inductance", "axis"))]
)


@dataclass(frozen=True)
class Schedule:
    """Stage 0 is the state before the recording. A later one begins at its step, which is inf if never."""

    steps: Floats  # [recording, stage]
    faults: NDArray[np.void]  # [recording, slot]
    active: NDArray[np.bool_]  # [recording, stage, slot]
    targets: dict[str, Floats]  # fields of layout.Targets, each [recording, stage]

    def acting(self, kind: str) -> NDArray[np.bool_]:
        """Return where a fault of that kind is active, as [recording, stage, slot]."""
        return np.asarray(self.active & (self.faults["kind"] == KINDS.index(kind))[:, None])

    @property
    def onset(self) -> Floats:
        """The step at which each recording's first fault begins."""
        return np.asarray(np.where(self.active.any(axis=2), self.steps, np.inf).min(axis=1))

    def events(self, step_s: float, duration_s: float) -> pd.DataFrame:
        """Return the spans with any fault, but for those that neither begin nor end within the recording."""
        faulty = self.active.any(axis=2)
        edges = np.diff(faulty.astype(int), axis=1, prepend=0, append=0)
        times = np.pad(self.steps * step_s, ((0, 0), (0, 1)), constant_values=np.inf)
        start, end = times[edges > 0], times[edges < 0]
        kept = np.isfinite(start) | np.isfinite(end)
        spans = {"start_s": start[kept].clip(0), "end_s": end[kept].clip(max=duration_s)}
        return pd.DataFrame({"recording": np.nonzero(edges > 0)[0][kept], **spans})


def repeats(timed: Change | Fault, duration_s: float) -> int:
    """Return how often a change or a fault can begin in one recording, at most."""
    return 1 if timed.every_s is None else math.ceil(duration_s / lowest(timed.every_s))


def most_stages(recipe: Recipe) -> int:
    duration = recipe.sensors.duration_s
    faults = max(sum(2 * repeats(fault, duration) for fault in entry.fault) for entry in recipe.classes)
    return 1 + faults + sum(repeats(change, duration) for change in recipe.changes)


def draw_schedule(recipe: Recipe, step_s: float, classes: Integers, draws: Draws) -> Schedule:
    count, duration = len(classes), recipe.sensors.duration_s
    slots = max(len(entry.fault) for entry in recipe.classes)
    episodes = max((repeats(fault, duration) for entry in recipe.classes for fault in entry.fault), default=0)
    faults, spans = np.zeros((count, slots), FAULT), np.full((2, count, slots, episodes), np.inf)
    set_points = _draw_set_points(recipe, draws)
    for index, entry in enumerate(recipe.classes):
        rows = np.flatnonzero(classes == index)
        own = Draws(draws.seed, draws.numbers[rows])
        for slot, fault in enumerate(entry.fault):
            prefix = "fault_" if slot == 0 else f"fault_{slot + 1}_"
            faults[rows, slot] = _draw_fault(recipe, fault, prefix, own)
            spans[:, rows, slot, : repeats(fault, duration)] = _draw_spans(fault, duration, prefix, own)
        for name, values in own.columns.items():
            blank = np.full(count, "", object) if values.dtype.kind == "U" else np.full(count, np.nan)
            draws.columns.setdefault(name, blank)[rows] = values

    last_step = round((recipe.sensors.samples - 1) / recipe.sensors.sample_rate_hz / step_s)

    def to_steps(times: Floats) -> Floats:
        steps = np.rint(times / step_s)
        return np.where(steps < last_step, steps, np.inf)

    starts, ends = to_steps(spans)
    ends = np.maximum(ends, starts + 1)
    changes = to_steps(set_points["start_s"])
    moments = np.hstack([starts.reshape(count, -1), ends.reshape(count, -1), changes[:, 1:]])
    moments = np.sort(np.where(moments < 0, np.inf, moments), axis=1)
    steps = np.hstack([np.full((count, 1), -np.inf), moments[:, np.isfinite(moments).any(axis=0)]])
    # A stage that never comes repeats the last one that does.
    now = np.maximum.accumulate(np.where(steps < np.inf, steps, -np.inf), axis=1)
    active = ((starts[:, None] <= now[..., None, None]) & (now[..., None, None] < ends[:, None])).any(axis=3)
    return Schedule(steps, faults, active, _targets(set_points, changes, now, step_s))


def _draw_fault(recipe: Recipe, fault: Fault, prefix: str, draws: Draws) -> NDArray[np.void]:
    drawn = np.zeros(len(draws.numbers), FAULT)
    drawn["kind"] = KINDS.index(fault.kind)
    draws.choice(prefix + "kind", [fault.kind])
    if choices := fault.phase or fault.phases:
        names = PHASES if fault.phase else PAIRS
        drawn["phase"] = np.searchsorted(names, draws.choice(prefix + "phase", choices))
    fields = {"resistance_ohm": "resistance", "inductance_h": "inductance", "axis_deg": "axis"}
    for key in ("turns", "fraction", "factor", "bars", *fields):
        if (value := getattr(fault, key)) is not None:
            whole = key in ("turns", "bars")
            drawn[fields.get(key, "size")] = draws.number(prefix + key, value, whole=whole, keep=True)
    if fault.turns is not None:
        drawn["size"] /= recipe.machine.turns_per_phase
        draws.columns[prefix + "fraction"] = drawn["size"]
    return drawn


def _draw_starts(timed: Change | Fault, duration_s: float, prefix: str, draws: Draws) -> dict[str, Floats]:
    """Return the start of each repeat, under the prefix of that repeat's columns."""
    if timed.start_s is None:
        return {prefix: np.full(len(draws.numbers), -np.inf)}
    start = draws.number(prefix + "start_s", timed.start_s, keep=True)
    starts = {prefix: start}
    for repeat in range(2, repeats(timed, duration_s) + 1):
        again = f"{prefix}repeat_{repeat}_"
        start = start.clip(0) + Draws(draws.seed, draws.numbers).number(again + "every_s", timed.every_s or 0)
        starts[again] = draws.columns[again + "start_s"] = start
    return starts


def _draw_spans(fault: Fault, duration_s: float, prefix: str, draws: Draws) -> Floats:
    """Return starts and ends in seconds, as [2, recording, repeat]."""
    spans = []
    for name, start in _draw_starts(fault, duration_s, prefix, draws).items():
        end = np.full_like(start, np.inf)
        if fault.end_s is not None:
            end = draws.number(name + "end_s", fault.end_s, keep=True)
        elif fault.duration_s is not None:
            end = start.clip(0) + draws.number(name + "duration_s", fault.duration_s, keep=True)
        spans.append([np.where(start < 0, -np.inf, start), end])
    return np.moveaxis(np.array(spans), 0, 2)


def _draw_set_points(recipe: Recipe, draws: Draws) -> dict[str, Floats]:
    """Return the first set points and then each change, as [recording, change]. NaN leaves a value as it is."""
    blank = np.full(len(draws.numbers), np.nan)
    entries: list[dict[str, Any]] = [
        {
            "start_s": np.full_like(blank, -np.inf),
            "frequency_hz": draws.number("frequency_hz", recipe.frequency_hz, keep=True),
            "torque_pu": draws.number("torque_pu", recipe.load.torque_pu, keep=not recipe.load.held),
            "unbalance": draws.number("unbalance", recipe.supply.unbalance),
        }
    ]
    keys = ("ramp_s", "frequency_hz", "torque_pu", "unbalance")
    for index, change in enumerate(recipe.changes, start=1):
        for name, start in _draw_starts(change, recipe.sensors.duration_s, f"change_{index}_", draws).items():
            given = {key: value for key in keys if (value := getattr(change, key)) is not None}
            entries.append({"start_s": start} | {key: draws.number(name + key, given[key]) for key in given})
    points = {key: np.stack([entry.get(key, blank) for entry in entries], 1) for key in ("start_s", *keys)}
    order = np.argsort(points["start_s"], axis=1, kind="stable")
    points = {key: np.take_along_axis(values, order, axis=1) for key, values in points.items()}
    points["omega"] = 2 * math.pi * points["frequency_hz"]
    points["load"] = recipe.machine.rated_torque_nm * points["torque_pu"]
    return points


def _targets(points: dict[str, Floats], changes: Floats, now: Floats, step_s: float) -> dict[str, Floats]:
    latest = (changes[:, None] <= now[..., None]).sum(axis=2) - 1
    ramp_steps = np.maximum(points["ramp_s"] / step_s, 1)
    targets = {}
    for name in ("load", "omega", "unbalance"):
        values, slews = points[name].copy(), np.zeros_like(points[name])
        for k in range(1, values.shape[1]):
            distance = np.abs(values[:, k] - values[:, k - 1])
            # A change without a ramp is a step, even if it comes in the middle of an earlier ramp.
            slew = np.where(ramp_steps[:, k] > 1, distance / ramp_steps[:, k], np.inf)
            slews[:, k] = np.where(distance > 0, slew, slews[:, k - 1])
            values[:, k] = np.where(np.isnan(distance), values[:, k - 1], values[:, k])
        targets[name] = np.take_along_axis(values, latest, axis=1)
        targets[f"{name}_slew"] = np.take_along_axis(slews, latest, axis=1)
    return targets
