"""Simulating a recipe: into a file, into memory, or piece by piece."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import loky
import numpy as np
import pandas as pd
import psutil

from statorbench.recordings.dataset import Dataset, Piece
from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath
from statorbench.recordings.storage import write_dataset
from statorbench.simulator.batch import Batch, prepare_batch
from statorbench.simulator.header import recipe_header
from statorbench.simulator.kernel.layout import WIDTH, Plan
from statorbench.simulator.loading import RecipeLike, load_recipe
from statorbench.simulator.plan import make_plan
from statorbench.simulator.recipe import Recipe
from statorbench.simulator.running import run_batch
from statorbench.simulator.schedule import most_stages

logger = logging.getLogger(__name__)
Progress = Callable[[int], object]
PIECE_STEPS = 4e6
PIECE_RECORDINGS = 256
STAGES_DRAWN_AT_ONCE = 3072  # NumPy's overhead is spread over this many
BYTES_IN_FLIGHT = 100e6
MOST_BYTES_IN_FLIGHT = 2e9  # for recordings so long that one block for each job is more than that


def generate(
    recipe: RecipeLike,
    path: StrPath,
    *,
    jobs: int | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> None:
    """Simulate a recipe into a dataset file, which appears only when it is whole.

    `progress` is called with the number of recordings that have just been finished.
    """
    recipe = load_recipe(recipe)
    pieces = simulate_pieces(recipe, jobs=jobs, progress=progress)
    write_dataset(path, recipe_header(recipe), pieces, size_bytes=_size_bytes(recipe), force=force)


def simulate_dataset(recipe: RecipeLike, *, jobs: int | None = None) -> Dataset:
    """Simulate a recipe in memory."""
    recipe = load_recipe(recipe)
    if (needed := 2 * _size_bytes(recipe)) > psutil.virtual_memory().total:
        raise InputError(
            f"The dataset needs {needed / 1e9:.3g} GB of memory. Write it to a file with generate."
        )
    return Dataset.from_pieces(recipe_header(recipe), simulate_pieces(recipe, jobs=jobs))


def simulate(
    machine: str | Mapping[str, Any],
    fault: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (),
    **keys: Any,
) -> pd.DataFrame:
    """Simulate one recording, and return a column for each channel, indexed by time in seconds.

    `machine` is a preset's name or the keys of [machine], and `fault` those of one fault or of several.
    The other arguments are a recipe's, such as `supply`, `load`, `sensors` and `seed`. The result's `attrs`
    hold what was drawn.
    """
    machine = {"preset": machine} if isinstance(machine, str) else machine
    classes = [{"label": "faulty" if fault else "healthy", "fault": fault}]
    dataset = simulate_dataset({**keys, "machine": machine, "classes": classes, "recordings": 1}, jobs=1)
    signals = dataset.signals[0]
    time = pd.Index(np.arange(signals.shape[1]) / dataset.header.sample_rate_hz, name="time_s")
    frame = pd.DataFrame(signals.T, time, list(dataset.header.channels))
    frame.attrs = dataset.recordings.iloc[0].to_dict()
    return frame


def simulate_pieces(
    recipe: RecipeLike, *, jobs: int | None = None, progress: Progress | None = None
) -> Iterator[Piece]:
    """Yield a recipe's recordings in order, a few at a time, in flat memory. `recipe_header` describes them."""
    recipe = load_recipe(recipe)
    plan = make_plan(recipe)
    block_bytes = WIDTH * 4 * plan.sensors * recipe.sensors.samples
    jobs = max(1, min(jobs or loky.cpu_count(), int(MOST_BYTES_IN_FLIGHT / block_bytes) - 2))
    stalled = 0
    for piece in _in_order(recipe, plan, jobs):
        stalled += piece.recordings["fault_stall_s"].count()
        yield piece
        if progress:
            progress(len(piece.signals))
    if stalled:
        logger.info(
            "In %d of %d recordings the fault stalls the machine or makes it slip a pole. "
            "They are kept, and the column fault_stall_s says when.",
            stalled,
            recipe.recordings,
        )


def _size_bytes(recipe: Recipe) -> int:
    return 4 * recipe.recordings * len(recipe.sensors.channels) * recipe.sensors.samples


def _piece_size(recipe: Recipe, plan: Plan, jobs: int) -> int:
    """Return the recordings in a piece: whole SIMD blocks, few enough for every job to hold one."""
    samples = recipe.sensors.samples
    by_memory = BYTES_IN_FLIGHT / max(jobs + 2, 4) / (4 * plan.sensors * samples)
    by_time = PIECE_STEPS / (samples * plan.steps_per_sample)
    return WIDTH * max(1, int(min(by_memory, by_time, PIECE_RECORDINGS) / WIDTH))


def _batches(recipe: Recipe, plan: Plan, size: int) -> Iterator[Batch]:
    drawn = WIDTH * max(1, STAGES_DRAWN_AT_ONCE // most_stages(recipe) // WIDTH)
    for first in range(0, recipe.recordings, drawn):
        batch = prepare_batch(recipe, plan, np.arange(first, min(first + drawn, recipe.recordings)))
        for start in range(0, len(batch.numbers), size):
            yield batch.part(start, size)


def _in_order(recipe: Recipe, plan: Plan, jobs: int) -> Iterator[Piece]:
    """Run batches on threads, since the kernel releases the interpreter's lock."""
    batches = _batches(recipe, plan, _piece_size(recipe, plan, jobs))
    if jobs == 1:
        yield from (run_batch(recipe, plan, batch) for batch in batches)
        return
    pool, waiting = ThreadPoolExecutor(jobs), deque[Future[Piece]]()
    try:
        for batch in batches:
            waiting.append(pool.submit(run_batch, recipe, plan, batch))
            if len(waiting) > jobs + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
