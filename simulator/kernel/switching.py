"""What happens to one lane when a fault switches: the jump, and the short transient after it."""

from typing import Any

from statorbench.simulator.kernel import views
from statorbench.simulator.kernel.lanes import compiled, one_lane, turn
from statorbench.simulator.kernel.layout import NETWORK, SUBSTEPS, TARGETS, Plan
from statorbench.simulator.kernel.measuring import link_terminals
from statorbench.simulator.kernel.windings import keep_flux, step_windings


@compiled
def switch(buffer: Any, lane: int, stage: Any, carry: Any, rewired: bool, currents: Any, plan: Plan) -> None:
    """Put one lane into its next stage. `carry` maps the old loops' currents to the new ones'."""
    machine, loops = one_lane(views.machine(buffer), lane), one_lane(views.loops(buffer), lane)
    for j in range(plan.loops):
        currents[j] = loops[j].x
    for row in range(len(stage) if rewired else NETWORK - TARGETS):
        buffer[TARGETS + row, lane] = stage[row]
    if rewired:
        for j in range(plan.loops):
            for k in range(plan.loops):
                loops[j].x += carry[j, k] * currents[k]
        keep_flux(machine, one_lane(views.drive(buffer), lane), loops, plan)
        terminals = one_lane(views.terminals(buffer), lane)
        terminals[0].flux, terminals[1].flux, terminals[2].flux = link_terminals(
            machine, terminals, loops, plan
        )


@compiled
def redo_in_substeps(before: Any, after: Any, plan: Plan) -> None:
    """Take the windings in `before` through the step that led to `after`, in SUBSTEPS parts.

    A switch can start a transient as short as a step, through which the air gap's voltage is far from linear.
    """
    machine, drive, loops = views.machine(before), views.drive(before), views.loops(before)
    targets, network, end = views.targets(before), views.network(before), views.drive(after)
    network.g_alpha, network.g_cross, network.g_beta = (
        network.fine_alpha,
        network.fine_cross,
        network.fine_beta,
    )
    targets.field_volt_seconds *= 1 / SUBSTEPS
    for j in range(plan.loops):
        loop = loops[j]
        loop.decay, loop.gain, loop.lag = loop.fine_decay, loop.fine_gain, loop.fine_lag
        loop.w, loop.w_sum = loop.w * (1 / SUBSTEPS), 0.0
    angle = plan.step_s / SUBSTEPS * (machine.omega + 0.5 * plan.step_s * machine.acceleration)
    for part in range(SUBSTEPS):
        machine.cos, machine.sin = turn(machine.cos, machine.sin, angle)
        from_middle = 2 * plan.lean * plan.step_s * ((part + 0.5) / SUBSTEPS - 0.5)
        drive.u_a = (end.u_a + from_middle * (end.e_a - drive.e_a)) * (1 / SUBSTEPS)
        drive.u_b = (end.u_b + from_middle * (end.e_b - drive.e_b)) * (1 / SUBSTEPS)
        drive.u_c = (end.u_c + from_middle * (end.e_c - drive.e_c)) * (1 / SUBSTEPS)
        step_windings(machine, drive, targets, network, loops, plan)
        for j in range(plan.loops):
            loops[j].w_sum += loops[j].w


@compiled
def adopt(buffer: Any, redone: Any, lane: int, plan: Plan) -> None:
    """Give one lane the currents and the flux that `redo_in_substeps` found."""
    machine, fine = one_lane(views.machine(buffer), lane), one_lane(views.machine(redone), lane)
    machine.psi_d, machine.psi_q, machine.torque = fine.psi_d, fine.psi_q, fine.torque
    machine.psi_alpha, machine.psi_beta = fine.psi_alpha, fine.psi_beta
    machine.i_a, machine.i_b, machine.i_c = fine.i_a, fine.i_b, fine.i_c
    loops, fine_loops = one_lane(views.loops(buffer), lane), one_lane(views.loops(redone), lane)
    for j in range(plan.loops):
        loops[j].x, loops[j].w = fine_loops[j].x, fine_loops[j].w_sum
