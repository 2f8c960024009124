"""The source and its control, as drawn for each recording. docs/theory/supplies.md has the tuning rules."""

import math
from dataclasses import dataclass, replace

import numpy as np

from statorbench.simulator.draws import Draws, Floats
from statorbench.simulator.kernel.layout import FIELD, ROTOR_D, ROTOR_Q, Plan
from statorbench.simulator.machine import Motors
from statorbench.simulator.recipe import Recipe

DEFAULT_BUS_PU = 1.5  # of the rated line voltage: 600 V for a 400 V machine
DEAD_BAND_PU = 0.05  # of the rated current. Within it, ripple turns the current round and dead time fades


@dataclass(frozen=True)
class Sources:
    """One value for each recording."""

    resistance: Floats  # of each line
    inductance: Floats
    field_current: Floats  # referred to the stator
    harmonics: Floats  # [recording, order - 2]
    settings: dict[str, Floats]  # fields of layout.Drive

    def voltage(self, omega: Floats) -> Floats:
        """Return the peak phase voltage of the mains or of V/f control."""
        wanted = self.settings["boost"] + self.settings["volts_per_omega"] * omega
        return np.minimum(wanted, self.settings["v_max"])

    def with_dead_time(self, current: Floats, step_s: float) -> "Sources":
        """Return sources whose impedance includes what dead time does to the fundamental at that peak current."""
        slope = self.settings["inverse_dead_band"]
        band = 1 / np.maximum(current * slope, 1)
        ohms = (
            self.settings["dead_volts"] * slope * 2 / np.pi * (np.arcsin(band) + band * np.sqrt(1 - band**2))
        )
        # The inverter acts on the current of one step ago.
        return replace(self, resistance=self.resistance + ohms, inductance=self.inductance - ohms * step_s)


def draw_sources(recipe: Recipe, plan: Plan, motors: Motors, top_omega: Floats, draws: Draws) -> Sources:
    machine, supply = recipe.machine, recipe.supply
    given = machine.rated_voltage_v if supply.voltage_v is None else supply.voltage_v
    peak = math.sqrt(2 / 3) * draws.number("voltage_v", given)
    resistance = draws.number("supply_resistance_ohm", supply.resistance_ohm)
    inductance = draws.number("supply_inductance_h", supply.inductance_h)
    excitation = draws.number("excitation_pu", supply.excitation_pu) * machine.synchronous
    field_current = excitation * machine.peak_voltage_v / (machine.rated_omega * motors.lmd)

    settings = {"boost": peak, "volts_per_omega": np.zeros_like(peak), "v_max": peak}
    if supply.unbalance != 0 or any(change.unbalance is not None for change in recipe.changes):
        angle = np.radians(draws.number("unbalance_angle_deg", supply.unbalance_angle_deg))
        settings |= {"unbalance_cos": np.cos(angle), "unbalance_sin": np.sin(angle)}
    if plan.inverter:
        settings |= _inverter(recipe, plan, draws)
        linear_limit = settings["bus"] / math.sqrt(3)
        if plan.foc:
            settings |= _field_control(recipe, plan, motors, inductance, field_current, top_omega, draws)
            settings["v_max"] = linear_limit
        else:
            boost = motors.rs * machine.peak_current_a
            if supply.boost_pu is not None:
                boost = draws.number("boost_pu", supply.boost_pu) * machine.peak_voltage_v
            slope = (peak - boost) / machine.rated_omega
            settings |= {"boost": boost, "volts_per_omega": slope, "v_max": np.minimum(peak, linear_limit)}
            damping = draws.number("damping_pu", supply.damping_pu)
            settings["damping"] = damping * machine.rated_omega / machine.peak_current_a
    harmonics = np.zeros((len(peak), plan.harmonics))
    for order, share in supply.harmonics.items():
        harmonics[:, order - 2] = draws.number(f"harmonic_{order}", share)
    return Sources(resistance, inductance, field_current, harmonics, settings)


def _inverter(recipe: Recipe, plan: Plan, draws: Draws) -> dict[str, Floats]:
    machine, supply = recipe.machine, recipe.supply
    bus = draws.number("dc_bus_v", supply.dc_bus_v or DEFAULT_BUS_PU * machine.rated_voltage_v)
    carrier = draws.number("carrier_hz", supply.carrier_hz)
    return {
        "bus": bus,
        "dead_volts": bus * carrier * draws.number("dead_time_s", supply.dead_time_s),
        "inverse_dead_band": np.full_like(bus, 1 / (DEAD_BAND_PU * machine.peak_current_a)),
        "carrier_step": carrier * plan.step_s,
    }


def _field_control(
    recipe: Recipe,
    plan: Plan,
    motors: Motors,
    line_inductance: Floats,
    field_current: Floats,
    top_omega: Floats,
    draws: Draws,
) -> dict[str, Floats]:
    machine, supply = recipe.machine, recipe.supply
    if machine.synchronous:
        i_d = slip_gain = np.zeros_like(motors.rs)
        flux = motors.lmd * field_current
        transient = 1 / (1 / motors.lmd + 1 / motors.rotor_l[:, FIELD] + 1 / motors.rotor_l[:, ROTOR_D])
    else:
        rr, llr, lm = motors.rotor_r[:, ROTOR_Q], motors.rotor_l[:, ROTOR_Q], motors.lmq
        # The rotor flux of the rated operating point, weakened if the recording goes above rated frequency.
        omega, ratio = (
            machine.rated_omega,
            1 + 1j * machine.rated_slip * machine.rated_omega * (lm + llr) / rr,
        )
        volts_per_i_d = ratio * (motors.rs + 1j * omega * (motors.lls + lm * llr / (lm + llr)))
        volts_per_i_d += 1j * omega * lm**2 / (lm + llr)
        i_d = machine.peak_voltage_v / np.abs(volts_per_i_d) * omega / np.maximum(top_omega, omega)
        slip_gain, flux, transient = rr / ((lm + llr) * i_d), lm**2 / (lm + llr) * i_d, lm * llr / (lm + llr)
    limit = draws.number("current_limit_pu", supply.current_limit_pu) * machine.peak_current_a
    alpha_current = 2 * math.pi * draws.number("current_bandwidth_hz", supply.current_bandwidth_hz)
    alpha_speed = 2 * math.pi * draws.number("speed_bandwidth_hz", supply.speed_bandwidth_hz)
    inductance = line_inductance + motors.lls + transient
    amps_per_acceleration = motors.inertia / (1.5 * motors.pole_pairs**2 * flux)
    return {
        "i_d_set": i_d,
        "i_q_max": np.sqrt(np.maximum(limit**2 - i_d**2, 0)),
        "slip_gain": slip_gain,
        "current_kp": alpha_current * inductance,
        "current_ki": plan.step_s * alpha_current**2 * inductance / 4,
        "speed_kp": 2 * alpha_speed * amps_per_acceleration,
        "speed_ki": plan.step_s * alpha_speed**2 * amps_per_acceleration,
    }
