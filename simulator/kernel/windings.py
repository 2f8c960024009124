"""One step of the machine. docs/theory/engine.md derives these equations."""

from typing import Any

from statorbench.simulator.kernel.lanes import clamp, compiled, rotate, turn
from statorbench.simulator.kernel.layout import (
    FIELD,
    ROTOR_D,
    ROTOR_Q,
    STATOR,
    Drive,
    Machine,
    Network,
    Plan,
    Targets,
)


@compiled
def move_rotor(machine: Machine, plan: Plan) -> None:
    """Take the first half of a velocity Verlet step: `omega` is then that of the step's middle."""
    machine.omega += 0.5 * plan.step_s * machine.acceleration
    machine.cos, machine.sin = turn(machine.cos, machine.sin, plan.step_s * machine.omega)


@compiled
def accelerate(machine: Machine, targets: Targets, plan: Plan) -> None:
    """Take the second half, with the torque at the step's end."""
    machine.load += clamp(targets.load - machine.load, -targets.load_slew, targets.load_slew)
    omega = machine.omega + 0.5 * plan.step_s * machine.acceleration
    # A brake can stop the shaft but not turn it back. A negative load drives it at any speed.
    brake = max(machine.load, 0.0) * clamp(omega * machine.inverse_creep, -1.0, 1.0)
    load = brake + min(machine.load, 0.0) + omega * (machine.friction + machine.fan * abs(omega))
    machine.acceleration = (machine.torque - load) * machine.inverse_inertia
    machine.omega += 0.5 * plan.step_s * machine.acceleration


@compiled
def solve_air_gap(
    machine: Machine,
    stator: tuple[float, float, float, float, float],
    rotor: tuple[float, float, float, float],
) -> None:
    """Find the magnetising flux and the torque.

    Each side's current is a free part less a gain times that flux: `stator` is (i_alpha, i_beta, g_alpha,
    g_cross, g_beta), and `rotor` is (i_d, i_q, g_d, g_q).
    """
    i_alpha, i_beta, g_alpha, g_cross, g_beta = stator
    i_rd, i_rq, g_rd, g_rq = rotor
    cos, sin = machine.cos, machine.sin
    i_d, i_q = rotate(i_alpha, i_beta, cos, -sin)
    mean = 0.5 * (g_alpha + g_beta)
    half_difference, g_dq = rotate(g_alpha - mean, g_cross, cos * cos - sin * sin, -2 * cos * sin)
    y_d, y_q = machine.inverse_lmd + g_rd, machine.inverse_lmq + g_rq
    g_dd, g_qq = mean + half_difference + y_d, mean - half_difference + y_q
    inverse = 1 / (g_dd * g_qq - g_dq * g_dq)
    i_d, i_q = i_d + i_rd, i_q + i_rq
    psi_d, psi_q = (g_qq * i_d - g_dq * i_q) * inverse, (g_dd * i_q - g_dq * i_d) * inverse
    i_sd, i_sq = y_d * psi_d - i_rd, y_q * psi_q - i_rq
    machine.torque = machine.torque_gain * (psi_d * i_sq - psi_q * i_sd)
    machine.psi_d, machine.psi_q = psi_d, psi_q
    machine.psi_alpha, machine.psi_beta = rotate(psi_d, psi_q, cos, sin)


@compiled
def drive_loop(loop: Any, volt_seconds: float) -> float:
    """Step a loop as if the new magnetising flux were nil, and return that free current."""
    x: float = loop.decay * loop.x + loop.lag * loop.w + loop.gain * volt_seconds
    loop.x, loop.w = x, volt_seconds
    return x


@compiled
def link_loop(loop: Any, psi: float) -> float:
    """Finish a loop's step with the magnetising flux that it links, and return its current."""
    x: float = loop.x - loop.gain * psi
    loop.x, loop.w = x, loop.w - psi
    return x


