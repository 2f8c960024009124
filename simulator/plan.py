"""The step size and the kernel's options. They follow from the recipe alone, never from a batch's draws."""

import math

from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.simulator.draws import highest, lowest
from statorbench.simulator.kernel.layout import STATOR, Plan
from statorbench.simulator.recipe import Recipe, Sensors

SHORTS = ("inter-turn", "phase-to-phase", "phase-to-neutral")
DQ0 = ("id", "iq", "i0")
LONGEST_STEP_S = 1e-4
STEPS_PER_CYCLE = 150
STEPS_PER_HARMONIC_CYCLE = 50
STEPS_PER_CARRIER_PERIOD = 16
STEPS_PER_CURRENT_LOOP_CYCLE = 30


def measured_channels(sensors: Sensors) -> list[str]:
    """Return what the kernel writes: the recipe's channels, then those that derived ones need."""
    needed = [*CURRENTS, "cos", "sin"] if set(DQ0) & set(sensors.channels) else []
    if sensors.common_mode != 0 or (sensors.current_sensors == 2 and "ic" in sensors.channels):
        needed += CURRENTS
    return list(dict.fromkeys([*sensors.channels, *needed]))


def make_plan(recipe: Recipe) -> Plan:
    supply, sensors = recipe.supply, recipe.sensors
    channels = measured_channels(sensors)
    steps_per_sample = math.ceil(1 / (sensors.sample_rate_hz * _longest_step_s(recipe)) - 1e-9)
    bandwidths = [lowest(hz) for name in channels if (hz := sensors.of(name).bandwidth_hz) is not None]
    lead_s = max((12 / (2 * math.pi * hz) for hz in bandwidths), default=0)
    lead_samples = 0 if recipe.from_rest else 3 + math.ceil(lead_s * sensors.sample_rate_hz)
    shorts = max(sum(fault.kind in SHORTS for fault in entry.fault) for entry in recipe.classes)
    return Plan(
        step_s=1 / (sensors.sample_rate_hz * steps_per_sample),
        steps_per_sample=steps_per_sample,
        lead_steps=lead_samples * steps_per_sample,
        loops=STATOR + (2 if recipe.machine.connection == "star" else 3) + shorts,
        harmonics=max(supply.harmonics, default=1) - 1,
        sensors=len(channels),
        inverter=supply.kind != "mains",
        pwm=supply.kind == "pwm",
        foc=supply.control == "foc",
        damped=highest(supply.damping_pu) > 0,
        filtered=supply.kind == "pwm" or bool(bandwidths),
        voltages=bool(set(VOLTAGES) & set(channels)),
        dq_frame="cos" in channels,
        lean=0.0 if supply.kind == "pwm" else 0.5,
    )


def _longest_step_s(recipe: Recipe) -> float:
    if recipe.simulation.step_s is not None:
        return recipe.simulation.step_s
    supply, frequency = recipe.supply, recipe.top_frequency_hz
    shaft = recipe.load.speed_rpm or 0
    rotor = max(highest(shaft), -lowest(shaft)) * recipe.machine.pole_pairs / 60
    rates = [
        1 / LONGEST_STEP_S,
        STEPS_PER_CYCLE * max(frequency, rotor),
        STEPS_PER_HARMONIC_CYCLE * frequency * max(supply.harmonics, default=1),
        STEPS_PER_CARRIER_PERIOD * highest(supply.carrier_hz) * (supply.kind == "pwm"),
        STEPS_PER_CURRENT_LOOP_CYCLE * highest(supply.current_bandwidth_hz) * (supply.control == "foc"),
    ]
    return 1 / max(rates)
