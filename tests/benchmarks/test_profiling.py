import itertools
import json

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from statorbench import benchmarks, learners
from statorbench.benchmarks.profiling import example_task, latency, time_calls
from statorbench.benchmarks.profiling.memory import peak_activation_bytes
from statorbench.benchmarks.profiling.timing import prediction
from statorbench.diagnosis import Card, Predictor
from statorbench.diagnosis.onnx_runtime import OnnxPredictor
from statorbench.learners.export import count_macs, to_onnx

TASK = example_task()
QUICKLY = ("--seconds", 0.01)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


class Machine:
    """A clock that moves only when its calls say so."""

    def __init__(self):
        self.now = 0.0

    def call(self, durations_ms, slowdown=lambda now: 1):
        durations = iter(durations_ms)

        def run():
            self.now += next(durations) / 1000 * slowdown(self.now)

        return run

    def time(self, *calls, seconds=2):
        return time_calls(calls, seconds=seconds, clock=lambda: self.now)


def test_cold_calls_are_not_counted():
    machine = Machine()
    (found,) = machine.time(machine.call(itertools.chain([3000, 400], itertools.repeat(30))))
    assert (found.p50_ms, found.p99_ms) == pytest.approx((30, 30))


def test_a_steady_call_ends_early_and_a_restless_one_at_the_cap():
    machine = Machine()
    (steady,) = machine.time(machine.call(itertools.repeat(1)))
    assert steady.stable
    assert machine.now < 0.5
    machine = Machine()
    (restless,) = machine.time(machine.call(np.random.default_rng(0).uniform(2, 8, 10_000)))
    assert not restless.stable
    assert 2 <= machine.now < 2.2


def test_the_spread_covers_the_true_median():
    machine, generator = Machine(), np.random.default_rng(0)
    found = [machine.time(machine.call(generator.uniform(2, 8, 1000)), seconds=1)[0] for _ in range(100)]
    errors = np.array([abs(each.p50_ms - 5) / each.spread_ms for each in found])
    assert np.mean(errors < 1) > 0.85
    assert np.mean(errors < 0.25) < 0.6


def test_a_slowing_machine_treats_all_alike():
    machine = Machine()
    first, second = machine.time(*(machine.call(itertools.repeat(1), lambda now: 1 + now) for _ in range(2)))
    assert first.p50_ms > 1.5
    assert first.p50_ms == pytest.approx(second.p50_ms, rel=0.03)


def test_interruptions_reach_p99_but_not_p50():
    machine = Machine()
    (found,) = machine.time(machine.call(itertools.cycle([1.5, 1.5, 25])))
    assert (found.p50_ms, found.p99_ms) == pytest.approx((1.5, 25))


def test_a_slow_call_runs_five_times():
    machine = Machine()
    (found,) = machine.time(machine.call([10_000] * 5))
    assert found.calls == 3


def test_latency_is_of_one_window_on_one_thread():
    class Spy(Predictor):
        card = Card(learner="spy", settings={}, task=TASK)

        def probabilities(self, windows):
            seen.add((windows.shape, torch.get_num_threads()))

    seen, before = set(), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        latency(Spy(), seconds=0.01)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
    assert seen == {((1, 8, 100), 1)}


def test_macs_of_bi_resnet_follow_from_its_layers():
    each_sample = 8 * 32 * 3
    for inputs, outputs in itertools.pairwise((32, 32, 32, 64, 64, 128, 128, 256, 256)):
        each_sample += (3 + 5 + 7 + 9) * inputs * outputs // 4 + outputs * outputs
        each_sample += inputs * outputs if inputs != outputs else 0
    assert count_macs(learners.untrained("bi-resnet", TASK).model, TASK) == 100 * each_sample + 256 * 6


def test_macs_of_recurrent_networks_follow_from_their_layers():
    each_step = sum(2 * 4 * 128 * (inputs + 128) for inputs in (8, 256))  # two directions, four gates
    dense = 256 * 128 + 128 * 64 + 64 * 6
    assert count_macs(learners.untrained("lstm", TASK).model, TASK) == 100 * each_step + dense

    convolutions = 9 * 8 * (100 * 32 + 50 * 32 * 64 + 25 * 64 * 128)
    gru = 13 * 3 * 256 * (8 * 128 + 256)
    assert count_macs(learners.untrained("cnn2d-gru", TASK).model, TASK) == convolutions + gru + 256 * (
        256 + 6
    )


