"""The time loop, and the entry point that Python calls."""

from pathlib import Path
from typing import Any

import numba
import numpy as np

from statorbench.recordings.files import source_digest
from statorbench.simulator.kernel import views
from statorbench.simulator.kernel.lanes import compiled
from statorbench.simulator.kernel.layout import LOOP_SIZE, LOOPS, SIGNALS, TILE, WIDTH, Plan
from statorbench.simulator.kernel.measuring import (
    add_to_means,
    follow,
    read_signals,
    read_voltages,
    watch_speed,
)
from statorbench.simulator.kernel.supply import step_supply
from statorbench.simulator.kernel.switching import adopt, redo_in_substeps, switch
from statorbench.simulator.kernel.windings import accelerate, move_rotor, step_windings

NEVER = 2**62
FINE_STEPS = 3  # after a switch, this many are taken in substeps


@compiled
def advance(buffer: Any, plan: Plan) -> None:
    """Take one step in every lane."""
    machine, drive, targets = views.machine(buffer), views.drive(buffer), views.targets(buffer)
    move_rotor(machine, plan)
    step_supply(drive, machine, targets, views.values(buffer, LOOPS + plan.loops * LOOP_SIZE), plan)
    watch_speed(views.watch(buffer), machine, drive, plan)
    step_windings(machine, drive, targets, views.network(buffer), views.loops(buffer), plan)
    accelerate(machine, targets, plan)


@compiled
def observe(buffer: Any, plan: Plan) -> None:
    signals, machine, loops = views.signals(buffer), views.machine(buffer), views.loops(buffer)
    read_signals(signals, machine, loops, plan)
    if plan.voltages:
        network, terminals = views.network(buffer), views.terminals(buffer)
        read_voltages(signals, machine, views.drive(buffer), network, terminals, loops, plan)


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
        add_to_means(views.watch(buffer), views.machine(buffer), views.loops(buffer))


@compiled
def write_tile(tile: Any, count: int, out: Any, first: int, start: int) -> None:
    for lane in range(min(WIDTH, len(out) - first)):
        for channel in range(out.shape[1]):
            for k in range(count):  # unsigned indices spare Numba the test for negative ones
                value = tile[np.uint64(channel * TILE + k), lane]
                out[np.uint64(first + lane), channel, np.uint64(start + k)] = value


@compiled
def enter_stages(buffer: Any, schedule: Any, first: int, step: int, progress: Any, plan: Plan) -> int:
    """Switch the lanes whose time has come, and return the step at which the next one's does."""
    steps_at, rewired, stages, carry = schedule
    stage, fine_until, currents = progress
    soonest = NEVER
    for lane in range(min(WIDTH, len(steps_at) - first)):
        row, s = first + lane, stage[lane]
        while s < steps_at.shape[1] and steps_at[row, s] <= step:
            switch(buffer, lane, stages[row, s], carry[row, s], rewired[row, s], currents, plan)
            if rewired[row, s]:
                fine_until[lane] = step + FINE_STEPS
            s += 1
        stage[lane] = s
        if s < steps_at.shape[1]:
            soonest = min(soonest, steps_at[row, s])
    return soonest


@compiled
def record_block(scratch: Any, schedule: Any, picks: Any, out: Any, first: int, plan: Plan) -> None:
    """Run the lanes through their stages, and write the channels `picks` to out[first + lane]."""
    buffer, copy, tile = scratch
    signals, samples = views.values(buffer, SIGNALS), views.values(tile, 0)
    filters = views.filters(buffer, LOOPS + plan.loops * LOOP_SIZE + plan.harmonics)
    fine_until = np.full(WIDTH, -NEVER)
    progress = (np.ones(WIDTH, np.int64), fine_until, np.empty(plan.loops))
    for _ in range(3):  # fills the voltages' history
        observe(buffer, plan)
    for k in range(plan.sensors):
        filters[k].level = filters[k].input = signals[picks[k]].value

    step, next_switch, last_fine = -plan.lead_steps, 0, -NEVER
    for sample in range(out.shape[2]):
        for left in range(plan.steps_per_sample if sample else plan.lead_steps, 0, -1):
            if step >= next_switch:
                next_switch = enter_stages(buffer, schedule, first, step, progress, plan)
                for lane in range(WIDTH):
                    last_fine = max(last_fine, fine_until[lane])
            if step < last_fine:
                for row in range(len(buffer)):
                    views.values(copy, row).value = views.values(buffer, row).value
            advance(buffer, plan)
            if step < last_fine:
                redo_in_substeps(copy, buffer, plan)
                for lane in range(WIDTH):
                    if step < fine_until[lane]:
                        adopt(buffer, copy, lane, plan)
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
        for first in range(0, len(rows), WIDTH):
            gather(scratch[0], rows, first)
            if settle_steps:
                settle_block(scratch[0], settle_steps, plan)
            else:
                record_block(scratch, schedule, picks, out, first, plan)
            scatter(scratch[0], rows, first)

    return numba.njit(cache=True, nogil=True)(run)


run = _entry_point(int(source_digest(Path(__file__).parent.glob("*.py"))[:15], 16))
