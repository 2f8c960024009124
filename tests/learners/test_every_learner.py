"""What every entry of the registry must do."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from statorbench.learners import LEARNERS, fit
from statorbench.recordings import Dataset, Header, Piece, Preparation, Split, prepare

SAMPLES = 20
SLOW = ("bi-resnet", "resnet18")


@pytest.fixture(scope="module", params=LEARNERS)
def name(request):
    if LEARNERS[request.param].requires:
        pytest.importorskip(LEARNERS[request.param].requires)
    return request.param


@pytest.fixture(scope="module")
def easy(make_dataset):
    return prepare(make_dataset(180, SAMPLES, rate=500, unbalance=0.6))


def train(prepared, name, epochs, seed=0, **settings):
    settings = {"epochs": epochs, "validations": 1, **settings} if LEARNERS[name].network else {}
    return fit(prepared, name, "quick", settings=settings, seed=seed)


def accuracy(trained, windows):
    return (trained.probabilities(windows.signals).argmax(axis=1) == windows.targets).mean()


def test_learns_an_easy_task_and_scores_in_evaluation_as_in_training(name, easy):
    trained = train(easy, name, epochs=3 if name in SLOW else 10)
    assert trained.parameters > 0
    assert accuracy(trained, easy.test) >= 0.95
    probabilities = trained.probabilities(easy.test.signals)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(trained.probabilities(easy.test.signals[:1]), probabilities[:1], atol=1e-4)
    if LEARNERS[name].network:
        assert not trained.model.training
        training = copy.deepcopy(trained.model).train()
        for layer in training.modules():
            if isinstance(layer, torch.nn.Dropout):
                layer.eval()
        with torch.no_grad():
            as_in_training = training(torch.from_numpy(easy.train.signals)).softmax(dim=1).numpy()
        assert np.abs(trained.probabilities(easy.train.signals) - as_in_training).mean() < 0.01


def test_the_seed_alone_decides_the_result_and_the_test_data_has_no_say(name, easy):
    small = replace(easy, train=easy.train[:32])
    # Scaling fitted to this test data, or an epoch chosen on it, would change the weights.
    spoiled = replace(easy.test, signals=1000 * easy.test.signals, targets=np.roll(easy.test.targets, 1))
    first, again = (
        train(data, name, epochs=2, validations=2) for data in (small, replace(small, test=spoiled))
    )
    other = train(small, name, epochs=2, seed=1)
    probe = np.random.default_rng(0).normal(0, 3, (20, 3, SAMPLES)).astype("f4")
    assert (first.epoch, first.curve) == (again.epoch, again.curve)
    assert np.array_equal(first.logits(probe), again.logits(probe))
    assert not np.array_equal(first.logits(probe), other.logits(probe))


def test_constant_channels_give_finite_scores(name, easy):
    def with_speed_and_an_open_phase(windows):
        signals = np.concatenate([windows.signals, np.full_like(windows.signals[:, :1], 157.1)], axis=1)
        signals[:, 0] = 0
        return replace(windows, signals=signals)[:32]

    task = easy.task.model_copy(update={"channels": ("ia", "ib", "ic", "speed"), "units": ("A",) * 4})
    parts = map(with_speed_and_an_open_phase, (easy.train, easy.validation, easy.test))
    prepared = type(easy)(task, *parts)
    trained = train(prepared, name, epochs=1)
    assert np.isfinite(trained.probabilities(prepared.test.signals)).all()
    assert np.isfinite(trained.probabilities(np.zeros_like(prepared.test.signals))).all()


def test_recordings_that_can_only_be_memorised_score_at_chance(name):
    generator, recordings = np.random.default_rng(0), 100
    offsets = generator.normal(0, 1, (recordings, 3, 1))
    signals = (offsets + generator.normal(0, 0.02, (recordings, 3, 6 * SAMPLES))).astype("f4")
    table = pd.DataFrame({"label": generator.permutation(recordings) % 4, "group": range(recordings)})
    header = Header(sample_rate_hz=1000, channels=("x", "y", "z"), units=("",) * 3, window_ms=SAMPLES)
    dataset = Dataset.from_pieces(header, [Piece(signals, table)])
    prepared = prepare(dataset, Preparation(split=Split(test=0.84)))
    trained = train(prepared, name, epochs=6 if name in SLOW else 15)
    assert accuracy(trained, prepared.train) > 0.5  # so a leak would show
    assert accuracy(trained, prepared.test) < 0.4  # chance is 0.25, give or take 0.05
