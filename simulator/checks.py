"""What must hold between a recipe's keys. Each check yields (place, cause) for what is wrong."""

import math

from statorbench.recordings.channels import UNITS
from statorbench.recordings.errors import InputError
from statorbench.recordings.schema import Strict
from statorbench.simulator.draws import highest, lowest
from statorbench.simulator.nameplate import CIRCUIT_KEYS, circuit_values
from statorbench.simulator.plan import make_plan
from statorbench.simulator.plausibility import Problems, implausible
from statorbench.simulator.recipe import Change, Fault, FaultKind, Recipe
from statorbench.simulator.schedule import repeats

MAX_VALUES = 25_000_000  # of one recording; eight are in memory at once for each core
MAX_REPEATS = 200
MAX_FAULTS = 8
LEAST_POWER_SHARE = 0.03  # efficiency times power factor; the smallest motors reach 0.1

TIMING = {"kind", "start_s", "end_s", "duration_s", "every_s"}
SHORT = {"resistance_ohm", "inductance_h"}
# For each kind of fault: the keys that it needs, those that it may have, and the machine that it is for.
FAULT_KEYS: dict[FaultKind, tuple[set[str], set[str], str | None]] = {
    "inter-turn": ({"phase"}, {"turns", "fraction", "axis_deg", *SHORT}, None),
    "open-phase": ({"phase"}, set(), None),
    "phase-to-phase": ({"phases"}, SHORT, None),
    "phase-to-neutral": ({"phase"}, SHORT, None),
    "high-resistance-joint": ({"phase", "resistance_ohm"}, set(), None),
    "field-open": (set(), set(), "synchronous"),
    "field-step": ({"factor"}, set(), "synchronous"),
    "broken-bars": ({"bars"}, set(), "induction"),
}
FOC_KEYS = {"current_limit_pu", "current_bandwidth_hz", "speed_bandwidth_hz"}
INVERTER_KEYS = {"control", "dc_bus_v", "carrier_hz", "dead_time_s", "boost_pu", "damping_pu", *FOC_KEYS}


def check_recipe(recipe: Recipe, source: object) -> None:
    """Raise an InputError for the first thing in `recipe` that can't be."""
    for check in (_nameplate, _circuit, _supply, _load, _changes, _sensors, _step, _classes, implausible):
        for place, cause in check(recipe):
            raise InputError(f"{source}, {place}: {cause}.")


def _given(settings: Strict) -> set[str]:
    return {key for key, value in settings if value != type(settings).model_fields[key].default}


def _nameplate(recipe: Recipe) -> Problems:
    machine = recipe.machine
    apparent = math.sqrt(3) * machine.rated_voltage_v * machine.rated_current_a
    if machine.rated_power_w > apparent:
        yield "machine.rated_power_w", f"rated voltage and current carry only {apparent:.0f} VA"
    if machine.rated_power_w < LEAST_POWER_SHARE * apparent:
        yield "machine.rated_power_w", f"this is too little for {apparent:.0f} VA. Give it in watts"
    speed, frequency = f"{machine.rated_speed_rpm:g} rpm", f"{machine.rated_frequency_hz:g} Hz"
    if machine.synchronous and abs(machine.rated_slip) > 1e-3:
        yield "machine.rated_speed_rpm", f"{speed} is no synchronous speed at {frequency}"
    if not machine.synchronous and not 1e-4 < machine.rated_slip < 0.25:
        yield "machine.rated_speed_rpm", f"{speed} must be a little below a synchronous speed at {frequency}"


def _circuit(recipe: Recipe) -> Problems:
    machine = recipe.machine
    given, needed = _given(machine.circuit), set(CIRCUIT_KEYS[machine.kind])
    for key in sorted(given - needed):
        yield (
            f"machine.circuit.{key}",
            f"{machine.kind} machines take {', '.join(CIRCUIT_KEYS[machine.kind])}",
        )
    try:
        values = circuit_values(machine)
    except InputError as error:
        yield "machine", str(error).rstrip(".")
    magnetising = "lmd_h" if machine.synchronous else "lm_h"
    if highest(values["lls_h"]) >= lowest(values[magnetising]):
        yield "machine.circuit.lls_h", f"no machine has more leakage than its {magnetising}"


