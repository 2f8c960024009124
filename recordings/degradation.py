"""The two degradations: a slower logger, and sensor noise."""

import math
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from statorbench.recordings.dataset import Signals
from statorbench.recordings.errors import InputError


def sample_step(source_rate_hz: float, sample_time_ms: float | None) -> float:
    """Return how many source samples lie between two that are kept."""
    if sample_time_ms is None:
        return 1
    step = sample_time_ms * source_rate_hz / 1000
    if math.isclose(step, round(step), rel_tol=1e-5):
        return round(step)
    if step < 1:
        raise InputError(
            f"sample_time_ms = {sample_time_ms:g} is finer than the recordings' {1000 / source_rate_hz:.6g} ms."
        )
    return step


def coarse_length(samples: int, step: float) -> int:
    return int((samples - 1) / step) + 1


def coarsen(signals: Signals, step: float, *, anti_alias: bool = False) -> Signals:
    """Keep one sample in every `step` along the last axis, interpolating where that is no whole number."""
    if anti_alias and step > 1:
        from scipy.signal import butter, sosfiltfilt

        padding = min(signals.shape[-1] - 1, int(10 * step))
        signals = sosfiltfilt(butter(8, 0.8 / step, output="sos"), signals, padlen=padding)
    if step == int(step):
        return np.ascontiguousarray(signals[..., :: int(step)], np.float32)
    from scipy.interpolate import CubicSpline

    # The spline refuses missing values. A signal that has any comes out as missing altogether.
    samples, complete = signals.shape[-1], np.isfinite(signals).all(axis=-1, keepdims=True)
    spline = CubicSpline(np.arange(samples), np.where(complete, signals, 0), axis=-1)
    coarse = spline(np.arange(coarse_length(samples, step)) * step)
    return np.ascontiguousarray(np.where(complete, coarse, np.nan), np.float32)


def noise_level(signals: Signals, snr_db: float, *, per_window: bool = False) -> NDArray[np.float64]:
    """Return the noise's standard deviation for each channel, or for each channel of each window."""
    variance = signals.var(axis=2 if per_window else (0, 2), dtype=np.float64, keepdims=True)
    return np.asarray(np.sqrt(variance / 10 ** (snr_db / 10)))


def add_noise(
    signals: Signals, level: NDArray[np.float64], channels: Sequence[str], seed: list[int]
) -> Signals:
    """Add white Gaussian noise. A channel's noise follows its name, whichever others are chosen with it."""
    noisy = signals.copy()
    for index, name in enumerate(channels):
        generator = np.random.default_rng([*seed, zlib.crc32(name.encode())])
        noise = generator.standard_normal(noisy[:, index].shape, np.float32)
        noisy[:, index] += noise * level[:, index].astype(np.float32)
    return noisy


def aliased_frequency(frequency_hz: float, sample_rate_hz: float) -> float:
    """Return the frequency at which a tone appears once sampled."""
    return abs(frequency_hz - sample_rate_hz * round(frequency_hz / sample_rate_hz))
