"""The motor's simulated twin: the unknowns, and what the simulator gives for one set of their values."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.phasors import ROTATIONS
from statorbench.simulator.calibration.drafts import Draft, Keys, ends, middle, settled
from statorbench.simulator.calibration.loops import LOOP_KEYS, Loop, own_impedance, shorted_share
from statorbench.simulator.calibration.measuring import Measurement, measure
from statorbench.simulator.calibration.surroundings import set_point_hz
from statorbench.simulator.draws import lowest
from statorbench.simulator.generation import simulate_dataset
from statorbench.simulator.nameplate import circuit_values
from statorbench.simulator.recipe import PHASES, Load, Recipe

Values = dict[str, float]
SIMULATED_CYCLES, SAMPLES_PER_CYCLE = 6, 20
FARTHEST_AXIS_DEG = 50  # at 60, a section would belong to another phase
LARGEST_LOOP = 100  # times the winding's own impedance


@dataclass(frozen=True)
class Unknown:
    """A value with its prior: normal about `centre`, and cut off at `low` and `high`."""

    centre: float
    sigma: float
    low: float
    high: float
    step: float  # of the finite differences; well above the simulator's jitter
    start: float | None = None


def _about_zero(sigma: float, limit: float, step: float) -> Unknown:
    return Unknown(0, sigma, -limit, limit, step)


class Twin:
    """Simulates each recording's steady state with ideal sensors, and all ranges at their middle."""

    def __init__(self, draft: Draft, recipe: Recipe, found: list[Measurement]) -> None:
        self.recipe, self.found, self._stated = recipe, found, draft
        self._keys = middle(draft.keys)
        self._simulated: dict[str, Measurement] = {}
        machine, given = recipe.machine, self._keys["machine"].get("circuit", {})
        self.circuit: Values = {key: lowest(value) for key, value in circuit_values(machine).items()} | given
        faults = {entry["label"]: entry.get("fault", []) for entry in self._keys["classes"]}
        self.faults: list[Keys | None] = [next(iter(faults[each.label]), None) for each in found]
        held = "angle_deg" if machine.synchronous else "speed_rpm"
        self.load_key = held if recipe.load.held else "torque_pu"
        self.unknowns = self._of_motor() | self._of_loops()
        for index in range(len(found)):
            self.unknowns |= self._of_recording(index)

    def _of_motor(self) -> dict[str, Unknown]:
        """Logarithms of factors, and the winding's unevenness as a vector."""
        unknowns = {"flux": _about_zero(0.25, math.log(2.5), 0.01)}
        unknowns |= dict.fromkeys(("turns_x", "turns_y"), _about_zero(0.003, 0.05, 0.001))
        if self.recipe.supply.control != "foc" and any(each.voltages for each in self.found):
            unknowns["voltage"] = _about_zero(0.2, math.log(1.4), 0.01)
        return unknowns

    def _of_loops(self) -> dict[str, Unknown]:
        """The loop's two parts, as log(1 + extra / own)."""
        unknowns, most = {}, math.log(LARGEST_LOOP)
        for kind, faults in self._faults_by_kind().items():
            unknowns[f"{kind} resistance"] = Unknown(0, 4, 0, most, 0.02, start=1)
            if "inductance_h" in LOOP_KEYS[kind]:
                unknowns[f"{kind} reactance"] = Unknown(0, 1.5, 0, most, 0.02, start=0.3)
            if "axis_deg" in LOOP_KEYS[kind]:
                unknowns[f"{kind} axis"] = _about_zero(20, FARTHEST_AXIS_DEG, 1)
            if len({shorted_share(fault, self.recipe.machine) for fault in faults}) > 1:
                growth = _about_zero(0.3, 1, 0.05)
                unknowns |= {f"{kind} resistance growth": growth, f"{kind} reactance growth": growth}
        return unknowns

    def _of_recording(self, index: int) -> dict[str, Unknown]:
        """What may have been different on each recording's day."""
        unknowns, supply = {f"{index} load": self._load()}, self.recipe.supply
        if supply.control != "foc":
            unknowns[f"{index} voltage"] = _about_zero(0.015, 0.1, 0.005)
        if supply.kind == "mains":
            unbalance = _about_zero(0.02 if self.found[index].voltages else 0.002, 0.1, 0.001)
            unknowns |= {f"{index} unbalance_x": unbalance, f"{index} unbalance_y": unbalance}
        return unknowns

    def _load(self) -> Unknown:
        unit = {"torque_pu": 1, "angle_deg": 30, "speed_rpm": 0.03 * self.recipe.machine.rated_speed_rpm}
        step = 0.01 * unit[self.load_key]
        if self.recipe.load == Load():
            return Unknown(0, 0.4, 0, 1.2, step, start=0.2)
        stated = ends(self._stated.get(f"load.{self.load_key}") or 0)
        least, most = min(stated), max(stated)
        sigma = max((most - least) / math.sqrt(12), 2 * step)
        low = least - 20 * step if least < 0 else max(least - 20 * step, 0)
        return Unknown((least + most) / 2, sigma, low, most + 20 * step, step)

    def _faults_by_kind(self) -> dict[str, list[Keys]]:
        kinds = {kind: [each for each in self.faults if each and each["kind"] == kind] for kind in LOOP_KEYS}
        return {kind: faults for kind, faults in kinds.items() if faults}

    def loops(self, values: Values) -> dict[str, Loop]:
        loops, machine = {}, self.recipe.machine
        for kind, faults in self._faults_by_kind().items():
            fault = sorted(faults, key=lambda each: shorted_share(each, machine))[len(faults) // 2]
            own = own_impedance(fault, machine, self.circuit)
            parts = (math.expm1(values.get(f"{kind} {part}", 0)) for part in ("resistance", "reactance"))
            rest = (
                values.get(f"{kind} {key}", 0) for key in ("axis", "resistance growth", "reactance growth")
            )
            loops[kind] = Loop(shorted_share(fault, machine), own, abs(own) * complex(*parts), *rest)
        return loops

    def flux(self, values: Values) -> tuple[str, float]:
        """Return the key that sets the no-load current, and its value."""
        factor = math.exp(values["flux"])
        if self.recipe.machine.synchronous:
            return "supply.excitation_pu", factor * self._keys["supply"].get("excitation_pu", 1)
        return "machine.circuit.lm_h", factor * self.circuit["lm_h"]

    def turns(self, values: Values) -> Values:
        uneven = (complex(values["turns_x"], values["turns_y"]) * ROTATIONS.conj()).real
        return {phase: 1 + float(share) for phase, share in zip(PHASES, uneven, strict=True)}

    def simulate(self, index: int, values: Values) -> Measurement:
        """Return what recording `index` would show."""
        keys = self._recipe_for(index, values)
        if (name := json.dumps(keys)) not in self._simulated:
            sensors, signals = keys["sensors"], simulate_dataset(keys, jobs=1).signals[0]
            rate = sensors["sample_rate_hz"]
            self._simulated[name] = measure("", "", signals, sensors["channels"], rate, rate / 2)
        return self._simulated[name]

    def _recipe_for(self, index: int, values: Values) -> Keys:
        found, fault, load = self.found[index], self.faults[index], values[f"{index} load"]
        draft = Draft({key: self._keys[key] for key in ("machine", "supply", "load")}).copy()
        settings: dict[str, Any] = {
            "recordings": 1,
            "machine.spread": 0,
            "machine.asymmetry": 0,
            "machine.phase_turns_pu": self.turns(values),
            "supply.frequency_hz": set_point_hz(found, self.recipe, load),
            "supply.harmonics": {},
            f"load.{self.load_key}": load,
            "sensors.channels": CURRENTS + VOLTAGES * bool(found.voltages),
            "sensors.sample_rate_hz": max(5000, round(SAMPLES_PER_CYCLE * found.frequency_hz, -3)),
            "sensors.duration_s": SIMULATED_CYCLES / found.frequency_hz,
        }
        if self.recipe.machine.synchronous and self.recipe.load.held:
            settings["load.speed_rpm"] = None
        if self.recipe.supply.kind == "pwm":  # the same fundamental, without the jitter
            settings["supply.kind"] = "averaged"
        if self.recipe.supply.control != "foc":
            stated = self._keys["supply"].get("voltage_v", self.recipe.machine.rated_voltage_v)
            settings["supply.voltage_v"] = stated * math.exp(
                values.get("voltage", 0) + values[f"{index} voltage"]
            )
        unbalance = complex(values.get(f"{index} unbalance_x", 0), values.get(f"{index} unbalance_y", 0))
        settings["supply.unbalance"] = abs(unbalance)
        settings["supply.unbalance_angle_deg"] = math.degrees(np.angle(unbalance))
        for path, value in (*settings.items(), self.flux(values)):
            draft.set(path, value)
        if fault:
            loop = self.loops(values).get(fault["kind"])
            fault = settled(fault) | (loop.keys(fault, self.recipe.machine) if loop else {})
        return draft.keys | {"classes": [{"label": found.label, "fault": [fault] if fault else []}]}
