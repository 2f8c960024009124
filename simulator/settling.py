"""Running a batch: first until each recording is steady, then for the record."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from statorbench.recordings.dataset import Piece, Signals
from statorbench.simulator.batch import Batch, prepare_batch, refuse
from statorbench.simulator.draws import Floats, Integers
from statorbench.simulator.kernel import engine, layout
from statorbench.simulator.kernel.layout import TILE, WIDTH, Plan
from statorbench.simulator.plan import measured_channels
from statorbench.simulator.recipe import Recipe
from statorbench.simulator.sensors import add_common_mode, measure

MEANS = ("sum_a", "sum_b", "sum_square", "sum_field", "sum_torque", "sum_omega")
# Rounds of unequal length, so that no oscillation looks the same in all of them.
STRETCHES = (1, 1.23, 1.09, 1.41)
SHORTEST_ROUND_S = 0.08
STEADY = 2e-4  # the relative change from round to round, twice in a row
NEARLY_STEADY = 2e-3  # enough at the time limit: switching and dead time leave some jitter
DRIFT = 5e-3  # the most that a healthy recording may change from its start to its end
LIMIT_S, LIMIT_ROUNDS = 10, 20  # the longer one holds. With a standing fault, half: it may beat for ever


def run_batch(recipe: Recipe, plan: Plan, batch: Batch) -> Piece:
    """Simulate a batch. Raises an InputError for a recording that isn't sound."""
    if not recipe.from_rest:
        rounds = _settle(recipe, plan, batch)
        if recipe.supply.start_angle_deg is not None:
            # How long a recording settles is known only now. Do so again, from as much further back.
            batch = prepare_batch(recipe, plan, batch.numbers, batch.angle - _start_angle(plan, batch))
            _settle(recipe, plan, batch, rounds)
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


def _steadier(recipe: Recipe) -> str:
    if recipe.supply.kind != "mains" and recipe.supply.control == "vf":
        return "Plain V/f can do that: set supply.damping_pu to about 0.05, or add load or load.inertia_kgm2."
    return "Add load.inertia_kgm2, or narrow the ranges."


def _settle(recipe: Recipe, plan: Plan, batch: Batch, rounds: Integers | None = None) -> Integers:
    """Run each recording until its means stop moving, or for the given `rounds`. Return the rounds taken.

    Unbalance, asymmetry, dead time and standing faults all move the state away from the closed form.
    """
    rows, standing, round_s = batch.rows, batch.onset < 0, _round_lengths_s(plan, batch.rows)
    limit_s = np.maximum(LIMIT_S, LIMIT_ROUNDS * round_s) / (1 + standing) + recipe.simulation.settle_s
    changes = np.full((len(rows), 2), np.inf)
    taken, elapsed_s, going = np.zeros(len(rows), int), np.zeros(len(rows)), np.ones(len(rows), bool)
    for count, stretch in enumerate(itertools.cycle(STRETCHES)):
        change = _run_round(recipe, plan, rows, going * stretch * round_s)
        if count:
            changes[going, count % 2] = change[going]
        taken += going
        elapsed_s += going * stretch * round_s
        restless = (changes.max(axis=1) > STEADY) | (elapsed_s < recipe.simulation.settle_s)
        going &= restless & (elapsed_s < limit_s) if rounds is None else taken < rounds
        if not going.any():
            break
    lost, hunting = recipe.can_stall & (rows["watch"]["holding"] == 0), changes.max(axis=1) > NEARLY_STEADY
    refuse(batch.table, lost & ~standing, f"stalls or slips a pole while healthy. {_steadier(recipe)}")
    refuse(batch.table, hunting & ~standing, f"keeps hunting while healthy. {_steadier(recipe)}")
    if plan.foc:
        slow = ~standing & (rows["watch"]["sum_omega"] < 0.99 * rows["drive"]["omega_set"])
        refuse(batch.table, slow, "can't reach its speed while healthy. Raise dc_bus_v or current_limit_pu.")
    return taken


