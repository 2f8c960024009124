"""The fault loop's impedance beyond the winding's own, and how it grows with the shorted share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from statorbench.simulator.calibration.drafts import Draft, Keys, between, ends, middle, rounded
from statorbench.simulator.recipe import Machine, Recipe

# The kinds of fault that have an impedance, and its keys.
LOOP_KEYS = {
    "inter-turn": ("resistance_ohm", "inductance_h", "axis_deg"),
    "phase-to-phase": ("resistance_ohm", "inductance_h"),
    "phase-to-neutral": ("resistance_ohm", "inductance_h"),
    "high-resistance-joint": ("resistance_ohm",),
}
IMPEDANCE_DRIFT = 0.15  # the shorted turns heat within seconds, and no contact closes twice alike
SCALING_DOUBT = 0.25  # for each factor of e between a class's size and the recorded one
AXIS_DRIFT_DEG = 6
SLOT_AXIS_DEG = 20  # the outer coils of a phase belt of three slots
FAINTEST_PU = 0.04  # the I- below which a day's unbalance hides a fault
RESISTANCE_STEPS = 12


def shorted_share(fault: Keys, machine: Machine, pick: Callable[[Any], float] = middle) -> float:
    """Return the middle of an inter-turn fault's sizes, and 1 for any other kind."""
    if "turns" in fault:
        return pick(fault["turns"]) / (machine.turns_per_phase or 1)
    return pick(fault.get("fraction", 1))


def own_impedance(fault: Keys, machine: Machine, circuit: dict[str, float]) -> complex:
    """Return what the ideal winding puts into the loop, at rated frequency."""
    mu = shorted_share(fault, machine)
    return mu * (1 - 2 * mu / 3) * complex(circuit["rs_ohm"], machine.rated_omega * circuit["lls_h"])


@dataclass(frozen=True)
class Loop:
    """What was fitted to the recordings of one kind of fault, whose middle size is `share`."""

    share: float
    own: complex
    extra: complex
    axis_deg: float
    # Corrections to how the two parts grow. Only recordings of two sizes can tell them.
    resistance_growth: float = 0
    reactance_growth: float = 0

    def at(self, share: float) -> complex:
        """Return the extra impedance for another size.

        Leads and contacts don't grow with the share. A section's extra leakage grows between the share and its
        square. What multiplies its leakage, such as being one of several parallel branches, multiplies its
        resistance too, so the extra resistance grows as far as the leakage is extra.
        """
        ratio = share / self.share
        growing = self.extra.imag / (self.extra.imag + self.own.imag) + self.resistance_growth
        squared = 0.5 + self.reactance_growth
        return complex(
            max(0, self.extra.real * (1 + growing * (ratio - 1))),
            max(0, self.extra.imag * ratio * (1 + squared * (ratio - 1))),
        )

    def keys(self, fault: Keys, machine: Machine) -> dict[str, float]:
        extra = self.at(shorted_share(fault, machine))
        values = (extra.real, extra.imag / machine.rated_omega, self.axis_deg)
        return dict(zip(LOOP_KEYS[fault["kind"]], values, strict=False))


def describe_loops(draft: Draft, recipe: Recipe, loops: dict[str, Loop], circuit: dict[str, float]) -> None:
    """Give each fault the fitted loop of its kind. Shorted turns without one get all plausible loops."""
    for index, entry in enumerate(draft.keys["classes"]):
        for number, fault in enumerate(entry.get("fault", ())):
            own = own_impedance(fault, recipe.machine, circuit)
            if loop := loops.get(fault["kind"]):
                keys = _fitted(fault, recipe.machine, loop, own)
            elif fault["kind"] == "inter-turn":
                keys = {
                    key: each
                    for key, each in _plausible(fault, recipe.machine, own).items()
                    if key not in fault
                }
            else:
                continue
            for key, (value, reason) in keys.items():
                fault[key], draft.reasons[f"classes.{index}.{number}.{key}"] = value, reason


def _fitted(fault: Keys, machine: Machine, loop: Loop, own: complex) -> dict[str, tuple[object, str]]:
    share = shorted_share(fault, machine)
    doubt = min(math.hypot(IMPEDANCE_DRIFT, SCALING_DOUBT * math.log(share / loop.share)), 0.6)
    ohms = doubt * abs(own + loop.at(share))
    margins = {"resistance_ohm": ohms, "inductance_h": ohms / machine.rated_omega, "axis_deg": AXIS_DRIFT_DEG}
    how = "fitted" if math.isclose(share, loop.share) else "scaled from the fit"
    keys: dict[str, tuple[object, str]] = {}
    for key, value in loop.keys(fault, machine).items():
        low = value - margins[key] if key == "axis_deg" else max(0, value - margins[key])
        reason = f"{'fitted' if key == 'axis_deg' else how}: {value:.3g}"
        keys[key] = between(rounded(low, 3), rounded(value + margins[key], 3)), reason
    return keys


def _plausible(fault: Keys, machine: Machine, own: complex) -> dict[str, tuple[object, str]]:
    """Run from a bolted short to one that carries only rated current, or that is about to become invisible."""
    mu = shorted_share(fault, machine, lambda sizes: min(ends(sizes)))
    largest = max(machine.base_ohm * min(mu, mu**2 / (3 * FAINTEST_PU)), 2 * abs(own))
    steps = np.geomspace(abs(own), largest, RESISTANCE_STEPS) - abs(own)
    return {
        "resistance_ohm": ([rounded(ohms, 2) for ohms in steps], "assumed: from bolted to faint"),
        "axis_deg": (between(-SLOT_AXIS_DEG, SLOT_AXIS_DEG), "assumed: any coil of the phase"),
    }
