"""Completing a card from training and validation data: temperature, scores, limits and alarm."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from statorbench.diagnosis.alarms import fault_probability
from statorbench.diagnosis.card import Alarm, Card
from statorbench.diagnosis.limits import learn_limits
from statorbench.diagnosis.predictor import Predictor
from statorbench.recordings.phasors import Real
from statorbench.recordings.preparation import Prepared
from statorbench.recordings.windows import Windows

TEMPERATURES = (0.05, 50)
QUIET_SHARE = 0.99  # of the healthy validation windows stay below the threshold
THRESHOLDS = (0.5, 0.99)
PERSISTENCE_WINDOWS = (0.5, 5)


def complete_card(predictor: Predictor, prepared: Prepared, also_accept: Sequence[Windows] = ()) -> Card:
    """Return the predictor's card with all that `diagnose` needs. The test windows are never read.

    The guards will accept signals like the training and validation windows, and like `also_accept`.
    """
    from scipy.special import softmax

    card, validation = predictor.card, prepared.validation
    found = predictor.probabilities(validation.signals).astype(np.float64)
    logits = card.temperature * np.log(np.maximum(found, np.finfo(np.float32).tiny))
    temperature = fit_temperature(logits, validation.targets)
    probabilities = softmax(logits / temperature, axis=1)
    healthy = probabilities[validation.targets == card.healthy].astype(np.float32)
    changes = {
        "temperature": temperature,
        "limits": learn_limits(card, [prepared.train, validation, *also_accept]),
        "alarm": choose_alarm(fault_probability(healthy, card), card.window_s),
        "validation": _scores(probabilities, validation.targets),
    }
    return card.model_copy(update=changes)


def fit_temperature(logits: Real, targets: NDArray[np.int64]) -> float:
    """Return the temperature of least log loss.

    As in Platt's scaling, one further window is taken to be wrong. Otherwise a validation set without an error
    would drive every probability to 0 or 1.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    rows, doubt = np.arange(len(targets)), 1 / (len(targets) + 2)
    rivals = logits.copy()
    rivals[rows, targets] = -np.inf
    runner_up = rivals.argmax(axis=1)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits / math.exp(log_temperature), axis=1)
        return -float(((1 - doubt) * logs[rows, targets] + doubt * logs[rows, runner_up]).mean())

    return math.exp(minimize_scalar(loss, bounds=np.log(TEMPERATURES), method="bounded").x)


def choose_alarm(healthy: Real, window_s: float) -> Alarm:
    """Return the alarm for the fault probabilities of the healthy validation windows.

    The persistence is that at which the windows still above the threshold, were they independent, would raise
    one false alarm an hour.
    """
    if not len(healthy):
        return Alarm()
    threshold = float(np.clip(np.quantile(healthy, QUIET_SHARE), *THRESHOLDS))
    wrong = (healthy >= threshold).sum() / (len(healthy) + 1)
    in_a_row = math.log(window_s / 3600) / math.log(wrong) if wrong else 0
    windows = float(np.clip(in_a_row - 1, *PERSISTENCE_WINDOWS))
    return Alarm(threshold=round(threshold, 4), persistence_ms=round(1000 * window_s * windows, 1))


def _scores(probabilities: Real, targets: NDArray[np.int64]) -> dict[str, float]:
    right = probabilities.argmax(axis=1) == targets
    return {
        "windows": float(len(targets)),
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(np.mean([right[targets == k].mean() for k in np.unique(targets)])),
        "log_loss": float(-np.log(np.maximum(probabilities[np.arange(len(targets)), targets], 1e-30)).mean()),
    }
