import tomllib
from types import SimpleNamespace

import numpy as np
import pytest

from statorbench.simulator import MACHINES


def preset(name, pole_pairs=2, **circuit):
    """A preset's keys, with another number of poles or other circuit values."""
    machine = tomllib.loads(MACHINES[name].read_text())["machine"]
    machine["rated_speed_rpm"] *= 2 / pole_pairs
    machine["circuit"] |= circuit
    return machine


def impedance(machine, slip, hz=50):
    """The induction machine's T circuit."""
    c, w = SimpleNamespace(**machine["circuit"]), 2 * np.pi * hz
    rotor = slip / (c.rr_ohm + 1j * w * c.llr_h * slip)
    return c.rs_ohm + 1j * w * c.lls_h + 1 / (rotor + 1 / (1j * w * c.lm_h))


def phasors(frame, hz=50):
    """Each channel's phasor over whole cycles, and the currents' sequences."""
    turning = np.exp(-2j * np.pi * hz * frame.index.to_numpy())
    found = {name: 2 * np.mean(frame[name].to_numpy(float) * turning) for name in frame}
    if {"ia", "ib", "ic"} <= set(found):
        currents, axes = (
            np.array([found["ia"], found["ib"], found["ic"]]),
            np.exp(2j * np.pi / 3 * np.arange(3)),
        )
        found |= {"positive": currents @ axes / 3, "negative": currents @ axes.conj() / 3}
    return SimpleNamespace(**found)


@pytest.fixture(scope="session")
def bench():
    """Textbook helpers that the simulator's tests share."""
    return SimpleNamespace(preset=preset, impedance=impedance, phasors=phasors)
