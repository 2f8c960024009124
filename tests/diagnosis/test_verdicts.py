import json

import numpy as np
import pytest

from statorbench.diagnosis import complete_card, diagnose, plot_diagnoses
from statorbench.recordings import InputError, Preparation, prepare

SIX = ("va", "vb", "vc", "ia", "ib", "ic")


@pytest.mark.parametrize("label", ["healthy", "a", "b", "c"])
@pytest.mark.parametrize("rate", [1000, 999.8, 1024, 12_800, 50_000])
def test_one_window_at_any_higher_rate_gets_its_label(model, motor, label, rate):
    assert diagnose(model, motor(label, 0.2, rate), rate).verdict == label


def test_switching_ripple_does_not_fold_onto_the_fundamental(model, motor):
    signals = motor("healthy", rate=10_000)
    signals[0] += np.cos(2 * np.pi * 2050 * np.arange(10_000) / 10_000)
    assert diagnose(model, signals[:, ::10]).verdict != "healthy"
    assert diagnose(model, signals, 10_000).verdict == "healthy"


def test_evidence_is_the_signals_own(model, motor):
    found = diagnose(model, motor("b", hz=50.2) + np.array([[0.5], [0], [0]]))
    assert found.evidence.frequency_hz == pytest.approx(50.2, abs=0.01)
    assert found.evidence.current_unbalance == pytest.approx(0.1, abs=0.001)
    assert abs(found.evidence.current_unbalance_deg) == pytest.approx(180, abs=0.5)
    assert found.evidence.rms["ia"] == pytest.approx(4.5 / np.sqrt(2), rel=0.002)
    assert found.evidence.offsets["ia"] == pytest.approx(0.5, abs=0.005)
    assert json.loads(json.dumps(found.as_json(), allow_nan=False))["windows"][1]["start_s"] == 0.05


@pytest.mark.parametrize("seconds", [0.2, 2])
@pytest.mark.parametrize("label", ["healthy", "c"])
def test_an_offset_changes_nothing(model, motor, label, seconds):
    signals = motor(label, seconds, hz=49.7)
    plain, shifted = (diagnose(model, signals + offset) for offset in (0, np.array([[2], [-30], [0.1]])))
    assert plain.verdict == shifted.verdict == label
    np.testing.assert_allclose(plain.decisions.probabilities, shifted.decisions.probabilities, atol=1e-3)


def test_a_fault_that_came_and_went_is_the_verdict(model, motor):
    found = diagnose(model, motor("b", 10, during=(4, 5)))
    assert found.verdict == "b"
    assert found.evidence.current_unbalance == pytest.approx(0.1, abs=0.005)
    assert [(event.label, event.alarm) for event in found.events] == [
        ("healthy", False),
        ("b", True),
        ("healthy", False),
    ]
    assert 4 < found.events[1].time_s < 4.3 and 5 < found.events[2].time_s < 5.3


def noise(signals):
    return np.random.default_rng(0).normal(0, 0.01, signals.shape)


@pytest.mark.parametrize(
    ("spoil", "cause", "words"),
    [
        (lambda x: x * 1000, "level", "--scale"),
        (lambda x: x * 10, "level", "--scale"),
        (lambda x: x / 1000, "level", "--scale"),
        (noise, "stopped", "off"),
        (lambda x: noise(x) + 2, "stopped", "off"),
        (lambda x: x * 0, "stopped", "off"),
        (lambda x: x * 0 + [[3], [1], [2]], "stopped", "off"),
        (lambda x: x * [[1], [-1], [1]], "reversed-sensor", "ib=-1"),
        (lambda x: np.stack([x[0], -x[0], noise(x[0])]), "open-phase", "open phase"),
        (lambda x: x[[0, 2, 1]], "rotation", "other way"),
        (lambda x: np.stack([x[0], -x[1], x[1] - x[0]]), "rotation", "two clamps"),
        (lambda x: x.clip(-4, 4), "clipping", "ia, ib, ic"),
        (lambda x: x.clip(None, [[9], [3.8], [9]]), "clipping", "on ib:"),
        (lambda x: x[:, :150], "too-short", "0.15 s"),
        (lambda x: x[:, :0], "too-short", "0.2 s"),
        (lambda x: x * np.nan, "missing", "missing"),
        (lambda x: noise(x) * 350, "unfamiliar", "add up"),
    ],
)
@pytest.mark.parametrize("label", ["healthy", "a"])
def test_a_spoilt_signal_is_undetermined_with_its_cause(model, motor, label, spoil, cause, words):
    found = diagnose(model, spoil(motor(label)))
    assert (found.verdict, found.cause) == ("undetermined", cause)
    assert words in found.reason
    assert not any(event.alarm for event in found.events)
    json.dumps(found.as_json(), allow_nan=False)


def test_clipping_is_seen_before_the_filter_rounds_it(model, motor):
    assert diagnose(model, motor(rate=20_000).clip(-4, 4), 20_000).cause == "clipping"


