"""The profile: a row for each model, runtime, number of threads and batch size."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field, PositiveFloat

from statorbench import learners
from statorbench.benchmarks.profiling.contenders import (
    Contender,
    Subject,
    contenders,
    example_task,
    is_learner,
    open_subjects,
)
from statorbench.benchmarks.profiling.memory import peak_activation_bytes
from statorbench.benchmarks.profiling.processor import limited_threads, processor_name
from statorbench.benchmarks.profiling.timing import Latency, prediction, time_calls
from statorbench.diagnosis.predictor import Predictor
from statorbench.recordings.errors import InputError
from statorbench.recordings.schema import Strict, validate

logger = logging.getLogger(__name__)

SHAPE_KEYS = {"samples", "channels", "classes", "sample_rate_hz"}
MOST_BATCH_VALUES = 100_000_000
NOTED_SPREAD = 0.05


class ProfileOptions(Strict):
    """The first four are the shape of the learners given by name. A model has its own."""

    samples: int = Field(default=100, ge=2, le=100_000)
    channels: int = Field(default=8, ge=1, le=256)
    classes: int = Field(default=6, ge=2, le=1000)
    sample_rate_hz: PositiveFloat = 1000
    runtimes: tuple[Literal["torch", "onnx", "onnx-int8"], ...] = ()  # none: all that each model has
    threads: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field(default=(1,), min_length=1)
    batches: tuple[Annotated[int, Field(ge=1)], ...] = Field(default=(1,), min_length=1)
    device: str = "cpu"
    interval_ms: PositiveFloat | None = None  # between a stream's decisions; left out: the model's own
    seconds: PositiveFloat = 2  # at most, for each row


def profile(
    *subjects: Subject,
    settings: Mapping[str, Any] | None = None,
    learner: str | None = None,
    progress: Callable[..., None] = lambda amount, total=None: None,
    **options: Any,
) -> pd.DataFrame:
    """Measure learners, by name, and models, as files or predictors. They are timed in turns.

    `options` are those of `ProfileOptions`, and `settings` the learners'. For `learner`, see `open_model`.
    """
    stated = validate(ProfileOptions, options, "profile")
    _check(subjects, stated)
    task = example_task(**stated.model_dump(include=SHAPE_KEYS))
    models = open_subjects(subjects, task, settings or {}, learner)
    _check_batch(models, max(stated.batches))
    thread_counts, batches = dict.fromkeys(stated.threads), dict.fromkeys(stated.batches)
    progress(0, len(models) + len(thread_counts))
    described = []
    for subject, model in zip(subjects, models, strict=True):
        name = model.card.learner if isinstance(subject, Predictor) else str(subject)
        described += [
            (each, _describe(name, each)) for each in contenders(model, stated.runtimes, stated.device)
        ]
        progress(1)

    rows = []
    cases = [(place, batch) for place in range(len(described)) for batch in batches]
    for threads in thread_counts:
        predictors = [each.with_threads(threads) for each, _ in described]
        with limited_threads(threads):
            calls = [prediction(predictors[place], batch) for place, batch in cases]
            timings = time_calls(calls, seconds=stated.seconds)
        for (place, batch), timing in zip(cases, timings, strict=True):
            interval_ms = stated.interval_ms or 1000 * predictors[place].card.interval_s
            rows.append((place, described[place][1] | _speed(timing, threads, batch, interval_ms)))
        progress(1)
    table = pd.DataFrame([row for _, row in sorted(rows, key=lambda pair: pair[0])])
    if (spread := (table["spread_ms"] / table["latency_ms_p50"]).max()) > NOTED_SPREAD:
        logger.info("A median is uncertain by %.0f%%. Quieten the machine, or raise --seconds.", 100 * spread)
    return table.astype(dict.fromkeys(["parameters", "macs", "file_bytes"], "Int64"))


def _check(subjects: Sequence[Subject], stated: ProfileOptions) -> None:
    if not subjects:
        raise InputError("Name a learner or a model to profile.")
    learners.check_device(stated.device)
    if (shaped := stated.model_fields_set & SHAPE_KEYS) and not any(map(is_learner, subjects)):
        raise InputError(f"{min(shaped)} shapes a learner that is given by name. A model's shape is fixed.")
    if max(stated.threads) > (cores := os.cpu_count() or 1):
        logger.info("This machine has only %d cores for %d threads.", cores, max(stated.threads))


def _check_batch(models: Sequence[Predictor], batch: int) -> None:
    values = batch * max(len(model.card.task.channels) * model.card.task.samples for model in models)
    if values > MOST_BATCH_VALUES:
        raise InputError(f"A batch of {batch} holds {values:,} values. The limit is {MOST_BATCH_VALUES:,}.")


def _describe(name: str, contender: Contender) -> dict[str, Any]:
    card = contender.predictor.card
    device = getattr(contender.predictor, "device", "cpu")
    return {
        "model": name,
        "learner": card.learner,
        "runtime": contender.runtime,
        "device": device,
        "processor": processor_name(device),
        "samples": card.task.samples,
        "channels": len(card.task.channels),
        "classes": len(card.task.labels),
        "parameters": contender.parameters,
        "macs": contender.macs,
        "file_bytes": contender.file_bytes,
        "peak_activation_bytes": peak_activation_bytes(contender.predictor),
    }


def _speed(timing: Latency, threads: int, batch: int, interval_ms: float) -> dict[str, Any]:
    return {
        "threads": threads,
        "batch": batch,
        "latency_ms_p50": timing.p50_ms,
        "latency_ms_p99": timing.p99_ms,
        "spread_ms": timing.spread_ms,
        "calls": timing.calls,
        "windows_per_s": 1000 * batch / timing.p50_ms,
        "interval_ms": interval_ms,
        "real_time_share": timing.p50_ms / batch / interval_ms,
    }
