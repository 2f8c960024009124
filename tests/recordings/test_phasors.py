import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statorbench.recordings.phasors import estimate_frequency, symmetrical_components


@given(st.floats(10, 300), st.floats(0, 0.4), st.floats(-3, 3), st.floats(-3, 3))
def test_frequency_and_unbalance_are_found_under_an_offset(frequency, ratio, angle, start):
    phase = 2 * np.pi * frequency * np.arange(200) / 1000 + start
    shift = 2 * np.pi / 3 * np.arange(3)[:, None]
    currents = np.cos(phase - shift) + ratio * np.cos(phase + shift + angle) + [[0.3], [-0.1], [0]]
    found = estimate_frequency(currents, 1000)
    assert found == pytest.approx(frequency, abs=1e-3)
    assert estimate_frequency(currents[[0, 2, 1]], 1000) == pytest.approx(-frequency, abs=1e-3)
    unbalance = symmetrical_components(currents, found, 1000).unbalance
    assert unbalance == pytest.approx(ratio * np.exp(1j * angle), abs=1e-4)
