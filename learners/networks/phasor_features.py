"""phasor-net's front end: a lock-in amplifier that each window tunes to its own supply. It has no weights."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.layers import Standardise
from statorbench.learners.networks.phasor_frequency import Frequency
from statorbench.learners.networks.phasor_tables import (
    CONTRASTS,
    Tables,
    centred_time,
    components,
    onset_ages,
    sequence_weights,
    time_kernels,
)
from statorbench.recordings.channels import CURRENTS, VOLTAGES, find_phases
from statorbench.recordings.degradation import aliased_frequency
from statorbench.recordings.task import Task

SAMPLES_A_CYCLE, FEWEST_SAMPLES = 16, 32  # faster signals are averaged down, as far as both allow
ASSUMED_HZ = 100  # for a task that names neither a supply nor a rated frequency
HIGHEST_FEATURE = 3  # harmonics up to this order are features
REMOVED = (5, 7)  # and these, of dead time and saturation, are only kept out of the residual
QUARTER_TURN = math.pi / 2
TINY = 1e-6  # keeps a motor that is off finite; the exporter drops a sum with 1e-8 or less


class SharedStandardise(Standardise):
    """Gives the three phases of a set one scale and no offset, since anything else would unbalance them."""

    def __init__(self, task: Task, sets: list[list[int]]) -> None:
        super().__init__(task)
        self.sets = sets

    def adapt(self, signals: Tensor) -> None:
        super().adapt(signals)
        for rows in self.sets:
            rms = signals[:, rows].square().mean().sqrt().item()
            self.offset[rows], self.gain[rows] = 0, 1 / (rms or 1)


class LockIn(Tables):
    """Turns windows into [batch, view, feature]: `steady` features, then `changing` ones at each onset.

    A view is the machine as one phase sees it, with the phases renamed so that this one is a.
    """

    clarke: Tensor
    alternating: Tensor
    averaging: Tensor
    time: Tensor
    quadrature: Tensor
    positive: Tensor
    turn: Tensor
    orders: Tensor
    shifts: Tensor
    kernels: Tensor
    components: Tensor
    fitted: Tensor
    powers: Tensor
    projecting: Tensor

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__()
        channels = len(task.channels)
        sets = [rows for names in (VOLTAGES, CURRENTS) if (rows := find_phases(task.channels, names))]
        groups = sets + [[row] for row in range(channels) if not any(row in rows for rows in sets)]
        alternating = np.isin(task.channels, VOLTAGES + CURRENTS)[:, None]
        nominal_hz = task.supply_frequency_hz or task.ratings.frequency_hz or ASSUMED_HZ
        cycle = task.sample_rate_hz / nominal_hz
        self.step = max(1, min(int(cycle / SAMPLES_A_CYCLE), task.samples // FEWEST_SAMPLES))
        self.samples = task.samples // self.step
        self.offset = _tells_offset_from_supply(task, nominal_hz)
        self.aligned = settings["alignment"] == "on"
        self.views = 3 if sets and settings["symmetry"] != "off" else 1
        self.scale = SharedStandardise(task, sets)
        self.frequency = Frequency(self.samples, offset=self.offset, signed=bool(sets))

        # A harmonic that aliases would only repeat another's noise.
        nyquist = cycle / self.step / 2 if settings["harmonics"] == "on" else 0
        orders = [1, *(order for order in (*range(2, HIGHEST_FEATURE + 1), *REMOVED) if order < nyquist)]
        highest = min(orders[-1], HIGHEST_FEATURE)
        self.carriers = 1 + 2 * highest
        by_view = [list(components(groups, view, highest)) for view in range(self.views)]
        weights = np.array([weights for view in by_view for weights, _ in view])
        self.ages = onset_ages(self.samples) if settings["onsets"] == "on" else []
        self.kernel_count = CONTRASTS * len(self.ages) + 1
        self.each = len(by_view[0])
        self.steady, self.changing = self.each + len(groups) + 1, CONTRASTS * self.each
        # The steady features that set the operating point and the unbalance.
        self.major = [flag for _, flag in by_view[0]] + [len(rows) == 3 for rows in groups] + [True]

        # Voltages, where there are any, are the steadier guide.
        guide = sequence_weights(sets[0] if sets else [int(alternating.argmax())], 1, channels)
        positive = np.outer(guide, [1, 1j]).ravel()
        # The fit takes the level and the harmonics out of the residual. Of them only a clamp's offset stays out.
        level = weights[..., :1] * (~alternating | (not self.offset))
        group_means = np.transpose([sequence_weights(rows, 0, channels).real for rows in groups])
        self.tables(
            clarke=[guide.real, guide.imag],
            alternating=alternating,
            averaging=np.where(alternating & (not self.offset), 0, 1 / self.samples),
            time=centred_time(self.samples),
            quadrature=[[0.0], [QUARTER_TURN]],
            positive=np.column_stack([positive.real, positive.imag]),
            turn=[[0, QUARTER_TURN], [-QUARTER_TURN, 0]],
            orders=np.repeat([0.0, *orders], 2)[1:, None],
            shifts=np.array([0, *[0, QUARTER_TURN] * len(orders)])[:, None],
            kernels=time_kernels(self.samples, self.ages),
            components=weights.reshape(len(weights), -1),
            fitted=np.concatenate([level, weights[..., 1:-1] / 2], axis=-1).reshape(len(weights), -1).T,
            powers=np.kron(group_means, np.array([1 / 2] * 2 + [1 / self.samples] * self.samples)[:, None]),
            projecting=alternating * 2 / self.samples,
        )

    def forward(self, signals: Tensor) -> Tensor:
        # At batch 1 the time goes into calls, not arithmetic: hence `bmm` for `@`, and the fused operations.
        if self.step > 1:
            signals = nn.functional.avg_pool1d(signals[:, :, -self.samples * self.step :], self.step)
        x = self.scale(signals)
        level = x.sum(dim=2, keepdim=True) * self.averaging
        x = x - level
        batch = x.shape[0]
        w = self.frequency(self.clarke.expand(batch, -1, -1).bmm(x))
        theta = w * self.time
        phasors, residual = self._fit(x, theta)
        # A plain mean square over part of a cycle would depend on the starting angle.
        moments = torch.cat([phasors, residual], dim=2)
        power = (moments * moments).flatten(1).mm(self.powers)
        sizes = (torch.cat([power, (w * w).flatten(1)], dim=1) + TINY).log()
        if self.aligned:
            re, im = phasors.flatten(1).mm(self.positive).view(-1, 2, 1, 1).unbind(dim=1)
            start = torch.atan2(im, re + TINY)
            theta, phasors = theta + start, phasors.bmm((start + self.turn).cos())
        carriers, fits = self.shifts.addcmul(theta, self.orders).cos(), [level, phasors]
        if self.carriers > 3:
            harmonics, carriers = carriers[:, 3:], carriers[:, : self.carriers]
            amplitudes = residual.bmm(harmonics.transpose(1, 2)) * self.projecting
            residual = residual - amplitudes.bmm(harmonics)
            fits.append(amplitudes[:, :, : self.carriers - 3])
        residual = residual.unsqueeze(2)
        products = torch.cat([residual * carriers.unsqueeze(1), residual * residual], dim=2)
        contrasts = products.view(-1, self.samples).mm(self.kernels).view(batch, -1, self.kernel_count)
        seen = self.components.expand(batch, -1, -1).bmm(contrasts)
        changes, means = seen.split_with_sizes([self.kernel_count - 1, 1], dim=2)
        steady = torch.cat(fits, dim=2).flatten(1).mm(self.fitted).view(-1, self.views, self.each)
        parts = [
            steady + means.view(-1, self.views, self.each),
            sizes.unsqueeze(1).expand(-1, self.views, -1),
        ]
        if self.ages:
            parts.append(changes.reshape(batch, self.views, -1))
        return torch.cat(parts, dim=2)

    def _fit(self, x: Tensor, theta: Tensor) -> tuple[Tensor, Tensor]:
        """Return each channel's least-squares phasor, and what it leaves. Part of a cycle leaks nothing."""
        basis = (theta + self.quadrature).cos()
        if self.offset:
            basis = basis - basis.mean(dim=2, keepdim=True)
        # At 0 Hz and at half the rate one of the two vanishes, and would only amplify noise.
        energy = (basis * basis).sum(dim=2, keepdim=True).clamp(min=self.samples / 8)
        phasors = x.bmm((basis / energy).transpose(1, 2)) * self.alternating
        return phasors, x - phasors.bmm(basis)


def _tells_offset_from_supply(task: Task, nominal_hz: float) -> bool:
    """A supply that may appear to make under one cycle in the window looks like an offset, and must stay."""
    if not task.supply_frequency_hz and task.sample_rate_hz < 1.25 * nominal_hz:
        return False
    return aliased_frequency(nominal_hz, task.sample_rate_hz) * task.samples >= task.sample_rate_hz
