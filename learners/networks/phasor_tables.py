"""The constant matrices of phasor-net's front end: symmetrical components, and contrasts over time."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from statorbench.recordings.phasors import ROTATIONS, Complex, Real

ONSETS = 16
SQUARE = -1  # in place of a harmonic's order: the residual times itself
# Steps seen from close by: the degree of the trend that each ignores, and the window's share after and before it.
NEARBY = ((1, 1 / 12, 1 / 10), (3, 1 / 6, 1 / 4))
CONTRASTS = 1 + len(NEARBY)


class Tables(nn.Module):
    """A layer with constants that follow from the task. They move with it to a device, and aren't saved."""

    def tables(self, **arrays: ArrayLike) -> None:
        for name, array in arrays.items():
            values = np.ascontiguousarray(array)
            dtype = torch.int64 if values.dtype.kind == "i" else torch.float32
            self.register_buffer(name, torch.tensor(values, dtype=dtype), persistent=False)


def centred_time(samples: int) -> Real:
    """Return the time in samples from the window's middle, about which cosine and sine are orthogonal."""
    return np.asarray(np.arange(samples) - (samples - 1) / 2)


def onset_ages(samples: int) -> list[int]:
    """Return how many samples follow each candidate onset. The candidates crowd towards the newest sample."""
    u = np.linspace(0, 1, ONSETS + 2)[1:-1]
    return sorted({max(1, round(share * samples)) for share in 0.85 * u**2 + 0.15 * u})


def time_kernels(samples: int, ages: list[int]) -> Real:
    """Return [time, kernel]: each contrast at each onset, and last the mean. White noise passes all alike."""
    columns = [
        _step(samples, age, degree, max(2, int(after * samples)), max(4, int(before * samples)))
        for degree, after, before in ((0, 1, 1), *NEARBY)
        for age in ages
    ]
    return np.column_stack([*columns, np.full(samples, 1 / samples)])


def _step(samples: int, age: int, degree: int, after: int, before: int) -> Real:
    """Return the filter that is matched to a step, and blind to a polynomial such as a load's slow swing."""
    since = np.arange(samples) - (samples - age)
    near = (-before <= since) & (since < after)
    trend, step = np.vander(since[near] / samples, degree + 1), 1.0 * (since[near] >= 0)
    kernel = np.zeros(samples)
    kernel[near] = step - trend @ np.linalg.lstsq(trend, step, rcond=None)[0]
    return np.asarray(kernel / (np.linalg.norm(kernel) + 1e-6) / np.sqrt(samples))


def sequence_weights(rows: list[int], sequence: int, channels: int) -> Complex:
    """Return the weights of the zero (0), positive (1) or negative (2) sequence of `rows`."""
    weights = np.zeros(channels, complex)
    weights[rows] = ROTATIONS[: len(rows)] ** sequence / len(rows)
    return weights


def components(groups: list[list[int]], view: int, highest: int) -> Iterator[tuple[Real, bool]]:
    """Yield the weights [channel, carrier] of each component's real and imaginary part, as phase `view` sees it.

    A group is three phases or a lone channel. The carriers are 1, the cosine and sine of each order up to
    `highest`, and the residual. The flag marks the fundamental's positive and negative sequence.
    """
    channels = sum(map(len, groups))
    for rows in groups:
        three = len(rows) == 3
        for order in (1, 0, SQUARE, *range(3 if three else 2, highest + 1)):
            carrier = np.zeros(2 * highest + 2, complex)
            if order > 0:
                carrier[2 * order - 1 : 2 * order + 1] = 1, 1j
            else:
                carrier[order] = 1
            for sequence in range((3 if order > 0 else 2) if three else 1):
                turn = ROTATIONS[(max(order, 0) - sequence) * view % 3]
                weights = turn * np.outer(sequence_weights(rows, sequence, channels), carrier)
                yield weights.real, order == 1 and sequence > 0
                if order > 0 or sequence:
                    yield weights.imag, order == 1 and sequence > 0
