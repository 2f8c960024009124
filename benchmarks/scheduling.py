"""Feeding jobs to workers, the longest first."""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from statorbench.benchmarks.cells import Cell
from statorbench.benchmarks.datasets import DataNotHereError, Source
from statorbench.benchmarks.folder import Shelf
from statorbench.benchmarks.jobs import Failure, perform
from statorbench.benchmarks.workers import Workers


@dataclass(frozen=True)
class Job:
    """Work whose result is kept on `shelf` under `key`."""

    shelf: Shelf
    key: str
    work: Callable[..., Any]
    arguments: tuple[Any, ...]
    sources: Sequence[Source] = ()
    seconds: float = 0  # an estimate
    urgent: bool = False  # others wait for it


class Scheduler:
    """Keeps the workers full, and no fuller, so that a job added later can still go first."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._waiting: list[tuple[bool, float, int, Job]] = []
        self._order = itertools.count()

    def add(self, job: Job) -> None:
        heapq.heappush(self._waiting, (not job.urgent, -job.seconds, next(self._order), job))

    def results(self, at_once: int | None = None) -> Iterator[tuple[Job, Any]]:
        """Yield each job with its result or Failure, until none is left. Jobs may be added meanwhile."""
        running: dict[Future[Any], tuple[Job, dict[str, bytes]]] = {}
        while self._waiting or running:
            for _ in range(min(len(self._waiting), (at_once or self._workers.capacity()) - len(running))):
                job = heapq.heappop(self._waiting)[-1]
                running[self._submit(job, {})] = job, {}
            # The timeout lets workers that join a cluster get work, and Ctrl-C through on Windows.
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                job, files = running.pop(future)
                try:
                    result = future.result()
                except DataNotHereError as missing:
                    [path] = {source.path for source in job.sources if source.identity == missing.args[0]}
                    files = files | {missing.args[0]: Path(str(path)).read_bytes()}
                    running[self._submit(job, files)] = job, files
                    continue
                except Exception as error:
                    result = Failure(f"{type(error).__name__}: {error}")
                yield job, result

    def _submit(self, job: Job, files: dict[str, bytes]) -> Future[Any]:
        arguments, sources = job.arguments, list(job.sources)
        if not self._workers.share_disk:
            arguments, sources = tuple(map(_without_paths, arguments)), list(map(_without_paths, sources))
        return self._workers.executor.submit(perform, job.work, arguments, sources, files)


def _without_paths(value: Any) -> Any:
    if isinstance(value, Cell):
        return value.changed(data=_without_paths(value.data), test_data=_without_paths(value.test_data))
    return value.model_copy(update={"path": None}) if isinstance(value, Source) else value