@compiled
def step_windings(
    machine: Machine, drive: Drive, targets: Targets, network: Network, loops: Any, plan: Plan
) -> None:
    """Advance all currents and the flux by one step, under the source's volt-seconds."""
    psi_alpha, psi_beta = machine.psi_alpha, machine.psi_beta
    machine.psi_alpha_before, machine.psi_beta_before = psi_alpha, psi_beta
    i_alpha = i_beta = 0.0
    for j in range(STATOR, plan.loops):
        loop = loops[j]
        source = loop.a * drive.u_a + loop.b * drive.u_b + loop.c * drive.u_c
        x = drive_loop(loop, source + loop.alpha * psi_alpha + loop.beta * psi_beta)
        i_alpha += loop.alpha * x
        i_beta += loop.beta * x
    field, cage_d, cage_q = loops[FIELD], loops[ROTOR_D], loops[ROTOR_Q]
    i_rd = drive_loop(field, targets.field_volt_seconds + machine.psi_d) + drive_loop(cage_d, machine.psi_d)
    i_rq = drive_loop(cage_q, machine.psi_q)

    stator = (2 / 3 * i_alpha, 2 / 3 * i_beta, network.g_alpha, network.g_cross, network.g_beta)
    solve_air_gap(machine, stator, (i_rd, i_rq, field.gain + cage_d.gain, cage_q.gain))

    link_loop(field, machine.psi_d)
    link_loop(cage_d, machine.psi_d)
    link_loop(cage_q, machine.psi_q)
    i_a = i_b = i_c = 0.0
    for j in range(STATOR, plan.loops):
        loop = loops[j]
        x = link_loop(loop, loop.alpha * machine.psi_alpha + loop.beta * machine.psi_beta)
        i_a += loop.a * x
        i_b += loop.b * x
        i_c += loop.c * x
    machine.i_a, machine.i_b, machine.i_c = i_a, i_b, i_c


@compiled
def keep_flux(machine: Machine, drive: Drive, loops: Any, plan: Plan) -> None:
    """Finish a switch of the circuit: a step of no length, in which every closed loop keeps its flux.

    The loops come in with the currents that they would have if the magnetising flux didn't move.
    """
    old_alpha, old_beta, old_d, old_q = machine.psi_alpha, machine.psi_beta, machine.psi_d, machine.psi_q
    i_alpha = i_beta = g_alpha = g_cross = g_beta = 0.0
    for j in range(STATOR, plan.loops):
        loop = loops[j]
        linked = loop.alpha * old_alpha + loop.beta * old_beta
        loop.w = loop.a * drive.u_a + loop.b * drive.u_b + loop.c * drive.u_c - linked
        loop.w += loop.alpha * machine.psi_alpha_before + loop.beta * machine.psi_beta_before
        loop.x += loop.inverse_l * linked
        i_alpha += 2 / 3 * loop.alpha * loop.x
        i_beta += 2 / 3 * loop.beta * loop.x
        g_alpha += 2 / 3 * loop.inverse_l * loop.alpha * loop.alpha
        g_cross += 2 / 3 * loop.inverse_l * loop.alpha * loop.beta
        g_beta += 2 / 3 * loop.inverse_l * loop.beta * loop.beta
    field, cage_d, cage_q = loops[FIELD], loops[ROTOR_D], loops[ROTOR_Q]
    g_d, g_q = field.inverse_l + cage_d.inverse_l, cage_q.inverse_l
    rotor = (field.x + cage_d.x + g_d * old_d, cage_q.x + g_q * old_q, g_d, g_q)
    solve_air_gap(machine, (i_alpha, i_beta, g_alpha, g_cross, g_beta), rotor)

    field.x -= field.inverse_l * (machine.psi_d - old_d)
    cage_d.x -= cage_d.inverse_l * (machine.psi_d - old_d)
    cage_q.x -= cage_q.inverse_l * (machine.psi_q - old_q)
    for j in range(STATOR, plan.loops):
        loop = loops[j]
        loop.x -= loop.inverse_l * (loop.alpha * machine.psi_alpha + loop.beta * machine.psi_beta)
