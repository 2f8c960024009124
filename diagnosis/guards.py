"""Refusing the windows about which a model's answer would mean nothing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from statorbench.diagnosis.alarms import fault_probability, likeliest_fault
from statorbench.diagnosis.card import Card
from statorbench.diagnosis.framing import Frames
from statorbench.diagnosis.measures import clipping, measure
from statorbench.diagnosis.reasons import Reason, outside, reversed_rotation
from statorbench.diagnosis.supply import blame_supply
from statorbench.diagnosis.survey import FEWEST_CYCLES, phasors_at, sequences
from statorbench.recordings.channels import CURRENTS, VOLTAGES

FREQUENCY_MARGIN = 0.12  # 50 Hz is not 60 Hz
CLIPPING = "sensors.clipping"
Mask = NDArray[np.bool_]


class Guards:
    """Checks a stream's windows, of `channels` at `sample_rate_hz`, against a card's limits."""

    def __init__(self, card: Card, channels: Sequence[str], sample_rate_hz: float) -> None:
        self._card, self._channels, self._rate = card, channels, sample_rate_hz
        task, limits = card.task, card.limits
        # A stopped motor fails many checks, and a clipped one some: the first failure is the cause.
        self._names = sorted(
            limits.measures, key=lambda name: (not name.endswith("quietest"), name != CLIPPING)
        )
        spans = np.array([limits.measures[name] for name in self._names]).reshape(-1, len(task.labels), 2)
        self._low, self._high = spans[..., :1], spans[..., 1:]
        self._tolerated = np.array([limits.supply_unbalance.get(label, np.inf) for label in task.labels])
        self._has_supply = {*VOLTAGES, *CURRENTS} <= set(channels)
        # Where the supply aliases, the model's own windows can't show which way the motor turns.
        turns = limits.measures.get("currents.rotation")
        low, high = turns[card.healthy or 0] if turns else (0, 2)
        self._blind = sample_rate_hz > task.sample_rate_hz and (low < -1) == (high > 1)
        self._last: tuple[str, Reason] | None = None

    def check(self, frames: Frames, probabilities: NDArray[np.float32]) -> list[Reason | None]:
        """Return why each window is refused, or None. One reason stands for as long as its check fails."""
        failures = {
            "missing": ~frames.complete,
            **self._unlike_training(frames),
            "no-answer": ~np.isfinite(probabilities.sum(axis=1)),
            **self._supply(frames, probabilities),
        }
        failed = np.array(list(failures.values()))
        reasons: list[Reason | None] = [None] * len(probabilities)
        if failed.any():
            checks = list(failures)
            for row, first in enumerate(failed.argmax(axis=0).tolist()):
                if not failed[first, row]:
                    self._last = None
                    continue
                if self._last is None or self._last[0] != checks[first]:
                    self._last = checks[first], self._explain(checks[first], frames, row)
                reasons[row] = self._last[1]
        else:
            self._last = None
        return reasons

    def _unlike_training(self, frames: Frames) -> dict[str, Mask]:
        task = self._card.task
        failures: dict[str, Mask] = {}
        if self._names:
            found = measure(frames.windows, task) | {
                CLIPPING: self._clipping(frames, slice(None)).any(axis=1)
            }
            values = np.array([found[name] for name in self._names])[:, None]
            beyond = (values < self._low) | (values > self._high)  # [measure, class, window]
            if (refused := beyond.any(axis=0).all(axis=0)).any():
                # Blame a measure that no class allows, or else one that the healthy class doesn't.
                by_all = beyond.all(axis=1)
                blamed = np.where(by_all.any(axis=0), by_all, beyond[:, self._card.healthy or 0])
                failures |= dict(zip(self._names, blamed & refused, strict=True))
        if self._card.limits.frequency_hz is not None:
            low, high = self._card.limits.frequency_hz
            frequency, rate = frames.survey.frequency_hz, task.sample_rate_hz
            seen, margin = np.abs(frequency - rate * np.rint(frequency / rate)), FREQUENCY_MARGIN * frequency
            failures["frequency"] = frames.settled & ((seen + margin < low) | (seen - margin > high))
        if self._blind and (current := sequences(frames.survey.phasors, self._channels, CURRENTS)):
            failures["backwards"] = np.abs(current.unbalance) > 1.5
        return failures

    def _clipping(self, frames: Frames, rows: slice) -> Mask:
        return clipping(frames.raw[rows], self._card.task, frames.survey.frequency_hz[rows], self._rate)

    def _supply(self, frames: Frames, probabilities: NDArray[np.float32]) -> dict[str, Mask]:
        if not self._has_supply:
            return {}
        card = self._card
        labels = likeliest_fault(probabilities, card)
        suspected = fault_probability(probabilities, card) >= min(0.5, card.alarm.threshold)
        if not (rows := np.flatnonzero(suspected & (self._tolerated[labels] < np.inf))).size:
            return {}
        phasors = self._phasors(frames, rows)
        voltage, current = (sequences(phasors, self._channels, phases) for phases in (VOLTAGES, CURRENTS))
        assert voltage is not None and current is not None
        unfamiliar = np.abs(voltage.unbalance) > self._tolerated[labels[rows]]
        failed = np.zeros((2, len(labels)), bool)
        failed[:, rows] = np.array(blame_supply(voltage, current, card.task.ratings)) & unfamiliar
        return {"supply": failed[0], "supply-and-fault": failed[1]}

    def _phasors(self, frames: Frames, rows: NDArray[np.intp]) -> NDArray[np.complexfloating]:
        """Fit the windows themselves where they are long enough, since the survey lags behind them."""
        surveyed = frames.survey[rows]
        long = surveyed.frequency_hz * self._card.window_s >= FEWEST_CYCLES
        own = phasors_at(frames.signals[rows], surveyed.frequency_hz, self._rate)
        return np.where(long[:, None], own, surveyed.phasors)

    def _explain(self, check: str, frames: Frames, row: int) -> Reason:
        card = self._card
        if check == "missing":
            return Reason("missing", "The signal has missing or infinite values.")
        if check == "no-answer":
            return Reason("unfamiliar", "The model's output for this signal is not a number.")
        if check == CLIPPING:
            names = ", ".join(np.array(card.task.channels)[self._clipping(frames, slice(row, row + 1))[0]])
            return Reason("clipping", f"The sensor clips on {names}: its crests are flat. Use a wider range.")
        if check == "backwards":
            return reversed_rotation("currents")
        if check == "frequency":
            low, high = card.limits.frequency_hz or (0, 0)
            return Reason(
                "frequency",
                f"The fundamental is {frames.survey.frequency_hz[row]:.3g} Hz, and the training data shows {low:.3g} "
                f"to {high:.3g} Hz. Check --sample-rate, or train a model for this frequency.",
            )
        if check.startswith("supply"):
            voltage = sequences(self._phasors(frames, np.array([row])), self._channels, VOLTAGES)
            assert voltage is not None
            effect = (
                "That explains the currents' unbalance without a fault, though it could hide a small one."
                if check == "supply"
                else "It doesn't explain all of the currents' unbalance, and it hides a fault's phase."
            )
            return Reason(
                check,
                f"The supply is unbalanced (V-/V+ is {abs(voltage.unbalance[0]):.2%}) beyond what the model can "
                f"discount. {effect} Balance the supply, or train with voltages and such unbalance.",
            )
        return outside(check, frames.windows[row], card)