def _check_end(recipe: Recipe, plan: Plan, batch: Batch, lost: Floats) -> None:
    """Refuse what went wrong during the recording, unless it was the fault's doing."""
    omega = batch.rows["machine"]["omega"]
    diverged = ~np.isfinite(batch.rows["stage"]["loops"]["x"]).all(axis=1) | ~(
        np.abs(omega) * plan.step_s < 0.5
    )
    refuse(batch.table, diverged, "diverges or runs away. Add load.inertia_kgm2, or lower simulation.step_s.")
    why = f"stalls or slips a pole without a fault. Give its changes a longer ramp_s. {_steadier(recipe)}"
    refuse(batch.table, lost < batch.onset, why)
    if not recipe.from_rest and not recipe.changes:
        # An oscillation may grow too slowly to show while the machine settles.
        healthy = batch.onset == np.inf
        drift = _run_round(recipe, plan, batch.rows, healthy * _round_lengths_s(plan, batch.rows))
        refuse(batch.table, healthy & (drift > DRIFT), f"begins hunting while healthy. {_steadier(recipe)}")


def _round_lengths_s(plan: Plan, rows: NDArray[np.void]) -> Floats:
    """Return two cycles of each recording, rounded up so that many recordings share one length."""
    cycle_s = plan.step_s / np.maximum(rows["watch"]["cycles_per_step"], 0.25 * plan.step_s)
    return np.asarray(SHORTEST_ROUND_S * 2 ** np.ceil(np.log2(2.01 * cycle_s / SHORTEST_ROUND_S)).clip(0))


def _run_round(recipe: Recipe, plan: Plan, rows: NDArray[np.void], lengths_s: Floats) -> Floats:
    """Run each row for its own time, which may be none, and return how far its means have moved."""
    before, numbers = _means(rows), rows[:, None].view(float)
    for length_s in np.unique(lengths_s[lengths_s > 0]):
        chosen = lengths_s == length_s
        part = numbers[chosen].view(rows.dtype)[:, 0]
        for name in ("cycles", *MEANS):
            part["watch"][name] = 0
        run_kernel(plan, part, settle_steps=math.ceil(length_s / plan.step_s))
        numbers[chosen] = part[:, None].view(float)
    return _change(recipe, before, _means(rows))


def _means(rows: NDArray[np.void]) -> Floats:
    return np.column_stack([rows["watch"][name] for name in MEANS])


def _change(recipe: Recipe, before: Floats, after: Floats) -> Floats:
    """Return the largest relative change among the means."""
    machine = recipe.machine
    with np.errstate(all="ignore"):
        current = np.maximum(np.sqrt(2 / 3 * after[:, 2]), 0.05 * machine.peak_current_a)
        field = np.maximum(np.abs(after[:, 3]), current)
        torque = machine.rated_torque_nm * current / machine.peak_current_a
        omega = np.maximum(np.abs(after[:, 5]), 0.05 * machine.rated_omega)
        scales = np.column_stack([current, current, 3 * current**2, field, torque, omega])
        return np.asarray((np.abs(after - before) / scales).max(axis=1))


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


NO_SCHEDULE = (
    np.zeros((0, 0), np.int64),
    np.zeros((0, 0), bool),
    np.zeros((0, 0, 0)),
    np.zeros((0, 0, 0, 0)),
)
NO_SIGNALS = np.zeros((0, 0, 0), np.float32)


def run_kernel(
    plan: Plan,
    rows: NDArray[np.void],
    settle_steps: int = 0,
    schedule: tuple[NDArray[np.generic], ...] = NO_SCHEDULE,
    picks: list[int] | None = None,
    out: Signals = NO_SIGNALS,
) -> None:
    numbers = rows.view(float).reshape(len(rows), -1)
    scratch = (_lanes(numbers.shape[1]), _lanes(numbers.shape[1]), _lanes(plan.sensors * TILE))
    engine.run(plan, numbers, settle_steps, schedule, np.array(picks or [], np.uint64), out, scratch)


def _lanes(count: int) -> Floats:
    """Return an empty [count, lane] buffer whose rows each fill one cache line."""
    spare = np.empty((count + 1) * WIDTH)
    first = -spare.ctypes.data % (8 * WIDTH) // 8
    return spare[first : first + count * WIDTH].reshape(count, WIDTH)
