"""From prepared data, a learner's name and a budget to a trained model."""

import numpy as np

from statorbench.diagnosis.card import Card
from statorbench.learners.budgets import resolve
from statorbench.learners.checks import check
from statorbench.learners.entries import Learner, Settings
from statorbench.learners.predictors import Trained, TrainedClassifier, TrainedNetwork
from statorbench.learners.registry import find_learner
from statorbench.recordings.preparation import Prepared
from statorbench.recordings.task import Task
from statorbench.recordings.windows import Windows

NOISE_WINDOWS_PER_CLASS = 20


def fit(
    prepared: Prepared,
    learner_name: str,
    budget: str = "standard",
    *,
    settings: Settings | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Trained:
    """Train on `prepared.train`, and let `prepared.validation` choose the epoch. The test data isn't read.

    `settings` overrides any of the learner's or the budget's. Classifiers run on the CPU whatever the device.
    """
    card = Card(learner=learner_name, settings=resolve(learner_name, budget, settings), task=prepared.task)
    check(learner_name, card.task, card.settings, device)
    learner = find_learner(learner_name)
    if not _is_network(learner, card):
        return _fit_classifier(learner, card, prepared.train, prepared.validation, seed)
    from statorbench.learners.training import seeded, train

    with seeded(seed, device):
        model = learner.build(card.task, card.settings)
        curve, epoch = train(
            model, prepared.train, prepared.validation, card.settings, device, own=not learner.outside
        )
    return TrainedNetwork(card, model, curve, epoch)


def untrained(learner_name: str, task: Task, settings: Settings | None = None) -> Trained:
    """Return a model of the right size, to profile. Weights are random, and classifiers are fitted to noise."""
    card = Card(learner=learner_name, settings=resolve(learner_name, "standard", settings), task=task)
    check(learner_name, task, card.settings)
    learner = find_learner(learner_name)
    if not _is_network(learner, card):
        rows = np.arange(NOISE_WINDOWS_PER_CLASS * len(task.labels))
        shape = (len(rows), len(task.channels), task.samples)
        signals = np.random.default_rng(0).standard_normal(shape, np.float32)
        noise = Windows(signals, rows % len(task.labels), rows.astype(str), rows, np.full(len(rows), np.nan))
        return _fit_classifier(learner, card, noise, noise, seed=0)
    from statorbench.learners.training import seeded

    with seeded(0, "cpu"):
        return TrainedNetwork(card, learner.build(task, card.settings))


def _is_network(learner: Learner, card: Card) -> bool:
    if learner.outside and learner.network:  # so far only a guess
        return hasattr(learner.build(card.task, card.settings), "state_dict")
    return learner.network


def _fit_classifier(learner: Learner, card: Card, train: Windows, validation: Windows, seed: int) -> Trained:
    from statorbench.learners.classifiers import fit_classifier

    model = learner.build(card.task, card.settings)
    fit_classifier(model, train, validation, seed)
    return TrainedClassifier(card, model)
