"""Textbook features of a window. None depends on where in the supply's cycle the window starts."""

import numpy as np

from statorbench.recordings.channels import CURRENTS, VOLTAGES, find_phases
from statorbench.recordings.phasors import (
    ROTATIONS,
    Complex,
    Real,
    Sequences,
    estimate_frequency,
    fit_phasors,
    space_vector,
)
from statorbench.recordings.task import Task

TINY = 1e-9


def features(windows: Real, task: Task) -> tuple[Real, Real]:
    """Return [window, feature] twice: the few symmetrical components, and those with all other features.

    Without a three-phase set, both are the statistics of each channel.
    """
    signals = windows.astype(np.float64)
    found = (find_phases(task.channels, names) for names in (VOLTAGES, CURRENTS))
    sets: list[Real] = [signals[:, rows] for rows in found if rows]
    statistics = _statistics(signals)
    if not sets:
        return statistics, statistics
    # Voltages, where there are any, are the steadier guide.
    frequency_hz = estimate_frequency(sets[0], task.sample_rate_hz)
    phasors = [_phasors(phases, frequency_hz, task.sample_rate_hz) for phases in sets]
    sizes, ratios = _components(phasors)
    few = np.column_stack([sizes, np.abs(ratios), ratios.real, ratios.imag])

    late = [phases[..., task.samples // 2 :] for phases in sets]  # a fault may begin inside the window
    _, late_ratios = _components([_phasors(phases, frequency_hz, task.sample_rate_hz) for phases in late])
    turning = np.column_stack([ratios, late_ratios, _products(sets), _products(late)])
    # A tree cuts along one axis at a time, so each phase gets an axis.
    along_phases = (turning[..., None] * ROTATIONS).real.reshape(len(signals), -1)
    distortion = [
        phases.var(axis=2).sum(axis=1) / (np.square(np.abs(fitted)).sum(axis=1) / 2 + TINY)
        for phases, fitted in zip(sets, phasors, strict=True)
    ]
    rest = [np.abs(frequency_hz), np.abs(turning), along_phases, *distortion, statistics]
    return few, np.column_stack([sizes, *rest])


def _phasors(phases: Real, frequency_hz: Real, sample_rate_hz: float) -> Complex:
    """A supply that aliases to a negative frequency runs backwards, which conjugates its phasors."""
    phasors = fit_phasors(phases, frequency_hz, sample_rate_hz)
    return np.where(frequency_hz[:, None] < 0, phasors.conj(), phasors)


def _components(sets: list[Complex]) -> tuple[Real, Complex]:
    """Return each set's |X+|, and the ratios X-/X+ and X0/X+; with both sets also the angle of I+/V+, and I-/V+."""
    found = [Sequences.of(phasors) for phasors in sets]
    ratios = [_over(each.negative, each.positive) for each in found]
    ratios += [_over(each.zero, each.positive) for each in found]
    if len(found) == 2:
        v, i = found
        ratios += [_over(i.positive, v.positive), _over(i.negative, v.positive)]
    return np.abs(np.column_stack([each.positive for each in found])), np.column_stack(ratios)


def _products(sets: list[Real]) -> Complex:
    """Return means of products of space vectors, which need no frequency and so survive any aliasing."""
    vectors = [space_vector(phases) for phases in sets]
    means = []
    for phases, z in zip(sets, vectors, strict=True):
        power = (z * z.conj()).real.mean(axis=1) + TINY
        zero = phases.mean(axis=1)
        means += [power, *(product.mean(axis=1) / power for product in (z * z, z * zero, zero * zero))]
    if len(sets) == 2:
        v, i = vectors
        means += [(v * i.conj()).mean(axis=1), (v * i).mean(axis=1)]
    return np.column_stack(means)


def _statistics(signals: Real) -> Real:
    """Return each channel's level, spread, peak and roughness, and how they move from its first third to its last."""
    third = signals.shape[2] // 3
    first, last = signals[..., :third], signals[..., -third:]
    mean, spread = signals.mean(axis=2), signals.std(axis=2)
    late_rms, early_rms = (np.sqrt(np.square(part).mean(axis=2)) for part in (last, first))
    return np.column_stack(
        [
            mean,
            spread,
            np.abs(signals - mean[..., None]).max(axis=2) / (spread + TINY),
            np.diff(signals).std(axis=2) / (spread + TINY),
            last.mean(axis=2) - first.mean(axis=2),
            (last.std(axis=2) - first.std(axis=2)) / (spread + TINY),
            (late_rms - early_rms) / (late_rms + early_rms + TINY),
            late_rms,
        ]
    )


def _over(numerator: Complex, denominator: Complex) -> Complex:
    return np.asarray(numerator * denominator.conj() / (np.square(np.abs(denominator)) + TINY))
