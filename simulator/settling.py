"""Running recordings until they are steady, and refusing the healthy ones that never are."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from statorbench.simulator.batch import Batch, refuse
from statorbench.simulator.draws import Floats, Integers
from statorbench.simulator.kernel.calling import run_kernel
from statorbench.simulator.kernel.layout import Plan
from statorbench.simulator.recipe import Recipe

MEANS = ("sum_a", "sum_b", "sum_square", "sum_field", "sum_torque", "sum_omega")
# Rounds of unequal length, so that no oscillation looks the same in all of them.
STRETCHES = (1, 1.23, 1.09, 1.41)
SHORTEST_ROUND_S = 0.08
STEADY = 2e-4  # the relative change from round to round, twice in a row
NEARLY_STEADY = 2e-3  # enough at the time limit: switching and dead time leave some jitter
DRIFT = 5e-3  # the most that a healthy recording may change from its start to its end
LIMIT_S, LIMIT_ROUNDS = 10, 20  # the longer one holds. With a standing fault, half: it may beat for ever


def steadying_advice(recipe: Recipe) -> str:
    if recipe.supply.kind != "mains" and recipe.supply.control == "vf":
        return "Plain V/f can do that: set supply.damping_pu to about 0.05, or add load or load.inertia_kgm2."
    return "Add load.inertia_kgm2, or narrow the ranges."


def settle(recipe: Recipe, plan: Plan, batch: Batch, rounds: Integers | None = None) -> Integers:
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
    refuse(batch.table, lost & ~standing, f"stalls or slips a pole while healthy. {steadying_advice(recipe)}")
    refuse(batch.table, hunting & ~standing, f"keeps hunting while healthy. {steadying_advice(recipe)}")
    if plan.foc:
        slow = ~standing & (rows["watch"]["sum_omega"] < 0.99 * rows["drive"]["omega_set"])
        refuse(batch.table, slow, "can't reach its speed while healthy. Raise dc_bus_v or current_limit_pu.")
    return taken


def check_still_steady(recipe: Recipe, plan: Plan, batch: Batch) -> None:
    """Run the healthy recordings for one more round, after their end, and refuse those whose means have moved."""
    # An oscillation may grow too slowly to show while the machine settles.
    healthy = batch.onset == np.inf
    drift = _run_round(recipe, plan, batch.rows, healthy * _round_lengths_s(plan, batch.rows))
    refuse(
        batch.table, healthy & (drift > DRIFT), f"begins hunting while healthy. {steadying_advice(recipe)}"
    )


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
