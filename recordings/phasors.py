"""Space vectors, the supply frequency and symmetrical components of three-phase signals.

Signals are [..., 3, time], and any leading axes are a batch. Phasors are peak values at the first sample.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Real = NDArray[np.floating[Any]]
Complex = NDArray[np.complexfloating[Any, Any]]
ROTATIONS = np.exp(2j * np.pi / 3 * np.arange(3))


@dataclass(frozen=True)
class Sequences:
    """Symmetrical components, referred to phase a. Where b leads a, `negative` is the larger."""

    positive: Complex
    negative: Complex
    zero: Complex

    @classmethod
    def of(cls, phasors: Complex) -> Self:
        """Return the components of phasors given as [..., phase]."""
        return cls(phasors @ ROTATIONS / 3, phasors @ ROTATIONS.conj() / 3, phasors.mean(axis=-1))

    @property
    def unbalance(self) -> Complex:
        """Return I-/I+, which doesn't depend on where in the cycle the signal starts."""
        return np.asarray(self.negative / np.where(self.positive == 0, 1, self.positive))


def space_vector(phases: Real) -> Complex:
    """Return (2/3)(a + b e^(j120) + c e^(j240)), as [..., time]."""
    return np.asarray(2 / 3 * (ROTATIONS @ phases))


def estimate_frequency(phases: Real, sample_rate_hz: float) -> Real:
    """Return the fundamental in Hz, aliased if it is so, and negative where b leads a."""
    z = space_vector(phases)
    z = z - z.mean(axis=-1, keepdims=True)
    samples = z.shape[-1]
    bins = 1 << (4 * samples - 1).bit_length()
    w = 2 * np.pi * np.fft.fftfreq(bins)[np.abs(np.fft.fft(z.astype(np.complex64), bins)).argmax(axis=-1)]
    t = np.arange(samples) - (samples - 1) / 2
    # Gauss-Newton on z = offset + a cos(wt) + b sin(wt); a spectrum's peak is biased over a few cycles.
    for _ in range(2):
        basis = _basis(w, t)
        weights = _fit(basis, z[..., None, :])
        slope = t * (weights[..., 1:2] * basis[..., :1, :] - weights[..., :1] * basis[..., 1:2, :])
        slope -= _fit(basis, slope) @ basis
        gradient = (slope[..., 0, :].conj() * z).real.sum(axis=-1)
        change = gradient / ((np.abs(slope) ** 2).sum(axis=(-2, -1)) + 1e-30)
        w = w + np.clip(change, -np.pi / bins, np.pi / bins)
    return np.asarray(w * sample_rate_hz / (2 * np.pi))


def fit_phasors(signals: Real, frequency_hz: Real | float, sample_rate_hz: float) -> Complex:
    """Return the least-squares phasor of each channel, as [..., channel]. An offset doesn't disturb it."""
    w = 2 * np.pi * np.abs(frequency_hz) / sample_rate_hz
    weights = _fit(_basis(np.asarray(w), np.arange(signals.shape[-1], dtype=float)), signals)
    return np.asarray(weights[..., 0] - 1j * weights[..., 1])


def symmetrical_components(phases: Real, frequency_hz: Real | float, sample_rate_hz: float) -> Sequences:
    """Return the three sequences at one frequency."""
    return Sequences.of(fit_phasors(phases, frequency_hz, sample_rate_hz))


def _basis(w: Real, t: Real) -> Real:
    angle = w[..., None] * t
    return np.stack([np.cos(angle), np.sin(angle), np.ones_like(angle)], axis=-2)


def _fit(basis: Real, signals: NDArray[Any]) -> NDArray[Any]:
    # The ridge keeps the fit finite where the supply aliases to 0 Hz or to half the rate.
    gram = basis @ basis.mT + 1e-7 * basis.shape[-1] * np.eye(3)
    return np.asarray(signals @ basis.mT @ np.linalg.inv(gram))
