"""Refusing the windows about which a model's answer would mean nothing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from statorbench.diagnosis import reasons
from statorbench.diagnosis.alarms import fault_probability, likeliest_fault
from statorbench.diagnosis.card import Card
from statorbench.diagnosis.framing import SURVEY_S, Frames
from statorbench.diagnosis.levels import LEVEL, Levels
from statorbench.diagnosis.measures import CLIPPING, clipping, measure
from statorbench.diagnosis.reasons import Reason
from statorbench.diagnosis.supply import blame_supply
from statorbench.diagnosis.survey import FEWEST_CYCLES, phasors_at, sequences
from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.phasors import Complex, Real

FREQUENCY_MARGIN = 0.12  # 50 Hz is not 60 Hz
BACKWARDS = 1.5  # I-/I+; a short between two phases gives at most about 1
LASTING_SURVEYS = 3  # a load step upsets I-/I+ in one or two
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]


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
        self._levels = Levels(card) if LEVEL in limits.measures else None
        self._tolerated = np.array([limits.supply_unbalance.get(label, np.inf) for label in task.labels])
        self._has_supply = {*VOLTAGES, *CURRENTS} <= set(channels)
        # Where the supply aliases, the model's own windows can't show which way the motor turns.
        turns = limits.measures.get("currents.rotation")
        low, high = turns[card.healthy or 0] if turns else (0, 2)
        self._blind = sample_rate_hz > task.sample_rate_hz and (low < -1) == (high > 1)
        self._lasting_s = LASTING_SURVEYS * max(SURVEY_S, card.window_s)
        self._balanced_s = -np.inf  # when the currents last were
        self._last: tuple[str, Reason] | None = None

    def check(self, frames: Frames, probabilities: NDArray[np.float32]) -> list[Reason | None]:
        """Return why each window is refused, or None. One reason stands for as long as its check fails."""
        measured = measure(frames.windows, self._card.task) if self._names else {}
        failures = {
            "missing": ~frames.complete,
            **self._unlike_training(frames, measured),
            "no-answer": ~np.isfinite(probabilities.sum(axis=1)),
            **self._misled(frames, measured, probabilities),
            reasons.UNBALANCE: self._contradicted(frames, probabilities),
        }
        failed = np.array(list(failures.values()))
        found: list[Reason | None] = [None] * len(probabilities)
        if not failed.any():
            self._last = None
            return found
        checks = list(failures)
        for row, first in enumerate(failed.argmax(axis=0).tolist()):
            if not failed[first, row]:
                self._last = None
                continue
            if self._last is None or self._last[0] != checks[first]:
                self._last = checks[first], self._explain(checks[first], frames, probabilities, row)
            found[row] = self._last[1]
        return found

    def _unlike_training(self, frames: Frames, measured: dict[str, Real]) -> dict[str, Mask]:
        """Check the signal alone, whatever the model makes of it."""
        failures: dict[str, Mask] = {}
        if self._names:
            found = measured | {CLIPPING: self._clipping(frames, slice(None)).any(axis=1)}
            values = np.array([found[name] for name in self._names])[:, None]
            beyond = (values < self._low) | (values > self._high)  # [measure, class, window]
            if (refused := beyond.any(axis=0).all(axis=0)).any():
                # Blame a measure that no class allows, or else one that the healthy class doesn't.
                by_all = beyond.all(axis=1)
                blamed = np.where(by_all.any(axis=0), by_all, beyond[:, self._card.healthy or 0])
                failures |= dict(zip(self._names, blamed & refused, strict=True))
        if self._card.limits.frequency_hz is not None:
            low, high = self._card.limits.frequency_hz
            frequency, rate = frames.survey.frequency_hz, self._card.task.sample_rate_hz
            seen, margin = np.abs(frequency - rate * np.rint(frequency / rate)), FREQUENCY_MARGIN * frequency
            failures["frequency"] = frames.settled & ((seen + margin < low) | (seen - margin > high))
        if self._blind and (current := sequences(frames.survey.phasors, self._channels, CURRENTS)):
            failures["backwards"] = np.abs(current.unbalance) > BACKWARDS
        return failures

    def _misled(
        self, frames: Frames, measured: dict[str, Real], probabilities: NDArray[np.float32]
    ) -> dict[str, Mask]:
        """Where the model suspects a fault, check whether something else would make it do so."""
        card = self._card
        suspected = fault_probability(probabilities, card) >= min(0.5, card.alarm.threshold)
        if not suspected.any():
            return {}
        faults = likeliest_fault(probabilities, card)
        return self._supply(frames, faults, suspected) | self._level(frames, measured, faults, suspected)

    def _supply(self, frames: Frames, faults: Rows, suspected: Mask) -> dict[str, Mask]:
        if not self._has_supply:
            return {}
        if not (rows := np.flatnonzero(suspected & (self._tolerated[faults] < np.inf))).size:
            return {}
        phasors = self._phasors(frames, rows)
        voltage, current = (sequences(phasors, self._channels, phases) for phases in (VOLTAGES, CURRENTS))
        assert voltage is not None and current is not None
        unfamiliar = np.abs(voltage.unbalance) > self._tolerated[faults[rows]]
        failed = np.zeros((2, len(faults)), bool)
        failed[:, rows] = np.array(blame_supply(voltage, current, self._card.task.ratings)) & unfamiliar
        return {"supply": failed[0], "supply-and-fault": failed[1]}

    def _level(
        self, frames: Frames, measured: dict[str, Real], faults: Rows, suspected: Mask
    ) -> dict[str, Mask]:
        if self._levels is None:
            return {}
        failed = suspected & self._levels.steady_and_unseen(measured, faults)
        # Until a cycle has passed there are no phasors; but only nearly balanced currents are steady in less.
        if (rows := np.flatnonzero(failed & frames.settled)).size:
            failed[rows] = self._levels.balanced_and_unseen(self._phasors(frames, rows), faults[rows])
        return {"unseen-level": failed}

    def _contradicted(self, frames: Frames, probabilities: NDArray[np.float32]) -> Mask:
        """A fault unlike the model's own can pass as healthy, but it keeps the currents unbalanced."""
        card, limit = self._card, self._card.limits.healthy_unbalance
        if limit is None:
            return np.zeros(len(probabilities), bool)
        told = frames.survey.resolved
        failed = told & (self._unbalance(frames.survey.phasors) > limit)
        balanced_s = np.maximum.accumulate(np.where(told & ~failed, frames.start_s, self._balanced_s))
        self._balanced_s = balanced_s[-1]
        if failed.any():
            failed &= frames.start_s - balanced_s >= self._lasting_s
            failed &= fault_probability(probabilities, card) < card.alarm.threshold
            if (rows := np.flatnonzero(failed)).size:
                failed[rows] = self._unbalance(self._phasors(frames, rows)) > limit
        return failed

    def _unbalance(self, phasors: Complex) -> Real:
        current = sequences(phasors, self._channels, CURRENTS)
        return np.zeros(len(phasors)) if current is None else np.abs(current.unbalance)

    def _clipping(self, frames: Frames, rows: slice) -> Mask:
        return clipping(frames.raw[rows], self._card.task, frames.survey.frequency_hz[rows], self._rate)

    def _phasors(self, frames: Frames, rows: Rows) -> Complex:
        """Fit the windows themselves where they are long enough, since the survey lags behind them."""
        surveyed = frames.survey[rows]
        long = surveyed.frequency_hz * self._card.window_s >= FEWEST_CYCLES
        own = phasors_at(frames.signals[rows], surveyed.frequency_hz, self._rate)
        return np.where(long[:, None], own, surveyed.phasors)

    def _explain(self, check: str, frames: Frames, probabilities: NDArray[np.float32], row: int) -> Reason:
        card, alone = self._card, slice(row, row + 1)
        match check:
            case "missing":
                return reasons.MISSING
            case "no-answer":
                return reasons.NO_ANSWER
            case "backwards":
                return reasons.reversed_rotation("currents")
            case "frequency":
                return reasons.other_frequency(frames.survey.frequency_hz[row], card)
            case "supply" | "supply-and-fault":
                voltage = sequences(self._phasors(frames, np.array([row])), self._channels, VOLTAGES)
                assert voltage is not None
                return reasons.unbalanced_supply(check, abs(voltage.unbalance[0]))
            case "unseen-level":
                assert self._levels is not None
                level = measure(frames.windows[alone], card.task)[LEVEL][0]
                fault = int(likeliest_fault(probabilities[row], card))
                return reasons.misled_by_level(self._levels.describe(level, fault))
            case reasons.UNBALANCE:
                unbalance = self._unbalance(self._phasors(frames, np.array([row])))[0]
                return reasons.too_unbalanced(unbalance, card)
            case _ if check == CLIPPING:
                return reasons.clipped(np.array(card.task.channels)[self._clipping(frames, alone)[0]])
            case _:
                return reasons.outside(check, frames.windows[row], card)