def _supply(recipe: Recipe) -> Problems:
    supply, given = recipe.supply, _given(recipe.supply)
    if supply.kind == "mains":
        for key in sorted(given & INVERTER_KEYS):
            yield f"supply.{key}", 'this is an inverter\'s key. Set kind = "averaged" or "pwm"'
    elif supply.control == "vf":
        for key in sorted(given & FOC_KEYS):
            yield f"supply.{key}", 'this needs control = "foc"'
    else:
        for key in sorted(given & {"boost_pu", "damping_pu", "voltage_v"}):
            yield f"supply.{key}", 'this needs control = "vf"'
        if recipe.load.held:
            yield "load", "speed control needs a free shaft. Give torque_pu"
        if recipe.machine.synchronous and lowest(supply.excitation_pu) == 0:
            yield "supply.excitation_pu", "field-oriented control needs a field"
    if highest(supply.dead_time_s) * highest(supply.carrier_hz) > 0.2:
        yield "supply.dead_time_s", "this is more than a fifth of the carrier's period"
    if "excitation_pu" in given and not recipe.machine.synchronous:
        yield "supply.excitation_pu", "an induction machine has no field winding"
    if lowest(recipe.frequency_hz) < 0.5 and not recipe.from_rest:
        yield "supply.frequency_hz", 'below 0.5 Hz, set start = "rest" under [simulation]'


def _load(recipe: Recipe) -> Problems:
    load, machine = recipe.load, recipe.machine
    if load.held:
        for key in sorted(_given(load) & {"torque_pu", "fan_pu", "inertia_kgm2"}):
            yield f"load.{key}", "this is for a free shaft, and speed_rpm or angle_deg holds it"
    if load.angle_deg is not None and not machine.synchronous:
        yield "load.angle_deg", "only a synchronous machine has a load angle. Give speed_rpm"
    if machine.synchronous and load.speed_rpm is not None:
        rpm = 60 / machine.pole_pairs
        ends = [rpm * end(recipe.frequency_hz) / (end(load.speed_rpm) or 1e-9) for end in (lowest, highest)]
        if lowest(load.speed_rpm) < highest(load.speed_rpm) or max(abs(end - 1) for end in ends) > 1e-4:
            yield (
                "load.speed_rpm",
                "this isn't the synchronous speed. To hold the shaft, give angle_deg alone",
            )


def _changes(recipe: Recipe) -> Problems:
    for index, change in enumerate(recipe.changes):
        place = f"changes[{index}]"
        if change.torque_pu is None and change.frequency_hz is None and change.unbalance is None:
            yield place, "give a new torque_pu, frequency_hz or unbalance"
        if recipe.load.held and (change.torque_pu is not None or change.frequency_hz is not None):
            yield place, "a change of load or frequency needs a free shaft"
        if change.frequency_hz is not None and lowest(change.frequency_hz) < 0.5:
            yield f"{place}.frequency_hz", "this must be at least 0.5"
        yield from _timing(recipe, change, place)


def _timing(recipe: Recipe, timed: Change | Fault, place: str) -> Problems:
    duration = recipe.sensors.duration_s
    # A start is rounded to a step, and acts only if that comes before the last sample.
    too_late = (recipe.sensors.samples - 1) / recipe.sensors.sample_rate_hz - make_plan(recipe).step_s / 2
    if timed.start_s is not None and highest(timed.start_s) >= too_late * (1 - 1e-12):
        yield f"{place}.start_s", f"{highest(timed.start_s):g} is not within the recording's {duration:g} s"
    if repeats(timed, duration) > MAX_REPEATS:
        yield f"{place}.every_s", f"the limit is {MAX_REPEATS} times in one recording"


