import numpy as np
import pytest
from pytest import approx
from scipy import stats

from statorbench.simulator import simulate


def record(**sensors):
    keys = {"supply": {"start_angle_deg": 30}, "load": {"speed_rpm": 1450}}
    fault = {"kind": "inter-turn", "phase": "b", "turns": 5, "start_s": 0.0505}
    return simulate("induction-5hp", fault, sensors={"channels": ["ia", "ib", "ic", "va"], **sensors}, **keys)


def test_gain_offset_and_a_channels_own_keys():
    true, seen = record(), record(current={"gain_error": 0.02, "offset": 0.1}, ib={"gain_error": -0.05})
    assert np.allclose(seen["ia"], 1.02 * true["ia"] + 0.1, atol=1e-5)
    assert np.allclose(seen["ib"], 0.95 * true["ib"] + 0.1, atol=1e-5)
    assert seen["va"].equals(true["va"])


def test_noise_is_white_gaussian_and_each_channels_own():
    noise = (record(duration_s=10, current={"noise": 0.3}) - record(duration_s=10)).to_numpy()[:, :3] / 0.3
    assert noise.std(axis=0) == approx(1, rel=0.01)
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.001
    shifted = np.hstack([noise[lag : lag - 8] for lag in range(8)])
    assert np.abs(np.corrcoef(shifted.T) - np.eye(24)).max() < 0.015


def test_quantisation_and_clipping():
    true, seen = record(), record(current={"full_scale": 8, "bits": 6})
    assert np.allclose(seen["ia"], np.clip(np.rint(true["ia"] * 4) / 4, -8, 8))
    assert seen["ia"].max() == 8


@pytest.mark.parametrize("sample_rate_hz", [1000, 10_000])
def test_bandwidth_is_a_first_order_lag_that_has_settled(bench, sample_rate_hz):
    keys = {"sample_rate_hz": sample_rate_hz, "duration_s": 0.06}
    true, seen = (record(**keys, **more)[:0.03999] for more in ({}, {"current": {"bandwidth_hz": 100}}))
    assert bench.phasors(seen).ia == approx(bench.phasors(true).ia / (1 + 0.5j), rel=0.001)


def test_a_third_current_is_derived_after_the_errors_of_two():
    seen = record(current_sensors=2, current={"noise": 0.1, "offset": 0.2})
    assert np.allclose(seen["ic"], -seen["ia"] - seen["ib"])
    assert record(current_sensors=2, current={"noise": 0.1, "offset": 0.2}, channels=["ic"])["ic"].equals(
        seen["ic"]
    )


def test_a_slow_rate_keeps_every_tenth_sample_of_a_fast_one():
    assert np.allclose(record(sample_rate_hz=1000), record()[::10], atol=2e-3)


def test_a_rate_that_the_step_does_not_divide(bench):
    slow, fast = (record(sample_rate_hz=rate, duration_s=0.4)[0.19999:] for rate in (960, 10_000))
    assert bench.phasors(slow).negative == approx(bench.phasors(fast).negative, rel=0.001)
