import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from statorbench import learners
from statorbench.recordings import InputError, Task

TASK = Task(
    channels=("ia", "ib", "ic"), units=("A",) * 3, sample_rate_hz=1000, samples=40, labels=("ok", "é")
)
WINDOWS = np.random.default_rng(0).normal(0, 3, (3, 3, 40)).astype(np.float32)
OWN = """
import torch

def build(task, settings):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * task.samples, len(task.labels)))
"""


def edit_card(path, **changes):
    with safe_open(path, "numpy") as file:
        card = json.loads(file.metadata()["card"])
    save_file(load_file(path), path, {"card": json.dumps(card | changes)})


@pytest.fixture
def saved(tmp_path):
    learners.save(learners.untrained("skowron-cnn1", TASK), tmp_path / "m.model")
    return tmp_path / "m.model"


@pytest.mark.parametrize("name", [name for name, entry in learners.LEARNERS.items() if entry.saveable])
def test_every_saveable_learner_comes_back_the_same(name, tmp_path):
    trained = learners.untrained(name, TASK)
    trained.card = trained.card.model_copy(update={"temperature": 1.7})
    learners.save(trained, tmp_path / "m")
    loaded = learners.load(tmp_path / "m")
    assert loaded.card == trained.card
    np.testing.assert_allclose(loaded.probabilities(WINDOWS), trained.probabilities(WINDOWS), atol=1e-6)


def test_a_file_of_format_version_1_still_gives_its_answers():
    model = learners.load(Path(__file__).parent / "data" / "version-1.model")
    window = np.cos(np.arange(300, dtype=np.float32)).reshape(1, 3, 100)
    np.testing.assert_allclose(model.probabilities(window), [[0.33762, 0.31895, 0.34343]], atol=2e-5)
    assert model.card.limits.frequency_hz == pytest.approx((50, 50), abs=0.5)


def test_a_model_is_replaced_only_by_force(saved):
    with pytest.raises(InputError, match="--force"):
        learners.save(learners.load(saved), saved)


def test_a_file_never_decides_what_is_imported(tmp_path, monkeypatch):
    (tmp_path / "saved_own.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    trained = learners.untrained("saved_own:build", TASK)
    learners.save(trained, tmp_path / "m")
    del sys.modules["saved_own"]
    with pytest.raises(InputError, match="--learner"):
        learners.load(tmp_path / "m")
    assert "saved_own" not in sys.modules
    loaded = learners.load(tmp_path / "m", learner="saved_own:build")
    np.testing.assert_allclose(loaded.probabilities(WINDOWS), trained.probabilities(WINDOWS), atol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged"),
        (lambda path: path.write_bytes(pickle.dumps({"weights": [1]})), "not a model file"),
        (lambda path: path.write_bytes(b""), "not a model file"),
        (lambda path: path.unlink(), "no such model"),
        (lambda path: save_file(load_file(path), path), "no model card"),
        (lambda path: edit_card(path, format_version=99), "format version 99"),
        (lambda path: edit_card(path, learner="later-net"), "this release lacks"),
        (lambda path: edit_card(path, learner="lstm", settings={}), "don't fit lstm"),
        (lambda path: edit_card(path, learner="sequence", settings={}), "don't fit sequence"),
    ],
)
def test_a_bad_file_is_named(saved, spoil, words):
    spoil(saved)
    with pytest.raises(InputError, match=words):
        learners.load(saved)
