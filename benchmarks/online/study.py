"""Streaming long simulated runs through a model, by the path that `diagnose` takes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from statorbench.benchmarks.online.scenario import OnlineOptions, Part, check_online, fault_class, long_runs
from statorbench.benchmarks.online.scoring import Run, Tally, choose_point
from statorbench.diagnosis.alarms import fault_probability
from statorbench.diagnosis.monitor import BATCH, Decisions, Monitor
from statorbench.diagnosis.predictor import Predictor
from statorbench.recordings.dataset import Piece
from statorbench.simulator.generation import simulate_pieces
from statorbench.simulator.loading import RecipeLike, load_recipe
from statorbench.simulator.recipe import Recipe

FORMAT_VERSION = 1
BATCH_VALUES = 2**20  # of the windows that the model is given at once


def run_online(
    predictor: Predictor, recipe: RecipeLike, options: OnlineOptions | None = None, *, jobs: int = 1
) -> dict[str, Any]:
    """Choose an alarm on validation runs, score it on others, and return what JSON can hold.

    `recipe` is the one that the model was trained on. `jobs` threads share the runs, and change no result.
    """
    options, loaded = options or OnlineOptions(), load_recipe(recipe)
    check_online(predictor.card.task, loaded, options)
    study = _Study(predictor, loaded, options, jobs)
    validation = study.tally("validation")
    tried = validation.points()
    chosen = choose_point(tried, validation.faults, options.false_alarms_per_hour)
    test = study.tally("test")
    scored = test.points()
    return {
        "format_version": FORMAT_VERSION,
        "fault": study.label,
        "interval_ms": round(1000 * study.monitor().interval_s, 3),
        "window_ms": round(1000 * predictor.card.window_s, 3),
        "faults": test.faults,
        "healthy_hours": round(test.healthy_hours, 3),
        "validation_hours": round(validation.healthy_hours, 3),
        "allowed_false_alarms_per_hour": options.false_alarms_per_hour,
        "healthy_share_refused": round(test.refused_share, 6),
        "chosen": scored[chosen],
        "chosen_on_validation": tried[chosen],
        "first_output": scored[0],  # Skowron et al.'s rule
        "trade_off": scored,
    }


class _Study:
    def __init__(self, predictor: Predictor, recipe: Recipe, options: OnlineOptions, jobs: int) -> None:
        self._predictor, self._recipe, self._options, self._jobs = predictor, recipe, options, jobs
        self._task = predictor.card.task
        self.label = fault_class(recipe, options).label

    def monitor(self) -> Monitor:
        task = self._task
        rate_hz = self._recipe.sensors.sample_rate_hz
        values = len(task.channels) * self._predictor.card.window_s * rate_hz
        batch = max(BATCH, int(BATCH_VALUES / values))
        return Monitor(self._predictor, rate_hz, interval_ms=self._options.interval_ms, batch=batch)

    def tally(self, part: Part) -> Tally:
        monitor = self.monitor()
        tally = Tally(monitor.interval_s, self._predictor.card.window_s)
        for run in self._runs(part, faulty=True):
            tally.add_faulty(run)
        for run in self._runs(part, faulty=False):
            tally.add_healthy(run)
        return tally

    def _runs(self, part: Part, *, faulty: bool) -> Iterator[Run]:
        recipe = long_runs(self._task, self._recipe, self._options, part, faulty=faulty)
        with ThreadPoolExecutor(self._jobs) as pool:
            for piece in simulate_pieces(recipe, jobs=self._jobs):
                yield from pool.map(self._stream, [piece] * len(piece.signals), range(len(piece.signals)))

    def _stream(self, piece: Piece, row: int) -> Run:
        monitor = self.monitor()
        made = Decisions.joined(monitor.decide(piece.signals[row]) + monitor.decide(None))
        events = piece.events[piece.events["recording"] == row]
        return Run(
            made.start_s + monitor.window_s,
            np.where(made.judged, fault_probability(made.probabilities, monitor.card), 0),
            made.judged & (made.probabilities.argmax(axis=1) == self._task.labels.index(self.label)),
            int((~made.judged).sum()),
            events[["start_s", "end_s"]].to_numpy(float),
        )
