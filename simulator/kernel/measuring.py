"""What is read from a running machine: its channels, and whether it is steady and holds its speed."""

import math
from typing import Any

from statorbench.simulator.kernel.lanes import compiled, rotate
from statorbench.simulator.kernel.layout import (
    FIELD,
    ROTOR_D,
    ROTOR_Q,
    STATOR,
    Drive,
    Machine,
    Network,
    Plan,
    Signals,
    Watch,
)


@compiled
def read_signals(signals: Signals, machine: Machine, loops: Any, plan: Plan) -> None:
    """Set the true values of all channels but the voltages."""
    signals.ia, signals.ib, signals.ic = machine.i_a, machine.i_b, machine.i_c
    signals.i_field = machine.field_scale * loops[FIELD].x
    signals.speed = machine.omega * machine.inverse_pole_pairs
    signals.torque = machine.torque
    i_fault = 0.0
    for j in range(STATOR, plan.loops):
        i_fault += loops[j].fault * loops[j].x
    signals.i_fault = i_fault
    if plan.dq_frame:
        # The d axis is a synchronous machine's field, and an induction machine's rotor flux.
        induction = machine.rotor_leakage > 0
        d = induction * (machine.psi_d + machine.rotor_leakage * loops[ROTOR_D].x) + (1 - induction) + 1e-30
        q = induction * (machine.psi_q + machine.rotor_leakage * loops[ROTOR_Q].x)
        scale = 1 / math.sqrt(d * d + q * q)
        signals.cos, signals.sin = rotate(scale * d, scale * q, machine.cos, machine.sin)


@compiled
def link_terminals(machine: Machine, terminals: Any, loops: Any, plan: Plan) -> tuple[float, float, float]:
    """Return the flux along the path from the source's neutral to each terminal."""
    a, b, c = terminals[0], terminals[1], terminals[2]
    flux_a = a.alpha * machine.psi_alpha + a.beta * machine.psi_beta
    flux_b = b.alpha * machine.psi_alpha + b.beta * machine.psi_beta
    flux_c = c.alpha * machine.psi_alpha + c.beta * machine.psi_beta
    for j in range(STATOR, plan.loops):
        loop = loops[j]
        flux_a += loop.l_a * loop.x
        flux_b += loop.l_b * loop.x
        flux_c += loop.l_c * loop.x
    return flux_a, flux_b, flux_c


@compiled
def read_voltages(
    signals: Signals, machine: Machine, drive: Drive, network: Network, terminals: Any, loops: Any, plan: Plan
) -> None:
    """Set the terminal voltages: along each path, its sources, resistive drops and change of flux."""
    drop_a = drop_b = drop_c = 0.0
    for j in range(STATOR, plan.loops):
        loop = loops[j]
        drop_a += loop.r_a * loop.x
        drop_b += loop.r_b * loop.x
        drop_c += loop.r_c * loop.x
    flux_a, flux_b, flux_c = link_terminals(machine, terminals, loops, plan)
    lean = plan.lean * (1 - network.fresh)
    network.fresh = 0.0
    signals.va = drop_a + induced(terminals[0], drive, flux_a, lean, plan)
    signals.vb = drop_b + induced(terminals[1], drive, flux_b, lean, plan)
    signals.vc = drop_c + induced(terminals[2], drive, flux_c, lean, plan)


@compiled
def induced(terminal: Any, drive: Drive, flux: float, lean: float, plan: Plan) -> float:
    change = (flux - terminal.flux) * (1 / plan.step_s)
    at_end: float = change + lean * (change - terminal.change)
    terminal.flux, terminal.change = flux, change
    sources: float = terminal.a * drive.e_a + terminal.b * drive.e_b + terminal.c * drive.e_c
    return sources + at_end


@compiled
def follow(sensor: Any, value: float) -> None:
    """Advance a sensor's filter by one step."""
    level = sensor.decay * sensor.level + sensor.gain * value + sensor.lag * sensor.input
    sensor.level, sensor.input, sensor.total = level, value, sensor.total + level


@compiled
def watch_speed(watch: Watch, machine: Machine, drive: Drive, plan: Plan) -> None:
    """Count the steps until the first stall, runaway or pole slip. Call it in the middle of a step."""
    watch.load_angle += drive.turned - plan.step_s * machine.omega
    margin = min(
        machine.omega - watch.slowest * drive.omega_set, watch.fastest * drive.omega_set - machine.omega
    )
    watch.holding *= min(margin, watch.angle_limit - abs(watch.load_angle)) > 0
    watch.held_steps += watch.holding


@compiled
def add_to_means(watch: Watch, machine: Machine, loops: Any) -> None:
    """Sum over two cycles with triangular weights, which cancel the supply frequency and all its harmonics."""
    watch.cycles += watch.cycles_per_step
    weight = watch.cycles_per_step * max(1 - abs(watch.cycles - 1), 0.0)
    watch.sum_a += weight * machine.i_a
    watch.sum_b += weight * machine.i_b
    watch.sum_square += weight * (
        machine.i_a * machine.i_a + machine.i_b * machine.i_b + machine.i_c * machine.i_c
    )
    watch.sum_field += weight * loops[FIELD].x
    watch.sum_torque += weight * machine.torque
    watch.sum_omega += weight * machine.omega