@pytest.mark.parametrize("rate", [1000, 10_000])
@pytest.mark.parametrize("code", [0.001, 0.04, 0.25])
def test_a_coarse_converter_is_not_clipping(make_model, motor, rate, code):
    signals = np.round(motor(rate=rate) / code) * code
    assert diagnose(make_model(rate), signals).verdict == "healthy"


def test_an_inverters_pulses_are_not_clipping(make_model, motor):
    signals = motor(rate=10_000, supply=0)
    carrier = 2 * np.abs(2 * (np.arange(10_000) * 0.1237 % 1) - 1) - 1
    poles = 350 * np.sign(signals[:3] / 350 - carrier)
    signals[:3] = poles - poles.mean(axis=0)
    assert diagnose(make_model(10_000, supply=0), signals).cause != "clipping"


def test_another_frequency_is_refused(model, motor):
    assert diagnose(model, motor(hz=60)).cause == "frequency"


def test_reversal_is_caught_where_the_supply_aliases(make_model, motor):
    coarse = make_model(sample_time_ms=10)
    assert diagnose(coarse, motor("b")).cause is None
    assert diagnose(coarse, motor("b")[[0, 2, 1]]).cause == "rotation"


def test_a_model_of_two_clamps_notices_reversal_too(model, motor, make_dataset):
    prepared = prepare(make_dataset(samples=200), Preparation(channels=("ia", "ic")))
    two = type(model)(prepared.task)
    two.probabilities = lambda windows: np.tile(np.float32([0.1, 0.8, 0.1]), (len(windows), 1))
    two.card = complete_card(two, prepared)
    assert diagnose(two, motor("a")[[0, 2]]).verdict == "a"
    assert diagnose(two, motor("a")[[0, 1]]).cause == "rotation"


def test_clamps_on_the_wrong_voltages_are_refused(make_model, motor):
    assert diagnose(make_model(supply=0), motor("a", supply=0)[[0, 1, 2, 4, 5, 3]]).cause == "wiring"


def test_idle_stretches_do_not_decide(model, motor):
    signals = motor("healthy", 10)
    signals[:, :6013] = signals[:, 9007:] = 0
    found = diagnose(model, signals)
    assert found.verdict == "healthy"
    assert [event.label for event in found.events] == ["undetermined", "healthy", "undetermined"]


def test_a_motor_that_loses_a_phase_at_the_end_is_not_healthy(model, motor):
    signals = motor("healthy", 10)
    signals[1, 9400:], signals[2, 9400:] = -signals[0, 9400:], 0
    assert diagnose(model, signals).cause == "open-phase"


def test_without_voltages_the_verdict_says_what_it_cannot_tell(model, motor):
    assert "unbalanced supply can't be told apart" in diagnose(model, motor("a")).notes[0]
    assert diagnose(model, motor("a", supply=0), channels=SIX).notes == []


@pytest.mark.parametrize("reads_voltages", [False, True])
def test_supply_unbalance_is_never_called_a_fault_nor_moves_one(make_model, motor, reads_voltages):
    model = make_model(supply=0 if reads_voltages else None)
    named = 0
    for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False):
        sound = diagnose(model, motor(supply=0.02 * np.exp(1j * angle)), channels=SIX)
        assert sound.cause == "supply" or sound.verdict == "healthy"
        assert sound.evidence.voltage_unbalance == pytest.approx(0.02, abs=1e-4)
        assert diagnose(model, motor("b", supply=0.02 * np.exp(1j * angle)), channels=SIX).verdict not in (
            "a",
            "c",
        )
        named += diagnose(model, motor("b", supply=0.005 * np.exp(1j * angle)), channels=SIX).verdict == "b"
    assert named == 12


def test_even_slight_supply_unbalance_is_no_fault_to_a_model_that_sees_it(make_model, motor):
    jumpy = make_model()
    jumpy.probabilities = lambda windows: np.tile(np.float32([0, 1, 0, 0]), (len(windows), 1))
    assert diagnose(jumpy, motor(supply=0.002), channels=SIX).cause == "supply"


def test_a_signal_that_the_model_cannot_read_is_an_error(model, motor):
    with pytest.raises(InputError, match="500 samples a second"):
        diagnose(model, motor(rate=500), 500)
    with pytest.raises(InputError, match="needs ic"):
        diagnose(model, motor(), channels=("ia", "ib", "speed"))
    with pytest.raises(InputError, match=r"\[channel, time\]"):
        diagnose(model, motor().T)
    with pytest.raises(InputError, match="threshold"):
        diagnose(model, motor(), threshold=2)


def test_the_plot_takes_every_kind_of_verdict(model, motor, tmp_path):
    signals = [motor("a", 3, during=(1, 2)), motor() * 0, motor()[:, :10]]
    plot_diagnoses([diagnose(model, each) for each in signals], tmp_path / "found.svg")
    assert "state: a" in (tmp_path / "found.svg").read_text()
