"""An equivalent circuit from the nameplate alone."""

import math

from statorbench.recordings.errors import InputError
from statorbench.simulator.draws import Drawn
from statorbench.simulator.recipe import Machine

CIRCUIT_KEYS = {
    "induction": ("rs_ohm", "lls_h", "rr_ohm", "llr_h", "lm_h", "inertia_kgm2"),
    "synchronous": (
        *("rs_ohm", "lls_h", "lmd_h", "lmq_h", "rfd_ohm", "llfd_h"),
        *("rkd_ohm", "llkd_h", "rkq_ohm", "llkq_h", "inertia_kgm2"),
    ),
}
# Typical values: reactances per unit, and rotor resistances as multiples of the stator's.
LEAKAGE_PU = 0.07
SALIENT_PU = {"lmd_h": 1.3, "lmq_h": 0.7, "llfd_h": 0.18, "llkd_h": 0.12, "llkq_h": 0.15}
SALIENT_RESISTANCES = {"rfd_ohm": 0.3, "rkd_ohm": 1.5, "rkq_ohm": 2.0}


def estimate_circuit(machine: Machine) -> dict[str, float]:
    """Return the keys of [machine.circuit].

    Stator resistance, leakage and inertia are typical of the size. An induction machine's other two values
    then make it draw rated current and give rated torque at rated speed. A synchronous one's are all typical.
    """
    base = machine.base_ohm
    henry = base / machine.rated_omega
    rs_pu = min(max(0.05 * (machine.rated_power_w / 3000) ** -0.25, 0.004), 0.15)
    circuit = {
        "rs_ohm": rs_pu * base,
        "lls_h": LEAKAGE_PU * henry,
        "inertia_kgm2": 0.012 * (machine.rated_torque_nm / 20) ** 1.25 * (3 if machine.synchronous else 1),
    }
    if machine.synchronous:
        circuit |= {key: pu * henry for key, pu in SALIENT_PU.items()}
        return circuit | {key: ratio * rs_pu * base for key, ratio in SALIENT_RESISTANCES.items()}
    rr_pu, xm_pu = _rotor_and_magnetising(machine, rs_pu)
    return circuit | {"rr_ohm": rr_pu * base, "llr_h": LEAKAGE_PU * henry, "lm_h": xm_pu * henry}


def circuit_values(machine: Machine) -> dict[str, Drawn]:
    """Return the circuit as the recipe gives it, with estimates for what it leaves out."""
    given: dict[str, Drawn] = {key: value for key, value in machine.circuit if value is not None}
    return given if given.keys() >= set(CIRCUIT_KEYS[machine.kind]) else estimate_circuit(machine) | given


def _rotor_and_magnetising(machine: Machine, rs_pu: float) -> tuple[float, float]:
    apparent = 1.5 * machine.peak_voltage_v * machine.peak_current_a
    air_gap = machine.rated_power_w / (1 - machine.rated_slip) / apparent
    power_factor = air_gap + rs_pu
    if power_factor < 0.97:
        # Behind the stator's resistance and leakage, the admittance is 1 / (j xm) + 1 / (rr / s + j xlr).
        admittance = 1 / complex(air_gap, math.sqrt(1 - power_factor**2) - LEAKAGE_PU)
        rr_over_s = (1 + math.sqrt(1 - (2 * admittance.real * LEAKAGE_PU) ** 2)) / (2 * admittance.real)
        susceptance = -(admittance - 1 / complex(rr_over_s, LEAKAGE_PU)).imag
        return rr_over_s * machine.rated_slip, 1 / susceptance
    raise InputError(
        f"the nameplate implies a power factor of {power_factor:.2f}, too high for an induction motor. "
        "Check rated_current_a, or give the whole [machine.circuit]."
    )
