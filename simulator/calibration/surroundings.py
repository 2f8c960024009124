"""The supply and the sensors: what the recordings show directly, and how much moves from day to day."""

import numpy as np

from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.phasors import Real
from statorbench.simulator.calibration.drafts import Draft, around, between, rounded
from statorbench.simulator.calibration.measuring import HARMONICS, Measurement, Phases
from statorbench.simulator.calibration.screening import three_wires
from statorbench.simulator.draws import highest, lowest
from statorbench.simulator.nameplate import LEAKAGE_PU
from statorbench.simulator.recipe import Recipe

MAINS_FREQUENCY_DRIFT = 0.002
MAINS_VOLTAGE_DRIFT, INVERTER_VOLTAGE_DRIFT = 0.04, 0.02
MAINS_UNBALANCE_DRIFT = 0.006
SUPPLY_IMPEDANCE_PU = 0.02
NO_LOAD_LOSSES_PU = (0.01, 0.07)
GAIN_DRIFT = {CURRENTS: 0.01, VOLTAGES: 0.003}  # a clamp's reading depends on how it sits
OFFSET_DRIFT_PU = 0.005
COMMON_MODE = 0.1
DERIVED = 1e-5  # three currents that cancel to this share come from two sensors
LEAST_HARMONIC = 0.002


def assume_surroundings(draft: Draft, recipe: Recipe, found: list[Measurement]) -> None:
    """Give ranges to what every real installation has, and the recipe leaves ideal."""
    machine, mains = recipe.machine, recipe.supply.kind == "mains"
    ohms = SUPPLY_IMPEDANCE_PU * machine.peak_voltage_v / machine.peak_current_a
    draft.assume("machine.friction_pu", between(*NO_LOAD_LOSSES_PU), "bearings, fan and iron loss")
    draft.assume("supply.resistance_ohm", between(0, rounded(ohms, 2)), "cable and source")
    measured = [set_point_hz(each, recipe) for each in found]
    low, high = lowest(recipe.frequency_hz), highest(recipe.frequency_hz)
    if mains:
        henry = rounded(ohms / machine.rated_omega, 2)
        draft.assume("supply.inductance_h", between(0, henry), "transformer and cable")
        draft.assume("supply.unbalance", between(0, MAINS_UNBALANCE_DRIFT), "other loads on the mains")
        _harmonics(draft, recipe, found)
        low, high = low * (1 - MAINS_FREQUENCY_DRIFT), high * (1 + MAINS_FREQUENCY_DRIFT)
    if mains or min(measured) < 0.99 * low or max(measured) > 1.01 * high:
        span = between(min(low, *measured), max(high, *measured))
        draft.set("supply.frequency_hz", span, f"measured: {np.mean(measured):.2f} Hz")


def set_point_hz(found: Measurement, recipe: Recipe, torque_pu: float = 0.5) -> float:
    """Return the recipe's frequency for a recording. Field-oriented control adds the slip to it."""
    machine = recipe.machine
    slip_hz = (recipe.supply.control == "foc") * torque_pu * machine.rated_slip * machine.rated_frequency_hz
    return max(found.frequency_hz - slip_hz, found.frequency_hz / 2)


def _harmonics(draft: Draft, recipe: Recipe, found: list[Measurement]) -> None:
    for order in HARMONICS:
        # A harmonic voltage meets only the two leakages.
        amps = [each.currents.harmonics.get(order, 0) for each in found]
        share = max(amps) / recipe.machine.peak_current_a * order * 2 * LEAKAGE_PU
        if share > LEAST_HARMONIC and order not in recipe.supply.harmonics:
            most = rounded(min(1.5 * share, 0.2), 2)
            draft.set(f"supply.harmonics.{order}", between(-most, most), f"measured: {share:.1%}")


def describe_sensors(
    draft: Draft, recipe: Recipe, names: tuple[str, str, str], sets: list[Phases], gains: Real
) -> None:
    """Set the errors of the current or the voltage sensors. `sets` are already without `gains`."""
    machine, currents = recipe.machine, names == CURRENTS
    kind, rated = ("current", machine.peak_current_a) if currents else ("voltage", machine.peak_voltage_v)
    noise = between(
        round(0.5 * min(each.white_noise for each in sets), 4),
        round(1.5 * max(each.noise for each in sets), 4),
    )
    draft.set(f"sensors.{kind}.noise", noise, f"measured: {np.mean([each.noise for each in sets]):.2g} rms")
    zero_share = max(each.zero_share for each in sets)
    derived = recipe.sensors.current_sensors == 2 or (zero_share < DERIVED and sets[0].noise > 1e-3 * rated)
    if currents and derived:
        draft.keys["sensors"].pop("ic", None)
        draft.set("sensors.current_sensors", 2, "the third current follows from the other two")
    elif currents and three_wires(recipe):
        most = rounded(max(COMMON_MODE, 1.5 * zero_share), 2)
        reason = f"pick-up, so that no model leans on the zero sequence; {zero_share:.1%} was seen"
        draft.assume("sensors.common_mode", between(0, most), reason)
    offsets, drift = np.mean([each.offsets for each in sets], axis=0), GAIN_DRIFT[names]
    for name, gain, offset in zip(names[: 3 - (currents and derived)], gains - 1, offsets, strict=False):
        span = between(round(gain - drift, 4), round(gain + drift, 4))
        draft.set(f"sensors.{name}.gain_error", span, f"measured: {gain:+.1%}" if gain else "assumed")
        span = between(round(offset - OFFSET_DRIFT_PU * rated, 3), round(offset + OFFSET_DRIFT_PU * rated, 3))
        draft.set(f"sensors.{name}.offset", span, f"measured: {offset:+.3f}")


def describe_voltage(draft: Draft, recipe: Recipe, found: list[Measurement], level: float) -> None:
    """Set the supply's voltage, which was fitted as `level` times the recipe's if it was recorded."""
    supply, voltages = recipe.supply, [each.voltages for each in found if each.voltages]
    if supply.control == "foc":
        return
    stated = supply.voltage_v or recipe.machine.rated_voltage_v
    drift = MAINS_VOLTAGE_DRIFT if supply.kind == "mains" else INVERTER_VOLTAGE_DRIFT
    if lowest(stated) == highest(stated):
        reason = (
            f"fitted: {level * lowest(stated):.4g} V"
            if voltages
            else "assumed: drift about the stated voltage"
        )
        draft.set("supply.voltage_v", around(level * lowest(stated), drift), reason)
    if voltages and supply.kind == "mains":
        seen = max(abs(each.unbalance) for each in voltages)
        most = rounded(max(seen + MAINS_UNBALANCE_DRIFT, highest(supply.unbalance)), 2)
        draft.set("supply.unbalance", between(0, min(most, 0.5)), f"measured: {seen:.2%}")
