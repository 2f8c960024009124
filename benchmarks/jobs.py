"""What a worker does: train and score a cell, measure a learner's costs, or audit a dataset."""

import importlib.metadata
import platform
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from statorbench import benchmarks, learners
from statorbench.benchmarks.cells import Cell, step_digest
from statorbench.benchmarks.datasets import Source
from statorbench.benchmarks.kinds import KINDS
from statorbench.benchmarks.profiling.contenders import example_task
from statorbench.benchmarks.profiling.processor import limited_threads, processor_name
from statorbench.benchmarks.profiling.timing import latency, prediction, time_calls
from statorbench.recordings.errors import InputError
from statorbench.recordings.preparation import Memory, Prepared, prepare
from statorbench.recordings.task import Task

LIBRARIES = ("statorbench", "numpy", "scipy", "numba", "torch", "scikit-learn")
TIMED_BATCH_VALUES = 2**14
# torch's random stream belongs to the process, so a worker with several threads still takes one job at a time.
ONE_AT_A_TIME = threading.Lock()
MEMORY = Memory()


@dataclass(frozen=True)
class Failure:
    """Why a job gave no result. A refusal would come again; anything else may be an accident."""

    reason: str
    refusal: bool = False


def perform(
    work: Callable[..., Any], arguments: tuple[Any, ...], sources: list[Source], files: dict[str, bytes]
) -> Any:
    """Return the work's result, or a Failure. Raises DataNotHereError for a file that must be sent."""
    with ONE_AT_A_TIME:
        for source in sources:
            if source.identity in files:
                source.receive(files[source.identity])
            source.open(jobs=1)
        try:
            return work(*arguments)
        except InputError as error:
            return Failure(str(error), refusal=True)
        except Exception as error:
            return Failure(f"{type(error).__name__}: {error}")


def run_cell(cell: Cell, prepare_digest: str, device: str, keep_model: bool) -> dict[str, Any]:
    if (learners.learner_digest(cell.learner), step_digest("prepare")) != (
        cell.learner_digest,
        prepare_digest,
    ):
        raise RuntimeError(
            f"the worker's source of statorbench or of {cell.learner} differs from the study's"
        )
    prepared = _prepare(cell)
    _warm_up(cell.learner)
    with limited_threads(1):
        started = time.perf_counter()
        trained = learners.fit(
            prepared,
            cell.learner,
            cell.budget,
            settings=cell.settings,
            seed=cell.preparation.seed,
            device=device,
        )
        train_s = time.perf_counter() - started
        test = prepared.test
        probabilities = trained.on(device).probabilities(test.signals)
        if not np.isfinite(probabilities).all():
            raise InputError("The model gives NaN on the test data.")
        result = {
            "settings": cell.settings,
            "preparation": cell.preparation.model_dump(mode="json"),
            "labels": prepared.task.labels,
            "shape": [len(prepared.task.channels), prepared.task.samples],
            "windows": [len(prepared.train), len(prepared.validation), len(test)],
            "groups": test.groups.tolist(),
            "targets": test.targets.tolist(),
            "predictions": probabilities.argmax(axis=1).tolist(),
            "curve": [{name: float(f"{value:.6g}") for name, value in row.items()} for row in trained.curve],
            "epoch": trained.epoch,
            "parameters": trained.parameters,
            "train_s": train_s,
            "hardware": _hardware(device if trained.curve else "cpu"),
            "versions": _versions(),
        }
        if keep_model or cell.kind == "online":
            benchmarks.finish_model(
                trained, prepared, cell.preparation, None if cell.calibrate else cell.data.open()
            )
        if cell.kind != "classify":
            result["detail"] = KINDS[cell.kind].measure(cell, trained.on(device), prepared)
        if keep_model:
            result["model"] = _model_file(trained)
    return result


@cache
def _warm_up(name: str) -> None:
    """Let a learner import and compile what it needs, before the clock starts and the threads are limited."""
    learner = learners.find_learner(name)
    if learner.network:
        import torch

        torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports torch's compiler
    elif not learner.outside:
        learners.untrained(name, example_task(samples=16, channels=3, classes=2))


def _prepare(cell: Cell) -> Prepared:
    test = cell.test_data.open() if cell.test_data else None
    if not cell.calibrate:
        return prepare(cell.data.open(), cell.preparation, test, MEMORY)
    from statorbench.benchmarks.transfer import calibrated_datasets

    simulated, unseen = calibrated_datasets(cell)
    return prepare(simulated, cell.preparation.model_copy(update={"fold": 0}), unseen)


def _model_file(trained: learners.Trained) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        learners.save(trained, path := Path(folder, "model"))
        return path.read_bytes()


def _hardware(device: str) -> str:
    return processor_name() if device == "cpu" else str(sys.modules["torch"].cuda.get_device_name(device))


@cache
def _versions() -> dict[str, str]:
    installed = {name: next(iter(importlib.metadata.distributions(name=name)), None) for name in LIBRARIES}
    return {"Python": platform.python_version()} | {
        name: found.version for name, found in installed.items() if found
    }


def measure_costs(learner: str, task: Task, settings: dict[str, Any], seconds: float) -> dict[str, Any]:
    """Return an architecture's size and latency, and a rough time for each window of a batch."""
    model = learners.untrained(learner, task, settings)
    batch = int(np.clip(TIMED_BATCH_VALUES // (len(task.channels) * task.samples), 2, 32))
    with limited_threads(1):
        [batched] = time_calls([prediction(model, batch)], seconds=0)
    return asdict(latency(model, seconds=seconds)) | {
        "parameters": model.parameters,
        "window_s": batched.p50_ms / 1000 / batch,
        "runtime": "torch" if isinstance(model, learners.TrainedNetwork) else "scikit-learn",
        "processor": processor_name(),
    }


def run_audit(source: Source) -> list[dict[str, Any]]:
    with limited_threads(1):
        return [asdict(finding) for finding in benchmarks.audit(source.open())]
