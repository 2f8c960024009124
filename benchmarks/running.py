"""Running a study: costs first, on a quiet machine, then the cells, then the report."""

import logging
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from statorbench import learners
from statorbench.benchmarks.backlog import Backlog
from statorbench.benchmarks.folder import Folder, Shelf
from statorbench.benchmarks.jobs import Failure
from statorbench.benchmarks.planning import Plan, plan_study
from statorbench.benchmarks.reports.writing import Report, write_report
from statorbench.benchmarks.results import row_columns
from statorbench.benchmarks.scheduling import Job, Scheduler
from statorbench.benchmarks.study import Budget
from statorbench.benchmarks.workers import Workers, cluster_workers, local_workers
from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath, atomic_path

logger = logging.getLogger(__name__)
LATENCY_SECONDS = 0.4


def run_study(
    study: StrPath | dict[str, Any],
    output: StrPath | None = None,
    *,
    budget: Budget | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    keep_models: bool = False,
    costs_only: bool = False,
    progress: Callable[[float, float], None] | None = None,
) -> Report:
    """Train and score what `output` (default runs/NAME) still lacks, and write its report.

    `costs_only` stops after measuring sizes and latencies, so that another machine can do the training.
    `progress` is called with the estimated seconds of work just done, and of all the work.
    """
    if scheduler and jobs:
        raise InputError("Give --jobs or --scheduler, not both: a cluster has its own number of workers.")
    plan = plan_study(study, output, budget, jobs)
    backlog = Backlog(plan, device, keep_models)
    unfinished = backlog.unfinished()
    if not scheduler:
        for precision in {entry.cell.settings.get("precision", "fp32") for entry, _ in unfinished}:
            learners.check_device(device, precision)

    with _workers(plan, jobs, scheduler) as workers, plan.folder.locked():
        backlog = Backlog(plan, device, keep_models)  # another run may have ended meanwhile
        plan.folder.write_study(backlog.record())
        _inherit(plan)
        queue = Scheduler(workers)
        for job in backlog.cost_jobs(LATENCY_SECONDS):
            queue.add(job)
        for job, result in queue.results(at_once=1):
            _keep(job, result, plan.folder, backlog)
        if not costs_only:
            total = sum(backlog.seconds(entry) * trainings for entry, trainings in unfinished)
            if unfinished:
                logger.info("%d cells to run, into %s.", len(unfinished), plan.folder.path)
            try:
                _train(queue, plan.folder, backlog, lambda done: progress and progress(done, total))
            except KeyboardInterrupt:
                logger.info("Finished cells are kept. Run the same study again to go on.")
                raise
            finally:
                plan.folder.write_study(backlog.record())
        return write_report(plan.folder, reuse=True)


def _train(queue: Scheduler, folder: Folder, backlog: Backlog, advance: Callable[[float], object]) -> None:
    advance(0)
    for job in (*backlog.audit_jobs(), *backlog.cell_jobs()):
        queue.add(job)
    for job, result in queue.results():
        _keep(job, result, folder, backlog)
        advance(job.seconds)
        if job.urgent:
            for released in backlog.cell_jobs():
                queue.add(released)


def _keep(job: Job, result: Any, folder: Folder, backlog: Backlog) -> None:
    if isinstance(result, Failure):
        if result not in backlog.failures.values():
            logger.warning("%s", result.reason)
        backlog.failures[job.key] = result
        return
    if job.shelf == "cells" and (model := result.pop("model", None)):
        with atomic_path(folder.model_path(job.key)) as scratch:
            scratch.write_bytes(model)
    folder.put(job.shelf, job.key, result)


def _workers(plan: Plan, jobs: int | None, scheduler: str | None) -> AbstractContextManager[Workers]:
    if not scheduler:
        return local_workers(jobs)
    modules = {learners.find_learner(entry.cell.learner).module for entry in plan.entries}
    files = [Path(str(sys.modules[name].__file__)) for name in modules if "." not in name]
    return cluster_workers(scheduler, [file for file in files if file.name != "__init__.py"])


def _inherit(plan: Plan) -> None:
    """Copy what is taken over, so that the new folder stands alone."""
    if plan.base is None:
        return
    wanted: dict[Shelf, set[Any]] = {
        "cells": {row.key for row in plan.record.rows},
        "costs": {row.cost_key for row in plan.record.rows},
        "audits": {dataset.audit_key for dataset in plan.record.datasets.values()},
    }
    for shelf, keys in wanted.items():
        for key in keys:
            if not plan.folder.has(shelf, key) and plan.base.has(shelf, key):
                plan.folder.put(shelf, key, plan.base.get(shelf, key))


@dataclass(frozen=True)
class Forecast:
    """The cells that are left, each with its `seconds` on one core, and the time for all on `workers` cores."""

    cells: pd.DataFrame
    workers: int
    seconds: float


def forecast_study(
    study: StrPath | dict[str, Any],
    output: StrPath | None = None,
    *,
    budget: Budget | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Forecast:
    """List what `run_study` would do, and estimate its time on the CPU. Nothing is written to `output`."""
    plan = plan_study(study, output, budget, jobs)
    backlog = Backlog(plan, "cpu", keep_models=False)
    unfinished = backlog.unfinished()
    with _workers(plan, jobs, scheduler) as workers:
        queue, count = Scheduler(workers), workers.capacity()
        for job in backlog.cost_jobs(seconds=0):
            queue.add(job)
        for job, result in queue.results():
            if isinstance(result, Failure):
                logger.warning("%s", result.reason)
            else:
                backlog.window_s[job.key] = result["window_s"]
    seconds = [backlog.seconds(entry) * trainings for entry, trainings in unfinished]
    cells = pd.DataFrame([row_columns(entry.row) for entry, _ in unfinished]).assign(seconds=seconds)
    longest = max((backlog.seconds(entry) for entry, _ in unfinished), default=0)
    return Forecast(cells, count, max(sum(seconds) / count, longest))
