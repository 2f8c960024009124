"""skowron-cnn1 on three channels at 10 kHz, with a decision every 10 ms, on one core.

A round is one second of signal, so 50 ms is 20 times real time.
"""

import numpy as np
import psutil
import pytest

from statorbench import benchmarks
from statorbench.benchmarks.profiling.processor import limited_threads
from statorbench.diagnosis import Monitor
from statorbench.diagnosis.onnx_runtime import OnnxPredictor
from statorbench.learners.export.conversion import to_onnx

RATE_HZ = 10_000


@pytest.fixture(scope="module")
def models(make_dataset):
    dataset = make_dataset(samples=2000, rate=RATE_HZ, labels=("healthy", "a", "b", "c"), recordings=80)
    trained = benchmarks.train(dataset, "skowron-cnn1", budget="quick")
    exported = to_onnx(trained)
    with limited_threads(1):
        yield {"torch": trained, "onnx": OnnxPredictor(exported)}


@pytest.fixture(scope="module")
def second(make_dataset):
    return make_dataset(recordings=1, samples=RATE_HZ, rate=RATE_HZ).recording(0)


@pytest.mark.parametrize("chunk_ms", [10, 100, 1000])
@pytest.mark.parametrize("runtime", ["torch", "onnx"])
def test_a_second_of_signal(benchmark, models, second, runtime, chunk_ms):
    monitor = Monitor(models[runtime], interval_ms=10)
    chunks = np.split(second, 1000 // chunk_ms, axis=1)
    assert monitor.decide(second)[0].judged.all()
    benchmark(lambda: [monitor.push(chunk) for chunk in chunks])


def test_an_hour_of_signal(benchmark, models, second):
    monitor, resident = Monitor(models["torch"], interval_ms=10), []

    def stream():
        for _ in range(60):
            for _ in range(60):
                monitor.push(second)
            resident.append(psutil.Process().memory_info().rss / 1e6)

    benchmark.pedantic(stream, rounds=1)
    benchmark.extra_info["resident_mb"] = [resident[0], resident[-1]]
    print(f"Resident after a minute and after an hour: {resident[0]:.1f} and {resident[-1]:.1f} MB")
    assert resident[-1] - resident[0] < 10  # the hour itself is 432 MB
