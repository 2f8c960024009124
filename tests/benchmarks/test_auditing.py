import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from statorbench import simulator
from statorbench.benchmarks import audit, open_dataset
from statorbench.benchmarks.auditing.telling import tell
from statorbench.recordings import write_dataset

NOISE = np.random.default_rng(1).normal(size=(90, 100))
TARGET = np.arange(90)[:, None] % 3
LATE = np.arange(100) >= 60


def flagged(dataset):
    return {finding.check: finding for finding in audit(dataset) if finding.flagged}


def with_channel(dataset, name, values):
    header = dataset.header.model_copy(
        update={"channels": (*dataset.header.channels, name), "units": (*dataset.header.units, "")}
    )
    extra = np.broadcast_to(values, NOISE.shape)[:, None].astype("f4")
    return replace(dataset, header=header, signals=np.hstack([dataset.signals, extra]))


@pytest.fixture
def clean(make_dataset):
    return make_dataset(recordings=90)


def test_a_clean_dataset_passes_the_same_way_every_time(clean):
    assert not flagged(clean)
    assert audit(clean) == audit(clean)


def test_the_starting_angle_tells_in_itsc(mirror):
    assert list(flagged(open_dataset("itsc"))) == ["starting angle"]


def test_the_rig_drifted_in_usp_generator(mirror):
    found = flagged(open_dataset("usp-generator"))
    assert list(found) == ["before the onset"]
    assert found["before the onset"].figures["balanced_accuracy"] > 0.35


@pytest.mark.parametrize("name", simulator.RECIPES)
def test_built_in_recipes_have_no_shortcut(name):
    assert not flagged(simulator.simulate_dataset(simulator.load_recipe(name, recordings=192)))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("aux", TARGET),
        ("speed", 150 + TARGET + 0.5 * NOISE),
        ("torque", (TARGET > 0) * LATE),
        ("trigger", 5 * (TARGET > 0) * LATE + 0.1 * NOISE),
        ("shunt", (0.001 + (TARGET > 0) * LATE) * (NOISE - NOISE.mean())),
    ],
)
def test_a_planted_channel_is_named(clean, name, values):
    assert flagged(with_channel(clean, name, values))["label channel"].figures["channels"] == [name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("i_field", 0.5 - 0.5 * (TARGET == 2) * LATE),
        ("i_fault", TARGET),
        ("speed", 150),
        ("speed", 150 - 100 * (TARGET == 1) * LATE + NOISE),
        ("vibration", NOISE * (1 + TARGET)),
    ],
)
def test_physics_is_no_give_away(clean, name, values):
    assert not flagged(with_channel(clean, name, values))


def test_copies_and_overlaps_count_only_across_groups(clean):
    clean.signals[30] = clean.signals[3]
    clean.signals[40, :, :90] = clean.signals[4, :, 10:]
    assert flagged(clean)["duplicates"].figures["pairs"] == [[3, 30], [4, 40]]
    clean.recordings.loc[[30, 40], "group"] = ["3", "4"]
    assert not flagged(clean)


def test_drift_before_an_onset(make_dataset):
    dataset = make_dataset(recordings=90, unbalance=0)
    faulty = dataset.recordings.query("label != 'healthy'")
    events = pd.DataFrame(
        {"recording": faulty.index, "label": faulty["label"], "start_s": 0.06, "end_s": 0.1}
    )
    dataset = replace(dataset, events=events)
    dataset.signals[:, 0] *= 1 + TARGET * LATE
    assert not flagged(dataset)
    dataset.signals[:, 1] *= 1 + 0.01 * TARGET
    assert list(flagged(dataset)) == ["before the onset"]


def test_length_and_operating_point(make_dataset):
    dataset = make_dataset(recordings=90, operating_point=("load", "rig"))
    table = dataset.recordings.assign(load=NOISE[:, 0], rig=np.where(NOISE[:, 1] > 0, "old", "new"))
    assert not flagged(replace(dataset, recordings=table.assign(length=80 + np.arange(90) % 7)))
    confounded = table.assign(load=NOISE[:, 0] + 2 * TARGET[:, 0], length=80 + 10 * TARGET[:, 0])
    assert list(flagged(replace(dataset, recordings=confounded))) == ["length", "operating point"]


def test_luck_and_likeness_within_groups_are_not_flagged():
    """Each group has a random label and an offset of its own, which a split by recording would learn."""
    generator = np.random.default_rng(0)
    groups = np.arange(24).repeat(5)
    p_values = []
    for _ in range(100):
        table = pd.DataFrame({"group": groups, "label": generator.permutation(np.arange(24) % 3)[groups]})
        views = {
            name: generator.normal(size=(24, 2))[groups] + generator.normal(0, 0.01, (120, 2))
            for name in "xyz"
        }
        p_values.append(tell(views, table).p_value)
    assert np.mean(np.less_equal(p_values, 0.002)) <= 0.01
    assert 0.4 < np.mean(p_values) < 0.65


@pytest.mark.parametrize(
    "options", [{"recordings": 1}, {"recordings": 3}, {"samples": 3}, {"labels": ("x",)}]
)
def test_a_dataset_too_small_to_judge_is_no_error(make_dataset, options):
    assert not flagged(make_dataset(**options))


def test_the_command(clean, command, tmp_path):
    planted = with_channel(clean, "[red]flag", TARGET)
    write_dataset(tmp_path / "set.h5", planted.header, planted.pieces())
    assert "'[red]flag'" in command("audit", tmp_path / "set.h5").stdout
    findings = json.loads(command("audit", tmp_path / "set.h5", "--json").stdout)
    assert [finding["check"] for finding in findings if finding["flagged"]] == ["label channel"]
