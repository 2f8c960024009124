"""Where jobs run: local processes or a Dask cluster, both behind the standard Executor."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky
import psutil

from statorbench.recordings.errors import InputError

# Scores must not depend on the number of workers, so each has one thread.
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
# A worker keeps datasets in memory, which loky would take for a leak.
ENVIRONMENT = ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


@dataclass(frozen=True)
class Workers:
    """An executor, and how many jobs it can run at this moment."""

    executor: Executor
    capacity: Callable[[], int]
    share_disk: bool


class LocalProcesses(Executor):
    """A pool of one process for each running job, so that a crash costs only that job. It opens no port."""

    def __init__(self) -> None:
        self._latest: dict[Any, Future[Any]] = {}

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        pool = next((pool for pool, future in self._latest.items() if future.done()), None)
        if pool is not None and isinstance(self._latest[pool].exception(), BrokenExecutor):
            del self._latest[pool]
            pool = None
        if pool is None:
            pool = loky.ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=ENVIRONMENT)
        self._latest[pool] = pool.submit(fn, *args, **kwargs)
        return self._latest[pool]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for pool in self._latest:
            pool.shutdown(wait=wait, kill_workers=cancel_futures)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def watch() -> None:
        while psutil.pid_exists(parent) and (sys.platform == "win32" or os.getppid() == parent):
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def local_workers(jobs: int | None) -> Iterator[Workers]:
    count = jobs or loky.cpu_count()
    executor = LocalProcesses()
    try:
        yield Workers(executor, lambda: count, share_disk=True)
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def cluster_workers(address: str, modules: Sequence[Path]) -> Iterator[Workers]:
    """Connect to a Dask scheduler, and send its workers the users' own learners."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install statorbench with its `cluster` extra.") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        for module in modules:
            client.upload_file(str(module))
        yield Workers(
            client.get_executor(pure=False), lambda: max(1, len(client.nthreads())), share_disk=False
        )
