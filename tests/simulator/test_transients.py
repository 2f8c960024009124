"""Transients against solvers that share no code with the engine: SciPy, on two sets of equations, and motulator."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import null_space

from statorbench.simulator import load_recipe, simulate
from statorbench.simulator.batch import prepare_batch
from statorbench.simulator.kernel.calling import run_kernel
from statorbench.simulator.plan import make_plan

V, W = 400 * math.sqrt(2 / 3), 100 * math.pi
AXES = 2 * np.pi / 3 * np.arange(3)
CURRENTS = ["ia", "ib", "ic"]
ONSET, LINE_OHM, LINE_H = 0.0123, 0.2, 0.001


def error(found, expected):
    return np.abs(np.asarray(found) - expected).max() / np.abs(expected).max()


def dq_model(machine, line_ohm=0.0, line_h=0.0):
    """The textbook's matrices for the currents d, q, field, d cage and q cage."""
    c = SimpleNamespace(**machine["circuit"])
    if machine["kind"] == "induction":  # with a field winding too large to carry current
        lmd, lmq, r, leakage = c.lm_h, c.lm_h, [1e3, c.rr_ohm, c.rr_ohm], [1e4, c.llr_h, c.llr_h]
    else:
        lmd, lmq, r, leakage = (
            c.lmd_h,
            c.lmq_h,
            [c.rfd_ohm, c.rkd_ohm, c.rkq_ohm],
            [c.llfd_h, c.llkd_h, c.llkq_h],
        )
    d, q = np.array([1, 0, 1, 1, 0]), np.array([0, 1, 0, 0, 1])
    inductance = np.diag([c.lls_h + line_h] * 2 + leakage) + lmd * np.outer(d, d) + lmq * np.outer(q, q)
    field = 1.3 * V / (W * lmd) if machine["kind"] == "synchronous" else 0
    p = round(3000 / machine["rated_speed_rpm"])
    return SimpleNamespace(
        r=np.array([c.rs_ohm + line_ohm] * 2 + r),
        l=inductance,
        lmd=lmd,
        lmq=lmq,
        leakage=leakage,
        field=field,
        p=p,
        c=c,
    )


@pytest.mark.parametrize("pole_pairs", [1, 2, 3])
@pytest.mark.parametrize("name", ["induction-5hp", "synchronous-6kw"])
def test_a_start_from_rest_follows_the_dq0_equations(bench, name, pole_pairs):
    machine = bench.preset(name, pole_pairs)
    m, inverse = dq_model(machine), np.linalg.inv(dq_model(machine).l)

    def slope(t, y):
        psi, omega, theta = y[:5], y[5], y[6]
        i = inverse @ psi
        v = [V * math.cos(W * t - theta) + omega * psi[1], V * math.sin(W * t - theta) - omega * psi[0]]
        torque = 1.5 * m.p * (psi[0] * i[1] - psi[1] * i[0])
        return [*([*v, m.r[2] * m.field, 0, 0] - m.r * i), m.p * torque / m.c.inertia_kgm2, omega]

    supply = {"start_angle_deg": 0} | ({"excitation_pu": 1.3} if m.field else {})
    sensors = {"channels": [*CURRENTS, "speed"], "duration_s": 0.25}
    run = simulate(machine, supply=supply, sensors=sensors, simulation={"start": "rest"})
    start = [*m.l @ [0, 0, m.field, 0, 0], 0, -math.pi / 2]
    y = solve_ivp(slope, (0, 0.25), start, "DOP853", run.index, rtol=1e-8, atol=1e-9).y
    i_d, i_q = (inverse @ y[:5])[:2]
    assert error(run[CURRENTS].T, ((i_d + 1j * i_q) * np.exp(1j * (y[6] - AXES[:, None]))).real) < 0.005
    assert error(run["speed"], y[5] / m.p) < 0.005


def test_a_start_on_the_inverter_follows_motulator(bench):
    model = pytest.importorskip("motulator.drive.model")
    from motulator.drive.utils import InductionMachinePars

    class OpenLoop:
        def __call__(self, drive):
            middle = drive.t0 + 1.5e-4  # of the period in which these duties act
            return 1e-4, 0.5 + V * np.cos(W * middle - W * 1e-4 - AXES) / 700

        def post_process(self):
            pass

    gamma = 0.178039 / 0.1722
    parameters = InductionMachinePars(2, 1.405, gamma**2 * 1.395, 0.005839 * gamma * (1 + gamma), 0.178039)
    drive = model.Drive(
        model.VoltageSourceConverter(700),
        model.InductionMachine(parameters),
        model.StiffMechanicalSystem(0.0131),
    )
    model.Simulation(drive, OpenLoop()).simulate(0.1502)
    run = simulate(
        "induction-5hp",
        supply={"kind": "averaged", "start_angle_deg": 0},
        sensors={"channels": ["ia", "speed", "torque"], "duration_s": 0.15},
        simulation={"start": "rest"},
    )
    theirs = {
        "ia": drive.machine.data.i_ss.real,
        "speed": drive.mechanics.data.w_M,
        "torque": drive.machine.data.tau_M,
    }
    for name, values in theirs.items():  # motulator switches on one period late
        assert error(run[name], np.interp(run.index + 1e-4, drive.machine.data.t, values)) < 0.005


