"""What phasor-net learns from the training windows without their labels: each feature's scale and worth."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.phasor_features import LockIn
from statorbench.recordings.task import Task

ADAPT_WINDOWS, ADAPT_VALUES = 1024, 2**19  # in all, and in one batch
# Shares of a channel's rms. No sensor is better, however ideal a simulation is.
LEAST_NOISE, LEAST_STEADY_SCALE, LEAST_CHANGE_SCALE = 0.002, 0.003, 0.0001
LEAST_WEIGHT = 0.05
# The network starts by trusting the fundamental most.
MINOR_WEIGHT, CHANGE_WEIGHT = 0.4, 0.5


class Features(nn.Module):
    """The lock-in's features, centred, compressed, and weighted by how much of each is signal, not noise."""

    shift: Tensor
    gain: Tensor
    weight: Tensor

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__()
        self.lock_in = lock_in = LockIn(task, settings)
        self.compressed, self.weighted = settings["compression"] == "on", settings["weighting"] == "on"
        self.major = [flag or not lock_in.scale.sets for flag in lock_in.major]
        self.trust = [1.0 if flag else MINOR_WEIGHT for flag in self.major]
        self.trust += [CHANGE_WEIGHT] * (lock_in.changing * len(lock_in.ages))
        self.register_buffer("shift", torch.zeros(len(self.trust)))
        self.register_buffer("gain", torch.ones(len(self.trust)))
        self.register_buffer("weight", torch.tensor(self.trust))

    def adapt(self, signals: Tensor) -> None:
        """The training loop calls this once, with all training windows."""
        lock_in = self.lock_in
        lock_in.scale.adapt(signals)
        signals = signals[:: math.ceil(len(signals) / ADAPT_WINDOWS)]
        batches = signals.split(max(1, ADAPT_VALUES // signals[0].numel()))
        raw = torch.cat([lock_in(batch) for batch in batches])
        centre = self._pooled(raw, _quantile(0.5))
        # A normal variable's deviation is 1.5 times its median distance, and 4 times its lowest fifth's. Changes
        # take the second: most windows may hold a large one, yet the smallest must show.
        distance = (raw - centre).abs()
        steady = 1.5 * self._pooled(distance[..., : lock_in.steady], _quantile(0.5)) + LEAST_STEADY_SCALE
        changes = 4 * self._pooled(distance, _quantile(0.2))[lock_in.steady :] + LEAST_CHANGE_SCALE
        self.gain.copy_(1 / torch.cat([steady, changes]))
        self.shift.copy_(-centre * self.gain)
        if self.weighted:
            # Half as much noise again moves a feature by a quarter of the variance that noise gives it.
            noise = _noise_level(batches[0]).maximum(LEAST_NOISE / lock_in.scale.gain) / 2
            clean = self._scaled(raw)
            moved = (
                self._scaled(torch.cat([lock_in(b + noise * torch.randn_like(b)) for b in batches])) - clean
            )
            share = (4 * self._pooled(moved, _variance) + 1e-9) / (self._pooled(clean, _variance) + 1e-9)
            self.weight.copy_((1 - share).clamp(min=LEAST_WEIGHT) * share.new_tensor(self.trust))

    def forward(self, signals: Tensor) -> Tensor:
        device = "cuda" if signals.is_cuda else "cpu"
        if torch.is_autocast_enabled(device):  # bf16 would lose the supply's angle
            with torch.autocast(device, enabled=False):
                return self.forward(signals)
        return self._scaled(self.lock_in(signals)) * self.weight

    def _scaled(self, raw: Tensor) -> Tensor:
        x = self.shift.addcmul(raw, self.gain)
        return x.sign() * x.abs().log1p() if self.compressed else x

    def _pooled(self, values: Tensor, statistic: Callable[[Tensor], Tensor]) -> Tensor:
        """Return each feature's statistic. All views and onsets share it, so that they stay alike."""
        rows, count, onsets = values.flatten(0, 1), self.lock_in.steady, len(self.lock_in.ages)
        steady = statistic(rows[:, :count].T.contiguous())
        if rows.shape[1] == count:
            return steady
        changes = rows[:, count:].unflatten(1, (-1, onsets)).transpose(0, 1).flatten(1)
        return torch.cat([steady, statistic(changes).repeat_interleave(onsets)])


def _quantile(share: float) -> Callable[[Tensor], Tensor]:
    # `kthvalue` has no limit on size, as `quantile` has.
    return lambda rows: rows.kthvalue(int(share * rows.shape[1]) + 1, dim=1).values


def _variance(rows: Tensor) -> Tensor:
    return rows.var(dim=1, correction=0)


def _noise_level(signals: Tensor) -> Tensor:
    """Return each channel's white noise as [channel, 1], from the floor of its spectrum."""
    hann = torch.hann_window(signals.shape[2] + 2, periodic=False, device=signals.device)[1:-1]
    power = torch.fft.rfft((signals - signals.mean(dim=2, keepdim=True)) * hann).abs().square()
    floor = _quantile(0.25)(power.transpose(0, 1).flatten(1))
    return torch.sqrt(floor / (-math.log(0.75) * hann.square().sum()))[:, None]
