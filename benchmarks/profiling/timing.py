"""Timing calls fairly: warmed up, in turns, and until the median is stable."""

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

    However slow a call is, it is warmed up once and timed three times.
    """
    for call in calls:
        _warm_up(call, clock)
    turns: list[list[list[float]]] = [[] for _ in calls]
    deadline = clock() + seconds * len(calls)
    while True:
        for call, taken in zip(calls, turns, strict=True):
            durations = _take_turn(call, clock)
            taken.append(durations[1:] or durations)  # the first call only refills the cache
        count = min(map(len, turns), default=math.inf)
        if count >= FEWEST_TURNS and clock() >= deadline:
            break
        if count % STABLE_TURNS == 0 and all(_settled(_summarise(taken)) for taken in turns):
            break
    return [_summarise(taken) for taken in turns]


def _warm_up(call: Callable[[], object], clock: Callable[[], float]) -> None:
    """Let the first calls compile, allocate and pick their kernels."""
    call()
    deadline = clock() + TURN_S
    for _ in range(WARM_CALLS - 1):
        if clock() < deadline:
            call()


def _take_turn(call: Callable[[], object], clock: Callable[[], float]) -> list[float]:
    marks = [clock()]
    while marks[-1] - marks[0] < TURN_S:
        call()
        marks.append(clock())
    durations: list[float] = np.diff(marks).tolist()
    return durations


def _settled(found: Latency) -> bool:
    return found.stable and found.calls >= STABLE_CALLS


def _summarise(turns: list[list[float]]) -> Latency:
    durations = np.concatenate(turns)
    p50, p99 = np.percentile(durations, [50, 99])
    # Calls within a turn share their disturbances, so the interval counts turns. It is the sign test's.
    reach = min(0.5, 0.98 / math.sqrt(len(turns)))
    low, high = np.quantile([np.median(turn) for turn in turns], [0.5 - reach, 0.5 + reach])
    return Latency(float(1000 * p50), float(1000 * p99), float(500 * (high - low)), len(durations))