class Meshes:
    """The machine in phase variables, with loop currents from the null space of the incidence matrix."""

    def __init__(self, m, connection, faults, on):
        self.m, by_kind = m, {fault["kind"]: fault for fault in faults}
        turn, acting = by_kind.get("inter-turn"), by_kind if on else {}
        branches = {}  # name: from, to, resistance, leakage, share of the turns, axis
        for k, phase in enumerate("abc"):
            joint = acting.get("high-resistance-joint", {})
            extra = joint["resistance_ohm"] if joint.get("phase") == phase else 0
            mu, end = turn["fraction"] if turn and turn["phase"] == phase else 0.5, "abc"[(k + 1) % 3]
            branches[f"line {phase}"] = ("n", phase, LINE_OHM + extra, LINE_H, 0, 0)
            for ends, n in (
                ((phase, f"tap {phase}"), mu),
                ((f"tap {phase}", end if connection == "delta" else "*"), 1 - mu),
            ):
                branches[ends] = (*ends, n * m.c.rs_ohm, n * m.c.lls_h, n, AXES[k])
        branches["ground"] = ("*", "n", 0, 0, 0, 0)
        cut = {"ground"} if connection != "star-grounded" else set()
        for kind, fault in by_kind.items():
            phase = fault.get("phase")
            ends = {
                "inter-turn": (phase, f"tap {phase}"),
                "phase-to-neutral": (phase, "*"),
                "phase-to-phase": fault.get("phases"),
            }
            if kind in ends:
                branches[kind] = (*ends[kind], fault["resistance_ohm"], 0, 0, 0)
                cut |= set() if on else {kind}
            cut |= {f"line {phase}"} if on and kind == "open-phase" else set()
        nodes = {node for branch in branches.values() for node in branch[:2]}
        rows = [
            [(b[0] == node) - (b[1] == node) for b in branches.values()] + [0] * 3 for node in sorted(nodes)
        ]
        self.names = [*branches, "field", "d", "q"]
        cut |= {"field"} if "field-open" in acting or not m.field else set()
        self.c = null_space(
            np.array(rows + [[name == gone for name in self.names] for gone in sorted(cut)], float)
        )
        r, leakage, self.n, self.axis = np.array([branch[2:] for branch in branches.values()]).T
        self.r, self.leakage = np.r_[r, 2 / 3 * m.r[2:]], np.r_[leakage, 2 / 3 * np.array(m.leakage)]
        if bars := acting.get("broken-bars", {}).get("bars"):
            self.r[-2] *= 1 + 2 * bars / (28 - 3 * bars)
        self.field_volts = m.r[2] * m.field * acting.get("field-step", {}).get("factor", 1)
        self.lines = [self.names.index(f"line {phase}") for phase in "abc"]

    def matrices(self, theta):
        d = np.concatenate([self.n * np.cos(theta - self.axis), [1, 1, 0]])
        q = np.concatenate([-self.n * np.sin(theta - self.axis), [0, 0, 1]])
        return (
            d,
            q,
            np.diag(self.leakage) + 2 / 3 * (self.m.lmd * np.outer(d, d) + self.m.lmq * np.outer(q, q)),
        )

    def currents(self, y):
        d, q, inductance = self.matrices(y[-1])
        i = self.c @ np.linalg.solve(self.c.T @ inductance @ self.c, y[:-2])
        psi_d, psi_q = 2 / 3 * self.m.lmd * d @ i, 2 / 3 * self.m.lmq * q @ i
        return i, self.m.p * (psi_d * q[:-3] - psi_q * d[:-3]) @ i[:-3]

    def run(self, i, omega, theta, load, times):
        def slope(t, y):
            (i, torque), e = self.currents(y), np.zeros(len(self.r))
            e[self.lines], e[-3] = V * np.cos(W * t - AXES), self.field_volts
            return [*self.c.T @ (e - self.r * i), self.m.p * (torque - load) / self.m.c.inertia_kgm2, y[-2]]

        start = [*self.c.T @ self.matrices(theta)[2] @ i, omega, theta]
        y = solve_ivp(slope, times[[0, -1]], start, "LSODA", times, rtol=1e-8, atol=1e-10).y
        i, torque = map(np.array, zip(*map(self.currents, y.T), strict=True))
        return i, torque, y[-2], y[-1]


