"""From a recipe to the kernel's rows: draws the values of some recordings, and sets their first state."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from statorbench.recordings.errors import InputError
from statorbench.simulator import operating_point
from statorbench.simulator.circuit import AXES, Stages, build_stages
from statorbench.simulator.draws import Draws, Floats, Integers
from statorbench.simulator.drive import Sources, draw_sources
from statorbench.simulator.kernel.layout import FIELD, ROTOR_D, ROTOR_Q, STATOR, Plan, row_dtype
from statorbench.simulator.machine import Motors, draw_motors
from statorbench.simulator.operating_point import OperatingPoint
from statorbench.simulator.recipe import PHASES, Recipe
from statorbench.simulator.schedule import Schedule, draw_schedule
from statorbench.simulator.sensors import draw_sensors

STALLED_SHARE = 0.2  # of the speed that the machine began with, relative to its set point
RUNAWAY_SHARE = 3
DEAD_TIME_ROUNDS = 2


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
        events = self.events[self.events["recording"].between(first, first + count - 1)]
        return Batch(**parts | {"events": events.assign(recording=events["recording"] - first)})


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
    points = _operating_points(recipe, plan, motors, sources, schedule, draws)
    stages = build_stages(recipe.machine, plan, motors, sources, schedule)

    rows = np.zeros(len(numbers), row_dtype(plan))
    errors, seeds = draw_sensors(recipe.sensors, plan, rows["filters"], draws)
    angle = 2 * math.pi * draws.uniform("start_angle")
    if recipe.supply.start_angle_deg is not None:
        angle = np.radians(draws.number("start_angle_deg", recipe.supply.start_angle_deg))
    _fill_constants(rows, recipe, plan, motors, sources)
    _fill_state(rows, recipe, motors, sources, stages, points[0], angle + turned, draws)
    _fill_watch(rows["watch"], recipe, plan, points[0])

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
    keys = ["dc_bus_v"] if recipe.supply.kind != "mains" else []
    keys += (
        ["current_limit_pu"] if recipe.supply.control == "foc" else ["boost_pu"] * len(keys) + ["voltage_v"]
    )
    keys += ["excitation_pu"] * (recipe.machine.synchronous and recipe.supply.control == "vf")
    lower = "the load or frequency_hz" if recipe.supply.control == "foc" else "the load"
    return f"Lower {lower}, or raise the supply's {' or '.join(keys)}."


def _operating_points(
    recipe: Recipe, plan: Plan, motors: Motors, sources: Sources, schedule: Schedule, draws: Draws
) -> list[OperatingPoint]:
    """Return the point to start from, and then the healthy one of each stage whose set points may differ."""
    load, synchronous = recipe.load, recipe.machine.synchronous
    held_angle = held_omega = None
    if load.held and synchronous:
        held_angle = np.radians(draws.number("load_angle_deg", load.angle_deg or 0, keep=True))
        held_omega = schedule.targets["omega"][:, 0]
    elif load.speed_rpm is not None:
        held_omega = draws.number("speed_rpm", load.speed_rpm, keep=True) * motors.pole_pairs * math.pi / 30
    omegas = schedule.targets["omega"]

    def solve(seen: Sources, stage: int) -> OperatingPoint:
        given = (motors, seen, omegas[:, stage].clip(1e-3), schedule.targets["load"][:, stage])
        if recipe.supply.control == "foc":
            return operating_point.field_oriented_point(*given, synchronous=synchronous)
        if synchronous:
            return operating_point.synchronous_point(*given, held_angle)
        return operating_point.induction_point(*given, held_omega)

    points = []
    for stage in range(schedule.steps.shape[1] if recipe.changes else 1):
        point = solve(sources, stage)
        for _ in range(DEAD_TIME_ROUNDS if recipe.supply.dead_time_s != 0 else 0):
            point = solve(sources.with_dead_time(np.abs(point.current), plan.step_s), stage)
        points.append(replace(point, possible=point.possible | (omegas[:, stage] == 0)))
    if recipe.from_rest:
        points[0] = operating_point.point_at_rest(sources, omegas[:, 0], held_omega, points[0])
    return points


def _assign(record: NDArray[np.void], **values: Any) -> None:
    for name, value in values.items():
        record[name] = value


def _fill_constants(
    rows: NDArray[np.void], recipe: Recipe, plan: Plan, motors: Motors, sources: Sources
) -> None:
    machine, p = recipe.machine, motors.pole_pairs
    # The brake fades below this speed. Any lower, and it could chatter from step to step.
    creep = np.maximum(
        0.002 * machine.rated_omega, 2 * plan.step_s * machine.rated_torque_nm * p / motors.inertia
    )
    _assign(
        rows["machine"],
        inverse_lmd=1 / motors.lmd,
        inverse_lmq=1 / motors.lmq,
        torque_gain=1.5 * p,
        inverse_pole_pairs=1 / p,
        inverse_inertia=0 if recipe.load.held else p / motors.inertia,
        friction=motors.friction,
        fan=motors.fan,
        inverse_creep=1 / creep,
        field_scale=motors.field_scale,
        rotor_leakage=0 if machine.synchronous else motors.rotor_l[:, ROTOR_Q],
    )
    _assign(rows["drive"], **sources.settings)
    rows["harmonics"] = sources.harmonics


def _fill_state(
    rows: NDArray[np.void],
    recipe: Recipe,
    motors: Motors,
    sources: Sources,
    stages: Stages,
    point: OperatingPoint,
    angle: Floats,
    draws: Draws,
) -> None:
    """Put the healthy operating point into the first stage's circuit."""
    frame = rotor = np.exp(1j * angle)
    if not recipe.machine.synchronous:
        rotor = np.exp(2j * math.pi * draws.uniform("rotor_angle"))
    elif recipe.supply.control == "vf":
        rotor = frame * np.exp(-1j * (point.load_angle + math.pi / 2))
    current, cage = point.current * frame, point.cage_current * frame / rotor
    magnetising = current / rotor + cage + sources.field_current
    psi = motors.lmd * magnetising.real + 1j * motors.lmq * magnetising.imag

    rows["stage"] = stages.rows[:, 0]
    x, targets = rows["stage"]["loops"]["x"], rows["stage"]["targets"]
    x[:, FIELD], x[:, ROTOR_D], x[:, ROTOR_Q] = sources.field_current, cage.real, cage.imag
    x[:, STATOR:] = (stages.balanced * current[:, None]).real
    _assign(rows["machine"], cos=rotor.real, sin=rotor.imag, omega=point.rotor_omega, load=targets["load"])
    _assign(rows["machine"], psi_d=psi.real, psi_q=psi.imag)
    for suffix in ("", "_before"):
        rows["machine"][f"psi_alpha{suffix}"] = (psi * rotor).real
        rows["machine"][f"psi_beta{suffix}"] = (psi * rotor).imag
    for phase, axis in zip(PHASES, AXES, strict=True):
        rows["machine"][f"i_{phase}"] = (current / axis).real
        rows["drive"][f"e_{phase}"] = (point.voltage * frame / axis).real
    _assign(rows["drive"], cos=frame.real, sin=frame.imag, omega_set=targets["omega"], sampling=1)
    _assign(rows["drive"], unbalance=targets["unbalance"], i_d=point.current.real, i_q=point.current.imag)
    _assign(rows["drive"], speed_integral=point.current.imag)
    _assign(rows["drive"], d_integral=point.voltage.real, q_integral=point.voltage.imag)


def _fill_watch(watch: NDArray[np.void], recipe: Recipe, plan: Plan, point: OperatingPoint) -> None:
    _assign(watch, holding=1, load_angle=point.load_angle, angle_limit=math.inf)
    _assign(watch, cycles_per_step=np.abs(point.supply_omega) * plan.step_s / (2 * math.pi))
    if not recipe.can_stall:
        return
    _assign(watch, slowest=STALLED_SHARE * point.rotor_omega / point.supply_omega, fastest=RUNAWAY_SHARE)
    if recipe.machine.synchronous and not plan.foc:
        watch["angle_limit"] = math.pi
