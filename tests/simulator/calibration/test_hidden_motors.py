"""Calibration against simulated motors whose values it isn't told."""

import numpy as np
import pytest

from statorbench import learners, simulator
from statorbench.recordings import prepare
from statorbench.simulator.calibration.loops import Loop

MOTORS = {
    "idle on the mains": {"true_supply": {"voltage_v": 395, "unbalance": {"min": 0, "max": 0.003}}},
    "loaded, delta, with voltages": {
        "machine": {"connection": "delta"},
        "torque": (0.3, 1),
        "voltages": True,
        "true_supply": {"voltage_v": 385},
    },
    "V/f": {"supply": {"kind": "averaged", "frequency_hz": {"min": 30, "max": 50}}, "torque": (0.3, 0.6)},
    "field-oriented": {
        "supply": {"kind": "averaged", "control": "foc", "frequency_hz": 35},
        "torque": (0.4, 0.6),
    },
    "synchronous": {
        "machine": {"preset": "synchronous-6kw"},
        "torque": (0.4, 0.6),
        "true_supply": {"excitation_pu": 1.2},
    },
}


def covers(span, value):
    return span.min <= value <= span.max


def accuracy(recipe, motor):
    prepared = prepare(simulator.simulate_dataset(recipe, jobs=1), None, motor.dataset(140))
    settings = learners.resolve("sequence", "quick", {"trees": 20})
    trained = learners.fit(prepared, "sequence", "quick", settings=settings)
    return (trained.probabilities(prepared.test.signals).argmax(axis=1) == prepared.test.targets).mean()


@pytest.mark.parametrize("name", MOTORS)
def test_two_recordings_teach_every_class(name, hidden_motor):
    motor = hidden_motor(**MOTORS[name])
    recipe = simulator.calibrate(
        motor.nameplate, {label: motor.record(label) for label in ("healthy", "a-10")}
    ).recipe
    truth = simulator.load_recipe(motor.truth)

    if truth.machine.synchronous:
        assert covers(recipe.supply.excitation_pu, 1.2)
    else:
        assert covers(recipe.machine.circuit.lm_h, truth.machine.circuit.lm_h)
        assert covers(recipe.classes[-1].fault[0].resistance_ohm, 0.6)
    assert covers(recipe.sensors.ia.gain_error, 0.03) and covers(recipe.sensors.ib.gain_error, -0.03)
    assert covers(recipe.sensors.ib.offset, 0.2) and covers(recipe.sensors.current.noise, 0.03)
    assert recipe.load.torque_pu == truth.load.torque_pu
    assert accuracy(motor.nameplate, motor) < 0.6
    assert accuracy(recipe, motor) > 0.9


def test_voltages_tell_the_supply_the_load_and_the_harmonics(hidden_motor):
    supply = {"voltage_v": 370, "unbalance": 0.02, "harmonics": {5: 0.03}}
    motor = hidden_motor(torque=(0.7, 0.7), voltages=True, true_supply=supply)
    recipe = simulator.calibrate(motor.nameplate | {"load": {}}, {"healthy": motor.record("healthy")}).recipe
    assert covers(recipe.supply.voltage_v, 370) and not covers(recipe.supply.voltage_v, 400)
    assert covers(recipe.supply.unbalance, 0.02) and covers(recipe.supply.harmonics[5], 0.03)
    assert covers(recipe.load.torque_pu, 0.7) and not covers(recipe.load.torque_pu, 0.5)


def test_a_healthy_recording_leaves_the_loop_open_but_keeps_what_the_owner_states(hidden_motor):
    motor = hidden_motor()
    motor.nameplate["classes"][1]["fault"]["resistance_ohm"] = 0.25
    motor.nameplate["supply"] = {"unbalance": 0.001}
    recipe = simulator.calibrate(motor.nameplate, {"healthy": motor.record("healthy")}).recipe
    assert (recipe.classes[1].fault[0].resistance_ohm, recipe.supply.unbalance) == (0.25, 0.001)
    choices = recipe.classes[2].fault[0].resistance_ohm
    assert min(choices) == 0 and max(choices) > 0.6


def test_pick_up_is_not_taken_for_gains(hidden_motor):
    motor = hidden_motor(true_sensors={"ia": {}, "ib": {}, "common_mode": 0.09})
    recipe = simulator.calibrate(motor.nameplate, {"healthy": motor.record("healthy")}).recipe
    assert covers(recipe.sensors.ia.gain_error, 0) and covers(recipe.sensors.common_mode, 0.12)


def test_a_derived_third_current_is_noticed(hidden_motor):
    motor = hidden_motor(true_sensors={"current_sensors": 2, "ia": {}, "ib": {}})
    recipe = simulator.calibrate(motor.nameplate, {"healthy": motor.record("healthy")}).recipe
    assert (recipe.sensors.current_sensors, recipe.sensors.common_mode) == (2, 0)


def test_a_joint_is_fitted(hidden_motor):
    motor = hidden_motor(supply={"kind": "averaged"}, torque=(0.5, 0.5))
    for recipe, ohms in ((motor.nameplate, 0.1), (motor.truth, 1)):
        joint = {"kind": "high-resistance-joint", "phase": "b", "resistance_ohm": ohms}
        recipe["classes"] = [{"label": "healthy"}, {"label": "joint", "fault": joint}]
    recipe = simulator.calibrate(
        motor.nameplate, {label: motor.record(label) for label in ("healthy", "joint")}
    ).recipe
    assert covers(recipe.classes[1].fault[0].resistance_ohm, 1)


def test_a_lead_does_not_grow_with_the_share_and_a_section_does():
    assert Loop(0.2, 1 + 1j, 3 + 0j, 0).at(0.1) == 3
    assert Loop(0.2, 1e-9j, 4 + 8j, 0).at(0.1) == pytest.approx(2 + 3j)
    assert np.isclose(Loop(0.2, 1 + 1j, 4 + 8j, 0).at(0.2), 4 + 8j)