def _sensors(recipe: Recipe) -> Problems:
    sensors, machine = recipe.sensors, recipe.machine
    if len(set(sensors.channels)) < len(sensors.channels):
        yield "sensors.channels", "a channel is named twice"
    if "i_field" in sensors.channels and not machine.synchronous:
        yield "sensors.channels", "an induction machine has no i_field"
    if "i_field" in sensors.channels and machine.open_circuit_field_current_a is None:
        yield "machine.open_circuit_field_current_a", "this key is required to record i_field"
    if sensors.samples < 2:
        yield "sensors.duration_s", "this is less than two samples"
    if sensors.samples * len(sensors.channels) > MAX_VALUES:
        yield "sensors.duration_s", f"the limit is {MAX_VALUES:,} values in one recording, over all channels"
    if sensors.current_sensors == 2 and _given(sensors.ic):
        yield "sensors.ic", "with two current sensors, ic is derived and has no errors of its own"
    for channel in UNITS:
        if sensors.of(channel).bits is not None and sensors.of(channel).full_scale is None:
            yield "sensors", f"{channel} has bits, so it needs a full_scale"
    if recipe.window_ms and recipe.window_ms > 1000 * sensors.duration_s * (1 + 1e-9):
        yield "window_ms", f"this is longer than the recordings' {sensors.duration_s:g} s"


def _step(recipe: Recipe) -> Problems:
    step_s, supply = recipe.simulation.step_s or 0, recipe.supply
    if step_s * recipe.top_frequency_hz > 1 / 50:
        yield "simulation.step_s", "a cycle of the supply needs at least 50 steps"
    if supply.kind == "pwm" and step_s * highest(supply.carrier_hz) > 1 / 4:
        yield "simulation.step_s", "a period of the carrier needs at least 4 steps"


def _classes(recipe: Recipe) -> Problems:
    labels = [entry.label for entry in recipe.classes]
    healthy = [entry.label for entry in recipe.classes if not entry.fault]
    if len(healthy) > 1:
        yield "classes", f"{healthy[0]!r} and {healthy[1]!r} both have no fault. Keep one healthy class"
    for index, entry in enumerate(recipe.classes):
        place = f"classes[{index}]"
        if entry.label in labels[:index]:
            yield f"{place}.label", f"{entry.label!r} is used twice"
        if len(entry.fault) > MAX_FAULTS:
            yield f"{place}.fault", f"the limit is {MAX_FAULTS} faults in one class"
        for number, fault in enumerate(entry.fault):
            where = f"{place}.fault" + (f"[{number}]" if len(entry.fault) > 1 else "")
            yield from _fault(recipe, fault, where)
            yield from _fault_timing(fault, where)
            yield from _timing(recipe, fault, where)


def _fault(recipe: Recipe, fault: Fault, place: str) -> Problems:
    machine, given = recipe.machine, _given(fault)
    needed, optional, machine_kind = FAULT_KEYS[fault.kind]
    for key in sorted(given - needed - optional - TIMING):
        yield f"{place}.{key}", f"{fault.kind} takes {', '.join(sorted(needed | optional)) or 'only times'}"
    for key in sorted(needed - given):
        yield f"{place}.{key}", f"this key is required for {fault.kind}"
    if machine_kind not in (None, machine.kind):
        yield f"{place}.kind", f"{fault.kind} is a fault of {machine_kind} machines"
    if fault.kind == "phase-to-neutral" and machine.connection == "delta":
        yield f"{place}.kind", "a delta has no neutral"
    if fault.kind == "inter-turn" and len(given & {"turns", "fraction"}) != 1:
        yield place, "give either turns or fraction"
    if fault.turns is not None:
        most, turns = highest(fault.turns), machine.turns_per_phase
        if turns is None:
            yield f"{place}.turns", "the machine has no turns_per_phase. Give that, or the fault's fraction"
        elif most >= turns:
            word = "more than" if most > turns else "all of"
            yield f"{place}.turns", f"{most:g} is {word} the machine's {turns} turns_per_phase"
    if fault.bars is not None and 3 * highest(fault.bars) >= machine.rotor_bars:
        yield f"{place}.bars", f"the model holds for under a third of the {machine.rotor_bars} rotor_bars"


def _fault_timing(fault: Fault, place: str) -> Problems:
    if fault.end_s is not None:
        if fault.duration_s is not None:
            yield place, "give either end_s or duration_s"
        if fault.start_s is not None and lowest(fault.end_s) <= highest(fault.start_s):
            yield f"{place}.end_s", "this can fall before start_s. Make it later, or give duration_s"
    if fault.every_s is not None:
        if fault.duration_s is None or fault.start_s is None:
            yield f"{place}.every_s", "a fault that comes back needs start_s and duration_s"
        elif lowest(fault.every_s) <= highest(fault.duration_s):
            yield f"{place}.every_s", "this counts from start to start, so it must be more than duration_s"
