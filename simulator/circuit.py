"""The stator as a circuit that faults rewire, and its reduction to independent modes.

docs/theory/engine.md derives this. Arrays are [recording, stage, ...].
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from statorbench.recordings.errors import InputError
from statorbench.recordings.phasors import ROTATIONS
from statorbench.simulator.draws import Floats
from statorbench.simulator.drive import Sources
from statorbench.simulator.kernel.layout import FIELD, ROTOR_D, STATOR, SUBSTEPS, Plan, stage_dtype
from statorbench.simulator.machine import Motors
from statorbench.simulator.recipe import PHASES, Machine
from statorbench.simulator.schedule import KINDS, Schedule

# Branches. Each fault's slot adds two: the section of a winding that it may short, and its bridge.
LINES, JOINTS, WINDINGS, GROUND = slice(0, 3), slice(3, 6), slice(6, 9), 9
SECTIONS, BRIDGES = slice(10, None, 2), slice(11, None, 2)
# Nodes. The source's neutral is the reference, and each slot adds a tap.
NEUTRAL, TERMINAL, ENTRY, STAR, TAP = 0, 1, 4, 7, 8
NO_INDUCTANCE = 1e-12  # a mode's time constant, in steps, below which it is a plain resistor


@dataclass(frozen=True)
class Stages:
    rows: NDArray[np.void]  # of layout.stage_dtype
    carry: Floats  # [..., new loop, old loop]: keeps each loop's leakage flux from the stage before
    balanced: NDArray[np.complex128]  # [recording, mode]: x is Re(balanced * line current's space vector)


@lru_cache(maxsize=4096)
def wiring(connection: str, faults: tuple[tuple[int, ...], ...], modes: int) -> tuple[Floats, Floats]:
    """Return C [branch, loop] and P [terminal, branch], for faults given as (kind, phase, active).

    Branch currents are C times the loop currents, and terminal voltages P times the branch voltages.
    """
    ends = {p: (NEUTRAL, TERMINAL + p) for p in range(3)} | {
        3 + p: (TERMINAL + p, ENTRY + p) for p in range(3)
    }
    ends |= {6 + p: (ENTRY + p, ENTRY + (p + 1) % 3 if connection == "delta" else STAR) for p in range(3)}
    if connection == "star-grounded":
        ends[GROUND] = (STAR, NEUTRAL)
    for slot, (kind, p, active) in enumerate(faults):
        bridge = {
            "phase-to-phase": (TERMINAL + p, TERMINAL + (p + 1) % 3),
            "phase-to-neutral": (TERMINAL + p, STAR),
        }
        if KINDS[kind] == "inter-turn":
            start, end = ends[6 + p]
            bridge["inter-turn"] = ends[10 + 2 * slot] = (start, TAP + slot)
            ends[6 + p] = (TAP + slot, end)
        if active and KINDS[kind] in bridge:
            ends[11 + 2 * slot] = bridge[KINDS[kind]]
        if active and KINDS[kind] == "open-phase":
            ends.pop(p, None)
    incidence = np.zeros((10 + 2 * len(faults), TAP + len(faults)))
    for branch, (start, end) in ends.items():
        incidence[branch, [start, end]] = 1, -1
    incidence = incidence[:, NEUTRAL + 1 :]

    # A spanning tree that prefers the lines. Every other branch closes one loop through it.
    tree: list[int] = []
    for branch in sorted(ends):
        if np.linalg.matrix_rank(incidence[[*tree, branch]]) > len(tree):
            tree.append(branch)
    potentials = np.zeros(incidence.T.shape)
    potentials[:, tree] = np.linalg.pinv(incidence[tree])
    links = [branch for branch in sorted(ends) if branch not in tree]
    loops = np.zeros((len(incidence), modes))
    loops[:, : len(links)] = np.rint(np.eye(len(incidence)) - incidence @ potentials)[links].T
    return loops, potentials[:3].round(12)


def step_weights(r: Floats, inductance: Floats, step_s: float, lean: float) -> tuple[Floats, Floats, Floats]:
    """Return decay, gain and lag in x' = decay x + gain w' + lag w, which steps l dx/dt + r x = v.

    w' and w are v's volt-seconds in this step and the last. The step is exact if v is linear over both,
    however stiff the loop is.
    """
    z = np.maximum(r * step_s / inductance, 1e-30)
    mean = -np.expm1(-z) / z
    slope = 2 * lean * np.where(z < 1e-3, z / 12 - z * z / 24, (1 - mean) / z - mean / 2)
    return np.exp(-z), (mean + slope) / inductance, -slope / inductance


def _fill_weights(
    loops: NDArray[np.void], r: Floats, inductance: Floats, plan: Plan, closed: Floats | float = 1
) -> None:
    for prefix, step_s in (("", plan.step_s), ("fine_", plan.step_s / SUBSTEPS)):
        weights = step_weights(r, inductance, step_s, plan.lean)
        for name, weight in zip(("decay", "gain", "lag"), weights, strict=True):
            loops[prefix + name] = closed * weight


def build_stages(
    machine: Machine, plan: Plan, motors: Motors, sources: Sources, schedule: Schedule
) -> Stages:
    """Return the kernel's coefficients for every stage of every recording."""
    r, leakage, turns, healthy = _branches(machine, motors, sources, schedule)
    c, p = _wire(machine, schedule, plan.loops - STATOR)
    c, r_mode, l_mode = _modes(c, r, leakage, plan.step_s)
    inverse_l = np.where(l_mode > NO_INDUCTANCE, 1 / l_mode, 0)

    rows = np.zeros(schedule.steps.shape, stage_dtype(plan.loops))
    loops, network, terminals = rows["loops"][..., STATOR:], rows["network"], rows["terminals"]
    _fill_weights(loops, r_mode, l_mode, plan)
    loops["inverse_l"], loops["fault"] = inverse_l, c[..., BRIDGES, :].sum(axis=-2)
    for axis, share in (("alpha", turns.real), ("beta", turns.imag)):
        loops[axis], terminals[axis] = (
            np.einsum("rb,rsbm->rsm", share, c),
            np.einsum("rb,rstb->rst", share, p),
        )
    drops, fluxes = p @ (r[..., None] * c), p @ (leakage[..., None] * c)
    for k, phase in enumerate(PHASES):
        loops[phase], loops[f"r_{phase}"], loops[f"l_{phase}"] = (
            c[..., k, :],
            drops[..., k, :],
            fluxes[..., k, :],
        )
        terminals[phase] = -p[..., k]
    for name, x, y in (("alpha", "alpha", "alpha"), ("cross", "alpha", "beta"), ("beta", "beta", "beta")):
        network[f"g_{name}"] = 2 / 3 * (loops["gain"] * loops[x] * loops[y]).sum(axis=-1)
        network[f"fine_{name}"] = 2 / 3 * (loops["fine_gain"] * loops[x] * loops[y]).sum(axis=-1)
    network["fresh"] = 1
    for name, values in schedule.targets.items():
        rows["targets"][name] = values

    carry = np.zeros((*rows.shape, plan.loops, plan.loops))
    carry[..., range(STATOR), range(STATOR)] = _fill_rotor(rows, machine, plan, motors, sources, schedule)
    linkage = inverse_l[..., None] * (leakage[..., None] * c).mT
    carry[:, 1:, STATOR:, STATOR:] = linkage[:, 1:] @ c[:, :-1]
    return Stages(rows, carry, np.einsum("rmb,rb->rm", linkage[:, 0], healthy))


