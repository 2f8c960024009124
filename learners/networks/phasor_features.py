"""phasor-net's front end: a lock-in amplifier that each window tunes to its own supply. It has no weights."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.layers import Standardise
from statorbench.learners.networks.phasor_frequency import TINY, Frequency, Tables, centred_time
from statorbench.recordings.channels import CURRENTS, VOLTAGES, find_phases
from statorbench.recordings.degradation import aliased_frequency
from statorbench.recordings.phasors import ROTATIONS, Real
from statorbench.recordings.task import Task

SAMPLES_A_CYCLE = 12  # faster signals are averaged down to about this
ASSUMED_HZ = 100  # for a task that names neither a supply nor a rated frequency
ONSETS = 16
SQUARE = -1  # in place of a harmonic: the residual times itself
QUARTER_TURN = math.pi / 2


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
    """Turns windows into [batch, view, feature]: `steady` features, then `changing` ones for each of `onsets`.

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
    set_means: Tensor

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__()
        channels = len(task.channels)
        sets = [rows for names in (VOLTAGES, CURRENTS) if (rows := find_phases(task.channels, names))]
        alternating = np.isin(task.channels, VOLTAGES + CURRENTS)
        nominal_hz = task.supply_frequency_hz or task.ratings.frequency_hz or ASSUMED_HZ
        self.step = max(1, min(int(task.sample_rate_hz / (SAMPLES_A_CYCLE * nominal_hz)), task.samples // 32))
        self.samples = task.samples // self.step
        self.offset = _tells_offset_from_supply(task, nominal_hz)
        self.aligned = settings["alignment"] == "on"
        self.views = 3 if sets and settings["symmetry"] != "off" else 1
        self.scale = SharedStandardise(task, sets)
        self.frequency = Frequency(self.samples, offset=self.offset, signed=bool(sets))

        # Voltages, where there are any, are the steadier guide.
        guide = _sequence(sets[0] if sets else [int(alternating.argmax())], 1, channels)
        highest = 3 if settings["harmonics"] == "on" else 1
        lone = [[row] for row in range(channels) if not any(row in rows for rows in sets)]
        components = np.array([list(_components(sets + lone, view, highest)) for view in range(self.views)])
        self.shares = onset_shares(self.samples)
        kernels = _kernels(self.samples, np.rint(self.shares * self.samples))
        if settings["onsets"] == "off":
            kernels, self.shares = kernels[:, -1:], self.shares[:0]
        self.onsets, self.each = len(self.shares), components.shape[1]
        self.steady, self.changing = self.each + len(sets + lone) + 1, 2 * self.each
        # The fit took the level and the fundamental out of the residual. A clamp's offset stays out.
        level = components[..., :1] * (~alternating[:, None] | (not self.offset))
        self.tables(
            clarke=[guide.real, guide.imag],
            alternating=alternating[:, None],
            averaging=np.where(alternating & (not self.offset), 0, 1 / self.samples)[:, None],
            time=centred_time(self.samples),
            quadrature=[[0], [QUARTER_TURN]],
            positive=np.stack(
                [np.outer(guide, [1, 1j]).real.ravel(), np.outer(guide, [1, 1j]).imag.ravel()], 1
            ),
            turn=[[0, QUARTER_TURN], [-QUARTER_TURN, 0]],
            orders=np.repeat(np.arange(highest + 1.0), 2)[1:, None],
            shifts=np.array([0, *[0, QUARTER_TURN] * highest])[:, None],
            kernels=kernels,
            components=components.reshape(self.views * self.each, -1),
            fitted=np.concatenate([level, components[..., 1:3] / 2], -1)
            .reshape(self.views * self.each, -1)
            .T,
            set_means=np.transpose([_sequence(rows, 0, channels).real for rows in sets + lone]),
        )

    def forward(self, signals: Tensor) -> Tensor:
        if self.step > 1:
            signals = nn.functional.avg_pool1d(signals[:, :, -self.samples * self.step :], self.step)
        x = self.scale(signals)
        level = x.sum(dim=2, keepdim=True) * self.averaging
        x = x - level
        w = self.frequency(self.clarke @ x)
        theta = w * self.time
        phasors, residual = self._fit(x, theta)
        if self.aligned:
            re, im = (phasors.flatten(1).unsqueeze(1) @ self.positive).split(1, dim=2)
            start = torch.atan2(im + TINY, re + TINY)
            theta, phasors = theta + start, phasors @ (start + self.turn).cos()
        carriers = (theta * self.orders + self.shifts).cos()
        residual = residual.unsqueeze(2)
        products = torch.cat([residual * carriers.unsqueeze(1), residual * residual], dim=2).flatten(1, 2)
        seen = self.components @ (products @ self.kernels)
        steady = seen[:, :, -1] + torch.cat([level, phasors], dim=2).flatten(1) @ self.fitted
        sizes = torch.cat([(x * x).mean(dim=2) @ self.set_means, (w * w).flatten(1)], dim=1)
        parts = [
            steady.view(-1, self.views, self.each),
            (sizes + 1e-6).log().unsqueeze(1).repeat(1, self.views, 1),
        ]
        if self.onsets:
            parts.append(seen[:, :, :-1].reshape(-1, self.views, self.changing * self.onsets))
        return torch.cat(parts, dim=2)

    def _fit(self, x: Tensor, theta: Tensor) -> tuple[Tensor, Tensor]:
        """Return each channel's least-squares phasor, and what it leaves. Part of a cycle leaks nothing."""
        basis = (theta + self.quadrature).cos()
        if self.offset:
            basis = basis - basis.mean(dim=2, keepdim=True)
        # At 0 Hz and at half the rate one of the two vanishes, and would only amplify noise.
        energy = (basis * basis).sum(dim=2, keepdim=True).clamp(min=self.samples / 8)
        phasors = x @ (basis / energy).transpose(1, 2) * self.alternating
        return phasors, x - phasors @ basis


def onset_shares(samples: int) -> Real:
    """Return the shares of the window that follow each candidate onset. They crowd towards the newest sample."""
    u = np.linspace(0, 1, ONSETS + 2)[1:-1]
    return np.asarray(np.unique(np.rint(samples * (0.85 * u**2 + 0.15 * u)).clip(1, samples - 1)) / samples)


def _kernels(samples: int, after: Real) -> Real:
    """Return [time, kernel]: for each onset all that follows less all before, the same nearby, and last the mean.

    White noise passes each contrast about as it passes the mean.
    """
    age = np.arange(samples)[::-1, None]
    step = (
        np.where(age < after, 1 / after, -1 / (samples - after))
        * np.sqrt(after * (samples - after))
        / samples
    )
    reach = after.clip(1, max(1, samples // 8))
    edge = np.sign(after - age - 0.5) * (np.abs(after - age - 0.5) < reach) / np.sqrt(reach * samples)
    return np.hstack([step, edge, np.full((samples, 1), 1 / samples)])


def _components(groups: list[list[int]], view: int, highest: int) -> Iterator[Real]:
    """Yield the weights [channel, carrier] that make each symmetrical component's real and imaginary part."""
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
                weights = turn * np.outer(_sequence(rows, sequence, channels), carrier)
                yield weights.real
                if order > 0 or sequence:
                    yield weights.imag


def _sequence(rows: list[int], sequence: int, channels: int) -> np.ndarray:
    """Return the weights of the zero (0), positive (1) or negative (2) sequence of `rows`."""
    weights = np.zeros(channels, complex)
    weights[rows] = ROTATIONS[: len(rows)] ** sequence / len(rows)
    return weights


def _tells_offset_from_supply(task: Task, nominal_hz: float) -> bool:
    """A supply that may appear to make under one cycle in the window looks like an offset, and must stay."""
    if not task.supply_frequency_hz and task.sample_rate_hz < 1.25 * nominal_hz:
        return False
    return aliased_frequency(nominal_hz, task.sample_rate_hz) * task.samples >= task.sample_rate_hz
