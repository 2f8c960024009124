"""Filling the kernel's rows: each recording's constants, its first state, and what counts as a stall."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from statorbench.recordings.phasors import ROTATIONS
from statorbench.simulator.circuit import Stages
from statorbench.simulator.draws import Draws, Floats
from statorbench.simulator.drive import Sources
from statorbench.simulator.kernel.layout import FIELD, ROTOR_D, ROTOR_Q, STATOR, Plan
from statorbench.simulator.machine import Motors
from statorbench.simulator.operating_point import OperatingPoint
from statorbench.simulator.recipe import PHASES, Recipe

STALLED_SHARE = 0.2  # of the speed that the machine began with, relative to its set point
RUNAWAY_SHARE = 3


def _assign(record: NDArray[np.void], **values: Any) -> None:
    for name, value in values.items():
        record[name] = value


def fill_constants(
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


def fill_state(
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
    for phase, axis in zip(PHASES, ROTATIONS, strict=True):
        rows["machine"][f"i_{phase}"] = (current / axis).real
        rows["drive"][f"e_{phase}"] = (point.voltage * frame / axis).real
    _assign(rows["drive"], cos=frame.real, sin=frame.imag, omega_set=targets["omega"], sampling=1)
    _assign(rows["drive"], unbalance=targets["unbalance"], i_d=point.current.real, i_q=point.current.imag)
    _assign(rows["drive"], speed_integral=point.current.imag)
    _assign(rows["drive"], d_integral=point.voltage.real, q_integral=point.voltage.imag)


def fill_watch(watch: NDArray[np.void], recipe: Recipe, plan: Plan, point: OperatingPoint) -> None:
    _assign(watch, holding=1, load_angle=point.load_angle, angle_limit=math.inf)
    _assign(watch, cycles_per_step=np.abs(point.supply_omega) * plan.step_s / (2 * math.pi))
    if not recipe.can_stall:
        return
    _assign(watch, slowest=STALLED_SHARE * point.rotor_omega / point.supply_omega, fastest=RUNAWAY_SHARE)
    if recipe.machine.synchronous and not plan.foc:
        watch["angle_limit"] = math.pi
