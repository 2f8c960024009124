import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from statorbench.benchmarks import like_training
from statorbench.benchmarks.like_training import prepare_like_training
from statorbench.diagnosis import Card
from statorbench.recordings import InputError, Preparation, prepare


def trained_on(dataset, **settings):
    preparation = Preparation(**settings)
    prepared = prepare(dataset, preparation)
    return prepared, Card(learner="any", settings={}, task=prepared.task, preparation=preparation)


def parts(prepared):
    return prepared.train, prepared.validation, prepared.test


def limit(monkeypatch, windows):
    monkeypatch.setattr(like_training, "MOST_VALUES", 0)
    monkeypatch.setattr(like_training, "FEWEST_WINDOWS", windows)


def test_a_small_dataset_gives_the_very_windows_of_training(make_dataset):
    dataset = make_dataset(recordings=60, samples=200)
    own, card = trained_on(dataset, window_ms=50, sample_time_ms=2, snr_db=10, seed=3)
    for found, expected in zip(parts(prepare_like_training(card, dataset)), parts(own), strict=True):
        np.testing.assert_array_equal(found.signals, expected.signals)
        np.testing.assert_array_equal(found.targets, expected.targets)


def test_a_sample_keeps_each_window_in_its_part_and_every_class(make_dataset, monkeypatch):
    dataset = make_dataset(recordings=120, samples=200)
    own, card = trained_on(dataset, window_ms=50, sample_time_ms=2)
    limit(monkeypatch, 12)
    for found, whole in zip(parts(prepare_like_training(card, dataset)), parts(own), strict=True):
        assert len(whole) > 12
        assert np.bincount(found.targets).tolist() == [4, 4, 4]
        targets = {
            signal.tobytes(): target for signal, target in zip(whole.signals, whole.targets, strict=True)
        }
        assert [targets[signal.tobytes()] for signal in found.signals] == found.targets.tolist()


def test_memory_does_not_hold_the_dataset(make_dataset, monkeypatch):
    dataset = make_dataset(recordings=600, samples=2000)
    _, card = trained_on(dataset)
    limit(monkeypatch, 12)
    tracemalloc.start()
    prepare_like_training(card, dataset)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < dataset.signals.nbytes / 3


def test_a_healthy_class_that_only_the_windows_add_is_named(make_dataset):
    faulty = make_dataset(recordings=60, samples=200, labels=("a", "b"))
    _, card = trained_on(faulty, window_ms=50)
    events = pd.DataFrame(
        {"recording": range(60), "label": faulty.recordings["label"], "start_s": 0.12, "end_s": 0.2}
    )
    late = replace(faulty, header=faulty.header.model_copy(update={"healthy_label": "sound"}), events=events)
    with pytest.raises(InputError, match="class 'sound'"):
        prepare_like_training(card, late)
