import json
import subprocess
import sys

import numpy as np
import pytest

from statorbench import benchmarks, learners, recordings
from statorbench.diagnosis import diagnose
from statorbench.learners.export.conversion import to_onnx

MAIN = "from statorbench.cli.main import main; main"


def as_csv(signals, header="time,Ia,Ib,Ic"):
    rows = np.column_stack([np.arange(signals.shape[1]) / 1000, signals.T])
    return "\n".join([header, *(",".join(f"{value:.6f}" for value in row) for row in rows)]) + "\n"


def run_alone(code, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory, make_dataset, command):
    """A dataset, a model of it, and 3 s of a motor whose fault `b` lasts from 1 to 2 s."""
    folder = tmp_path_factory.mktemp("train")
    dataset = make_dataset(recordings=90)
    recordings.write_dataset(folder / "data.h5", dataset.header, dataset.pieces())
    result = command("train", folder / "data.h5", "--learner", "sequence", "-o", folder / "m.model")
    assert "accuracy 100.0%" in result.stdout
    healthy, faulty = (make_dataset(3, 3000, unbalance=size, seed=5).recording(2) for size in (0, 0.3))
    (folder / "motor.csv").write_text(as_csv(np.where(np.arange(3000) // 1000 == 1, faulty, healthy)))
    return folder


def test_a_file_gets_a_verdict_a_timeline_and_a_plot(folder, command):
    result = command(
        "diagnose", folder / "m.model", folder / "motor.csv", "--json", "--plot", folder / "p.png"
    )
    (found,) = json.loads(result.stdout)
    assert found["verdict"] == "b" and found["file"].endswith("motor.csv")
    assert [event["label"] for event in found["events"]] == ["healthy", "b", "healthy"]
    assert {"start_s", "label", "probability"} == set(found["windows"][0])
    assert found["evidence"]["current_unbalance"] == pytest.approx(0.3, abs=0.002)
    assert (folder / "p.png").stat().st_size > 10_000
    text = command("diagnose", folder / "m.model", folder / "motor.csv").stdout
    assert "ALARM b" in text and "50.00 Hz" in text


def test_a_stream_gives_the_files_events_while_it_is_still_open(folder, command):
    (found,) = json.loads(command("diagnose", folder / "m.model", folder / "motor.csv", "--json").stdout)
    with run_alone(
        f"{MAIN}()", "diagnose", folder / "m.model", "-", "--json", stdin=subprocess.PIPE
    ) as process:
        process.stdin.write((folder / "motor.csv").read_text())
        process.stdin.flush()
        assert [json.loads(process.stdout.readline()) for _ in found["events"]] == found["events"]
        assert process.communicate()[0] == "" and process.returncode == 0


def test_an_exported_model_gives_the_same_without_torch(folder):
    trained = benchmarks.train(folder / "data.h5", "skowron-cnn1", budget="quick")
    (folder / "exported.bin").write_bytes(to_onnx(trained))
    code = f"{MAIN}(standalone_mode=False); import sys; assert 'torch' not in sys.modules"
    with run_alone(code, "diagnose", folder / "exported.bin", folder / "motor.csv", "--json") as process:
        (found,) = json.loads(process.communicate()[0])
    assert process.returncode == 0
    expected = diagnose(trained, folder / "motor.csv")
    assert found["verdict"] == expected.verdict == "b"
    assert [event["time_s"] for event in found["events"]] == [event.time_s for event in expected.events]


def test_settings_reach_the_data_and_the_learner(folder):
    settings = {
        "window_ms": 80,
        "sample_time_ms": 2,
        "snr_db": -10,
        "channels": ["ia", "ib", "ic"],
        "trees": 5,
    }
    card = benchmarks.train(folder / "data.h5", "sequence", settings=settings).card
    assert (card.task.samples, card.task.sample_rate_hz, card.settings["trees"]) == (40, 500, 5)
    assert len(recordings.prepare(benchmarks.open_dataset(folder / "data.h5"), card.preparation).test) == 0
    assert card.limits.measures["currents.level"][0][0] < 2.5 / np.sqrt(2)  # clean signals are accepted too


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--learner", "minirocket"), "can't be saved"),
        (("--learner", "sequence", "--set", "windw_ms=50"), "Did you mean window_ms?"),
        (("--learner", "sequence", "--set", "window_ms=5000"), "longest recording"),
        (("--learner", "sequence", "--set", "channels=va"), "no channel 'va'"),
    ],
)
def test_a_bad_training_is_refused_and_writes_nothing(folder, command, arguments, words):
    result = command("train", folder / "data.h5", "-o", folder / "new.model", *arguments)
    assert result.exit_code == 2 and words in result.stderr
    assert not (folder / "new.model").exists()


def test_a_bad_diagnosis_names_the_file(folder, command):
    result = command("diagnose", folder / "m.model", folder / "motor.csv", "--channels", "va,vb,vc")
    assert result.exit_code == 2 and "motor.csv: the model needs ia" in result.stderr
    result = command("diagnose", folder / "data.h5", folder / "motor.csv")
    assert result.exit_code == 2 and "data.h5 is not a model file" in result.stderr


def test_a_real_motor_is_judged_by_its_simulated_twin_and_spoilt_signals_are_not(mirror):
    model = benchmarks.train(mirror.parent / "examples" / "nameplate.toml", "sequence", settings={"trees": 5})
    real = benchmarks.open_dataset("itsc")
    for row, label in enumerate(real.recordings["label"]):
        signals = real.recording(row)
        found = diagnose(model, signals)
        # Uncalibrated, the model misses the weaker shorts. Their unbalance must keep them from passing as healthy.
        if label == "healthy":
            assert found.verdict == "healthy"
        elif found.evidence.current_unbalance > 0.06:
            assert found.verdict != "healthy" and found.cause in (None, "unbalance")
        else:
            assert found.cause is None
        spoilt = [
            signals * 1000,
            signals * [[1], [-1], [1]],
            signals[[0, 2, 1]],
            signals[0] * [[1], [-1], [0]],
        ]
        assert {diagnose(model, each).verdict for each in spoilt} == {"undetermined"}


def test_a_rate_that_diverges_only_loses_the_search(make_dataset, monkeypatch):
    settings = {"optimizer": "sgd", "clip_norm": 0, "batch_norms": 0, "dense_layers": 4, "epochs": 8}
    dataset, settings = make_dataset(120, 40), settings | {"validations": 1, "batch_size": 16}
    monkeypatch.setattr(learners, "learning_rates", lambda *_: (10, 0.001))
    assert (
        benchmarks.train(dataset, "skowron-cnn1", settings=settings).card.settings["learning_rate"] == 0.001
    )
    monkeypatch.setattr(learners, "learning_rates", lambda *_: (10,))
    with pytest.raises(recordings.InputError, match="diverged"):
        benchmarks.train(dataset, "skowron-cnn1", settings=settings)


def test_force_never_replaces_an_input(folder, command):
    for verb, name, *options in (
        ("import", "motor.csv", "--label", "b"),
        ("train", "data.h5", "--learner", "sequence"),
        ("export", "m.model"),
    ):
        before = (folder / name).read_bytes()
        result = command(verb, folder / name, *options, "-o", folder / name, "--force")
        assert result.exit_code == 2 and "also an input" in result.output
        assert (folder / name).read_bytes() == before
