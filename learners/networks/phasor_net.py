"""phasor-net: a small network that judges symmetrical components once for each phase. See docs/phasor-net.md."""

import math
import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.phasor_features import LockIn
from statorbench.learners.networks.phasor_frequency import Tables
from statorbench.recordings.task import Task

ADAPT_WINDOWS, ADAPT_VALUES = 1024, 2**19  # in all, and in one batch
SMALLEST_SCALE = 0.003  # of a channel's rms: no sensor is truer, however ideal a simulation is
LEAST_WEIGHT = 0.05
PHASE_IN_LABEL = re.compile(r"(?<![a-z])[abc](?![a-z])", re.IGNORECASE)
NEVER = -1e4
# Adam moves each weight at one pace, and these few have the furthest to go.
LOGIT_GAIN, PRIOR_GAIN = 3, 10


class Features(nn.Module):
    """The lock-in's features, centred, compressed, and weighted by how much of each is signal rather than noise."""

    shift: Tensor
    gain: Tensor
    weight: Tensor

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__()
        self.lock_in = lock_in = LockIn(task, settings)
        self.compressed, self.weighted = settings["compression"] == "on", settings["weighting"] == "on"
        count = lock_in.steady + lock_in.changing * lock_in.onsets
        self.register_buffer("shift", torch.zeros(count))
        self.register_buffer("gain", torch.ones(count))
        self.register_buffer("weight", torch.ones(count))

    def adapt(self, signals: Tensor) -> None:
        """Take the statistics from the training windows. All views and all onsets share them."""
        self.lock_in.scale.adapt(signals)
        signals = signals[:: math.ceil(len(signals) / ADAPT_WINDOWS)]
        batches = signals.split(max(1, ADAPT_VALUES // signals[0].numel()))
        raw = torch.cat([self.lock_in(batch) for batch in batches])
        centre = self._statistic(raw, "median")
        self.gain.copy_(1 / (1.5 * self._statistic((raw - centre).abs(), "median") + SMALLEST_SCALE))
        self.shift.copy_(-centre * self.gain)
        if self.weighted:
            # Half as much noise again moves a feature by a quarter of the variance that noise gives it.
            noise = _noise_level(batches[0]) / 2
            disturbed = torch.cat(
                [self.lock_in(batch + noise * torch.randn_like(batch)) for batch in batches]
            )
            clean = self._scaled(raw)
            share = 4 * self._statistic(self._scaled(disturbed) - clean, "var")
            self.weight.copy_((1 - share / (self._statistic(clean, "var") + 1e-9)).clamp(min=LEAST_WEIGHT))

    def forward(self, signals: Tensor) -> Tensor:
        if torch.is_autocast_enabled(signals.device.type):  # bf16 would lose the supply's angle
            with torch.autocast(signals.device.type, enabled=False):
                return self.forward(signals)
        return self._scaled(self.lock_in(signals)) * self.weight

    def _scaled(self, raw: Tensor) -> Tensor:
        x = raw * self.gain + self.shift
        return x.sign() * x.abs().log1p() if self.compressed else x

    def _statistic(self, values: Tensor, name: str) -> Tensor:
        def over_rows(rows: Tensor) -> Tensor:
            return rows.median(dim=0).values if name == "median" else rows.var(dim=0, correction=0)

        lock_in, rows = self.lock_in, values.flatten(0, 1)
        steady = over_rows(rows[:, : lock_in.steady])
        if not lock_in.onsets:
            return steady
        changing = rows[:, lock_in.steady :].unflatten(1, (-1, lock_in.onsets)).transpose(1, 2).flatten(0, 1)
        return torch.cat([steady, over_rows(changing).repeat_interleave(lock_in.onsets)])


class Onsets(Tables):
    """Judges each candidate onset with the same weights, and keeps the mean and the strongest evidence."""

    places: Tensor

    def __init__(self, lock_in: LockIn, width: int, dropout: float) -> None:
        super().__init__()
        self.shape = (-1, lock_in.views, lock_in.changing, lock_in.onsets)
        self.tables(places=np.column_stack([2 * lock_in.shares - 1, np.log(lock_in.shares) / 2 + 1]))
        self.dropout = nn.Dropout(dropout)
        self.change = nn.Linear(lock_in.changing, width, bias=False)
        self.place = nn.Linear(2, width, bias=False)
        self.hidden = nn.Linear(width, width)
        self.out = nn.Linear(2 * width, width, bias=False)

    def forward(self, changing: Tensor, context: Tensor) -> Tensor:
        h = self.change(self.dropout(changing).reshape(self.shape).transpose(2, 3))
        h = nn.functional.silu(h + self.place(self.places) + context.unsqueeze(2))
        h = nn.functional.silu(self.hidden(h))
        evidence: Tensor = self.out(torch.cat([h.mean(dim=2), h.amax(dim=2)], dim=2))
        return evidence


class PhasorNet(Tables):
    """Scores each kind of fault in each view, and sums a class's odds over the phases in which it can occur."""

    kinds: Tensor
    possible: Tensor

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__()
        width, dropout = settings["width"], settings["dropout"]
        self.features = Features(task, settings)
        lock_in = self.features.lock_in
        self.sizes = [lock_in.steady, lock_in.changing * lock_in.onsets]
        kinds, possible = _kinds(task.labels, lock_in.views)
        self.tables(kinds=LOGIT_GAIN * np.eye(max(kinds) + 1)[:, kinds], possible=possible)
        self.steady = nn.Linear(lock_in.steady, 2 * width)
        self.onsets = Onsets(lock_in, width, dropout) if lock_in.onsets else None
        self.head = nn.Sequential(
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Dropout(dropout),
            nn.Linear(width, max(kinds) + 1),
        )
        # All that can tell one phase from another: a rig's own asymmetry, and where each class tends to occur.
        learned = settings["symmetry"] != "exact"
        self.asymmetry = nn.Parameter(torch.zeros(lock_in.views * 2 * width), requires_grad=learned)
        self.prior = nn.Parameter(torch.zeros(possible.size), requires_grad=learned)
        for layer in self.modules():
            if isinstance(layer, nn.Linear) and layer is not self.head[-1]:
                nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")

    def forward(self, signals: Tensor) -> Tensor:
        features, views = self.features(signals), len(self.possible)
        steady = self.steady(features[:, :, : self.sizes[0]]) + self.asymmetry.view(views, -1)
        h, context = steady.chunk(2, dim=2)
        if self.onsets is not None:
            h = h + self.onsets(features[:, :, self.sizes[0] :], context)
        logits: Tensor = self.head(h) @ self.kinds + (self.possible + PRIOR_GAIN * self.prior.view(views, -1))
        return logits.logsumexp(dim=1)


def _kinds(labels: Sequence[str], views: int) -> tuple[list[int], np.ndarray]:
    """Return each label's kind of fault, and [view, label] log-odds that bar it from other phases than its own.

    Three labels that differ only in naming phase a, b or c, such as a-10, b-10 and c-10, are one kind.
    """
    patterns = [PHASE_IN_LABEL.sub("\0", label, count=1) for label in labels]
    phases = [found[0].lower() if (found := PHASE_IN_LABEL.search(label)) else "" for label in labels]
    names, possible = list(labels), np.zeros((views, len(labels)))
    for index, pattern in enumerate(patterns):
        named = sorted(phase for other, phase in zip(patterns, phases, strict=True) if other == pattern)
        if views == 3 and named == ["a", "b", "c"]:
            names[index] = pattern
            possible[:, index] = [0 if phase == phases[index] else NEVER for phase in named]
    distinct = list(dict.fromkeys(names))
    return [distinct.index(name) for name in names], possible


def _noise_level(signals: Tensor) -> Tensor:
    """Return each channel's white noise as [channel, 1], from the floor of its spectrum."""
    hann = torch.hann_window(signals.shape[2] + 2, periodic=False, device=signals.device)[1:-1]
    power = torch.fft.rfft((signals - signals.mean(dim=2, keepdim=True)) * hann).abs().square()
    floor = power.transpose(0, 1).flatten(1).quantile(0.25, dim=1, keepdim=True)
    return torch.sqrt(floor / (-math.log(0.75) * hann.square().sum()))


def build(task: Task, settings: Settings) -> nn.Module:
    return PhasorNet(task, settings)
