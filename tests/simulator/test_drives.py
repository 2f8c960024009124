"""Inverters, controls, changes of set point, and the steady start."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from statorbench.recordings import InputError
from statorbench.simulator import MACHINES, RECIPES, load_recipe, simulate, simulate_dataset

V = 400 * math.sqrt(2 / 3)
HELD = {"speed_rpm": 1450}
ALL = ["va", "vb", "vc", "ia", "ib", "ic", "id", "iq", "i_fault", "torque", "speed"]
BOTH = ["induction-5hp", "synchronous-6kw"]


@pytest.mark.parametrize("carrier_hz", [5000, 3300])
@pytest.mark.parametrize("resistance", [0, 10])
def test_pwm_has_the_fundamental_of_the_averaged_inverter(bench, carrier_hz, resistance):
    """At 10 ohm the fault's loop follows each pulse, so sampling at the carrier's peaks would miss it."""
    fault = {"kind": "inter-turn", "phase": "a", "fraction": 0.1, "resistance_ohm": resistance}

    def run(kind, fault):
        supply = {"kind": kind, "carrier_hz": carrier_hz, "start_angle_deg": 0}
        return bench.phasors(
            simulate("induction-5hp", fault, supply=supply, load=HELD, sensors={"channels": ALL})
        )

    switched, averaged, healthy = run("pwm", fault), run("averaged", fault), run("pwm", ())
    assert abs(switched.va) == approx(V, rel=0.002)
    assert switched.positive / switched.va == approx(averaged.positive / averaged.va, rel=0.002)
    assert abs(healthy.negative) < 0.001 * abs(healthy.positive)
    assert (switched.negative - healthy.negative) / switched.va == approx(averaged.negative / V, rel=0.005)


def test_pwm_switches_between_the_levels_of_its_bus(bench):
    sensors = {"channels": ["va", "vb", "vc", "ia"], "sample_rate_hz": 1e6, "duration_s": 0.02}
    run = simulate("induction-5hp", supply={"kind": "pwm", "dc_bus_v": 600}, load=HELD, sensors=sensors)
    assert np.isin(run["va"].round(2), [-400, -200, 0, 200, 400]).mean() > 0.95
    assert np.abs(run[["va", "vb", "vc"]].sum(axis=1)).max() < 1e-3
    sideband = bench.phasors(run, 9950)
    assert abs(sideband.va) > 0.1 * V
    assert abs(sideband.ia) == approx(
        abs(sideband.va / bench.impedance(bench.preset(BOTH[0]), 1, 9950)), rel=0.01
    )


@pytest.mark.parametrize("kind", ["averaged", "pwm"])
def test_the_bus_limits_the_voltage_and_dead_time_takes_its_part(bench, kind):
    def run(**supply):
        return simulate(
            "induction-5hp", supply={"kind": kind, **supply}, load=HELD, sensors={"channels": ALL}
        )

    assert abs(bench.phasors(run(dc_bus_v=450)).va) == approx(450 / math.sqrt(3), rel=0.002)
    ideal, real = (run(dc_bus_v=700, dead_time_s=seconds, start_angle_deg=0) for seconds in (0, 2e-6))
    lost = 4 / math.pi * 700 * 2e-6 * 5000
    drop = bench.phasors(ideal).va - bench.phasors(real).va
    assert drop == approx(lost * np.exp(1j * np.angle(bench.phasors(real).ia)), rel=0.1)
    assert abs(bench.phasors(real, 250).va) == approx(lost / 5, rel=0.1)


def test_boost_lets_a_motor_carry_full_load_at_7_hz():
    keys = {"load": {"torque_pu": 1}, "sensors": {"channels": ["speed"]}}
    assert (
        simulate("induction-3kw", supply={"kind": "averaged", "frequency_hz": 7}, **keys)["speed"].min() > 15
    )
    with pytest.raises(InputError, match=r"Recording 0 .*frequency_hz = 7.* can't carry its load"):
        simulate("induction-3kw", supply={"kind": "averaged", "frequency_hz": 7, "boost_pu": 0}, **keys)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("kind", ["averaged", "pwm"])
@pytest.mark.parametrize("pole_pairs", [1, 3])
def test_field_oriented_control_holds_its_speed_through_a_load_step(bench, name, kind, pole_pairs):
    machine = bench.preset(name, pole_pairs)
    run = simulate(
        machine,
        supply={"kind": kind, "control": "foc", "frequency_hz": 30},
        load={"torque_pu": 0.2, "inertia_kgm2": 0.05},
        changes=[{"start_s": 0.1, "torque_pu": 0.6}],
        sensors={"channels": ["speed", "torque", "id", "iq"], "duration_s": 0.8},
    )
    before, after, speed = run[:0.09].mean(), run[0.7:].mean(), 60 * math.pi / pole_pairs
    assert [before["speed"], after["speed"]] == approx([speed, speed], rel=1e-3)
    assert run["speed"].min() < 0.999 * speed
    assert [after["torque"] / before["torque"], after["iq"] / before["iq"]] == approx([3, 3], rel=0.01)
    assert after["id"] == approx(before["id"], abs=0.05)


@pytest.mark.parametrize("name", BOTH)
def test_a_field_oriented_start_keeps_to_the_current_limit(bench, name):
    supply = {"kind": "averaged", "control": "foc", "frequency_hz": 30, "current_limit_pu": 1.2}
    sensors = {"channels": ["id", "iq", "speed"], "duration_s": 1.2}
    run = simulate(
        name, supply=supply, load={"inertia_kgm2": 0.05}, sensors=sensors, simulation={"start": "rest"}
    )
    limit = 1.2 * math.sqrt(2) * bench.preset(name)["rated_current_a"]
    assert np.hypot(run["id"], run["iq"])[0.01:].max() == approx(limit, rel=0.03)
    assert run["speed"].iloc[-1] == approx(30 * math.pi, rel=0.005)


def test_a_ramp_from_standstill():
    keys = {"supply": {"kind": "averaged", "frequency_hz": 0}, "simulation": {"start": "rest"}}
    keys |= {"sensors": {"channels": ["speed"], "duration_s": 1}}
    ramp = {"start_s": 0, "frequency_hz": 50, "ramp_s": 0.5}
    speed = simulate("induction-5hp", changes=[ramp], **keys)["speed"]
    assert [speed.iat[0], speed[0.1:0.4].mean(), speed.iat[-1]] == approx(
        [0, 25 * math.pi, 50 * math.pi], rel=0.03
    )
    with pytest.raises(InputError, match="can't carry its load after a change"):
        simulate("induction-5hp", changes=[ramp], load={"torque_pu": 8}, **keys)


def test_ramps_and_steps_arrive_when_they_should(bench):
    changes = [
        {"start_s": 0.2, "frequency_hz": 50, "ramp_s": 1},
        {"start_s": 0.5, "torque_pu": 0.5},
        {"start_s": 1.4, "unbalance": 0.02},
    ]
    sensors = {"channels": ["va", "vb", "vc", "torque"], "duration_s": 2, "sample_rate_hz": 2000}
    run = simulate(
        "induction-5hp", supply={"kind": "averaged", "frequency_hz": 25}, changes=changes, sensors=sensors
    )
    vector = 2 / 3 * run[["va", "vb", "vc"]].to_numpy() @ np.exp(2j * np.pi / 3 * np.arange(3))
    hz = np.diff(np.unwrap(np.angle(vector))) * 2000 / (2 * np.pi)
    assert hz[[200, 1400, 2600]] == approx([25, 37.5, 50], abs=0.02)
    assert np.ptp(np.abs(vector[2500:2800])) < 1e-3
    assert np.ptp(np.abs(vector[2900:])) == approx(2 * 0.02 * V, rel=0.02)
    assert run["torque"][1.8:].mean() == approx(0.5 * 3730 / (1440 * math.pi / 30), rel=0.002)


@pytest.mark.parametrize("name", list(MACHINES))
@pytest.mark.parametrize(
    "supply",
    [
        {"unbalance": 0.02, "harmonics": {5: 0.03}},
        {"kind": "averaged", "dead_time_s": 1e-6, "frequency_hz": [25, 40, 50], "damping_pu": 0.05},
        {"kind": "pwm", "dead_time_s": 1e-6},
        {"kind": "averaged", "control": "foc", "frequency_hz": [20, 40], "dead_time_s": 1e-6},
    ],
)
def test_a_healthy_recording_ends_as_it_begins(name, supply):
    machine = {"preset": name, "spread": 0.05, "asymmetry": 0.005}
    recipe = {"machine": machine, "supply": supply, "load": {"torque_pu": {"min": 0, "max": 0.4}}}
    recipe |= {"sensors": {"duration_s": 0.6, "channels": ["id", "iq"]}, "classes": [{"label": "healthy"}]}
    dataset = simulate_dataset(load_recipe(recipe, recordings=8), jobs=1)
    rated = dataset.header.ratings.current_a
    for signals, hz in zip(dataset.signals, dataset.recordings["frequency_hz"], strict=True):
        cycle = round(1e4 / hz)
        first, last = (complex(*part.mean(axis=1)) for part in (signals[:, :cycle], signals[:, -cycle:]))
        assert abs(first - last) < 0.005 * max(abs(first), 0.05 * rated)


@pytest.mark.parametrize("name", list(RECIPES))
def test_the_built_in_recipes_start_steady(name):
    quiet = {"noise": 0, "offset": 0}
    sensors = {"channels": ["id", "iq"], "current": quiet, "sample_rate_hz": 10_000, "duration_s": 1}
    dataset = simulate_dataset(
        {"extends": name, "recordings": 48, "changes": [], "sensors": sensors, "classes": [{"label": "x"}]}
    )
    for signals, hz in zip(dataset.signals, dataset.recordings["frequency_hz"], strict=True):
        cycle = round(1e4 / hz)
        first, last = (complex(*part.mean(axis=1)) for part in (signals[:, :cycle], signals[:, -cycle:]))
        assert last == approx(first, rel=0.005)


def test_a_stall_after_the_fault_is_kept_and_flagged():
    fault, keys = {"kind": "field-open", "start_s": 0.1}, {"sensors": {"duration_s": 1.5}}
    assert (
        0.1 < simulate("synchronous-6kw", fault, load={"torque_pu": 0.7}, **keys).attrs["fault_stall_s"] < 1.5
    )
    assert math.isnan(
        simulate("synchronous-6kw", fault, load={"torque_pu": 0.02}, **keys).attrs["fault_stall_s"]
    )
    fault, keys = {"kind": "open-phase", "phase": "a"}, {"sensors": {"channels": ["speed"]}}
    run = simulate("induction-5hp", fault, load={"torque_pu": 2.5}, **keys)
    assert run.attrs["fault_stall_s"] == 0
    assert abs(run["speed"].mean()) < 1


def test_a_pole_slip_without_a_fault_is_an_error():
    keys = {"supply": {"kind": "averaged", "frequency_hz": 25}, "sensors": {"duration_s": 1}}
    with pytest.raises(InputError, match=r"Recording 0 .* slips a pole without a fault"):
        simulate("synchronous-6kw", changes=[{"start_s": 0.1, "frequency_hz": 50}], **keys)
    with pytest.raises(InputError, match="can't carry its load after a change"):
        simulate("synchronous-6kw", changes=[{"start_s": 0.9, "torque_pu": 5}], **keys)


@pytest.mark.parametrize(
    ("name", "supply"),
    [("induction-5hp", {"dead_time_s": 4e-6, "frequency_hz": 30}), ("synchronous-6kw", {"frequency_hz": 14})],
)
def test_hunting_under_plain_vf_is_an_error_that_damping_mends(name, supply):
    """The synchronous machine begins all but exactly steady, and shows its instability only in time."""
    keys = {"load": {"torque_pu": 0.05}, "sensors": {"channels": ["speed"], "duration_s": 10}}
    with pytest.raises(InputError, match=r"Recording 0 .* hunting while healthy.*damping_pu"):
        simulate(name, supply={"kind": "averaged", **supply}, **keys)
    speed = simulate(name, supply={"kind": "averaged", "damping_pu": 0.05, **supply}, **keys)["speed"]
    assert speed.std() < 0.005 * speed.mean()


def test_a_runaway_is_an_error():
    fault = [{"kind": "open-phase", "phase": phase, "start_s": 0} for phase in "ab"]
    with pytest.raises(InputError, match=r"Recording 0 .* diverges or runs away"):
        simulate("induction-5hp", fault, load={"torque_pu": -1}, sensors={"duration_s": 3})


PHASE, START = st.sampled_from("abc"), st.none() | st.floats(0, 0.03)
OHMS = st.just(0) | st.floats(-4, 6).map(lambda exponent: 10**exponent)


def faults(**keys):
    keys = {key: st.just(value) if isinstance(value, str) else value for key, value in keys.items()}
    return st.fixed_dictionaries(keys | {"start_s": START, "duration_s": st.none() | st.floats(0.001, 0.02)})


@given(
    name=st.sampled_from(list(MACHINES)),
    connection=st.sampled_from(["star", "star-grounded", "delta"]),
    kind=st.sampled_from(["mains", "averaged", "pwm"]),
    seed=st.integers(0, 999),
    fault=st.lists(
        faults(kind="inter-turn", phase=PHASE, fraction=st.floats(0.001, 0.3), resistance_ohm=OHMS)
        | faults(kind="open-phase", phase=PHASE)
        | faults(kind="high-resistance-joint", phase=PHASE, resistance_ohm=OHMS)
        | faults(kind="phase-to-phase", phases=st.just("ab"), resistance_ohm=OHMS.filter(bool))
        | faults(kind="phase-to-neutral", phase=PHASE, resistance_ohm=OHMS.filter(bool)),
        min_size=1,
        max_size=3,
    ),
)
def test_random_machines_and_faults_stay_finite(name, connection, kind, seed, fault):
    if any(entry["kind"] == "phase-to-neutral" for entry in fault):
        connection = connection.replace("delta", "star")
    supply = {"kind": kind, "resistance_ohm": [0, 0.02], "inductance_h": [0, 1e-4]}
    recipe = {"machine": {"preset": name, "connection": connection, "spread": 0.3, "asymmetry": 0.02}}
    recipe |= {"supply": supply, "load": {"angle_deg": 10} if "synchronous" in name else HELD}
    recipe |= {"sensors": {"channels": ALL, "duration_s": 0.05}, "classes": [{"label": "x", "fault": fault}]}
    signals = simulate_dataset(load_recipe(recipe, recordings=8, seed=seed), jobs=1).signals
    assert np.isfinite(signals).all()
    assert np.abs(signals[:, :3]).max() < 1e5
