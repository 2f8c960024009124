"""The machine and its load, as drawn for each recording."""

import math
from dataclasses import dataclass

import numpy as np

from statorbench.simulator.draws import Draws, Floats
from statorbench.simulator.nameplate import CIRCUIT_KEYS, circuit_values
from statorbench.simulator.recipe import PHASES, Machine, Recipe


@dataclass(frozen=True)
class Motors:
    """One value for each recording, for the equivalent star, in SI units. Speeds are electrical."""

    pole_pairs: int
    rs: Floats
    lls: Floats
    lmd: Floats
    lmq: Floats
    rotor_r: Floats  # [recording, winding]: field, d cage, q cage
    rotor_l: Floats
    turns: Floats  # [recording, phase], near 1
    resistances: Floats  # likewise
    field_scale: Floats  # amps in the field winding for each amp referred to the stator
    inertia: Floats  # with the load's
    friction: Floats  # torque for each rad/s
    fan: Floats  # torque for each (rad/s)^2

    def drag(self, omega: Floats) -> Floats:
        """Return the torque of friction and fan."""
        return np.asarray(omega * (self.friction + self.fan * np.abs(omega)))


def draw_motors(recipe: Recipe, draws: Draws, of_machine: Draws) -> Motors:
    """Draw the machine's own values with `of_machine`, and its load's with `draws`."""
    machine = recipe.machine
    circuit = _draw_circuit(machine, of_machine)
    inertia = circuit.pop("inertia_kgm2") + draws.number("load_inertia_kgm2", recipe.load.inertia_kgm2)
    star = {key: value / machine.impedance_ratio for key, value in circuit.items()}
    if machine.synchronous:
        lmd, lmq = star["lmd_h"], star["lmq_h"]
        rotor_r = [star[key] for key in ("rfd_ohm", "rkd_ohm", "rkq_ohm")]
        rotor_l = [star[key] for key in ("llfd_h", "llkd_h", "llkq_h")]
    else:  # the field winding's values are never used, as it stays open
        lmd = lmq = star["lm_h"]
        rotor_r, rotor_l = [star["rr_ohm"]] * 3, [star["llr_h"]] * 3
    field_a = of_machine.number("open_circuit_field_current_a", machine.open_circuit_field_current_a or 1)
    asymmetry = of_machine.number("asymmetry", machine.asymmetry)

    def per_phase(key: str) -> Floats:
        given = {f"{key}_{phase}": getattr(getattr(machine, key), phase) for phase in PHASES}
        drawn = [
            of_machine.scatter(name, of_machine.number(name, pu), asymmetry) for name, pu in given.items()
        ]
        return np.stack(drawn, axis=1)

    omega = machine.rated_speed_rpm * machine.pole_pairs * math.pi / 30
    return Motors(
        pole_pairs=machine.pole_pairs,
        rs=star["rs_ohm"],
        lls=star["lls_h"],
        lmd=lmd,
        lmq=lmq,
        rotor_r=np.stack(rotor_r, axis=1),
        rotor_l=np.stack(rotor_l, axis=1),
        turns=per_phase("phase_turns_pu"),
        resistances=per_phase("phase_resistance_pu"),
        field_scale=field_a * machine.rated_omega * lmd / machine.peak_voltage_v,
        inertia=inertia,
        friction=of_machine.number("friction_pu", machine.friction_pu) * machine.rated_torque_nm / omega,
        fan=draws.number("fan_pu", recipe.load.fan_pu) * machine.rated_torque_nm / omega**2,
    )


def _draw_circuit(machine: Machine, draws: Draws) -> dict[str, Floats]:
    keys = CIRCUIT_KEYS[machine.kind]
    values = circuit_values(machine)
    spread = draws.number("spread", machine.spread)
    return {key: draws.scatter(key, draws.number(key, values[key]), spread) for key in keys}
