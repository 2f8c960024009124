from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from statorbench.recordings import Dataset, Header, InputError, Piece, Preparation, Split, prepare
from statorbench.recordings.splits import TEST, assign_parts
from statorbench.recordings.windows import place_windows


def dataset_of(signals, labels, rate=1000, events=None, **columns):
    channels = tuple(f"c{index}" for index in range(signals.shape[1]))
    header = Header(sample_rate_hz=rate, channels=channels, units=("",) * len(channels), healthy_label="0")
    piece = Piece(
        signals.astype("f4"), pd.DataFrame({"label": labels, "group": range(len(labels))} | columns)
    )
    return Dataset.from_pieces(header, [piece if events is None else replace(piece, events=events)])


def nearest_neighbour_accuracy(prepared, feature):
    model = KNeighborsClassifier(1).fit(feature(prepared.train.signals), prepared.train.targets)
    return model.score(feature(prepared.test.signals), prepared.test.targets)


@given(st.integers(12, 40), st.integers(1, 4), st.integers(1, 4), st.integers(0, 99))
def test_groups_never_part_and_folds_test_each_once(groups, size, folds, seed):
    group = np.repeat(np.arange(groups), size)
    data = dataset_of(np.zeros((len(group), 1, 4)), np.arange(len(group)) % 2, group=group)
    parts = np.array([assign_parts(data, Split(folds=folds, seed=seed), fold) for fold in range(folds)])
    by_group = parts.reshape(folds, groups, size)
    assert (by_group == by_group[..., :1]).all()
    assert all(set(fold) == {0, 1, 2} for fold in parts)
    assert folds == 1 or ((parts == TEST).sum(axis=0) == 1).all()


def test_windows_of_one_recording_stay_on_one_side():
    generator = np.random.default_rng(0)
    signals = generator.normal(size=(300, 4, 1)) + generator.normal(0, 0.01, (300, 4, 500))
    prepared = prepare(dataset_of(signals, generator.integers(2, size=300)), Preparation(window_ms=50))
    assert nearest_neighbour_accuracy(prepared, lambda windows: windows.mean(axis=2)) < 0.65


def test_a_split_by_a_column_holds_whole_values_out():
    point, load = np.arange(120) // 2 % 6, np.linspace(0, 1, 120)
    data = dataset_of(np.zeros((120, 1, 4)), np.arange(120) % 2, point=point, load=load)
    assert set(point[assign_parts(data, Split(by="point", folds=3), 1) == TEST]) == {1, 4}
    band = load[assign_parts(data, Split(by="load", folds=4), 3) == TEST]
    assert (len(band), band.min() > 0.74) == (30, True)


def test_a_column_that_would_part_a_group_is_refused():
    data = dataset_of(
        np.zeros((40, 1, 4)), np.arange(40) % 2, group=np.arange(40) // 4, point=np.arange(40) % 4
    )
    with pytest.raises(InputError, match="never parted"):
        prepare(data, Preparation(split=Split(by="point", folds=2)))


def test_a_class_missing_from_a_fold_is_named():
    with pytest.raises(InputError, match=r"'rare'.*2 group"):
        prepare(dataset_of(np.zeros((42, 1, 4)), ["0", "1"] * 20 + ["rare"] * 2))


@pytest.mark.parametrize("sample_time_ms", [0.1, 0.25, 1, 2, 5, 10, 20])
def test_the_snr_is_as_stated_at_each_sample_time(sample_time_ms):
    angle = 2 * np.pi * (47 * np.arange(10_000) / 10_000 + np.random.default_rng(0).random((1000, 1, 1)))
    data = dataset_of(
        np.sin(angle[: int(50 * sample_time_ms) + 30]),
        np.arange(1000)[: int(50 * sample_time_ms) + 30] % 2,
        10_000,
    )
    clean, noisy = (
        prepare(data, Preparation(sample_time_ms=sample_time_ms, snr_db=snr)) for snr in ("clean", -5)
    )
    signal, both = (np.concatenate([each.train.signals, each.test.signals]) for each in (clean, noisy))
    assert 10 * np.log10(0.5 / (both - signal).var()) == pytest.approx(-5, abs=0.1)


@pytest.mark.parametrize(("noise", "low", "high"), [("per-channel", 0.4, 0.6), ("per-window", 0.95, 1)])
def test_only_noise_scaled_to_each_window_tells_the_class(noise, low, high):
    labels = np.arange(2000) % 2
    data = dataset_of((1 + 2 * labels)[:, None, None] * np.sin(np.arange(50)), labels)
    prepared = prepare(data, Preparation(snr_db=-30, noise=noise))
    assert low <= nearest_neighbour_accuracy(prepared, lambda windows: windows.std(axis=2)) <= high


