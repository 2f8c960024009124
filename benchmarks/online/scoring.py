"""Scoring runs under every threshold and persistence at once, so that no decision need be kept."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2

from statorbench.diagnosis.alarms import HOLD_WINDOWS, alarm_spans, decisions_in
from statorbench.recordings.phasors import Real

THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.997, 0.999, 0.9999, 0.99999)
PERSISTENCES_S = (0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4)
MISSED_TOLERANCE = 0.01  # an alarm may miss this share more than the best, if it is faster
Point = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """One run's decisions, and the faults in it."""

    time_s: Real  # when each was made: its window's end
    fault_probability: Real  # 0 where the guards refused
    named: NDArray[np.bool_]  # whether the fault's own class was the likeliest
    refused: int
    faults: Real  # [fault, start and end]


class Tally:
    """Adds up one part's runs. Points of the trade-off are in the order of `alarms`."""

    def __init__(self, interval_s: float, window_s: float) -> None:
        self._interval_s = interval_s
        self._hold = decisions_in(HOLD_WINDOWS * window_s, interval_s)
        self._established = decisions_in(window_s, interval_s)
        persistences = sorted({decisions_in(seconds, interval_s) for seconds in PERSISTENCES_S})
        self.alarms = [(threshold, persistence) for threshold in THRESHOLDS for persistence in persistences]
        self._false = np.zeros(len(self.alarms), int)
        self._false_squared = np.zeros(len(self.alarms), int)
        self._alarmed = np.zeros(len(self.alarms), int)
        self._healthy = self._healthy_runs = self._refused = 0
        self._detection: list[Real] = []
        self._classification: list[Real] = []

    @property
    def healthy_hours(self) -> float:
        return self._healthy * self._interval_s / 3600

    @property
    def faults(self) -> int:
        return sum(map(len, self._classification))

    @property
    def refused_share(self) -> float:
        return self._refused / self._healthy

    def add_healthy(self, run: Run) -> None:
        self._healthy += len(run.time_s)
        self._healthy_runs += 1
        self._refused += run.refused
        for point, (raised, ended) in enumerate(self._spans(run)):
            self._false[point] += len(raised)
            self._false_squared[point] += len(raised) ** 2
            self._alarmed[point] += (np.minimum(ended, len(run.time_s)) - raised).sum()

    def add_faulty(self, run: Run) -> None:
        """Only a new alarm, raised while the fault lasts, detects it. One that was already on doesn't."""
        self._detection.append(
            np.array([_delays(run.time_s[raised], run.faults) for raised, _ in self._spans(run)])
        )
        holds = np.convolve(run.named, np.ones(self._established), "valid") == self._established
        self._classification.append(_delays(run.time_s[np.flatnonzero(holds)], run.faults))

    def points(self) -> list[Point]:
        """Return each alarm's scores. A time is None where missed faults reach its quantile."""
        detection = np.concatenate(self._detection, axis=1)
        classification = np.maximum(detection, np.concatenate(self._classification))
        # False alarms come in clusters, from the few motors that look faulty.
        dispersion = (self._false_squared - self._false**2 / self._healthy_runs) / np.maximum(self._false, 1)
        return [
            {
                "threshold": threshold,
                "persistence_ms": round(1000 * (persistence - 1) * self._interval_s, 3),
                "detection_ms": _quartiles(detection[point]),
                "classification_ms": _quartiles(classification[point]),
                "missed": int(np.isinf(detection[point]).sum()),
                "unclassified": int(np.isinf(classification[point]).sum()),
                "false_alarms": int(self._false[point]),
                "false_alarms_per_hour": round(float(self._false[point] / self.healthy_hours), 3),
                "false_alarms_interval": list(
                    rate_interval(self._false[point], self.healthy_hours, dispersion[point])
                ),
                "healthy_share_in_alarm": round(float(self._alarmed[point] / self._healthy), 6),
            }
            for point, (threshold, persistence) in enumerate(self.alarms)
        ]

    def _spans(self, run: Run) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        high = {threshold: run.fault_probability >= threshold for threshold in THRESHOLDS}
        return [
            alarm_spans(high[threshold], persistence, self._hold) for threshold, persistence in self.alarms
        ]


def choose_point(points: list[Point], faults: int, allowed_per_hour: float) -> int:
    """Return the fastest alarm of those that keep the false alarms down and miss about the fewest faults.

    The limit must hold with confidence. If no alarm that detects most faults keeps it, the quietest is taken.
    """
    useful = [k for k, point in enumerate(points) if point["detection_ms"][1] is not None] or list(
        range(len(points))
    )
    quietest = min(points[k]["false_alarms"] for k in useful)
    quiet = [
        k
        for k in useful
        if points[k]["false_alarms"] == quietest or points[k]["false_alarms_interval"][1] <= allowed_per_hour
    ]
    fewest = min(points[k]["missed"] for k in quiet)
    alert = [k for k in quiet if points[k]["missed"] <= fewest + MISSED_TOLERANCE * faults]
    # Of equals, the later one has the higher threshold or the longer persistence.
    return min(reversed(alert), key=lambda k: points[k]["detection_ms"][1] or np.inf)


def rate_interval(count: int, hours: float, dispersion: float = 1) -> tuple[float, float]:
    """Return the 95% interval of a Poisson rate, widened where counts vary more than their mean."""
    cluster = max(1, dispersion)
    events, scale = count / cluster, cluster / (2 * hours)
    low, high = chi2.ppf(0.025, 2 * events) if count else 0, chi2.ppf(0.975, 2 * events + 2)
    return round(float(low * scale), 3), round(float(high * scale), 3)


def _delays(moments_s: Real, faults: Real) -> Real:
    """Return the time from each fault's start to the next moment, or infinity if the fault ends first."""
    start, end = faults.T
    following = np.append(moments_s, np.inf)[np.searchsorted(moments_s, start, side="right")]
    return np.asarray(np.where(following <= end, following - start, np.inf))


def _quartiles(delays_s: Real) -> list[float | None]:
    found = np.quantile(delays_s, [0.25, 0.5, 0.75], method="inverted_cdf")
    return [round(1000 * float(value), 2) if np.isfinite(value) else None for value in found]
