"""The supply frequency of each window, from matrix products alone, so that it exports and needs no gradient."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from statorbench.learners.networks.phasor_tables import Tables, centred_time

LONGEST_BLOCK = 256  # samples in one periodogram, whose table grows with their square
OVERSAMPLING = 2
ROOT = 0.1  # of the power, under which a Hann window's peak is a parabola to the fourth order


class Frequency(Tables):
    """Finds the strongest tone of a space vector [batch, 2, time], in signed radians a sample, as [batch, 1, 1].

    A long window is read in blocks. Their answer turns the tone down to near 0 Hz, where a far shorter series
    settles the rest.
    """

    tones: Tensor
    grid: Tensor
    neighbours: Tensor
    parabola: Tensor
    time: Tensor

    def __init__(self, samples: int, *, offset: bool, signed: bool = True) -> None:
        """With `offset`, a constant doesn't move the answer. A single phase has no direction: it isn't `signed`."""
        super().__init__()
        self.blocks = math.ceil(samples / LONGEST_BLOCK)
        self.block = samples // self.blocks
        self.bins = OVERSAMPLING * self.block
        t, w = centred_time(self.block), 2 * np.pi * np.fft.fftfreq(self.bins)
        hann = np.cos(np.pi * t / (self.block + 1)) ** 2
        hann /= hann.sum()
        e = np.exp(-1j * np.outer(t, w))
        if offset:
            e -= hann @ e
        e *= hann[:, None] / np.sqrt(np.maximum(hann @ np.abs(e) ** 2, 0.3))
        if not signed:
            e[:, w < 0] *= 0.999  # breaks the tie between a real signal's two peaks
        self.tables(
            tones=np.block([[e.real, e.imag], [-e.imag, e.real]]),
            grid=w,
            neighbours=(np.arange(self.bins)[:, None] + [-1, 0, 1]) % self.bins,
            parabola=[[-np.pi / self.bins, -1.0], [0.0, 2.0], [np.pi / self.bins, -1.0]],
            time=centred_time(samples),
        )
        self.stride = self.block // 4
        self.finer = Frequency(samples // self.stride, offset=False) if self.blocks > 1 else None

    def forward(self, z: Tensor) -> Tensor:
        if self.finer is None:
            return self._peak(z)
        blocks = z[:, :, -self.blocks * self.block :].reshape(-1, 2, self.blocks, self.block).transpose(1, 2)
        w = self._peak(blocks)
        cos, sin = (w * self.time).cos(), (w * self.time).sin()
        re, im = z.split(1, dim=1)
        slow = torch.cat([re * cos + im * sin, im * cos - re * sin], dim=1)
        rest: Tensor = self.finer(nn.functional.avg_pool1d(slow, self.stride))
        return w + rest / self.stride

    def _peak(self, blocks: Tensor) -> Tensor:
        """Return the top of the parabola through the strongest bin and its two neighbours."""
        spectrum = blocks.reshape(-1, 2 * self.block).mm(self.tones)
        power = (spectrum * spectrum).view(-1, 2 * self.blocks, self.bins).sum(dim=1)
        top = power.argmax(dim=1)
        around = power.gather(1, self.neighbours.index_select(0, top)) ** ROOT
        slope, curvature = around.mm(self.parabola).unbind(dim=1)
        return (self.grid.index_select(0, top) + slope / curvature.clamp(min=1e-5)).view(-1, 1, 1)
