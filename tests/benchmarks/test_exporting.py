import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from statorbench import benchmarks, diagnosis
from statorbench.recordings import prepare, write_dataset


@pytest.fixture(scope="module")
def dataset(make_dataset):
    return make_dataset(recordings=120)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, dataset):
    folder = tmp_path_factory.mktemp("exporting")
    write_dataset(folder / "data.h5", dataset.header, dataset.pieces())
    benchmarks.train(dataset, "cnn2d", folder / "model", budget="quick")
    return folder


def test_int8_reports_the_accuracy_on_unseen_data(folder, dataset, make_dataset, tmp_path):
    unseen = make_dataset(recordings=90, labels=("healthy", "a"), seed=5)
    plain = benchmarks.export(folder / "model", tmp_path / "plain.onnx", test_data=unseen)
    small = benchmarks.export(
        folder / "model", tmp_path / "small.onnx", int8=True, data=dataset, test_data=unseen
    )
    assert plain.comparison.largest_difference < 1e-4
    assert small.int8_share > 0.5
    assert small.file_bytes == small.path.stat().st_size < plain.file_bytes
    assert small.comparison.windows == 90
    assert small.comparison.accuracy_after > 0.95
    answers = benchmarks.open_model(small.path).probabilities(unseen.signals).argmax(axis=1)
    assert small.comparison.accuracy_after == np.mean(answers == np.arange(90) % 2)


def test_held_out_data_has_no_say_in_the_file(folder, dataset, tmp_path):
    held_out = prepare(
        dataset, benchmarks.open_model(folder / "model").card.preparation
    ).validation.recordings
    signals = dataset.signals.copy()
    signals[held_out] *= 3
    files = [
        benchmarks.export(folder / "model", tmp_path / name, int8=True, data=data).path.read_bytes()
        for name, data in [("a.onnx", dataset), ("b.onnx", replace(dataset, signals=signals))]
    ]
    assert files[0] == files[1]


def test_the_command_prints_both_accuracies(folder, command, tmp_path):
    result = command(
        "export", folder / "model", "-o", tmp_path / "m.onnx", "--int8", "--data", folder / "data.h5"
    )
    assert "15 validation windows: 100.00% before, 100.00% after" in result.stdout
    assert (
        json.loads(command("profile", tmp_path / "m.onnx", "--seconds", 0.01, "--json").stdout)[0]["runtime"]
        == "onnx-int8"
    )


def test_an_exported_file_diagnoses_alike_without_torch(folder, make_dataset, tmp_path):
    path = benchmarks.export(folder / "model", tmp_path / "m.onnx").path
    healthy, faulty, _ = make_dataset(recordings=3, samples=1000, seed=2).signals
    verdicts = []
    for signal in (healthy, faulty, np.hstack([healthy, faulty]), 1000 * healthy):
        saved, exported = (
            diagnosis.diagnose(benchmarks.open_model(each), signal) for each in (folder / "model", path)
        )
        assert (exported.verdict, exported.reason) == (saved.verdict, saved.reason)
        assert [(e.label, e.time_s) for e in exported.events] == [(e.label, e.time_s) for e in saved.events]
        verdicts.append(exported.verdict)
    assert {"healthy", "a", "undetermined"} <= set(verdicts)

    np.savetxt(tmp_path / "motor.csv", faulty.T, delimiter=",", header="ia,ib,ic", comments="")
    script = (
        "import sys; from statorbench.cli.main import main; main(standalone_mode=False);"
        "assert 'torch' not in sys.modules"
    )
    arguments = ["diagnose", path, tmp_path / "motor.csv", "--sample-rate", "1000", "--json"]
    output = subprocess.check_output([sys.executable, "-c", script, *arguments])
    assert json.loads(output)[0]["verdict"] == "a"


def test_bad_input_writes_nothing(folder, command, make_dataset, tmp_path):
    model, output = folder / "model", tmp_path / "m.onnx"
    other = make_dataset(labels=("healthy", "open"))
    write_dataset(tmp_path / "other.h5", other.header, other.pieces())
    done = benchmarks.export(model, tmp_path / "done.onnx").path
    for arguments, cause in [
        ((model, "-o", output, "--int8"), "needs --data"),
        ((model, "-o", output, "--int8", "--data", tmp_path / "other.h5"), "class 'open'"),
        ((model, "-o", output, "--data", folder / "data.h5", "--test-data", folder / "data.h5"), "the same"),
        ((tmp_path / "absent", "-o", output), "no such model"),
        ((done, "-o", output), "exported already"),
        ((model, "-o", done), "--force"),
        ((model, "-o", model, "--force"), "also an input"),
    ]:
        result = command("export", *arguments)
        assert result.exit_code == 2
        assert cause in result.stderr
    assert not output.exists()
