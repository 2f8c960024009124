"""Calling the engine from NumPy, with the arguments and the buffers that it needs."""

import numpy as np
from numpy.typing import NDArray

from statorbench.simulator.kernel import engine
from statorbench.simulator.kernel.layout import TILE, WIDTH, Plan

NO_SCHEDULE = (
    np.zeros((0, 0), np.int64),
    np.zeros((0, 0), bool),
    np.zeros((0, 0, 0)),
    np.zeros((0, 0, 0, 0)),
)
NO_SIGNALS = np.zeros((0, 0, 0), np.float32)


def run_kernel(
    plan: Plan,
    rows: NDArray[np.void],
    settle_steps: int = 0,
    schedule: tuple[NDArray[np.generic], ...] = NO_SCHEDULE,
    picks: list[int] | None = None,
    out: NDArray[np.float32] = NO_SIGNALS,
) -> None:
    """Advance `rows` in place: by `settle_steps`, or else through `schedule`, writing the channels `picks` to `out`."""
    numbers = rows.view(float).reshape(len(rows), -1)
    scratch = (_lanes(numbers.shape[1]), _lanes(numbers.shape[1]), _lanes(plan.sensors * TILE))
    engine.run(plan, numbers, settle_steps, schedule, np.array(picks or [], np.uint64), out, scratch)


def _lanes(count: int) -> NDArray[np.float64]:
    """Return an empty [count, lane] buffer whose rows each fill one cache line."""
    spare = np.empty((count + 1) * WIDTH)
    first = -spare.ctypes.data % (8 * WIDTH) // 8
    return spare[first : first + count * WIDTH].reshape(count, WIDTH)