def test_macs_include_attention():
    layer = nn.TransformerEncoderLayer(100, 4, 64, batch_first=True).eval()  # the 8 channels are its tokens
    assert count_macs(layer, TASK) == 8 * 100 * (4 * 100 + 2 * 8 + 2 * 64)


def test_peak_memory_is_the_largest_pair_of_a_chain():
    layers = (nn.Linear(a, b, bias=False) for a, b in itertools.pairwise((800, 100, 900, 300, 500, 6)))
    network = learners.TrainedNetwork(
        Card(learner="chain", settings={}, task=TASK), nn.Sequential(nn.Flatten(), *layers)
    )
    assert peak_activation_bytes(network) == 4 * (900 + 300)
    assert peak_activation_bytes(OnnxPredictor(to_onnx(network))) == 4 * (900 + 300)


def test_the_command_gives_json_csv_and_a_plot(command, tmp_path):
    shape = ("--samples", 64, "--channels", 3, "--classes", 4, "--set", "filters=8", "--set", "trees=2")
    sweep = ("--batch", 1, "--batch", 4, "--threads", 1, "--threads", 2)
    files = ("--csv", tmp_path / "p.csv", "--plot", tmp_path / "p.png")
    rows = json.loads(
        command("profile", "skowron-cnn1", "sequence", *shape, *sweep, *files, *QUICKLY, "--json").stdout
    )
    runtimes = ("torch", "onnx", "onnx-int8", "scikit-learn")
    assert [(row["runtime"], row["threads"], row["batch"]) for row in rows] == list(
        itertools.product(runtimes, (1, 2), (1, 4))
    )
    network = learners.untrained("skowron-cnn1", example_task(64, 3, 4), {"filters": 8})
    assert {row["parameters"] for row in rows[:12]} == {network.parameters}
    assert rows[-1]["macs"] is None
    for row in rows:
        assert 0 < row["latency_ms_p50"] <= row["latency_ms_p99"]
        assert row["real_time_share"] * row["windows_per_s"] == pytest.approx(1000 / 16)
    assert pd.read_csv(tmp_path / "p.csv")["runtime"].tolist() == [row["runtime"] for row in rows]
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_saved_and_exported_models_keep_their_counts(command, tmp_path):
    network = learners.untrained("cnn2d", example_task(50, 3, 2))
    learners.save(network, saved := tmp_path / "saved")
    exported = benchmarks.export(network, tmp_path / "exported.onnx").path
    table = benchmarks.profile(saved, exported, seconds=0.01)
    assert table["runtime"].tolist() == ["torch", "onnx", "onnx-int8", "onnx"]
    assert set(table["macs"]) == {count_macs(network.model, network.card.task)}
    assert table["file_bytes"].iloc[[0, 3]].tolist() == [saved.stat().st_size, exported.stat().st_size]
    assert f"{network.parameters:,}" in command("profile", exported, *QUICKLY).stdout
    for option, cause in [("--samples=80", "shape is fixed"), ("--runtime=torch", "only on onnx")]:
        assert cause in command("profile", exported, option).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["bi-resnt"], "bi-resnet"),
        (["absent.onnx"], "no such model"),
        (["lstm", "--samples", 0], "samples"),
        (["lstm", "--samples", 10**9], "100000"),
        (["lstm", "--threads", 0], "threads"),
        (["lstm", "--batch", 10**7], "limit"),
        (["lstm", "--set", "intra_links=2"], "no such setting"),
        (["lstm", "--device", "cuda:99"], "CUDA"),
        (["lstm", "--plot", "figure.jpg"], ".png"),
        (["sequence", "--set", "trees=2", "--runtime", "onnx"], "no network"),
    ],
)
def test_bad_input_names_its_cause(command, arguments, cause):
    result = command("profile", *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr


@needs_cuda
def test_a_timed_call_leaves_no_work_on_the_gpu():
    class Busy(nn.Module):
        def forward(self, x):
            torch.cuda._sleep(100_000_000)  # cycles, queued without waiting
            return x[:, 0, :6]

    prediction(learners.TrainedNetwork(Card(learner="busy", settings={}, task=TASK), Busy()).on("cuda"))()
    assert torch.cuda.current_stream().query()


@needs_cuda
def test_a_profile_on_the_gpu():
    table = benchmarks.profile("cnn-lstm", runtimes=["torch", "onnx"], device="cuda", seconds=0.05)
    assert table["device"].tolist() == ["cuda", "cpu"]
    assert table["processor"][0] == torch.cuda.get_device_name()
    assert table["macs"].nunique() == 1
