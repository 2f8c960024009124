"""Recipes that could be simulated, but would give data that no motor gives."""

import logging
import math
from collections.abc import Iterator
from functools import cache

from statorbench.simulator.draws import Drawn, highest, lowest
from statorbench.simulator.nameplate import circuit_values
from statorbench.simulator.plan import LONGEST_STEP_S
from statorbench.simulator.recipe import Fault, Machine, Recipe

Problems = Iterator[tuple[str, str]]
MAGNETISING_PU = (0.1, 30)  # real machines lie between 0.3 and 6
CURRENT_MISMATCH = 1.5


@cache
def note_once(text: str) -> None:
    """A recipe is loaded many times in one study."""
    logging.getLogger(__name__).warning("%s", text)


def implausible(recipe: Recipe) -> Problems:
    """Yield (place, cause) for what must be refused, and log what is only doubtful."""
    machine, values = recipe.machine, circuit_values(recipe.machine)
    key = "lmd_h" if machine.synchronous else "lm_h"
    for end in (lowest, highest):
        pu = end(values[key]) * machine.rated_omega / machine.base_ohm
        if not MAGNETISING_PU[0] < pu < MAGNETISING_PU[1]:
            yield f"machine.circuit.{key}", f"this is {pu:.3g} per unit of the nameplate. Give it in henries"
    if not machine.synchronous:
        ratio = machine.base_ohm / abs(_rated_impedance(machine, values))
        if not 1 / CURRENT_MISMATCH < ratio < CURRENT_MISMATCH:
            note_once(
                f"At rated speed, machine.circuit draws {ratio * machine.rated_current_a:.3g} A, and the nameplate "
                f"says {machine.rated_current_a:g} A. Check both, and the connection."
            )
    if recipe.sensors.sample_rate_hz < 2 * highest(recipe.frequency_hz):
        note_once(f"At sensors.sample_rate_hz = {recipe.sensors.sample_rate_hz:g}, the supply aliases.")
    unloaded = (
        not recipe.load.held and not recipe.changes and recipe.load.torque_pu == recipe.load.fan_pu == 0
    )
    for index, entry in enumerate(recipe.classes):
        if unloaded and any(fault.kind == "broken-bars" for fault in entry.fault):
            note_once(f"Class {entry.label!r} will look healthy: broken bars show only under load.torque_pu.")
        if _upsets_current_control(recipe, values, entry.fault):
            yield (
                f"classes[{index}].fault",
                "a short this hard between the terminals makes the averaged inverter's current control oscillate. "
                'Add supply.inductance_h or the fault\'s resistance_ohm, or set kind = "pwm"',
            )


def _rated_impedance(machine: Machine, values: dict[str, Drawn]) -> complex:
    middle = {key: (lowest(value) + highest(value)) / 2 for key, value in values.items()}
    jw = 1j * machine.rated_omega
    rotor = middle["rr_ohm"] / machine.rated_slip + jw * middle["llr_h"]
    return middle["rs_ohm"] + jw * middle["lls_h"] + 1 / (1 / rotor + 1 / (jw * middle["lm_h"]))


def _upsets_current_control(recipe: Recipe, values: dict[str, Drawn], faults: tuple[Fault, ...]) -> bool:
    """The controller is tuned to the machine's leakage, and acts a step late. A short around that destabilises it."""
    supply = recipe.supply
    if (supply.kind, supply.control) != ("averaged", "foc"):
        return False
    to_neutral = [fault for fault in faults if fault.kind == "phase-to-neutral"]
    bypassing = [fault for fault in faults if fault.kind == "phase-to-phase"]
    if len(to_neutral) > 1 or recipe.machine.connection == "star-grounded":
        bypassing += to_neutral
    leakage = highest(values["lls_h"]) + highest(values["llkd_h" if recipe.machine.synchronous else "llr_h"])
    inductance = leakage / recipe.machine.impedance_ratio + highest(supply.inductance_h)
    gain_ohm = math.tau * highest(supply.current_bandwidth_hz) * inductance
    ohm_per_henry = 2 / (recipe.simulation.step_s or LONGEST_STEP_S)
    line_ohm = lowest(supply.resistance_ohm) + ohm_per_henry * lowest(supply.inductance_h)
    return any(
        lowest(fault.resistance_ohm or 0) + ohm_per_henry * lowest(fault.inductance_h or 0) + 2 * line_ohm
        < 2 * gain_ohm
        for fault in bypassing
    )
