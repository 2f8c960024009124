"""One window of 8 channels and 100 samples, on one thread. Run with -s to see the comparisons."""

from functools import cache

import pytest
import torch

from statorbench import benchmarks, learners
from statorbench.benchmarks.profiling import example_task, time_calls
from statorbench.benchmarks.profiling.contenders import CLASSIFIER_RUNTIME, RUNTIMES, contenders
from statorbench.benchmarks.profiling.processor import limited_threads
from statorbench.benchmarks.profiling.timing import example_windows, prediction
from statorbench.diagnosis.onnx_runtime import open_session

TASK = example_task()
CASES = [
    (name, runtime)
    for name, learner in learners.LEARNERS.items()
    for runtime in (RUNTIMES if learner.exportable else [CLASSIFIER_RUNTIME])
]


@pytest.fixture(autouse=True)
def one_thread():
    with limited_threads(1):
        yield


@cache
def predictors(name):
    if package := learners.LEARNERS[name].requires:
        pytest.importorskip(package)
    return {each.runtime: each.predictor for each in contenders(learners.untrained(name, TASK))}


@pytest.mark.parametrize(("name", "runtime"), CASES)
def test_one_window(benchmark, name, runtime):
    benchmark.group = f"inference: {name}"
    call = prediction(predictors(name)[runtime])
    call()
    benchmark(call)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", [name for name, runtime in CASES if runtime == "torch"])
def test_one_window_on_cuda(benchmark, name):
    benchmark.group = f"inference: {name}"
    call = prediction(learners.untrained(name, TASK).on("cuda"))
    call()
    benchmark(call)


def test_bi_resnet_beside_a_plain_export(benchmark):
    ours, window = predictors("bi-resnet"), example_windows(TASK, 1)
    program = torch.onnx.export(
        ours["torch"].model, (torch.from_numpy(window),), input_names=["x"], verbose=False
    )
    session = open_session(program.model_proto.SerializeToString())
    calls = {"plain": lambda: session.run(None, {"x": window})} | {key: prediction(ours[key]) for key in ours}
    ms = dict(zip(calls, (found.p50_ms for found in time_calls([*calls.values()], seconds=3)), strict=True))
    benchmark.group, benchmark.extra_info["p50_ms"] = "inference: bi-resnet", ms
    benchmark(calls["plain"])
    print("\np50 in ms:", ", ".join(f"{key} {value:.3f}" for key, value in ms.items()))
    for key, peer, target in [("onnx", "plain", 1), ("onnx-int8", "plain", 2), ("onnx-int8", "torch", 4)]:
        print(f"{key} is {ms[peer] / ms[key]:.2f} times as fast as {peer} (target: {target})")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_profiles_agree(benchmark, runtime):
    network = predictors("bi-resnet")["torch"]
    first, second = (benchmarks.profile(network, runtimes=[runtime])["latency_ms_p50"][0] for _ in range(2))
    benchmark.group, benchmark.extra_info["profiles_ms"] = "inference: bi-resnet", [first, second]
    benchmark(prediction(predictors("bi-resnet")[runtime]))
    found = [first, second, 1000 * benchmark.stats["median"]]
    print(f"\n{runtime}: profiles of {first:.3f} and {second:.3f} ms, pytest-benchmark {found[2]:.3f} ms")
    print(f"They differ by at most {max(found) / min(found) - 1:.1%} (target: 10%)")
