"""A model that takes a high level for a fault, on files and on streams."""

import numpy as np
import pytest

from statorbench.diagnosis import Monitor, Predictor, diagnose
from statorbench.diagnosis.levels import LEVEL

SOUND_RMS = 5 / np.sqrt(2)


class FooledByLevel(Predictor):
    def __init__(self, card):
        self.card = card

    def probabilities(self, windows):
        return np.eye(4, dtype="f4")[(windows.std(axis=(1, 2)) > 1.02 * SOUND_RMS).astype(int)]


def knowing_a_short(card, times, never_balanced=()):
    """Return the card as if class "a" had drawn `times` the healthy current in training."""
    healthy, fault, *others = card.limits.measures[LEVEL]
    measures = card.limits.measures | {LEVEL: (healthy, (times * fault[0], times * fault[1]), *others)}
    limits = card.limits.model_copy(update={"measures": measures, "never_balanced": never_balanced})
    return card.model_copy(update={"limits": limits})


def alarms(predictor, signals):
    monitor = Monitor(predictor, interval_ms=2, persistence_ms=0)
    return [event.time_s for event in monitor.push(signals) if event.alarm]


@pytest.mark.parametrize(
    "preparation", [{}, {"window_ms": 12}, {"sample_time_ms": 10}, {"channels": ("ia", "ic")}]
)
def test_balanced_currents_of_an_unseen_level_are_no_fault_in_a_file_or_a_stream(
    make_model, motor, preparation
):
    fooled = FooledByLevel(make_model(**preparation).card)
    three = {"channels": ("ia", "ib", "ic")}
    assert diagnose(fooled, 0.9 * motor(), **three).verdict == "healthy"
    found = diagnose(fooled, 2 * motor(), **three)
    assert (found.verdict, found.cause) == ("undetermined", "level")
    assert "Check --scale and the load" in found.reason
    monitor = Monitor(fooled, persistence_ms=0, **three)
    heard = [event for chunk in np.split(2 * motor(), 100, axis=1) for event in monitor.push(chunk)]
    assert [(event.label, event.alarm, event.reason) for event in heard] == [
        ("undetermined", False, found.reason)
    ]
    assert diagnose(fooled, 2 * motor("b"), **three).verdict == "a"  # unbalanced, so the model's word stands


def test_a_real_fault_of_an_unseen_level_is_named_with_a_note(model, motor):
    found = diagnose(model, 2 * motor("a"))
    assert (found.verdict, "Check --scale" in found.notes[-1]) == ("a", True)


def test_a_level_between_the_healthy_motors_and_a_shorts_is_unseen_too(model, motor):
    fooled = FooledByLevel(knowing_a_short(model.card, 6))
    assert diagnose(fooled, 2 * motor()).cause == "level"
    assert diagnose(fooled, 6 * motor()).verdict == "a"


def test_the_level_of_a_short_that_was_never_balanced_is_no_excuse(model, make_model, motor):
    assert model.card.limits.never_balanced == ("a", "b", "c")
    for blurred in ({"window_ms": 12}, {"sample_time_ms": 10}, {"snr_db": -5}):
        assert make_model(**blurred).card.limits.never_balanced == ()
    fooled = FooledByLevel(knowing_a_short(model.card, 6, ("a",)))
    assert "met healthy only at 3.5" in diagnose(fooled, 6 * motor()).reason
    assert alarms(fooled, 6 * motor()) == []
    assert diagnose(fooled, 6 * motor("a")).verdict == "a"
    signals = motor("b", 2, during=(1.013, 9))
    signals[:, 1013:] *= 6
    assert alarms(fooled, signals) == alarms(FooledByLevel(knowing_a_short(model.card, 6)), signals) != []


@pytest.mark.parametrize("window_ms", [None, 12])
@pytest.mark.parametrize(("label", "times"), [("healthy", 6), ("b", 6), ("b", 2)])
def test_a_shorts_alarm_is_neither_delayed_nor_broken_off(make_model, motor, label, times, window_ms):
    """A short of all three phases stays balanced, and its first windows have levels that no class has."""
    card = knowing_a_short(make_model(window_ms=window_ms).card, 6)
    signals = motor(label, 2, during=(1.013, 9))
    signals[:, 1013:] *= times
    unguarded = card.model_copy(update={"limits": type(card.limits)()})
    assert alarms(FooledByLevel(card), signals) == alarms(FooledByLevel(unguarded), signals) != []
    last = Monitor(FooledByLevel(card), interval_ms=2).push(signals)[-1]
    assert last.alarm and last.time_s < 1.2
