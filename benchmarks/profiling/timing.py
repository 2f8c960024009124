"""Timing calls fairly: warmed up, in turns, and until the median is stable."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter

import numpy as np

from statorbench.benchmarks.profiling.processor import limited_threads
from statorbench.diagnosis.predictor import Predictor
from statorbench.recordings.dataset import Signals
from statorbench.recordings.task import Task

TURN_S = 0.02  # short beside a noisy neighbour's bursts, long enough to run from a warm cache
SHORTEST_S = 1e-6  # a coarse clock can read zero
WARM_CALLS = 3
FEWEST_TURNS = 3
STABLE_TURNS = 10
STABLE_CALLS = 200  # p99 then rests on more than the one slowest call
STABLE_SPREAD = 0.01  # of the median


@dataclass(frozen=True)
class Latency:
    """One call's time. `spread_ms` is half the width of a 95% interval for the median."""

    p50_ms: float
    p99_ms: float
    spread_ms: float
    calls: int

    @property
    def stable(self) -> bool:
        """Whether the median is known to 1%."""
        return self.spread_ms <= STABLE_SPREAD * self.p50_ms


def latency(predictor: Predictor, *, seconds: float = 0.5) -> Latency:
    """Time one window on one thread, from physical units to probabilities, for at most about `seconds`."""
    with limited_threads(1):
        return time_calls([prediction(predictor)], seconds=seconds)[0]


def prediction(predictor: Predictor, batch: int = 1) -> Callable[[], object]:
    """Return the call to time. It ends with an array in host memory, so a GPU has finished too."""
    return partial(predictor.probabilities, example_windows(predictor.card.task, batch))


def example_windows(task: Task, batch: int) -> Signals:
    """Return seeded noise of the task's shape. Zeros would let some code take a short cut."""
    return np.random.default_rng(0).standard_normal((batch, len(task.channels), task.samples), np.float32)


def time_calls(
    calls: Sequence[Callable[[], object]], *, seconds: float = 0.5, clock: Callable[[], float] = perf_counter
) -> list[Latency]:
    """Time each call in short turns, until all medians are stable or each has had about `seconds`.

    However slow a call is, it is warmed up twice and timed three times.
    """
    repeats = [_warm_up(call, clock) for call in calls]
    turns: list[list[list[float]]] = [[] for _ in calls]
    deadline = clock() + seconds * len(calls)
    for count in itertools.count(1):
        for place, call in enumerate(calls):
            # A turn that ended by the clock would always end on a disturbed call, and bias the median.
            durations = [_duration(call, clock) for _ in range(repeats[place])]
            turns[place].append(durations[1:] or durations)  # the first call only refills the cache
            repeats[place] = _calls_in_a_turn(durations)
        if count >= FEWEST_TURNS and clock() >= deadline:
            break
        if count % STABLE_TURNS == 0 and all(_settled(_summarise(taken)) for taken in turns):
            break
    return [_summarise(taken) for taken in turns]


def _warm_up(call: Callable[[], object], clock: Callable[[], float]) -> int:
    """Let the first calls compile, allocate and pick their kernels. Return the number of calls in a turn."""
    durations = [_duration(call, clock)]
    while len(durations) < WARM_CALLS and sum(durations[1:]) < TURN_S:
        durations.append(_duration(call, clock))
    return _calls_in_a_turn(durations)


def _calls_in_a_turn(durations: list[float]) -> int:
    return math.ceil(TURN_S / max(min(durations), SHORTEST_S))


def _duration(call: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    call()
    return clock() - start


def _settled(found: Latency) -> bool:
    return found.stable and found.calls >= STABLE_CALLS


def _summarise(turns: list[list[float]]) -> Latency:
    durations = np.concatenate(turns)
    p50, p99 = np.percentile(durations, [50, 99])
    # Calls within a turn share their disturbances, so the interval counts turns. It is the sign test's.
    reach = min(0.5, 0.98 / math.sqrt(len(turns)))
    low, high = np.quantile([np.median(turn) for turn in turns], [0.5 - reach, 0.5 + reach])
    return Latency(float(1000 * p50), float(1000 * p99), float(500 * (high - low)), len(durations))
