import numpy as np
import pandas as pd
import pytest

from statorbench.diagnosis import Card, Predictor, complete_card
from statorbench.diagnosis.measures import three_phases
from statorbench.recordings import Dataset, Header, Piece, Preparation, Ratings, prepare
from statorbench.recordings.channels import CURRENTS

LABELS = ("healthy", "a", "b", "c")
SHIFT = 2 * np.pi / 3 * np.arange(3)[:, None]
FAULT_RATIOS = {"healthy": 0} | {
    name: 0.1 * np.exp(1j * np.radians(60 + 120 * k)) for k, name in enumerate("abc")
}


def three_phase(positive, negative, time, hz):
    turning = np.exp(2j * np.pi * hz * time)
    return (positive * turning * np.exp(-1j * SHIFT) + negative * turning * np.exp(1j * SHIFT)).real


def currents(label="healthy", seconds=1.0, rate=1000, hz=50, during=(0, np.inf), supply=None, seed=0):
    """A motor drawing 5 A peak. With `supply`, its V-/V+, the voltages come first."""
    generator = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    start = np.exp(2j * np.pi * generator.random())
    positive = 5 * start * np.exp(-0.6j)
    negative = positive * FAULT_RATIOS[label] * ((time >= during[0]) & (time < during[1]))
    negative = negative + (supply or 0) * start * 6 * np.sqrt(2) * 4 * np.exp(-1.1j)
    signals = three_phase(positive, negative, time, hz) + generator.normal(0, 0.01, (3, len(time)))
    if supply is not None:
        signals = np.concatenate([three_phase(325 * start, 325 * start * supply, time, hz), signals])
    return signals.astype(np.float32)


class NearestRatio(Predictor):
    """Takes I-/I+ at 50 Hz for a fault's signature. As with a network, an offset misleads it."""

    def __init__(self, task):
        self.card = Card(learner="nearest-ratio", settings={}, task=task)

    def probabilities(self, windows):
        task = self.card.task
        phases = three_phases(windows, task, CURRENTS).astype(float)
        phasors = phases @ np.exp(-2j * np.pi * 50 * np.arange(task.samples) / task.sample_rate_hz)
        positive, negative = (phasors @ np.exp(sign * 1j * SHIFT[:, 0]) for sign in (1, -1))
        ratio = negative / (positive + 1e-9) + phases[:, 0].mean(axis=1)
        logits = -100 * np.abs(ratio[:, None] - np.array(list(FAULT_RATIOS.values())))
        odds = np.exp((logits - logits.max(axis=1, keepdims=True)) / self.card.temperature)
        return (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)


def build_model(rate=1000, supply=None, **preparation):
    labels = LABELS * 20
    signals = np.stack([currents(label, 0.2, rate, supply=supply, seed=k) for k, label in enumerate(labels)])
    channels = ("va", "vb", "vc", "ia", "ib", "ic")[-signals.shape[1] :]
    header = Header(
        sample_rate_hz=rate,
        channels=channels,
        units=tuple({"v": "V", "i": "A"}[name[0]] for name in channels),
        healthy_label="healthy",
        ratings=Ratings(current_a=4),
    )
    table = pd.DataFrame({"label": labels, "group": range(len(labels))})
    prepared = prepare(Dataset.from_pieces(header, [Piece(signals, table)]), Preparation(**preparation))
    predictor = NearestRatio(prepared.task)
    predictor.card = complete_card(predictor, prepared)
    return predictor


@pytest.fixture(scope="session")
def motor():
    return currents


@pytest.fixture(scope="session")
def make_model():
    return build_model


@pytest.fixture(scope="session")
def model():
    return build_model()