def _branches(
    machine: Machine, motors: Motors, sources: Sources, schedule: Schedule
) -> tuple[Floats, Floats, NDArray[np.complex128], NDArray[np.complex128]]:
    """Return each branch's resistance and leakage, its turns as a vector, and its part of a healthy current."""
    faults = schedule.faults
    in_phase = faults["phase"][..., None] == np.arange(3)
    shorted = np.where(faults["kind"] == KINDS.index("inter-turn"), faults["size"], 0)
    shape = (len(faults), 10 + 2 * faults.shape[1])
    share, phase = np.zeros(shape), np.zeros(shape, int)
    share[:, WINDINGS], share[:, SECTIONS] = 1 - (shorted[..., None] * in_phase).sum(axis=1), shorted
    phase[:, WINDINGS], phase[:, SECTIONS] = np.arange(3), faults["phase"]
    if (share[:, WINDINGS] <= 0).any():
        raise InputError("A class's inter-turn faults together short all the turns of one phase, or more.")
    # A delta's winding has sqrt(3) times the turns of the equivalent star's, and lies 30 degrees behind it.
    axes = ROTATIONS[phase] * (math.sqrt(3) * np.exp(-1j * np.pi / 6) if machine.connection == "delta" else 1)
    healthy = (share > 0) / axes
    healthy[:, LINES] = ROTATIONS.conj()
    share *= np.take_along_axis(motors.turns, phase, axis=1)
    r = (
        machine.impedance_ratio
        * share
        * motors.rs[:, None]
        * np.take_along_axis(motors.resistances, phase, 1)
    )
    leakage = machine.impedance_ratio * share * motors.lls[:, None]
    r[:, LINES], leakage[:, LINES] = sources.resistance[:, None], sources.inductance[:, None]
    r[:, BRIDGES], leakage[:, BRIDGES] = faults["resistance"], faults["inductance"]
    r = np.repeat(r[:, None], schedule.steps.shape[1], axis=1)
    r[..., JOINTS] = (schedule.acting("high-resistance-joint") * faults["resistance"][:, None]) @ in_phase
    # A section in slots off its phase's axis leaves the rest of the winding off it the other way.
    turns = share * axes
    aside = turns[:, SECTIONS] * np.expm1(1j * np.radians(faults["axis"]))
    turns[:, SECTIONS] += aside
    turns[:, WINDINGS] -= (aside[..., None] * in_phase).sum(axis=1)
    return r, leakage[:, None], turns, healthy


