"""phasor-net: a small network that judges symmetrical components once for each phase. See docs/phasor-net.md."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from statorbench.learners.entries import Settings
from statorbench.learners.networks.phasor_features import LockIn
from statorbench.learners.networks.phasor_scaling import Features
from statorbench.learners.networks.phasor_tables import Tables
from statorbench.recordings.phasors import Real
from statorbench.recordings.task import Task

PHASE_IN_LABEL = re.compile(r"(?<![a-z])[abc](?![a-z])", re.IGNORECASE)
NEVER = -1e4
# Adam moves each weight at one pace, and these few have the furthest to go.
LOGIT_GAIN, PRIOR_GAIN = 3, 10


class Onsets(Tables):
    """Judges each candidate onset with the same weights, and keeps the mean and the strongest evidence."""

    places: Tensor

    def __init__(self, lock_in: LockIn, width: int, dropout: float) -> None:
        super().__init__()
        self.shape = (-1, lock_in.views, lock_in.changing, len(lock_in.ages))
        shares = np.array(lock_in.ages) / lock_in.samples
        self.tables(places=np.column_stack([2 * shares - 1, np.log(shares) / 2 + 1]))
        self.dropout = nn.Dropout(dropout)
        self.change = nn.Linear(lock_in.changing, width, bias=False)
        self.place = nn.Linear(2, width, bias=False)
        self.hidden = nn.Linear(width, width)
        self.out = nn.Linear(2 * width, width, bias=False)

    def forward(self, changing: Tensor, context: Tensor) -> Tensor:
        x = changing.reshape(self.shape)
        if self.training:  # a feature drops out at all onsets, since its neighbours repeat it
            x = x * self.dropout(torch.ones_like(x[..., :1]))
        h = self.change(x.transpose(2, 3)) + self.place(self.places) + context.unsqueeze(2)
        h = silu(self.hidden(silu(h)))
        evidence: Tensor = self.out(torch.cat([h.mean(dim=2), h.amax(dim=2)], dim=2))
        return evidence


class PhasorNet(Tables):
    """Scores each kind of fault in each view, and sums a class's odds over the phases in which it can occur."""

    major: Tensor
    kinds: Tensor
    possible: Tensor

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__()
        width = settings["width"]
        self.features = Features(task, settings)
        lock_in = self.features.lock_in
        self.views, self.count = lock_in.views, lock_in.steady
        kinds, possible = _kinds(task.labels, self.views)
        spread = LOGIT_GAIN * np.eye(max(kinds) + 1)[:, kinds]
        self.tables(major=self.features.major, kinds=spread, possible=possible)
        self.dropout = nn.Dropout(settings["dropout"])
        self.steady = nn.Linear(self.count, 2 * width)
        self.onsets = Onsets(lock_in, width, settings["dropout"]) if lock_in.ages else None
        self.hidden = nn.Linear(width, width)
        self.out = nn.Linear(width, len(spread))
        # All that can tell one phase from another: a rig's own asymmetry, and where each class tends to occur.
        # Flat, as biases are, so that the L2 term spares them.
        learned = settings["symmetry"] != "exact"
        self.asymmetry = nn.Parameter(torch.zeros(self.views * 2 * width), requires_grad=learned)
        self.prior = nn.Parameter(torch.zeros(possible.size), requires_grad=learned)
        for layer in self.modules():
            if isinstance(layer, nn.Linear) and layer is not self.out:
                nn.init.kaiming_uniform_(layer.weight)

    def forward(self, signals: Tensor) -> Tensor:
        features = self.features(signals)
        steady = features[:, :, : self.count]
        if self.training:  # a count of turns needs every one of the major features
            steady = self.major * steady + (1 - self.major) * self.dropout(steady)
        h, context = (self.steady(steady) + self.asymmetry.view(self.views, -1)).chunk(2, dim=2)
        if self.onsets is not None:
            h = h + self.onsets(features[:, :, self.count :], context)
        odds = self.possible + PRIOR_GAIN * self.prior.view(self.views, -1)
        logits: Tensor = self.out(silu(self.hidden(silu(h)))) @ self.kinds + odds
        return logits.logsumexp(dim=1)


def _kinds(labels: Sequence[str], views: int) -> tuple[list[int], Real]:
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


def build(task: Task, settings: Settings) -> nn.Module:
    return PhasorNet(task, settings)
