"""The steady state of the healthy, balanced machine, in closed form."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from statorbench.simulator.draws import Draws, Floats
from statorbench.simulator.drive import Sources
from statorbench.simulator.kernel.layout import ROTOR_Q, Plan
from statorbench.simulator.machine import Motors
from statorbench.simulator.recipe import Recipe
from statorbench.simulator.schedule import Schedule

Phasors = NDArray[np.inexact[Any]]
DEAD_TIME_ROUNDS = 2


@dataclass(frozen=True)
class OperatingPoint:
    """Space vectors are in the drive's frame: along the source's voltage, or the controller's d axis."""

    voltage: Phasors
    current: Phasors
    cage_current: Phasors
    supply_omega: Floats
    rotor_omega: Floats
    load_angle: Floats  # of a synchronous machine that isn't field-oriented; else 0
    possible: NDArray[np.bool_]


def operating_points(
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
            return _field_oriented_point(*given, synchronous=synchronous)
        if synchronous:
            return _synchronous_point(*given, held_angle)
        return _induction_point(*given, held_omega)

    points = []
    for stage in range(schedule.steps.shape[1] if recipe.changes else 1):
        point = solve(sources, stage)
        for _ in range(DEAD_TIME_ROUNDS if recipe.supply.dead_time_s != 0 else 0):
            point = solve(sources.with_dead_time(np.abs(point.current), plan.step_s), stage)
        points.append(replace(point, possible=point.possible | (omegas[:, stage] == 0)))
    if recipe.from_rest:
        points[0] = _point_at_rest(sources, omegas[:, 0], held_omega, points[0])
    return points


def _induction_point(
    motors: Motors, sources: Sources, omega: Floats, load: Floats, held_omega: Floats | None
) -> OperatingPoint:
    """Return the point on the mains or under V/f, from the T circuit."""
    v, rr, xlr = sources.voltage(omega), motors.rotor_r[:, ROTOR_Q], omega * motors.rotor_l[:, ROTOR_Q]
    z_s = motors.rs + sources.resistance + 1j * omega * (motors.lls + sources.inductance)
    z_m = 1j * omega * motors.lmq
    v_thevenin, z = v * z_m / (z_s + z_m), z_s * z_m / (z_s + z_m) + 1j * xlr
    possible = np.ones(len(omega), bool)
    if held_omega is None:
        # With y = slip / Rr, torque is 1.5 p |V|^2 y / (omega |1 + Z y|^2): a quadratic for a given load.
        slip = np.zeros_like(omega)
        pull = np.maximum(1.5 * motors.pole_pairs * np.abs(v_thevenin) ** 2 / omega, 1e-30)
        for _ in range(30):
            k = (load + motors.drag(omega * (1 - slip))) / pull
            discriminant = (1 - 2 * k * z.real) ** 2 - (2 * k * np.abs(z)) ** 2
            y = 2 * k / np.maximum(1 - 2 * k * z.real + np.sqrt(discriminant.clip(0)), 1e-9)
            slip = (slip + (rr * y).clip(-1, 1)) / 2
        possible = (discriminant >= 0) & (slip < 0.95)
    else:
        slip = 1 - held_omega / omega
    cage = -v_thevenin * slip / (rr + z * slip)
    current = (v - z_m * cage) / (z_s + z_m)
    return OperatingPoint(v + 0j, current, cage, omega, omega * (1 - slip), np.zeros_like(omega), possible)


def _synchronous_point(
    motors: Motors, sources: Sources, omega: Floats, load: Floats, held_angle: Floats | None
) -> OperatingPoint:
    """Return the point on the mains or under V/f, on the stable side of the largest torque."""
    v, e, r = (
        sources.voltage(omega),
        omega * motors.lmd * sources.field_current,
        motors.rs + sources.resistance,
    )
    xd, xq = (omega * (lm + motors.lls + sources.inductance) for lm in (motors.lmd, motors.lmq))

    def currents(delta: Floats) -> tuple[Floats, Floats]:
        v_d, v_q = -v * np.sin(delta), v * np.cos(delta) - e
        return (r * v_d + xq * v_q) / (r * r + xd * xq), (r * v_q - xd * v_d) / (r * r + xd * xq)

    def surplus(delta: Floats) -> Floats:
        i_d, i_q = currents(delta)
        return 1.5 * motors.pole_pairs / omega * (e + (xd - xq) * i_d) * i_q - load - motors.drag(omega)

    delta, possible = held_angle, np.ones(len(omega), bool)
    if delta is None:
        grid = np.linspace(-np.pi, np.pi, 121)
        curve = surplus(grid[:, None])
        short = (curve < 0) & (np.arange(len(grid))[:, None] < curve.argmax(axis=0))
        possible = short.any(axis=0) & (curve.max(axis=0) >= 0)
        delta, width = grid[len(grid) - 1 - short[::-1].argmax(axis=0)], grid[1] - grid[0]
        for _ in range(24):
            width /= 2
            delta = delta + width * (surplus(delta + width) < 0)
    i_d, i_q = currents(delta)
    current = (i_d + 1j * i_q) * np.exp(-1j * (delta + np.pi / 2))
    return OperatingPoint(v + 0j, current, np.zeros_like(current), omega, omega, delta, possible)


def _field_oriented_point(
    motors: Motors, sources: Sources, omega: Floats, load: Floats, *, synchronous: bool
) -> OperatingPoint:
    """Return the point at which the speed loop has reached `omega`."""
    i_d, settings = sources.settings["i_d_set"], sources.settings
    # An induction machine's cage cancels this share of the q current, so that the rotor has no q flux.
    cancelled = (not synchronous) * motors.lmq / (motors.lmq + motors.rotor_l[:, ROTOR_Q])
    psi_d, lmq = motors.lmd * (i_d + sources.field_current), motors.lmq * (1 - cancelled)
    i_q = (load + motors.drag(omega)) / (1.5 * motors.pole_pairs * (psi_d - lmq * i_d))
    current, supply_omega = i_d + 1j * i_q, omega + settings["slip_gain"] * i_q
    flux = psi_d + 1j * lmq * i_q + (motors.lls + sources.inductance) * current
    voltage = (motors.rs + sources.resistance) * current + 1j * supply_omega * flux
    possible = (np.abs(i_q) < settings["i_q_max"]) & (np.abs(voltage) < settings["v_max"])
    cage = -1j * cancelled * i_q
    return OperatingPoint(voltage, current, cage, supply_omega, omega, np.zeros_like(omega), possible)


def _point_at_rest(
    sources: Sources, omega: Floats, held_omega: Floats | None, steady: OperatingPoint
) -> OperatingPoint:
    """Return the machine without current, as the source is switched on to bring it to `steady`."""
    nothing = np.zeros(len(omega), complex)
    voltage = nothing if "i_d_set" in sources.settings else nothing + sources.voltage(omega)
    rotor_omega, angle = (
        (nothing.real, nothing.real) if held_omega is None else (held_omega, steady.load_angle)
    )
    return OperatingPoint(voltage, nothing, nothing, omega, rotor_omega, angle, steady.possible)
