"""The time loop, and the entry point that Python calls."""

from pathlib import Path
from typing import Any

import numba
import numpy as np

from statorbench.recordings.files import source_digest
from statorbench.simulator.kernel import layout
from statorbench.simulator.kernel.lanes import compiled, one_lane, viewer
from statorbench.simulator.kernel.layout import (
    DRIVE,
    LOOP_SIZE,
    LOOPS,
    MACHINE,
    NETWORK,
    SIGNALS,
    TARGETS,
    TERMINALS,
    TILE,
    WATCH,
    WIDTH,
    Plan,
)
from statorbench.simulator.kernel.measuring import (
    add_to_means,
    follow,
    link_terminals,
    read_signals,
    read_voltages,
    watch_speed,
)
from statorbench.simulator.kernel.supply import step_supply
from statorbench.simulator.kernel.windings import accelerate, keep_flux, move_rotor, step_windings

NEVER = 2**62
machine_at, drive_at, watch_at = viewer(layout.Machine), viewer(layout.Drive), viewer(layout.Watch)
signals_at, targets_at, network_at = viewer(layout.Signals), viewer(layout.Targets), viewer(layout.Network)
terminals_at, loops_at = viewer(layout.Terminal), viewer(layout.Loop)
filters_at, values_at = viewer(layout.Filter), viewer(layout.Value)


@compiled
def advance(buffer: Any, plan: Plan) -> None:
    """Take one step in every lane."""
    machine, drive, targets = (
        machine_at(buffer, MACHINE),
        drive_at(buffer, DRIVE),
        targets_at(buffer, TARGETS),
    )
    move_rotor(machine, plan)
    step_supply(drive, machine, targets, values_at(buffer, LOOPS + plan.loops * LOOP_SIZE), plan)
    watch_speed(watch_at(buffer, WATCH), machine, drive, plan)
    step_windings(machine, drive, targets, network_at(buffer, NETWORK), loops_at(buffer, LOOPS), plan)
    accelerate(machine, targets, plan)


@compiled
def observe(buffer: Any, plan: Plan) -> None:
    signals, machine, loops = (
        signals_at(buffer, SIGNALS),
        machine_at(buffer, MACHINE),
        loops_at(buffer, LOOPS),
    )
    read_signals(signals, machine, loops, plan)
    if plan.voltages:
        network, terminals = network_at(buffer, NETWORK), terminals_at(buffer, TERMINALS)
        read_voltages(signals, machine, drive_at(buffer, DRIVE), network, terminals, loops, plan)


@compiled
def switch(buffer: Any, lane: int, stage: Any, carry: Any, rewired: bool, currents: Any, plan: Plan) -> None:
    """Put one lane into its next stage. `carry` maps the old loops' currents to the new ones'."""
    loops = one_lane(loops_at(buffer, LOOPS), lane)
    for j in range(plan.loops):
        currents[j] = loops[j].x
    for row in range(len(stage) if rewired else NETWORK - TARGETS):
        buffer[TARGETS + row, lane] = stage[row]
    if rewired:
        for j in range(plan.loops):
            for k in range(plan.loops):
                loops[j].x += carry[j, k] * currents[k]
        machine, terminals = (
            one_lane(machine_at(buffer, MACHINE), lane),
            one_lane(terminals_at(buffer, TERMINALS), lane),
        )
        keep_flux(machine, one_lane(drive_at(buffer, DRIVE), lane), loops, plan)
        terminals[0].flux, terminals[1].flux, terminals[2].flux = link_terminals(
            machine, terminals, loops, plan
        )


@compiled
def gather(buffer: Any, rows: Any, first: int) -> None:
    """Fill the lanes from `first` on. Spare lanes repeat the last recording."""
    for lane in range(WIDTH):
        for field in range(rows.shape[1]):
            buffer[field, lane] = rows[min(first + lane, len(rows) - 1), field]


@compiled
def scatter(buffer: Any, rows: Any, first: int) -> None:
    for lane in range(min(WIDTH, len(rows) - first)):
        for field in range(rows.shape[1]):
            rows[first + lane, field] = buffer[field, lane]


@compiled
def settle_block(buffer: Any, steps: int, plan: Plan) -> None:
    for _ in range(steps):
        advance(buffer, plan)
        add_to_means(watch_at(buffer, WATCH), machine_at(buffer, MACHINE), loops_at(buffer, LOOPS))


@compiled
def write_tile(tile: Any, count: int, out: Any, first: int, start: int) -> None:
    for lane in range(min(WIDTH, len(out) - first)):
        for channel in range(out.shape[1]):
            for k in range(count):
                out[np.uint64(first + lane), channel, np.uint64(start + k)] = tile[
                    np.uint64(channel * TILE + k), lane
                ]


@compiled
def record_block(buffer: Any, tile: Any, schedule: Any, picks: Any, out: Any, first: int, plan: Plan) -> None:
    """Run the lanes through their stages, and write the channels `picks` to out[first + lane]."""
    steps_at, rewired, stages, carry = schedule
    signals, samples = values_at(buffer, SIGNALS), values_at(tile, 0)
    filters = filters_at(buffer, LOOPS + plan.loops * LOOP_SIZE + plan.harmonics)
    stage, currents = np.ones(WIDTH, np.int64), np.empty(plan.loops)
    for _ in range(3):  # fills the voltages' history
        observe(buffer, plan)
    for k in range(plan.sensors):
        filters[k].level = filters[k].input = signals[picks[k]].value

    step, next_switch = -plan.lead_steps, 0
    for sample in range(out.shape[2]):
        steps = plan.steps_per_sample if sample else plan.lead_steps
        for left in range(steps, 0, -1):
            if step >= next_switch:
                next_switch = NEVER
                for lane in range(min(WIDTH, len(out) - first)):
                    row, s = first + lane, stage[lane]
                    while s < steps_at.shape[1] and steps_at[row, s] <= step:
                        switch(buffer, lane, stages[row, s], carry[row, s], rewired[row, s], currents, plan)
                        s += 1
                    stage[lane] = s
                    if s < steps_at.shape[1]:
                        next_switch = min(next_switch, steps_at[row, s])
            advance(buffer, plan)
            step += 1
            if plan.filtered or left <= 3:
                observe(buffer, plan)
            if plan.filtered:
                for k in range(plan.sensors):
                    if left == plan.steps_per_sample:
                        filters[k].total = 0.0
                    follow(filters[k], signals[picks[k]].value)
        slot = sample % TILE
        for k in range(plan.sensors):
            if plan.pwm:
                samples[k * TILE + slot].value = filters[k].total * (1 / plan.steps_per_sample)
            elif plan.filtered:
                samples[k * TILE + slot].value = filters[k].level
            else:
                samples[k * TILE + slot].value = signals[picks[k]].value
        if slot == TILE - 1 or sample == out.shape[2] - 1:
            write_tile(tile, slot + 1, out, first, sample - slot)


def _entry_point(source: int) -> Any:
    def run(
        plan: Plan, rows: Any, settle_steps: int, schedule: Any, picks: Any, out: Any, scratch: Any
    ) -> None:
        # Numba's cache notices edits to this file only, but its key includes what a closure holds.
        if source < 0:
            return
        buffer, tile = scratch
        for first in range(0, len(rows), WIDTH):
            gather(buffer, rows, first)
            if settle_steps:
                settle_block(buffer, settle_steps, plan)
            else:
                record_block(buffer, tile, schedule, picks, out, first, plan)
            scatter(buffer, rows, first)

    return numba.njit(cache=True, nogil=True)(run)


run = _entry_point(int(source_digest(Path(__file__).parent.glob("*.py"))[:15], 16))
