"""Users' own learners."""

import sys

import numpy as np
import pytest

from statorbench.learners import (
    check,
    find_learner,
    fit,
    learner_digest,
    learning_rates,
    resolve,
    setting_names,
)
from statorbench.learners.outside import outside_learner
from statorbench.recordings import InputError, prepare

SOURCE = """
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch import nn

from statorbench.learners.networks.layers import Standardise

def network(task, settings):
    width = settings["width"]
    return nn.Sequential(
        Standardise(task), nn.Conv1d(len(task.channels), width, 3), nn.BatchNorm1d(width), nn.ReLU(),
        nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(width, len(task.labels)),
    )
network.settings = {"width": 16}

def spreads(classifier):
    return make_pipeline(FunctionTransformer(lambda x: x.std(axis=2)), classifier)

def forest(task, settings): return spreads(RandomForestClassifier(settings.get("trees", 10)))
def ridge(task, settings): return spreads(RidgeClassifier())
def bayes(task, settings): return spreads(GaussianNB())
def prior(task, settings): return DummyClassifier()
def misshapen(task, settings): return nn.Linear(task.samples, 3)
def failing(task, settings): return nn.Linear(7, 3)
def nothing(task, settings): return None
"""


@pytest.fixture(autouse=True)
def module(tmp_path, monkeypatch):
    (tmp_path / "my_learners.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path / "my_learners.py"
    sys.modules.pop("my_learners", None)
    outside_learner.cache_clear()


@pytest.mark.parametrize("labels", [("healthy", "a"), ("healthy", "a", "b")])
@pytest.mark.parametrize("function", ["network", "forest", "ridge", "bayes"])
def test_modules_and_classifiers_learn_and_repeat(make_dataset, function, labels):
    prepared = prepare(make_dataset(90, 40, labels))
    settings = {"learning_rate": 0.03}
    first, again = (fit(prepared, f"my_learners:{function}", "quick", settings=settings) for _ in range(2))
    probabilities = first.probabilities(prepared.test.signals)
    assert (probabilities.argmax(axis=1) == prepared.test.targets).all()
    assert np.array_equal(probabilities, again.probabilities(prepared.test.signals))


def test_a_classifier_weighs_classes_equally(make_dataset):
    prepared = prepare(make_dataset(90, 40, ("healthy", "healthy", "a")))
    np.testing.assert_allclose(fit(prepared, "my_learners:prior").probabilities(prepared.test.signals), 0.5)


def test_a_network_gets_the_same_budgets_and_any_setting():
    assert setting_names("my_learners:network") == setting_names("lstm") | {"width"}
    assert resolve("my_learners:network", "quick", {"x": [1]}) == resolve("lstm", "quick") | {
        "width": 16,
        "x": [1],
    }
    assert learning_rates("my_learners:network", "standard") == learning_rates("lstm", "standard")
    assert resolve("my_learners:forest", "standard", {"trees": 3}) == {"trees": 3}
    assert learning_rates("my_learners:forest", "standard") == ()


def test_an_edit_changes_the_digest(module):
    before = learner_digest("my_learners:network")
    module.write_text(SOURCE + "# edited")
    assert learner_digest("my_learners:network") != before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("my_learners.py:network", "not module:function"),
        ("absent_module:build", "No module named 'absent_module'"),
        ("my_learners:netwrok", "Did you mean network"),
        ("my_learners:misshapen", r"logits of shape \[2, 3\]"),
        ("my_learners:failing", r"fails on a batch of shape \[2, 3, 100\]"),
        ("my_learners:nothing", "returns NoneType"),
    ],
)
def test_mistakes_are_named_before_training(make_dataset, name, message):
    with pytest.raises(InputError, match=message):
        check(find_learner(name).name, prepare(make_dataset()).task)