def _wire(machine: Machine, schedule: Schedule, modes: int) -> tuple[Floats, Floats]:
    faults, active = schedule.faults[:, None], schedule.active
    keys = np.stack(np.broadcast_arrays(faults["kind"], faults["phase"], active), axis=-1)
    code = (keys @ [6, 2, 1]) @ 64 ** np.arange(keys.shape[2])
    _, firsts, which = np.unique(code.ravel(), return_index=True, return_inverse=True)
    distinct = keys[np.unravel_index(firsts, code.shape)].tolist()
    c, p = zip(*(wiring(machine.connection, tuple(map(tuple, key)), modes) for key in distinct), strict=True)
    return np.array(c)[which.reshape(code.shape)], np.array(p)[which.reshape(code.shape)]


def _modes(c: Floats, r: Floats, leakage: Floats, step_s: float) -> tuple[Floats, Floats, Floats]:
    """Mix the loops so that neither resistance nor leakage couples them. Return C, r and l, with l + h r = 1."""
    inductance = c.mT @ (leakage[..., None] * c)
    total = inductance + step_s * c.mT @ (r[..., None] * c)
    unused = np.abs(c).sum(axis=-2) == 0
    scale, basis = np.linalg.eigh(total + unused[..., None] * np.eye(c.shape[-1]))
    if (scale < 1e-12).any():
        raise InputError(
            "A fault closes a loop that has no impedance at all. "
            "Give the fault a resistance_ohm, or the supply a resistance_ohm or an inductance_h."
        )
    basis /= np.sqrt(scale)[..., None, :]
    l_mode, mixing = np.linalg.eigh(basis.mT @ inductance @ basis)
    l_mode = l_mode.clip(NO_INDUCTANCE, 1)
    return c @ basis @ mixing, (1 - l_mode) / step_s, l_mode


def _fill_rotor(
    rows: NDArray[np.void], machine: Machine, plan: Plan, motors: Motors, sources: Sources, schedule: Schedule
) -> Floats:
    """Fill in the rotor's windings, and return 1 for those that are closed."""
    size = schedule.faults["size"][:, None]
    r = np.repeat(motors.rotor_r[:, None], rows.shape[1], axis=1)
    broken = schedule.acting("broken-bars") * size
    r[..., ROTOR_D] *= 1 + (2 * broken / (machine.rotor_bars - 3 * broken)).sum(axis=2)
    closed = np.ones_like(r)
    closed[..., FIELD] = machine.synchronous * ~schedule.acting("field-open").any(axis=2)
    loops, leakage = rows["loops"][..., :STATOR], motors.rotor_l[:, None]
    _fill_weights(loops, r, leakage, plan, closed)
    loops["inverse_l"] = closed / leakage
    factor = np.where(schedule.acting("field-step"), size, 1).prod(axis=2)
    rows["targets"]["field_volt_seconds"] = (
        plan.step_s * factor * r[..., FIELD] * sources.field_current[:, None]
    )
    return closed