STATOR_FAULTS = [
    [{"kind": "inter-turn", "phase": "b", "fraction": 0.03, "resistance_ohm": 0}],
    [{"kind": "inter-turn", "phase": "a", "fraction": 0.3, "resistance_ohm": 20}],
    [{"kind": "open-phase", "phase": "b"}],
    [{"kind": "phase-to-phase", "phases": "ca", "resistance_ohm": 10}],
    [{"kind": "phase-to-phase", "phases": "ab", "resistance_ohm": 300}],
    [{"kind": "high-resistance-joint", "phase": "c", "resistance_ohm": 3}],
    [
        {"kind": "open-phase", "phase": "a"},
        {"kind": "inter-turn", "phase": "c", "fraction": 0.1, "resistance_ohm": 1},
    ],
]
TO_NEUTRAL = [{"kind": "phase-to-neutral", "phase": "a", "resistance_ohm": 10}]
CASES = [
    *(
        (name, "star", faults)
        for name in ("induction-5hp", "synchronous-6kw")
        for faults in [*STATOR_FAULTS, TO_NEUTRAL]
    ),
    *(("induction-5hp", "delta", STATOR_FAULTS[k]) for k in (0, 2)),
    *(("synchronous-6kw", "delta", STATOR_FAULTS[k]) for k in (1, 3)),
    # Loops whose time constant is near the step, which are the hardest for it.
    *(
        ("synchronous-6kw", "delta", [STATOR_FAULTS[3][0] | {"resistance_ohm": ohms}])
        for ohms in (50, 150, 1000)
    ),
    ("induction-5hp", "star-grounded", STATOR_FAULTS[2]),
    ("synchronous-6kw", "star-grounded", TO_NEUTRAL),
    ("synchronous-6kw", "star", [{"kind": "field-open"}]),
    ("synchronous-6kw", "star", [{"kind": "field-step", "factor": 0.6}]),
]


@pytest.mark.parametrize(("name", "connection", "faults"), CASES)
def test_a_faults_transient_follows_a_stiff_solver(bench, name, connection, faults):
    machine, delta = bench.preset(name) | {"connection": connection}, connection == "delta"
    # One winding's view: in a delta it has the line voltage, and three times the line's impedance.
    ratio, voltage = (3, V * math.sqrt(3) * np.exp(1j * math.pi / 6)) if delta else (1, V)
    m = dq_model(machine, ratio * LINE_OHM, ratio * LINE_H)
    m.field *= abs(voltage) / V
    slip, theta = (0, np.angle(voltage) - math.pi / 2 - 0.3) if m.field else (0.025, 0)
    spin = np.zeros((5, 5))
    spin[[0, 1, 3, 4], [1, 0, 4, 3]] = W * np.array([-1, 1, -slip, slip])
    v = voltage * np.exp(-1j * theta)
    dq = np.linalg.solve(np.diag(m.r) + spin @ m.l, [v.real, v.imag, m.r[2] * m.field, 0, 0])
    load = 1.5 * m.p * ((m.l @ dq)[0] * dq[1] - (m.l @ dq)[1] * dq[0])

    healthy, faulty = (Meshes(m, connection, faults, on) for on in (False, True))
    i = np.r_[(complex(*dq[:2]) * np.exp(1j * (theta - healthy.axis))).real * (healthy.n > 0), 1.5 * dq[2:]]
    windings = i[np.array(healthy.lines) + 1]
    i[healthy.lines] = windings - np.roll(windings, 1) if delta else windings
    before = healthy.run(i, W * (1 - slip), theta, load, np.array([0, ONSET]))
    times = ONSET + np.arange(400) * 1e-4
    i, torque, omega, _ = faulty.run(before[0][-1], before[2][-1], before[3][-1], load, times)

    supply = {"start_angle_deg": 0, "resistance_ohm": LINE_OHM, "inductance_h": LINE_H}
    channels = [*CURRENTS, "i_fault", "torque", "speed", *["i_field"] * bool(m.field)]
    run = simulate(
        machine,
        [fault | {"start_s": ONSET} for fault in faults],
        supply=supply | ({"excitation_pu": 1.3} if m.field else {}),
        load={"torque_pu": load / machine["rated_power_w"] * machine["rated_speed_rpm"] * math.pi / 30},
        sensors={"channels": channels, "duration_s": ONSET + 0.04},
    ).iloc[-399:]
    assert error(run[CURRENTS], i[1:, faulty.lines]) < 0.01
    assert error(run["torque"], torque[1:]) < 0.01
    assert error(run["speed"], omega[1:] / m.p) < 0.001
    if faults[-1]["kind"] in faulty.names:
        assert error(run["i_fault"], i[1:, faulty.names.index(faults[-1]["kind"])]) < 0.01
    if m.field:
        assert np.abs(run["i_field"] - i[1:, -3] / 1.5 / m.field * 6.5).max() < 0.01 * 6.5


