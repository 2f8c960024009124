"""Steady states against the textbook's closed forms, within 0.2% where those are exact."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from scipy.linalg import expm

from statorbench.simulator import estimate_circuit, load_recipe, simulate

V, W = 400 * math.sqrt(2 / 3), 100 * math.pi
EXACT = 0.002
SENSORS = {"channels": ["va", "vb", "vc", "ia", "ib", "ic", "i_fault", "torque", "speed"]}
AT_ZERO = {"start_angle_deg": 0}
HELD, SLIP = {"speed_rpm": 1450}, 1 / 30
ALL_OPEN = [{"kind": "open-phase", "phase": phase} for phase in "abc"]


@pytest.mark.parametrize("pole_pairs", [1, 2, 3])
@pytest.mark.parametrize("supply", ["mains", "averaged"])
def test_healthy_induction_machine(bench, pole_pairs, supply):
    machine = bench.preset("induction-5hp", pole_pairs)
    load = {"speed_rpm": 2900 / pole_pairs}
    run = simulate(machine, supply={"kind": supply, **AT_ZERO}, load=load, sensors=SENSORS)
    found, current = bench.phasors(run), V / bench.impedance(machine, SLIP)
    assert (found.va, found.vb) == approx((V, V * np.exp(-2j * np.pi / 3)), rel=EXACT)
    assert found.positive == approx(current, rel=EXACT)
    air_gap_power = 1.5 * ((V * current.conjugate()).real - 1.405 * abs(current) ** 2)
    assert run["torque"].mean() == approx(air_gap_power * pole_pairs / W, rel=EXACT)
    assert run["speed"].mean() == approx(load["speed_rpm"] * math.pi / 30)


@pytest.mark.parametrize("pole_pairs", [1, 2, 3])
def test_a_free_shaft_runs_at_the_slip_that_carries_its_load(bench, pole_pairs):
    machine = bench.preset("induction-5hp", pole_pairs)
    run = simulate(machine, load={"torque_pu": 0.8}, supply=AT_ZERO, sensors=SENSORS)
    slip = 1 - run["speed"].astype(float).mean() * pole_pairs / W
    assert run["torque"].mean() == approx(0.8 * 3730 / (machine["rated_speed_rpm"] * math.pi / 30), rel=EXACT)
    assert bench.phasors(run).positive == approx(V / bench.impedance(machine, slip), rel=EXACT)


@pytest.mark.parametrize("name", ["induction-5hp", "synchronous-6kw"])
@pytest.mark.parametrize("fraction", [1 / 180, 5 / 180, 0.4])
@pytest.mark.parametrize("resistance", [0, 0.1, 2, 30, 1000])
def test_inter_turn_short(bench, name, fraction, resistance):
    machine = bench.preset(name)
    keys = {"supply": AT_ZERO, "load": HELD if "induction" in name else {"angle_deg": 20}, "sensors": SENSORS}
    fault = {"kind": "inter-turn", "phase": "a", "fraction": fraction, "resistance_ohm": resistance}
    faulty, healthy = (
        bench.phasors(simulate(machine, fault, **keys)),
        bench.phasors(simulate(machine, **keys)),
    )
    c = SimpleNamespace(**machine["circuit"])
    current = fraction * V / (resistance + fraction * (1 - 2 * fraction / 3) * (c.rs_ohm + 1j * W * c.lls_h))
    close = {"rel": EXACT, "abs": 1e-6 * machine["rated_current_a"]}
    assert faulty.i_fault == approx(current, **close)
    assert faulty.negative == approx(fraction * current / 3, **close)
    assert faulty.positive - healthy.positive == approx(fraction * current / 3, **close)


@pytest.mark.parametrize(("phase", "degrees"), [("b", 120), ("c", 240)])
def test_moving_the_short_turns_the_negative_sequence(bench, phase, degrees):
    def negative(where):
        fault = {"kind": "inter-turn", "phase": where, "turns": 3, "inductance_h": 1e-4}
        return bench.phasors(simulate("induction-5hp", fault, supply=AT_ZERO, load=HELD)).negative

    mu = 3 / 180
    in_a = mu**2 * V / 3 / (1e-4j * W + mu * (1 - 2 * mu / 3) * (1.405 + 0.005839j * W))
    assert negative(phase) == approx(in_a * np.exp(1j * math.radians(degrees)), rel=EXACT)


def test_open_phase(bench):
    machine = bench.preset("induction-5hp")
    found = bench.phasors(simulate(machine, ALL_OPEN[0], supply=AT_ZERO, load=HELD, sensors=SENSORS))
    forward, backward = bench.impedance(machine, SLIP), bench.impedance(machine, 2 - SLIP)
    assert found.ia == 0
    assert abs(found.ib) == approx(math.sqrt(3) * V / abs(forward + backward), rel=EXACT)
    assert found.va == approx(1.5 * V * (forward - backward) / (forward + backward) - V / 2, rel=EXACT)


def test_unbalance_harmonics_and_source_impedance(bench):
    machine = bench.preset("induction-5hp")
    supply = {
        "unbalance": 0.02,
        "unbalance_angle_deg": 40,
        "harmonics": {3: 0.01, 5: 0.03, 7: 0.02},
        **AT_ZERO,
    }
    run = simulate(
        machine, supply=supply | {"resistance_ohm": 0.5, "inductance_h": 0.002}, load=HELD, sensors=SENSORS
    )

    def total(slip, hz=50):
        return bench.impedance(machine, slip, hz) + 0.5 + 2j * math.pi * hz * 0.002

    found = bench.phasors(run)
    assert found.positive == approx(V / total(SLIP), rel=EXACT)
    assert found.negative == approx(0.02 * V * np.exp(1j * math.radians(40)) / total(2 - SLIP), rel=EXACT)
    source = V * (1 + 0.02 * np.exp(1j * math.radians(40)))
    assert source - found.va == approx((0.5 + 0.002j * W) * found.ia, rel=EXACT)
    assert bench.phasors(run, 250).negative == approx(0.03 * V / total(1 + (1 - SLIP) / 5, 250), rel=EXACT)
    assert bench.phasors(run, 350).positive == approx(0.02 * V / total(1 - (1 - SLIP) / 7, 350), rel=EXACT)
    assert (bench.phasors(run, 150).va, bench.phasors(run, 150).ia) == approx((0.01 * V, 0), abs=1e-4)


def test_a_grounded_star_carries_zero_sequence_current(bench):
    machine = bench.preset("induction-5hp") | {"connection": "star-grounded"}
    run = simulate(machine, supply={"harmonics": {3: 0.02}, **AT_ZERO}, sensors={"channels": ["i0"]})
    assert bench.phasors(run, 150).i0 == approx(0.02 * V / (1.405 + 3j * W * 0.005839), rel=EXACT)


def test_a_delta_draws_three_times_the_line_current_of_a_star(bench):
    machine = bench.preset("induction-5hp") | {"connection": "delta"}
    found = bench.phasors(simulate(machine, supply=AT_ZERO, load=HELD))
    assert found.positive == approx(3 * V / bench.impedance(machine, SLIP), rel=EXACT)


def test_broken_bars_put_a_line_at_one_minus_twice_the_slip(bench):
    def spectrum(bars):
        fault = {"kind": "broken-bars", "bars": bars} if bars else ()
        run = simulate("induction-5hp", fault, load={"speed_rpm": 1440}, sensors={"duration_s": 1})
        return np.abs(np.fft.rfft(run["ia"].to_numpy(float)))

    broken = spectrum(2)
    assert list(np.argsort(broken)[-2:]) == [46, 50]
    assert broken[46] / broken[50] == approx(2 / 28, rel=0.3)  # the rule of thumb: the share of broken bars
    assert spectrum(0)[46] < 1e-4 * broken[46]


@pytest.mark.parametrize("pole_pairs", [1, 2, 3])
@pytest.mark.parametrize("degrees", [-25, 10, 35])
def test_steady_synchronous_machine(bench, pole_pairs, degrees):
    machine, delta = bench.preset("synchronous-6kw", pole_pairs), math.radians(degrees)
    c, e = SimpleNamespace(**machine["circuit"]), 1.3 * V
    xd, xq = W * (c.lmd_h + c.lls_h), W * (c.lmq_h + c.lls_h)
    i_d, i_q = np.linalg.solve(
        [[c.rs_ohm, -xq], [xd, c.rs_ohm]], [-V * math.sin(delta), V * math.cos(delta) - e]
    )
    torque = 1.5 * pole_pairs / W * (e + (xd - xq) * i_d) * i_q
    free = {"torque_pu": torque / (6500 * pole_pairs / W)}
    sensors = {"channels": ["id", "iq", "torque", "i_field", "speed"]}
    for load in ({"angle_deg": degrees}, free):
        mean = simulate(machine, supply={"excitation_pu": 1.3}, load=load, sensors=sensors).mean()
        assert complex(mean["id"], mean["iq"]) == approx(complex(i_d, i_q), rel=EXACT)
        assert list(mean[2:]) == approx([torque, 1.3 * 5, W / pole_pairs], rel=EXACT)


def reactances(machine):
    c = SimpleNamespace(**machine["circuit"])
    return SimpleNamespace(
        d=W * (c.lls_h + c.lmd_h),
        q=W * (c.lls_h + c.lmq_h),
        d2=W * (c.lls_h + 1 / (1 / c.lmd_h + 1 / c.llfd_h + 1 / c.llkd_h)),
        q2=W * (c.lls_h + 1 / (1 / c.lmq_h + 1 / c.llkq_h)),
        zero=W * c.lls_h,
    )


def with_low_resistance(machine, divisor):
    circuit = {key: value / divisor if "ohm" in key else value for key, value in machine["circuit"].items()}
    return machine | {"circuit": circuit}


def test_sustained_three_phase_short(bench):
    machine = bench.preset("synchronous-6kw")
    shorts = [{"kind": "phase-to-neutral", "phase": phase} for phase in "abc"]
    x, r = reactances(machine), machine["circuit"]["rs_ohm"]
    expected = V * math.hypot(x.q, r) / (r**2 + x.d * x.q)
    run = simulate(machine, supply={"voltage_v": 0}, load={"angle_deg": 0})
    assert abs(bench.phasors(run).ia) == approx(expected, rel=EXACT)
    run = simulate(machine, [*ALL_OPEN, *shorts], load={"angle_deg": 0}, sensors=SENSORS)
    assert run["torque"].mean() == approx(-1.5 * r * expected**2 / (W / 2), rel=EXACT)


@pytest.mark.parametrize(("divisor", "tolerance"), [(1, 0.01), (30, EXACT)])
def test_sustained_unsymmetrical_shorts(bench, divisor, tolerance):
    """These two closed forms neglect resistance."""
    machine = with_low_resistance(bench.preset("synchronous-6kw"), divisor)
    x = reactances(machine)

    def current(short):
        keys = {"load": {"angle_deg": 0}, "sensors": SENSORS, "simulation": {"settle_s": divisor / 2}}
        return abs(bench.phasors(simulate(machine, [*ALL_OPEN, short], **keys)).i_fault)

    line_to_line = math.sqrt(3) * V / (x.d + math.sqrt(x.d2 * x.q2))
    assert current({"kind": "phase-to-phase", "phases": "bc"}) == approx(line_to_line, rel=tolerance)
    x2 = math.sqrt((x.d2 + x.zero / 2) * (x.q2 + x.zero / 2)) - x.zero / 2
    assert current({"kind": "phase-to-neutral", "phase": "a"}) == approx(
        3 * V / (x.d + x2 + x.zero), rel=tolerance
    )


def test_the_envelope_of_a_sudden_short(bench):
    """At low resistance, and with the exact time constants of the coupled field and damper."""
    machine = with_low_resistance(bench.preset("synchronous-6kw"), 100)
    c, x = SimpleNamespace(**machine["circuit"]), reactances(machine)
    shorts = [{"kind": "phase-to-phase", "phases": pair, "start_s": 0} for pair in ("ab", "bc")]
    # i_fault is the sum over both bridges, ia - ic.
    sensors = {"channels": ["i_fault"], "duration_s": 1}
    run = simulate(machine, [*ALL_OPEN, *shorts], load={"angle_deg": 0}, sensors=sensors)
    rotor = np.diag([c.llfd_h, c.llkd_h]) + 1 / (1 / c.lmd_h + 1 / c.lls_h)
    steady = np.array([V / (W * c.lmd_h), 0])
    first = np.linalg.solve(rotor, (np.diag([c.llfd_h, c.llkd_h]) + c.lmd_h) @ steady)
    rates = np.linalg.solve(rotor, np.diag([c.rfd_ohm, c.rkd_ohm]))
    assert first.sum() * W * c.lmd_h / x.d == approx(V / x.d2)
    for start in (0, 0.2, 0.9):
        envelope = (steady + expm(-rates * (start + 0.01)) @ (first - steady)).sum() * W * c.lmd_h / x.d
        cycle = run.iloc[round(start * 1e4) :][:200]
        assert abs(bench.phasors(cycle).i_fault) / math.sqrt(3) == approx(envelope, rel=0.01)


@pytest.mark.parametrize("name", ["induction-560w", "induction-3kw"])
@pytest.mark.parametrize("connection", ["star", "delta"])
def test_an_estimated_circuit_meets_its_nameplate(name, connection):
    keys = {"preset": name, "connection": connection}
    machine = load_recipe({"machine": keys, "classes": [{"label": "healthy"}]}).machine
    run = simulate(keys, load={"torque_pu": 1}, sensors=SENSORS)
    assert run["ia"].std(ddof=0) == approx(machine.rated_current_a, rel=EXACT)
    assert run["speed"].mean() * 30 / math.pi == approx(machine.rated_speed_rpm, abs=0.1)
    assert min(estimate_circuit(machine).values()) > 0
