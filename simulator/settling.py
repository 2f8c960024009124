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
from statorbench.simulator.sensors import measure

MEANS = ("sum_a", "sum_b", "sum_square", "sum_field", "sum_torque", "sum_omega")
# Rounds of unequal length, so that no oscillation looks the same in all of them.
ROUND_LENGTHS = (1, 1.23, 1.09, 1.41)
SHORTEST_ROUND_S = 0.08
STEADY = 2e-4  # the relative change from round to round, twice in a row
NEARLY_STEADY = 2e-3  # enough at the time limit: switching and dead time leave some jitter
LIMIT_S, LIMIT_ROUNDS = 10, 20  # the longer one holds. With a standing fault, half: it may beat for ever
SHAKY = "Add load.inertia_kgm2 or load.torque_pu, or narrow the ranges."


def run_batch(recipe: Recipe, plan: Plan, batch: Batch) -> Piece:
    """Simulate a batch. Raises an InputError for a recording that isn't sound."""
    if not recipe.from_rest:
        rounds = _settle(recipe, plan, batch)
        if recipe.supply.start_angle_deg is not None:
            # How long a recording settles is known only now. Do so again, from as much further back.
            batch = prepare_batch(recipe, plan, batch.numbers, batch.angle - _start_angle(plan, batch))
            _settle(recipe, plan, batch, rounds)
    start_angle = _start_angle(plan, batch)
    watch = batch.rows["watch"]
    watch["held_steps"] = -plan.lead_steps
    signals = _record(recipe, plan, batch)

    state = np.column_stack([batch.rows["stage"]["loops"]["x"], batch.rows["machine"]["omega"]])
    speed = np.abs(batch.rows["machine"]["omega"]) * plan.step_s
    diverged = ~np.isfinite(state).all(axis=1) | (speed > 0.5)
    refuse(batch.table, diverged, "diverges or runs away. Add load.inertia_kgm2, or lower simulation.step_s.")
    lost = np.where(watch["holding"] > 0, np.nan, watch["held_steps"].clip(0))
    refuse(
        batch.table,
        lost < batch.onset,
        f"stalls or slips a pole without a fault. Soften its changes. {SHAKY}",
    )
    table = batch.table.assign(start_angle_rad=start_angle, fault_stall_s=lost * plan.step_s)
    signals = measure(recipe.sensors, signals, batch.errors, batch.seeds)
    return Piece(signals, table.reset_index(drop=True), batch.events)


def _start_angle(plan: Plan, batch: Batch) -> Floats:
    """Return the drive's angle at the first sample."""
    drive, lead = batch.rows["drive"], 2 * math.pi * batch.rows["watch"]["cycles_per_step"] * plan.lead_steps
    return np.asarray((np.arctan2(drive["sin"], drive["cos"]) + lead) % (2 * math.pi))


def _settle(recipe: Recipe, plan: Plan, batch: Batch, rounds: Integers | None = None) -> Integers:
    """Run each recording until its means stop moving, or for the given `rounds`. Return the rounds taken.

    Unbalance, asymmetry, dead time and standing faults all move the state away from the closed form.
    """
    rows, standing = batch.rows, batch.onset < 0
    # A round spans two cycles of its own recording, rounded up so that many recordings share one length.
    cycle_s = plan.step_s / np.maximum(rows["watch"]["cycles_per_step"], 0.25 * plan.step_s)
    round_s = SHORTEST_ROUND_S * 2 ** np.ceil(np.log2(2.01 * cycle_s / SHORTEST_ROUND_S)).clip(0)
    limit_s = np.maximum(LIMIT_S, LIMIT_ROUNDS * round_s) / (1 + standing) + recipe.simulation.settle_s
    means, changes = np.full((len(rows), len(MEANS)), np.inf), np.full((len(rows), 2), np.inf)
    taken, elapsed_s, going = np.zeros(len(rows), int), np.zeros(len(rows)), np.ones(len(rows), bool)
    for count, stretch in enumerate(itertools.cycle(ROUND_LENGTHS)):
        for length_s in np.unique(round_s[going]):
            chosen = np.flatnonzero(going & (round_s == length_s))
            part = rows[chosen]
            part["watch"][["cycles", *MEANS]] = 0
            _run(plan, part, settle_steps=math.ceil(stretch * length_s / plan.step_s))
            rows[chosen] = part
            before, means[chosen] = means[chosen], np.column_stack([part["watch"][name] for name in MEANS])
            changes[chosen, count % 2] = _change(recipe, before, means[chosen])
        taken += going
        elapsed_s += going * stretch * round_s
        restless = (changes.max(axis=1) > STEADY) | (elapsed_s < recipe.simulation.settle_s)
        going &= restless & (elapsed_s < limit_s) if rounds is None else taken < rounds
        if not going.any():
            break
    refuse(
        batch.table,
        ~standing & (rows["watch"]["holding"] == 0),
        f"stalls or slips a pole while healthy. {SHAKY}",
    )
    hunting = ~standing & (changes.max(axis=1) > NEARLY_STEADY)
    refuse(batch.table, hunting, f"keeps hunting while healthy, and never becomes steady. {SHAKY}")
    if plan.foc:
        slow = ~standing & (means[:, -1] < 0.99 * rows["drive"]["omega_set"])
        refuse(batch.table, slow, "can't reach its speed while healthy. Raise dc_bus_v or current_limit_pu.")
    return taken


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
    _run(plan, batch.rows, schedule=tuple(map(np.ascontiguousarray, schedule)), picks=picks, out=signals)
    return signals


NO_SCHEDULE = (
    np.zeros((0, 0), np.int64),
    np.zeros((0, 0), bool),
    np.zeros((0, 0, 0)),
    np.zeros((0, 0, 0, 0)),
)
NO_SIGNALS = np.zeros((0, 0, 0), np.float32)


def _run(
    plan: Plan,
    rows: NDArray[np.void],
    settle_steps: int = 0,
    schedule: tuple[NDArray[np.generic], ...] = NO_SCHEDULE,
    picks: list[int] | None = None,
    out: Signals = NO_SIGNALS,
) -> None:
    numbers = rows.view(float).reshape(len(rows), -1)
    scratch = (_lanes(numbers.shape[1]), _lanes(plan.sensors * TILE))
    engine.run(plan, numbers, settle_steps, schedule, np.array(picks or [], np.uint64), out, scratch)


def _lanes(count: int) -> Floats:
    """Return an empty [count, lane] buffer whose rows each fill one cache line."""
    spare = np.empty((count + 1) * WIDTH)
    first = -spare.ctypes.data % (8 * WIDTH) // 8
    return spare[first : first + count * WIDTH].reshape(count, WIDTH)