def test_broken_bars_follow_a_stiff_solver(bench):
    """From rest, so that the rotor stands at the angle that was drawn for it."""
    machine, fault = bench.preset("induction-5hp"), {"kind": "broken-bars", "bars": 3}
    keys = {
        "supply": {"start_angle_deg": 0, "resistance_ohm": LINE_OHM, "inductance_h": LINE_H},
        "sensors": {"duration_s": 0.06},
        "simulation": {"start": "rest"},
    }
    recipe = load_recipe({"machine": machine, "classes": [{"label": "x", "fault": fault}], **keys})
    rotor = prepare_batch(recipe, make_plan(recipe), np.arange(1)).rows["machine"][0]
    meshes, run = Meshes(dq_model(machine), "star", [fault], on=True), simulate(machine, fault, **keys)
    i = meshes.run(
        np.zeros(len(meshes.r)), 0, math.atan2(rotor["sin"], rotor["cos"]), 0, run.index.to_numpy()
    )[0]
    assert error(run, i[:, meshes.lines]) < 0.01


@pytest.mark.parametrize("name", ["induction-5hp", "synchronous-6kw"])
@pytest.mark.parametrize("faults", [[], *(STATOR_FAULTS[k] for k in (0, 3, 6))])
def test_energy_balances(bench, name, faults):
    """The first 50 ms after a fault, or after switching on, read from the kernel's state step by step."""
    machine = bench.preset(name)
    m = dq_model(machine)
    recipe = load_recipe(
        {
            "machine": machine,
            "supply": {"resistance_ohm": LINE_OHM, "inductance_h": LINE_H},
            "load": {"torque_pu": 0.4 if faults else 0},
            "simulation": {"start": "steady" if faults else "rest"},
            "classes": [{"label": "x", "fault": faults}],
        }
    )
    plan = make_plan(recipe)
    rows, states = prepare_batch(recipe, plan, np.arange(1)).rows, []
    for _ in range(500):
        run_kernel(plan, rows, settle_steps=1)
        states.append(rows.copy())
    states = np.concatenate(states[2:])
    state, loops = states["machine"], states["stage"]["loops"]
    rotor, stator, speed = loops["x"][:, :3], loops["x"][:, 3:], state["omega"] / m.p
    leakage = 1 / loops["inverse_l"][0, 3:].clip(1)
    supplied = sum(states["drive"][f"e_{phase}"] * state[f"i_{phase}"] for phase in "abc")
    supplied += 1.5 * states["stage"]["targets"]["field_volt_seconds"] / plan.step_s * rotor[:, 0]
    spent = stator**2 @ (1 - leakage) / plan.step_s + 1.5 * rotor**2 @ m.r[2:] + state["load"] * speed
    stored = 0.75 * (state["psi_d"] ** 2 / m.lmd + state["psi_q"] ** 2 / m.lmq + rotor**2 @ m.leakage)
    stored += 0.5 * (stator**2 @ leakage + m.c.inertia_kgm2 * speed**2)
    supplied, spent = (np.trapezoid(power, dx=plan.step_s) for power in (supplied, spent))
    assert spent + stored[-1] - stored[0] == pytest.approx(supplied, rel=0.001)


@pytest.mark.parametrize("name", ["induction-5hp", "synchronous-6kw"])
def test_halving_the_step_quarters_the_error(name):
    def currents(step_s):
        fault = {"kind": "inter-turn", "phase": "a", "fraction": 0.2, "resistance_ohm": 1, "start_s": 0.02}
        sensors = {"sample_rate_hz": 2500, "duration_s": 0.1}
        return simulate(
            name, fault, sensors=sensors, simulation={"start": "rest", "step_s": step_s}
        ).to_numpy()

    coarse, medium, fine = (error(currents(step_s), currents(5e-6)) for step_s in (4e-4, 2e-4, 1e-4))
    assert [coarse / medium, medium / fine] == pytest.approx([4, 4], rel=0.1)
