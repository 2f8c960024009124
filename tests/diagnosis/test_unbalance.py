"""A model that misses a fault which plainly unbalances the currents, on files and on streams."""

import numpy as np
import pytest

from statorbench.diagnosis import Monitor, Predictor, diagnose


class Blind(Predictor):
    def __init__(self, card):
        self.card = card

    def probabilities(self, windows):
        return np.eye(4, dtype="f4")[np.zeros(len(windows), int)]


@pytest.mark.parametrize("scale", [1, 0.5])
def test_a_file_more_unbalanced_than_any_healthy_motor_is_not_called_healthy(model, motor, scale):
    blind = Blind(model.card)
    found = diagnose(blind, scale * motor("b"))
    assert (found.verdict, found.cause) == ("undetermined", "unbalance")
    assert "I-/I+ is 10.0%" in found.reason
    assert diagnose(blind, scale * motor()).verdict == "healthy"
    assert diagnose(blind, scale * motor("b", during=(0.4, 0.5))).verdict == "healthy"  # a jolt


def test_unbalance_that_healthy_training_data_showed_is_healthy(make_model, motor):
    card = make_model(supply=0.015).card
    found = diagnose(Blind(card), motor(supply=0.015))
    assert found.verdict == "healthy" and found.evidence.current_unbalance > 0.09


def heard(predictor, signals, chunks=1):
    monitor = Monitor(predictor)
    return [event for chunk in np.array_split(signals, chunks, axis=1) for event in monitor.push(chunk)]


@pytest.mark.parametrize("chunks", [1, 7, 300])
def test_a_stream_stops_saying_healthy_while_the_unbalance_lasts(model, motor, chunks):
    signals = motor("b", 5, during=(1, 3))
    events = heard(Blind(model.card), signals, chunks)
    assert events == heard(Blind(model.card), signals)
    assert [event.label for event in events] == ["healthy", "undetermined", "healthy"]
    assert 1.6 <= events[1].time_s < 2.2 and 3 < events[2].time_s < 3.4
    assert "I-/I+ is 10.0%" in events[1].reason
    assert diagnose(Blind(model.card), signals).cause == "unbalance"


def test_a_stream_that_begins_unbalanced_is_never_called_healthy(model, motor):
    assert [event.label for event in heard(Blind(model.card), motor("b", 2))] == ["undetermined"]


def test_neither_a_jolt_nor_a_fault_that_clears_leaves_a_stream_undetermined(model, motor):
    jolt = motor("b", 3, during=(1.1, 1.3))
    assert [event.label for event in heard(Blind(model.card), jolt)] == ["healthy"]
    cleared = motor("b", 4, during=(1, 3))
    assert [event.label for event in heard(model, cleared)] == ["healthy", "b", "healthy"]


def test_a_fault_that_the_model_sees_only_for_a_while_is_still_named(model, motor):
    class SeesOnlyA(Blind):
        def probabilities(self, windows):
            seen = model.probabilities(windows)
            return np.where(seen.argmax(axis=1)[:, None] == 1, seen, super().probabilities(windows))

    signals = np.hstack([motor("a", 1), motor("b", 4)])
    assert diagnose(SeesOnlyA(model.card), signals).verdict == "a"


@pytest.mark.parametrize("then", [0, 1], ids=["stops", "clears"])
def test_a_file_is_not_healthy_though_its_unbalance_or_open_phase_has_ended(model, motor, then):
    for cause, spell in (("unbalance", motor("b", 1.5)), ("open-phase", motor()[0] * [[1], [-1], [0]])):
        signals = np.hstack([motor(seconds=8), spell, then * motor(seconds=2)])
        assert diagnose(Blind(model.card), signals).cause == cause
    assert diagnose(Blind(model.card), np.hstack([motor(seconds=8), then * motor()])).verdict == "healthy"


def test_brief_bursts_that_fill_most_of_a_file_are_not_healthy(model, motor):
    signals = np.hstack([motor("b", 0.6, during=(0.2, 0.6)) for _ in range(8)])
    found = diagnose(Blind(model.card), signals)
    assert found.cause == "unbalance" and found.decisions.judged.all()


def test_a_motor_that_trips_soon_after_its_currents_go_unbalanced_is_not_healthy(model, motor):
    signals = np.hstack([motor("b", 2.9, during=(2, 9)), 0 * motor()])
    found = diagnose(Blind(model.card), signals)
    assert found.cause == "unbalance"
    assert 0 < sum(window.get("cause") == "unbalance" for window in found.windows) < 5
