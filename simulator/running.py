"""Running a batch: first until each recording is steady, then for the record."""

import math

import numpy as np

from statorbench.recordings.dataset import Piece, Signals
from statorbench.simulator.batch import Batch, prepare_batch, refuse
from statorbench.simulator.draws import Floats
from statorbench.simulator.kernel import engine, layout
from statorbench.simulator.kernel.calling import run_kernel
from statorbench.simulator.kernel.layout import Plan
from statorbench.simulator.plan import measured_channels
from statorbench.simulator.recipe import Recipe
from statorbench.simulator.sensors import add_common_mode, measure
from statorbench.simulator.settling import check_still_steady, settle, steadying_advice


def run_batch(recipe: Recipe, plan: Plan, batch: Batch) -> Piece:
    """Simulate a batch. Raises an InputError for a recording that isn't sound."""
    if not recipe.from_rest:
        rounds = settle(recipe, plan, batch)
        if recipe.supply.start_angle_deg is not None:
            # How long a recording settles is known only now. Do so again, from as much further back.
            batch = prepare_batch(recipe, plan, batch.numbers, batch.angle - _start_angle(plan, batch))
            settle(recipe, plan, batch, rounds)
    start_angle, watch = _start_angle(plan, batch), batch.rows["watch"]
    watch["held_steps"] = -plan.lead_steps
    signals = _record(recipe, plan, batch)
    lost = np.where(recipe.can_stall & (watch["holding"] == 0), watch["held_steps"].clip(0), np.nan)
    _check_end(recipe, plan, batch, lost)
    table = batch.table.assign(start_angle_rad=start_angle, fault_stall_s=lost * plan.step_s)
    add_common_mode(recipe.sensors, signals, batch.table)
    signals = measure(recipe.sensors, signals, batch.errors, batch.seeds)
    return Piece(signals, table.reset_index(drop=True), batch.events)


def _start_angle(plan: Plan, batch: Batch) -> Floats:
    """Return the drive's angle at the first sample."""
    drive, lead = batch.rows["drive"], 2 * math.pi * batch.rows["watch"]["cycles_per_step"] * plan.lead_steps
    return np.asarray((np.arctan2(drive["sin"], drive["cos"]) + lead) % (2 * math.pi))


def _check_end(recipe: Recipe, plan: Plan, batch: Batch, lost: Floats) -> None:
    """Refuse what went wrong during the recording, unless it was the fault's doing."""
    omega = batch.rows["machine"]["omega"]
    diverged = ~np.isfinite(batch.rows["stage"]["loops"]["x"]).all(axis=1) | ~(
        np.abs(omega) * plan.step_s < 0.5
    )
    refuse(batch.table, diverged, "diverges or runs away. Add load.inertia_kgm2, or lower simulation.step_s.")
    why = f"stalls or slips a pole without a fault. Give its changes a longer ramp_s. {steadying_advice(recipe)}"
    refuse(batch.table, lost < batch.onset, why)
    if not recipe.from_rest and not recipe.changes:
        check_still_steady(recipe, plan, batch)


def _record(recipe: Recipe, plan: Plan, batch: Batch) -> Signals:
    known = list(layout.Signals.__annotations__)
    # id, iq and i0 only get their place here: they are derived from the measured currents.
    picks = [known.index(name) if name in known else 0 for name in measured_channels(recipe.sensors)]
    signals = np.empty((len(batch.rows), plan.sensors, recipe.sensors.samples), np.float32)
    steps = batch.steps.clip(0, engine.NEVER).astype(np.int64)
    schedule = (steps, batch.rewired, batch.stages[..., None].view(float), batch.carry)
    run_kernel(
        plan, batch.rows, schedule=tuple(map(np.ascontiguousarray, schedule)), picks=picks, out=signals
    )
    return signals
