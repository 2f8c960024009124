"""From a recipe to recordings that are ready to run: their drawn values, stages and first state."""

import math
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from statorbench.recordings.dataset import events_of
from statorbench.recordings.errors import InputError
from statorbench.simulator.circuit import build_stages
from statorbench.simulator.draws import Draws, Floats, Integers
from statorbench.simulator.drive import draw_sources
from statorbench.simulator.kernel.layout import Plan, row_dtype
from statorbench.simulator.machine import draw_motors
from statorbench.simulator.operating_point import operating_points
from statorbench.simulator.recipe import Recipe
from statorbench.simulator.rows import fill_constants, fill_state, fill_watch
from statorbench.simulator.schedule import draw_schedule
from statorbench.simulator.sensors import draw_sensors


@dataclass(frozen=True)
class Batch:
    """Recordings that are ready to run. Every array counts them along its first axis."""

    numbers: Integers
    rows: NDArray[np.void]  # of layout.row_dtype
    steps: Floats  # at which each stage begins
    rewired: NDArray[np.bool_]  # whether a stage changes more than set points
    stages: NDArray[np.void]
    carry: Floats
    onset: Floats  # the first fault's step
    angle: Floats  # the drive's, as drawn
    errors: NDArray[np.float32]  # [recording, channel, kind], for noise.spoil
    seeds: NDArray[np.uint64]  # [recording, channel]
    table: pd.DataFrame
    events: pd.DataFrame

    def part(self, first: int, count: int) -> "Batch":
        parts = {field.name: getattr(self, field.name)[first : first + count] for field in fields(self)}
        return Batch(**parts | {"events": events_of(self.events, first, count)})


def refuse(table: pd.DataFrame, failed: NDArray[np.bool_], why: str) -> None:
    """Raise an error that names the first recording that `failed`, and its operating point."""
    if failed.any():
        row = table.iloc[int(failed.argmax())]
        point = ", ".join(f"{key} = {row[key]:.4g}" for key in ("frequency_hz", "torque_pu") if key in row)
        raise InputError(f"Recording {row.name} (class {row['label']!r}, {point}) {why}")


def prepare_batch(recipe: Recipe, plan: Plan, numbers: Integers, turned: Floats | float = 0) -> Batch:
    """Draw the recordings with these numbers. `turned` is added to the angle at which they begin to settle."""
    draws, classes = Draws(recipe.seed, numbers), numbers % len(recipe.classes)
    # Each machine meets every class in turn, so that it doesn't tell the label.
    groups = numbers if recipe.machines is None else numbers // len(recipe.classes) % recipe.machines
    schedule = draw_schedule(recipe, plan.step_s, classes, draws)
    motors = draw_motors(recipe, draws, draws.numbered(groups))
    sources = draw_sources(recipe, plan, motors, schedule.targets["omega"].max(axis=1), draws)
    points = operating_points(recipe, plan, motors, sources, schedule, draws)
    stages = build_stages(recipe.machine, plan, motors, sources, schedule)

    rows = np.zeros(len(numbers), row_dtype(plan))
    errors, seeds = draw_sensors(recipe.sensors, plan, rows["filters"], draws)
    angle = 2 * math.pi * draws.uniform("start_angle")
    if recipe.supply.start_angle_deg is not None:
        angle = np.radians(draws.number("start_angle_deg", recipe.supply.start_angle_deg))
    fill_constants(rows, recipe, plan, motors, sources)
    fill_state(rows, recipe, motors, sources, stages, points[0], angle + turned, draws)
    fill_watch(rows["watch"], recipe, plan, points[0])

    labels = np.array([entry.label for entry in recipe.classes], object)[classes]
    table = pd.DataFrame({"label": labels, "group": groups.astype(str), **draws.columns}, index=numbers)
    for stage, point in enumerate(points):
        when = "after a change" if stage else "at the start"
        refuse(table, ~point.possible, f"can't carry its load {when}, even without a fault. {_mend(recipe)}")
    events = schedule.events(plan.step_s, recipe.sensors.samples / recipe.sensors.sample_rate_hz)
    rewired = np.diff(schedule.active, axis=1, prepend=False).sum(axis=2) > 0
    return Batch(
        numbers=numbers,
        rows=rows,
        steps=schedule.steps,
        rewired=rewired,
        stages=stages.rows,
        carry=stages.carry,
        onset=schedule.onset,
        angle=angle,
        errors=errors,
        seeds=seeds,
        table=table,
        events=events.assign(label=labels[events["recording"]]),
    )


def _mend(recipe: Recipe) -> str:
    if recipe.supply.control == "foc":
        return "Lower the load or frequency_hz, or raise the supply's dc_bus_v or current_limit_pu."
    keys = ["voltage_v"] if recipe.supply.kind == "mains" else ["dc_bus_v", "boost_pu", "voltage_v"]
    if recipe.machine.synchronous:
        keys.append("excitation_pu")
    return f"Lower the load, or raise the supply's {' or '.join(keys)}."
