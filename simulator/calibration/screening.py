"""Telling the sensors' errors from the motor's, and refusing recordings that would teach the wrong thing."""

import numpy as np

from statorbench.recordings.errors import InputError
from statorbench.recordings.phasors import Real
from statorbench.simulator.calibration.measuring import Measurement, Phases
from statorbench.simulator.draws import highest, lowest
from statorbench.simulator.recipe import Recipe

# The most |I-/I+| of a sound motor. The mains add their own unbalance, and an inverter doesn't.
SOUND_ON_MAINS, SOUND_ON_INVERTER = 0.06, 0.04
USUAL_UNBALANCE = 0.03
LEAST_CURRENT_PU = 1 / 3  # a synchronous motor can idle on nearly none, which would inflate I-/I+
# A motor meets V- with about its locked-rotor admittance, per unit, which is known to about 40%.
LOCKED_ROTOR, LOCKED_ROTOR_DOUBT = 5.5 * np.exp(-1j * np.radians(55)), 0.4
USUAL_ZERO_SHARE, MOST_ZERO_SHARE = 0.03, 0.2  # gains that are 5% high and low give 0.03
MAINS_TOLERANCE, INVERTER_TOLERANCE = 0.03, 0.25
MOST_CURRENT_PU = 1.4
MOST_UNSTEADY = 0.15


def check_wiring(found: Measurement, recipe: Recipe) -> None:
    """Refuse what only a wrong rate, scale, order or direction of the sensors can give."""
    frequency = abs(found.frequency_hz)
    low, high = lowest(recipe.frequency_hz), highest(recipe.frequency_hz)
    margin = MAINS_TOLERANCE if recipe.supply.kind == "mains" else INVERTER_TOLERANCE
    if not low * (1 - margin) <= frequency <= high * (1 + margin):
        stated = f"{low:g}" if low == high else f"{low:g} to {high:g}"
        raise InputError(
            f"the fundamental is {frequency:.3g} Hz, and the recipe's supply has {stated} Hz. "
            "Check --sample-rate, or supply.frequency_hz."
        )
    sequences = found.currents.typical
    largest = max(abs(sequences.positive), abs(sequences.negative))
    if three_wires(recipe) and abs(sequences.zero) > MOST_ZERO_SHARE * largest:
        raise InputError(
            "the three currents don't add up to zero, so a clamp is reversed, open or on another range. "
            "Mend it with --scale, such as ib=-1."
        )
    if abs(found.currents.unbalance) > 1.5:
        raise InputError("phase b leads phase a. Swap two of them, as with --channels ia,ic,ib.")
    if found.voltages and not found.voltages.size > 2 * abs(found.voltages.typical.negative):
        raise InputError("va, vb and vc are no three-phase set in the currents' order. Check --channels.")
    sizes = np.abs(found.currents.windows.positive)
    if np.median(np.abs(sizes / found.currents.size - 1)) > MOST_UNSTEADY:
        raise InputError(
            f"the current moves between {sizes.min() / 2**0.5:.3g} and {sizes.max() / 2**0.5:.3g} A. "
            "Record the motor at one steady load."
        )


def three_wires(recipe: Recipe) -> bool:
    return recipe.machine.connection != "star-grounded"


def find_gains(sets: list[Phases], sound: list[Phases]) -> Real:
    """Return the three sensors' gains, relative to their mean, that make all `sets` add up to zero.

    Unequal gains make as much negative as zero sequence. If they would have to be far apart, and taking them
    out leaves the `sound` sets unusually unbalanced, the zero sequence has another cause and the gains stay 1.
    """
    phasors = np.concatenate([each.phasors / each.size for each in sets])
    rows = np.vstack([phasors.real, phasors.imag, np.full((1, 3), 1e3)])
    gains = 1 / np.linalg.lstsq(rows, np.append(np.zeros(len(rows) - 1), 3e3))[0]
    before = abs(sum(each.unbalance for each in sound)) / len(sound)
    after = abs(sum(each.without(gains).unbalance for each in sound)) / len(sound)
    usual = max(each.zero_share for each in sets) <= USUAL_ZERO_SHARE
    return np.asarray(gains if usual or after <= max(before, USUAL_UNBALANCE) else np.ones(3))


def check_sound(raw: Measurement, found: Measurement, recipe: Recipe, limit: float | None) -> None:
    """Refuse a healthy recording with more unbalance than its sensors and its supply explain."""
    mains, rated = recipe.supply.kind == "mains", recipe.machine.peak_current_a
    if limit is None:
        limit = SOUND_ON_MAINS if mains else SOUND_ON_INVERTER
    if found.currents.size > MOST_CURRENT_PU * rated:
        raise InputError(
            f"the sound motor draws {found.currents.size / 2**0.5:.3g} A, and is rated for {rated / 2**0.5:.3g} A. "
            "Check --scale and machine.rated_current_a."
        )
    # Gains excuse an unbalance only where they explain it away, or chance could hide a fault.
    currents = found.currents if abs(found.currents.unbalance) <= USUAL_UNBALANCE else raw.currents
    negative = abs(currents.typical.negative)
    if found.voltages and mains:
        supplied = LOCKED_ROTOR * rated * found.voltages.typical.negative / found.voltages.size
        negative = abs(currents.typical.negative - supplied) - LOCKED_ROTOR_DOUBT * abs(supplied)
    if negative > limit * max(currents.size, LEAST_CURRENT_PU * rated):
        supply = " If the supply may be the cause, record va, vb and vc too." * (mains and not found.voltages)
        raise InputError(
            f"this is labelled {raw.label!r}, but its unbalance I-/I+ is {abs(currents.unbalance):.1%}, and a sound "
            f"motor shows at most {limit:.1%}. A model would learn the fault as normal. Give the recording its "
            f"fault's label or, if you know that the motor is sound, raise --max-unbalance.{supply}"
        )
