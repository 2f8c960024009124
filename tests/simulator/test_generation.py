import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from statorbench import simulator
from statorbench.recordings import InputError, read_dataset
from statorbench.simulator import RECIPES, generate, load_recipe, simulate_dataset

GENERATE = [sys.executable, "-m", "statorbench.cli", "generate"]
SHORT = {"kind": "inter-turn", "phase": "a", "turns": 5}


def test_the_command_writes_what_python_simulates(command, tmp_path):
    path = tmp_path / "set.h5"
    assert (
        command("generate", "synchronous-faults", "-o", path, "--recordings", 12, "--seed", 3).exit_code == 0
    )
    stored, recipe = read_dataset(path), load_recipe("synchronous-faults", recordings=12, seed=3)
    assert stored.content_hash == simulate_dataset(recipe).content_hash
    assert stored.signals.shape == (12, 8, 10_000)
    assert list(stored.recordings["label"]) == ["NF", "OP", "2PSC", "1PSC", "REVD", "VREC"] * 2
    assert (stored.header.healthy_label, stored.header.supply_frequency_hz) == ("NF", 50)
    refused = command("generate", "quickstart", "-o", path)
    assert (refused.exit_code, "--force" in refused.stderr) == (2, True)


@pytest.mark.parametrize("name", list(RECIPES))
def test_signals_depend_on_neither_the_jobs_nor_the_count(name):
    def make(recordings, jobs, seed=0):
        keys = {"extends": name, "sensors": {"duration_s": 0.61, "sample_rate_hz": 1000}}
        return simulate_dataset(load_recipe(keys, recordings=recordings, seed=seed), jobs=jobs)

    one, two, few = make(600, 1), make(600, 2), make(60, 1)
    assert one.signals.tobytes() == two.signals.tobytes()
    assert one.signals[:60].tobytes() == few.signals.tobytes()
    pd.testing.assert_frame_equal(one.recordings[:60], few.recordings)
    assert not np.allclose(make(8, 1, seed=1).signals, few.signals[:8])


def test_nothing_before_the_fault_depends_on_the_class():
    faulty = simulate_dataset(load_recipe("synchronous-faults", recordings=12))
    healthy = simulate_dataset(
        {"extends": "synchronous-faults", "recordings": 12, "classes": [{"label": "NF"}]}
    )
    for event in faulty.events.itertuples():
        onset = round(event.start_s * 1e4) + 1
        difference = np.abs(faulty.signals[event.recording] - healthy.signals[event.recording])
        assert difference[:, :onset].max() < 0.01  # a step of the quantiser
        assert difference[3:7, onset:].max() > 0.03
        assert event.start_s == approx(faulty.recordings["fault_start_s"][event.recording], abs=5e-5)
    assert len(faulty.events) == 10


def test_draws_are_uniform_independent_and_true_to_the_signals():
    fault = SHORT | {"turns": {"min": 1, "max": 3}, "phase": ["a", "c"]}
    keys = {"sensors": {"channels": ["va"], "duration_s": 0.002}, "classes": [{"label": "x", "fault": fault}]}
    dataset = simulate_dataset({"extends": "quickstart", **keys})
    table = dataset.recordings
    assert (set(table["fault_turns"]), set(table["fault_phase"])) == ({1, 2, 3}, {"a", "c"})
    assert stats.kstest(table["frequency_hz"], "uniform", (40, 10)).pvalue > 0.001
    assert stats.kstest(table["start_angle_rad"], "uniform", (0, 2 * np.pi)).pvalue > 0.001
    correlations = table[["frequency_hz", "torque_pu", "rs_ohm", "fault_turns", "lm_h"]].corr()
    assert np.abs(correlations - np.eye(5)).max(axis=None) < 0.15
    angles = table[["start_angle_rad"]].to_numpy() + 2e-3 * np.pi * table[["frequency_hz"]].to_numpy() * [
        0,
        1,
    ]
    assert dataset.signals[:, 0, 0] * np.cos(angles[:, 1]) == approx(
        dataset.signals[:, 0, 1] * np.cos(angles[:, 0]), abs=0.01
    )


def test_a_few_machines_are_the_groups_and_meet_every_class():
    table = simulate_dataset({"extends": "quickstart", "machines": 3, "recordings": 48}).recordings
    per_machine = table.groupby("group")[["rs_ohm", "label", "torque_pu"]].nunique()
    assert per_machine.to_numpy().tolist() == [[1, 4, 16]] * 3