def test_test_data_sets_no_noise_level(make_dataset):
    data = make_dataset()
    loud = data.signals * np.where(assign_parts(data, Split(), 0) == TEST, 1000, 1)[:, None, None].astype(
        "f4"
    )
    first, second = (prepare(each, Preparation(snr_db=0)) for each in (data, replace(data, signals=loud)))
    np.testing.assert_array_equal(first.train.signals, second.train.signals)


def test_a_channel_keeps_its_noise_whichever_others_are_chosen(make_dataset):
    data = make_dataset()
    every, one = (prepare(data, Preparation(snr_db=0, channels=chosen)) for chosen in (None, ("ic",)))
    np.testing.assert_allclose(every.test.signals[:, 2:], one.test.signals, atol=1e-5)
    assert not np.allclose(every.test.signals, prepare(data, Preparation(snr_db=0, seed=1)).test.signals)


def test_coarser_samples_are_picked_interpolated_or_filtered():
    data = dataset_of(np.tile(np.cos(2 * np.pi * 50 * np.arange(1000) / 1000), (20, 1, 1)), np.arange(20) % 2)

    def first(**settings):
        return prepare(data, Preparation(**settings)).train.signals[0, 0]

    np.testing.assert_allclose(first(sample_time_ms=20), 1, atol=1e-6)
    np.testing.assert_allclose(first(sample_time_ms=2.5), np.cos(np.pi * np.arange(400) / 4), atol=1e-3)
    assert np.abs(first(sample_time_ms=20, anti_alias=True)[20:30]).max() < 0.02
    with pytest.raises(InputError, match="finer"):
        first(sample_time_ms=0.5)


def test_windows_start_at_random_and_take_their_label_from_the_fault():
    events = pd.DataFrame({"recording": range(50), "label": "1", "start_s": 0.4, "end_s": 0.7})
    windows = place_windows(dataset_of(np.zeros((50, 1, 1000)), ["1"] * 50, events=events), 100, seed=0)
    inside = np.minimum(windows["start"] + 100, 700) - np.maximum(windows["start"], 400)
    assert (inside[windows["label"] == "0"] <= 0).all()
    assert (inside[windows["label"] == "1"] >= 50).all()
    assert 400 < len(windows) < 500
    assert windows["start"].mod(100).nunique() > 90
    begun = windows.dropna()
    assert len(begun)
    np.testing.assert_allclose(begun["onset_s"], 0.4 - begun["start"] / 1000)


def test_the_fault_current_is_never_an_input(make_dataset):
    data = make_dataset(channels=("ia", "ib", "i_fault"))
    assert prepare(data).task.channels == ("ia", "ib")
    with pytest.raises(InputError, match="truth"):
        prepare(data, Preparation(channels=("i_fault",)))


def test_a_test_dataset_is_brought_to_the_training_rate(make_dataset):
    data, other = make_dataset(), make_dataset(9, samples=600, rate=2000, seed=1)
    prepared = prepare(data, Preparation(), other)
    assert prepared.test.signals.shape == (27, 3, 100)
    assert len(prepared.train) + len(prepared.validation) == 60
    with pytest.raises(InputError, match="itself"):
        prepare(data, Preparation(), make_dataset())


def test_a_cap_on_training_windows_keeps_the_classes_even(make_dataset):
    assert list(np.bincount(prepare(make_dataset(), Preparation(train_windows=12)).train.targets)) == [
        4,
        4,
        4,
    ]


def test_a_dataset_edited_in_place_is_prepared_anew(make_dataset):
    data = make_dataset()
    before = prepare(data)
    data.signals[:] *= 2
    data.recordings["label"] = data.recordings["label"].replace("b", "c")
    after = prepare(data)
    np.testing.assert_array_equal(after.train.signals, 2 * before.train.signals)
    assert after.task.labels == ("healthy", "a", "c")


@pytest.mark.parametrize("sample_time_ms", [2, 2.5])
def test_missing_values_are_named_and_harmless_in_a_channel_left_out(sample_time_ms):
    signals = np.random.default_rng(0).normal(size=(40, 2, 50))
    whole = dataset_of(signals, np.arange(40) % 2)
    signals[7, 1, 10] = np.nan
    holed = dataset_of(signals, np.arange(40) % 2)
    with pytest.raises(InputError, match="Recording 7 has missing values in c1"):
        prepare(holed, Preparation(sample_time_ms=sample_time_ms))
    first = Preparation(sample_time_ms=sample_time_ms, channels=("c0",))
    assert np.array_equal(prepare(holed, first).train.signals, prepare(whole, first).train.signals)


def test_a_test_datasets_healthy_windows_need_a_class_too():
    training = dataset_of(np.zeros((40, 1, 100)), ["1", "2"] * 20)
    events = pd.DataFrame({"recording": [0, 1], "label": ["1", "2"], "start_s": 0.9, "end_s": 1.0})
    late_faults = dataset_of(np.ones((2, 1, 1000)), ["1", "2"], events=events)
    with pytest.raises(InputError, match="test_dataset has the class '0'"):
        prepare(training, test_dataset=late_faults)
