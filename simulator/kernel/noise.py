"""A sensor's gain, offset, noise, quantisation and clipping, in one pass over its samples."""

from functools import cache
from statistics import NormalDist
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

BLOCK = 1024


@cache
def normal_quantiles() -> NDArray[np.float32]:
    """Return 65,536 equally likely values of a unit Gaussian, which reach 4.3."""
    quantile = NormalDist().inv_cdf
    upper = np.array([quantile(0.5 + (k + 0.5) / 65536) for k in range(32768)])
    return np.asarray(np.concatenate([-upper, upper]) / np.sqrt(np.mean(upper**2)), np.float32)


def _spoil(signals: Any, channel: int, errors: Any, seeds: Any, quantiles: Any) -> None:
    """Change signals[:, channel]. A row of `errors` is gain, offset, noise, resolution and full scale."""
    normal = np.zeros(BLOCK, np.float32)
    for row in range(len(signals)):
        gain, offset, noise = errors[row, 0], errors[row, 1], errors[row, 2]
        resolution, full_scale, state = errors[row, 3], errors[row, 4], seeds[row]
        inverse = np.float32(1) / resolution if resolution else np.float32(0)
        for start in range(0, signals.shape[2], BLOCK):
            block = signals[row, channel, start : start + BLOCK]
            for k in range((len(block) + 3) // 4 if noise else 0):
                state += np.uint64(0x9E3779B97F4A7C15)  # SplitMix64; its 64 bits pick four values
                z = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                z ^= z >> np.uint64(31)
                for part in range(4):
                    normal[4 * k + part] = quantiles[(z >> np.uint64(16 * part)) & np.uint64(0xFFFF)]
            for k in range(len(block)):
                value = gain * block[k] + offset + noise * normal[k]
                if resolution:
                    value = np.rint(value * inverse) * resolution
                block[k] = min(max(value, -full_scale), full_scale)


spoil = numba.njit(cache=True, nogil=True, error_model="numpy")(_spoil)
