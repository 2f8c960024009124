import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from statorbench.learners import LEARNERS, fit
from statorbench.learners.baselines import sequence
from statorbench.learners.baselines.features import features
from statorbench.recordings import Preparation, Task, prepare


@pytest.mark.parametrize("rate", [1000, 70])  # at 70 Hz the supply aliases to -20 Hz
def test_features_hold_the_symmetrical_components_wherever_the_window_starts(rate):
    task = Task(
        channels=("ia", "ib", "ic"), units=("A",) * 3, sample_rate_hz=rate, samples=93, labels=("a", "b")
    )
    angle = 2 * np.pi * 50 * np.arange(93) / rate + np.arange(5)[:, None, None]
    shift = 2 * np.pi / 3 * np.arange(3)[:, None]
    few, _ = features(4 * np.cos(angle - shift) + 0.4 * np.cos(angle + shift + 1) + 0.2, task)
    np.testing.assert_allclose(few, [[4, 0.1, 0, 0.1 * np.cos(1), 0, 0.1 * np.sin(1), 0]] * 5, atol=1e-4)


def test_the_forests_arrays_vote_as_scikit_learn_does():
    generator = np.random.default_rng(0)
    (x, new), y = generator.normal(size=(2, 200, 7)).astype("f4"), np.arange(200) % 3
    arrays = sequence._fit_forest(x, y, 20, seed=4) | {"biases": np.zeros(3)}
    forest = ExtraTreesClassifier(20, max_features=0.3, class_weight="balanced", random_state=4).fit(x, y)
    np.testing.assert_allclose(sequence._vote(arrays, new), forest.predict_proba(new))


@pytest.mark.parametrize(
    "preparation",
    [{"channels": ("ib",)}, {"channels": ("ia", "ic")}, {"sample_time_ms": 10}, {"sample_time_ms": 15}],
)
def test_any_channels_and_an_aliased_supply(make_dataset, preparation):
    prepared = prepare(make_dataset(300, 300, ("healthy", "a")), Preparation(**preparation))
    assert (
        fit(prepared, "sequence").model.predict(prepared.test.signals) == prepared.test.targets
    ).mean() > 0.9


def test_plain_arrays_hold_the_whole_model(make_dataset):
    prepared = prepare(make_dataset(unbalance=0.01), Preparation(snr_db=10))
    model = fit(prepared, "sequence", settings={"classifier": "both"}).model
    arrays = model.to_arrays()
    assert all(array.dtype.kind in "if" for array in arrays.values())
    rebuilt = LEARNERS["sequence"].build(prepared.task).from_arrays(arrays)
    assert np.array_equal(
        rebuilt.predict_proba(prepared.test.signals), model.predict_proba(prepared.test.signals)
    )
