import tracemalloc
from itertools import cycle, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statorbench.diagnosis import Alarm, Monitor
from statorbench.diagnosis.alarms import Timeline, alarm_spans, decisions_in
from statorbench.diagnosis.monitor import Decisions
from statorbench.diagnosis.resampling import Downsampler
from statorbench.recordings import InputError

SIZES = st.lists(st.integers(0, 60) | st.integers(0, 3000), min_size=1, max_size=6).filter(
    lambda sizes: sum(sizes) > 20
)


def chunks(signals, sizes):
    first = 0
    for size in cycle(sizes):
        if first >= signals.shape[1]:
            return
        yield signals[:, first : first + size]
        first += size


def streamed(model, signals, rate, sizes, **options):
    monitor = Monitor(model, rate, **options)
    parts = [part for chunk in chunks(signals, sizes) for part in monitor.decide(chunk)]
    return Decisions.joined(parts + monitor.decide(None))


@given(sizes=SIZES, rate=st.sampled_from([1000, 1280, 3000]), interval_ms=st.sampled_from([13, 50, 450]))
def test_chunks_leave_no_trace(model, motor, sizes, rate, interval_ms):
    signals = motor("b", 3, rate, during=(0.5, 1.7)) + np.float32(0.3)
    signals[:, int(2.2 * rate) :] *= 1000
    signals[1, int(0.3 * rate)] = np.nan
    whole, cut = (streamed(model, signals, rate, each, interval_ms=interval_ms) for each in ([10**6], sizes))
    assert {"b", "undetermined"} <= {event.label for event in whole.events}
    assert (cut.events, cut.reasons) == (whole.events, whole.reasons)
    np.testing.assert_array_equal(cut.start_s, whole.start_s)
    np.testing.assert_array_equal(cut.probabilities, whole.probabilities)


def test_an_event_comes_with_the_sample_that_completes_it(model, motor):
    signals, monitor = motor("a", 1.2, during=(0.6, 9)), Monitor(model, interval_ms=1)
    heard = [(k + 1, event) for k in range(1200) for event in monitor.push(signals[:, k : k + 1])]
    assert [event.label for _, event in heard] == ["healthy", "a"]
    assert all(event.time_s == count / 1000 for count, event in heard)
    monitor.finish()
    with pytest.raises(InputError, match="ended"):
        monitor.push(signals)


def test_persistence_is_delay(model, motor):
    signals = motor("a", 2, during=(0.6, 9))
    quick, slow = (Monitor(model, interval_ms=10, persistence_ms=ms).push(signals)[-1] for ms in (100, 400))
    assert slow.time_s - quick.time_s == pytest.approx(0.3)


def test_memory_stays_flat(model, motor):
    signals, monitor = motor("a", 10, 2000, during=(4, 6)), Monitor(model, 2000, interval_ms=100)
    tracemalloc.start()
    held = []
    for _ in range(20):
        monitor.push(signals)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[4] < 20_000  # one push alone is 240,000


@pytest.mark.parametrize("ratio", [2, 1.024, 12.8, 44.1, 1000])
def test_downsampling_keeps_the_supply_in_time_and_stops_the_rest(ratio):
    time = np.arange(round(200 * ratio)) / ratio
    signals = np.stack([np.cos(0.3 * time + 1), np.cos(min(1.2, ratio) * np.pi * time)]).astype(np.float32)
    downsampler = Downsampler(ratio)
    parts = [downsampler.push(chunk)[0] for chunk in chunks(signals, [777])] + [downsampler.finish()[0]]
    supply, ripple = np.concatenate(parts, axis=1)
    error = np.abs(supply - np.cos(0.3 * np.arange(200) + 1))
    assert error[12:-12].max() < 1e-3 and error.max() < 0.02
    assert np.abs(ripple[12:-12]).max() < 5e-3


@given(high=st.lists(st.booleans(), max_size=80), persistence_ms=st.sampled_from([0, 50, 120]))
def test_the_studys_alarms_are_the_timelines(model, high, persistence_ms):
    high = np.array(high + [False] * 3)
    card = model.card.model_copy(update={"alarm": Alarm(persistence_ms=persistence_ms)})
    probabilities = np.eye(4, dtype=np.float32)[high.astype(int)]
    events = Timeline(card, 0.05).push(np.arange(len(high)), probabilities, [None] * len(high))
    raised, ended = alarm_spans(high, decisions_in(persistence_ms / 1000, 0.05), hold=3)
    assert [event.time_s for event in events if event.alarm] == raised.tolist()
    assert [after.time_s for before, after in pairwise(events) if before.alarm] == ended.tolist()
