"""The two effects that a calibrated recipe needs of the simulator, against closed forms."""

import numpy as np
import pytest

from statorbench import simulator
from statorbench.recordings.phasors import symmetrical_components


def sequences(frame):
    return symmetrical_components(frame.to_numpy().T.astype(float), 50.0, 10_000)


@pytest.mark.parametrize("axis_deg", [-30, 20])
def test_a_section_off_its_phases_axis(axis_deg):
    mu, r_f, slip, w = 0.2, 0.5, 0.02, 100 * np.pi
    circuit = {"rs_ohm": 1.5, "lls_h": 0.007, "rr_ohm": 1.3, "llr_h": 0.008, "lm_h": 0.16}
    z_s, turn = 1.5 + 0.007j * w, np.exp(1j * np.radians(axis_deg))
    z_p, z_n = (1 / (1 / (0.16j * w) + 1 / (1.3 / s + 0.008j * w)) for s in (slip, 2 - slip))
    # The positive and the negative sequence, and the fault's loop, in I+, I- and I_f.
    matrix = [
        [z_s + z_p, 0, -mu / 3 * (z_s + z_p * turn)],
        [0, z_s + z_n, -mu / 3 * (z_s + z_n / turn)],
        [z_s + z_p / turn, z_s + z_n * turn, -z_s - r_f / mu - mu / 3 * (z_p + z_n)],
    ]
    positive, negative, _ = np.linalg.solve(matrix, [400 * np.sqrt(2 / 3), 0, 0])

    fault = {"kind": "inter-turn", "phase": "a", "fraction": mu, "resistance_ohm": r_f, "axis_deg": axis_deg}
    machine = {"preset": "induction-3kw", "circuit": circuit}
    found = sequences(simulator.simulate(machine, fault, load={"speed_rpm": 1500 * (1 - slip)}))
    assert abs(found.positive) == pytest.approx(abs(positive), rel=2e-3)
    assert found.unbalance == pytest.approx(negative / positive, rel=2e-3)


def test_common_mode_is_zero_sequence_alone():
    found = sequences(simulator.simulate("induction-3kw", sensors={"common_mode": 0.05}))
    assert abs(found.zero / found.positive) == pytest.approx(0.05, rel=1e-3)
    assert abs(found.unbalance) < 1e-4