def test_events_match_the_current_of_a_fault_that_comes_and_goes():
    again = {
        "start_s": {"min": -0.3, "max": 0.3},
        "duration_s": {"min": 0.1, "max": 0.3},
        "every_s": [0.4, 0.7],
    }
    change = {"start_s": 0.1, "every_s": {"min": 0.2, "max": 0.5}, "torque_pu": {"min": 0, "max": 1}}
    classes = [
        {"label": "healthy"},
        {"label": "standing", "fault": SHORT},
        {"label": "x", "fault": SHORT | again},
    ]
    sensors = {"channels": ["i_fault"], "duration_s": 2}
    dataset = simulate_dataset(
        {
            "extends": "quickstart",
            "recordings": 24,
            "sensors": sensors,
            "classes": classes,
            "changes": [change],
        }
    )
    flowing, expected = dataset.signals[:, 0] != 0, np.zeros((24, 2000), bool)
    expected[1::3], times = True, np.arange(2000) / 1000
    for event in dataset.events.itertuples():
        expected[event.recording] |= (times > event.start_s + 1e-9) & (times <= event.end_s + 1e-9)
    assert (flowing == expected)[:, 1:].all()
    assert set(dataset.events["label"]) == {"x"}
    assert 0 < flowing[2::3, 0].sum() < 8


def test_progress_counts_every_recording(tmp_path):
    counts = []
    generate("quickstart", tmp_path / "set.h5", progress=counts.append)
    assert (sum(counts), len(counts) > 1) == (600, True)


@pytest.fixture
def existing(tmp_path):
    generate(load_recipe("quickstart", recordings=4), tmp_path / "set.h5")
    return tmp_path / "set.h5"


def test_a_killed_run_leaves_no_dataset_and_harms_none(existing):
    before = existing.read_bytes()
    with subprocess.Popen(
        [*GENERATE, "synchronous-faults", "-o", existing, "--force", "--jobs", "1"]
    ) as process:
        while not any(path.stat().st_size > 2e7 for path in existing.parent.iterdir()):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert existing.read_bytes() == before
    (left,) = set(existing.parent.iterdir()) - {existing}
    with pytest.raises(InputError):
        read_dataset(left)


def test_a_write_that_fails_halfway_leaves_nothing(existing):
    resource, before = pytest.importorskip("resource"), existing.read_bytes()
    result = subprocess.run(
        [*GENERATE, "synchronous-faults", "--recordings", "24", "-o", existing, "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert list(existing.parent.iterdir()) == [existing]
    assert existing.read_bytes() == before


def test_an_edit_to_any_file_of_the_kernel_takes_effect(tmp_path):
    """Numba's own cache would keep the old code, since the cached function's file doesn't change."""
    simulator.simulate("induction-5hp")  # fills the cache that is copied
    copy = shutil.copytree(Path(simulator.__file__).parent, tmp_path / "statorbench" / "simulator")
    source = copy / "kernel" / "measuring.py"
    source.write_text(source.read_text().replace("signals.torque = machine.torque", "signals.torque = 7.0"))
    script = "import statorbench.simulator as s; print(s.simulate('induction-5hp', sensors=keys).iat[0, 0])"
    script = "keys = {'channels': 'torque'}; " + script
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == "7.0"


@pytest.mark.parametrize("start_s", [-0.3, -5])
def test_a_standing_fault_comes_back_to_the_recordings_end(start_s):
    fault = SHORT | {"start_s": start_s, "duration_s": 0.1, "every_s": 0.4}
    keys = {"recordings": 1, "machine": {"preset": "induction-3kw"}, "sensors": {"duration_s": 1}}
    events = simulate_dataset(keys | {"classes": [{"label": "short", "fault": fault}]}).events
    assert events[["start_s", "end_s"]].to_numpy() == approx(np.array([[0, 0.1], [0.4, 0.5], [0.8, 0.9]]))


def test_a_fault_too_late_to_act_is_refused():
    assert simulator.simulate("induction-3kw", SHORT | {"start_s": 0.19984}, sensors={"channels": "i_fault"})[
        "i_fault"
    ].iloc[-1]
    with pytest.raises(InputError, match="not within the recording"):
        simulator.simulate("induction-3kw", SHORT | {"start_s": 0.19986})
