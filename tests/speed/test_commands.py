"""Every command and its Python call, on a usual input and on one ten times that, with peak memory."""

import json
import shlex

import numpy as np
import pytest
import tomli_w

from statorbench import benchmarks, simulator

# {n} is the scale, 1 or 10. The call runs twice in a new process: cold, with its imports, and then warm.
CASES = {
    "help": ("--help", None),
    "list": ("list", "benchmarks.built_ins()"),
    "generate": (
        "generate induction-turns-6 --recordings {recordings} -o new.h5 --force",
        "simulator.generate(simulator.load_recipe('induction-turns-6', recordings={recordings}), 'new.h5', force=True)",
    ),
    "import": (
        "import {n}.csv --label x -o new.h5 --force",
        "recordings.import_recordings('{n}.csv', 'new.h5', label='x', force=True)",
    ),
    "info": ("info {n}.h5", "recordings.describe(benchmarks.open_dataset('{n}.h5'))"),
    "plot": (
        "plot {n}.h5 -o new.png --force",
        "recordings.plot_dataset(benchmarks.open_dataset('{n}.h5'), 'new.png', force=True)",
    ),
    "audit": ("audit {n}.h5", "benchmarks.audit(benchmarks.open_dataset('{n}.h5'))"),
    "run": ("run {n}.toml -o run{n}", "benchmarks.run_study('{n}.toml', tempfile.mkdtemp(dir='.'))"),
    "report": ("report run{n}", "benchmarks.report_study('run{n}')"),
    "calibrate": (
        "calibrate induction-turns-6 --recording healthy={n}.csv -o new.toml --force",
        "simulator.calibrate('induction-turns-6', dict(healthy='{n}.csv'), 'new.toml', force=True)",
    ),
    "train": (
        "train {n}.h5 --learner skowron-cnn1 --budget quick -o new.model --force",
        "benchmarks.train('{n}.h5', 'skowron-cnn1', 'new.model', budget='quick', force=True)",
    ),
    "diagnose": ("diagnose model {n}.csv", "diagnosis.diagnose(benchmarks.open_model('model'), '{n}.csv')"),
    "diagnose-onnx": (
        "diagnose model.onnx {n}.csv",
        "diagnosis.diagnose(benchmarks.open_model('model.onnx'), '{n}.csv')",
    ),
    "explain": (
        "explain model {n}.h5 -o new.png --force",
        "benchmarks.explain('model', '{n}.h5', 'new.png', force=True)",
    ),
    "profile": ("profile bi-resnet --samples {n}00", "benchmarks.profile('bi-resnet', samples={n}00)"),
    "export": (
        "export model --int8 --data {n}.h5 -o new.onnx --force",
        "benchmarks.export('model', 'new.onnx', int8=True, data='{n}.h5', force=True)",
    ),
}
TWICE = """
import json, pathlib, tempfile, time
times = []
for _ in range(2):
    started = time.perf_counter()
    from statorbench import benchmarks, diagnosis, recordings, simulator
    {call}
    times.append(round(time.perf_counter() - started, 3))
pathlib.Path("times.json").write_text(json.dumps(times))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """At scale 1: 1,200 recordings of 2,000 samples, a CSV file of 10 s at 10 kHz, and a study of two cells."""
    folder = tmp_path_factory.mktemp("commands")
    for scale in (1, 10):
        simulator.generate(
            simulator.load_recipe("induction-turns-6", recordings=1200 * scale), folder / f"{scale}.h5"
        )
        long = {"extends": "induction-turns-6", "recordings": 6, "sensors": {"duration_s": 10 * scale}}
        currents = simulator.simulate_dataset(long).recording(0)
        rows = np.c_[np.arange(currents.shape[1]) / 10_000, currents.T]
        np.savetxt(folder / f"{scale}.csv", rows, "%.4f", ",", header="time,ia,ib,ic", comments="")
        study = {
            "dataset": "1.h5",
            "learners": ["skowron-cnn1"],
            "budget": "quick",
            "seeds": list(range(2 * scale)),
        }
        (folder / f"{scale}.toml").write_text(tomli_w.dumps(study))
    benchmarks.export(
        benchmarks.train(folder / "1.h5", "skowron-cnn1", folder / "model", budget="quick"),
        folder / "model.onnx",
    )
    return folder


@pytest.mark.benchmark(group="commands")
@pytest.mark.parametrize("scale", [1, 10])
@pytest.mark.parametrize("name", CASES)
def test_command(benchmark, run_python, show, folder, name, scale):
    command, call = (text and text.format(n=scale, recordings=1200 * scale) for text in CASES[name])
    if name == "report":
        benchmarks.run_study(folder / f"{scale}.toml", folder / f"run{scale}")
    figures = benchmark.pedantic(
        run_python, ("-m", "statorbench.cli", *shlex.split(command)), {"cwd": folder}, rounds=1
    )
    if call:
        run_python("-c", TWICE.format(call=call), cwd=folder)
        figures["python_cold_s"], figures["python_warm_s"] = json.loads((folder / "times.json").read_text())
    show(**figures)
