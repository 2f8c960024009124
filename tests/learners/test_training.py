"""The training loop, its budgets, and its CUDA path."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from statorbench.learners import (
    LEARNERS,
    check,
    fit,
    learner_digest,
    learning_rates,
    resolve,
    setting_names,
    steps,
    training,
    untrained,
)
from statorbench.recordings import InputError, prepare

NETWORKS = [name for name, learner in LEARNERS.items() if learner.network]
SMALL = "skowron-cnn1"
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(scope="module")
def easy(make_dataset):
    return prepare(make_dataset(120, 40))


def test_settings_are_known_without_heavy_imports():
    code = (
        "import sys; from statorbench.learners import LEARNERS, resolve;"
        "[resolve(name, 'paper') for name in LEARNERS];"
        "sys.exit(bool({'torch', 'numpy', 'pandas', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("budget", ["quick", "standard"])
def test_all_networks_get_the_same_budget(budget):
    shared = set.intersection(*map(setting_names, NETWORKS))
    assert len({str([resolve(name, budget)[key] for key in sorted(shared)]) for name in NETWORKS}) == 1
    assert len({learning_rates(name, budget) for name in NETWORKS}) == 1
    assert "epochs" in shared - setting_names("sequence")
    assert learning_rates("sequence", budget) == learning_rates(SMALL, "paper") == ()


@pytest.mark.parametrize(
    ("name", "protocol"),
    [
        ("bi-resnet", ("adam", 100, 64, 0.01, 0.9, "plateau", 10)),
        ("skowron-cnn1", ("sgd", 900, 80, 0.001, 0.9, "step", 20)),
        ("skowron-cnn2", ("sgd", 700, 90, 0.001, 0.5, "step", 20)),
    ],
)
def test_the_paper_budget_is_the_papers_protocol(name, protocol):
    keys = ("optimizer", "epochs", "batch_size", "learning_rate", "momentum", "schedule", "drop_epochs")
    assert tuple(resolve(name, "paper")[key] for key in keys) == protocol


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("bi-resent",), "Did you mean bi-resnet"),
        (("lstm", "quik"), "Did you mean quick"),
        (("bi-resnet", "quick", {"intra_link": 1}), "Did you mean intra_links"),
        (("bi-resnet", "quick", {"intra_links": 1.5}), "intra_links: should be a whole number"),
        (("bi-resnet", "quick", {"epochs": True}), "epochs"),
        (("bi-resnet", "quick", {"learning_rate": float("nan")}), "learning_rate"),
        ((SMALL, "quick", {"pooling": "min"}), "max or average"),
        (("sequence", "quick", {"epochs": 3}), "no setting 'epochs'"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        resolve(*arguments)


@pytest.mark.parametrize("name", LEARNERS)
def test_resolved_settings_resolve_to_themselves(name):
    settings = resolve(name, "quick")
    assert resolve(name, "paper", settings) == settings


def test_reasons_against_training_come_first(easy, monkeypatch):
    with pytest.raises(InputError, match="needs 9 samples"):
        check("minirocket", easy.task.model_copy(update={"samples": 5}))
    for device, message in (("gpu", "no device 'gpu'"), ("cuda:99", "CUDA device")):
        with pytest.raises(InputError, match=message):
            fit(easy, SMALL, device=device)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    with pytest.raises(InputError, match="emulate bf16"):
        fit(easy, SMALL, settings={"precision": "bf16"})
    monkeypatch.setattr(training.psutil, "virtual_memory", lambda: SimpleNamespace(total=10**7))
    with pytest.raises(InputError, match="smaller batch_size"):
        fit(easy, "bi-resnet")
    monkeypatch.setitem(LEARNERS, "minirocket", replace(LEARNERS["minirocket"], requires="absent_package"))
    with pytest.raises(InputError, match=r"pip install .statorbench\[minirocket\]"):
        check("minirocket", easy.task)


def test_bf16_learns(easy, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    trained = fit(easy, "cnn2d", "quick", settings={"precision": "bf16", "epochs": 4})
    assert trained.curve[-1]["validation_accuracy"] > 0.9


def test_divergence_is_an_error(easy):
    settings = {"optimizer": "sgd", "learning_rate": 10, "clip_norm": 0, "batch_norms": 0, "dense_layers": 4}
    with pytest.raises(InputError, match="diverged"):
        fit(easy, SMALL, "quick", settings=settings | {"validations": 1})


def test_small_sets_get_more_epochs_unless_the_epochs_are_named(easy):
    assert len(easy.train) // 16 == 5
    assert [row["epoch"] for row in fit(easy, SMALL, "quick", settings={"min_steps": 30}).curve] == [3, 6]
    assert [row["epoch"] for row in fit(easy, SMALL, "quick", settings={"epochs": 2}).curve] == [1, 2]


def test_validation_data_chooses_the_epoch(easy):
    misleading = replace(easy, validation=replace(easy.validation, targets=(easy.validation.targets + 1) % 3))
    best, last = (fit(misleading, SMALL, settings={"epochs": 8, "keep": keep}) for keep in ("best", "last"))
    assert best.epoch < last.epoch == 8
    truth = np.arange(len(easy.validation)), misleading.validation.targets
    loss = -np.log(best.probabilities(easy.validation.signals)[truth]).mean()
    assert loss == pytest.approx(best.curve[best.epoch - 1]["validation_loss"], rel=0.01)


@pytest.mark.parametrize(
    "change",
    [
        {"batch_size": 8},
        {"momentum": 0.5},
        {"shuffle": "once"},
        {"shuffle": "never"},
        {"optimizer": "sgd"},
        {"learning_rate": 0.01},
        {"weight_decay": 0.1},
        {"clip_norm": 0},
        {"schedule": "step"},
    ],
)
def test_each_setting_of_training_takes_effect(easy, change):
    usual, changed = (fit(easy, SMALL, settings={"epochs": 2} | more).curve for more in ({}, change))
    assert usual != changed


def test_schedules():
    cosine = training.Schedule(resolve(SMALL), epochs=10, steps=10)
    rates = [cosine.rate(epoch, step) for epoch in range(1, 11) for step in range(10)]
    assert (np.argmax(rates), max(rates)) == (10, pytest.approx(0.003, rel=0.05))
    assert max(rates[0], rates[-1]) < 0.0002
    stepped = training.Schedule(resolve(SMALL, "paper"), epochs=900, steps=7)
    assert [stepped.rate(epoch, 0) for epoch in (1, 20, 21)] == pytest.approx([0.001, 0.001, 0.00095])
    plateau = training.Schedule(resolve("bi-resnet", "paper"), epochs=100, steps=7)
    for epoch in range(1, 13):
        assert plateau.rate(epoch, 0) == (0.01 if epoch <= 11 else 0.005)
        plateau.observe(0.9)


@pytest.mark.parametrize("name", [SMALL, "sequence"])
def test_a_rare_class_counts_as_much_as_a_common_one(make_dataset, name):
    alike = prepare(make_dataset(400, 20, ("common", "rare"), unbalance=0))
    rare = np.flatnonzero(alike.train.targets == 1)
    signals = np.repeat(alike.train.signals[:1], len(alike.train), axis=0)
    train = replace(alike.train, signals=signals)[np.setdiff1d(range(len(signals)), rare[20:])]
    settings = (
        {"classifier": "discriminant"}
        if name == "sequence"
        else {"batch_size": 160, "epochs": 40, "batch_norms": 0, "keep": "last"}
    )
    trained = fit(replace(alike, train=train), name, settings=settings)
    assert trained.probabilities(signals[:1])[0, 1] == pytest.approx(0.5, abs=0.1)


def test_fitting_leaves_the_callers_random_stream_and_data_alone(easy):
    state, signals = torch.get_rng_state(), easy.train.signals.copy()
    fit(easy, SMALL, settings={"epochs": 1})
    assert torch.equal(state, torch.get_rng_state())
    assert np.array_equal(signals, easy.train.signals)


@pytest.mark.parametrize("name", [SMALL, "sequence"])
def test_predictors_take_any_batch_and_only_their_own_shape(easy, name):
    model = untrained(name, easy.task)
    whole = model.probabilities(easy.test.signals)
    model.batch_values = 5 * easy.test.signals[0].size
    np.testing.assert_allclose(model.probabilities(easy.test.signals), whole, atol=1e-5)
    assert model.probabilities(easy.test.signals[:0]).shape == (0, 3)
    with pytest.raises(InputError, match=r"\[batch, 3, 40\]"):
        model.probabilities(easy.test.signals[..., :39])


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("bi_resnet.py", {"bi-resnet"}),
        ("features.py", {"sequence"}),
        ("layers.py", {"bi-resnet", "lstm"}),
        ("steps.py", {"bi-resnet", "lstm"}),
        ("registry.py", set()),
        ("saving.py", set()),
    ],
)
def test_an_edit_changes_only_the_digests_that_it_concerns(monkeypatch, file, stale):
    before = {name: learner_digest(name) for name in ("bi-resnet", "lstm", "sequence")}
    read = Path.read_text
    monkeypatch.setattr(Path, "read_text", lambda path, **how: read(path, **how) + "#" * (path.name == file))
    assert {name for name in before if learner_digest(name) != before[name]} == stale


@needs_cuda
@pytest.mark.parametrize("name", NETWORKS)
def test_cuda_learns_in_a_graph_and_repeats(easy, name, monkeypatch):
    captured, capture = [], steps.GraphedStep._capture
    monkeypatch.setattr(
        steps.GraphedStep, "_capture", lambda *arguments: captured.append(capture(*arguments))
    )
    first, again = (fit(easy, name, "quick", device="cuda") for _ in range(2))
    assert len(captured) == 2
    on_cpu = first.probabilities(easy.test.signals)
    assert (on_cpu.argmax(axis=1) == easy.test.targets).mean() > 0.95
    np.testing.assert_allclose(first.on("cuda").probabilities(easy.test.signals), on_cpu, atol=0.01)
    np.testing.assert_allclose(again.probabilities(easy.test.signals), on_cpu, atol=1e-6)


@needs_cuda
@pytest.mark.parametrize("more", [{"optimizer": "adam"}, {"optimizer": "sgd"}, {"precision": "bf16"}])
def test_a_cuda_graph_trains_as_eager_steps_do(easy, more, monkeypatch):
    losses = []
    for graphs in "01":
        monkeypatch.setenv("STATORBENCH_CUDA_GRAPHS", graphs)
        trained = fit(easy, SMALL, "quick", settings={"epochs": 4, "dropout": 0} | more, device="cuda")
        losses.append([row["train_loss"] for row in trained.curve])
    assert losses[1] == pytest.approx(losses[0], rel=0.01)
