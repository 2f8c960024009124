"""Training speed on one core. Contenders take turns within each case, and ratios are of CPU time."""

import statistics
import time

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from statorbench.learners import LEARNERS, fit, resolve
from statorbench.learners.networks.layers import IntraLink
from statorbench.learners.networks.multiscale import MultiScale
from statorbench.learners.training import start
from statorbench.recordings import Prepared, Task, Windows

BATCH, ROUNDS = 32, 9
NETWORKS = [name for name, learner in LEARNERS.items() if learner.network]
LINKED = [name for name in NETWORKS if "intra_links" in LEARNERS[name].settings]


def problem(name, count=BATCH):
    """Noise in the shape of the learner's own paper."""
    channels = ("ia", "ib", "ic", "va", "vb", "vc", "i_field", "speed")
    channels, samples = (channels[:3], 2000) if name.startswith("skowron") else (channels, 100)
    task = Task(
        channels=channels,
        units=("",) * len(channels),
        sample_rate_hz=1000,
        samples=samples,
        labels=tuple("abcdef"),
    )
    rows = np.arange(count)
    signals = np.random.default_rng(0).standard_normal((count, len(channels), samples), np.float32)
    return task, Windows(signals, rows % 6, rows.astype(str), rows, np.full(count, np.nan))


def our_step(name, **overrides):
    task, windows = problem(name)
    settings = resolve(name, "standard", overrides)
    step = start(LEARNERS[name].build(task, settings), windows, settings, "cpu", own=True)
    return lambda: step(torch.arange(BATCH), 1e-4)


def plain_step(name):
    """The same layers and recipe, in PyTorch's default layout and with its default Adam."""
    task, windows = problem(name)
    model = LEARNERS[name].build(task).to(memory_format=torch.contiguous_format)
    for layer in model.modules():
        if isinstance(layer, IntraLink):
            layer.register_forward_hook(lambda layer, inputs, output: output.contiguous())
        if isinstance(layer, nn.Conv2d):
            layer.__class__ = nn.Conv2d  # without a subclass's short cuts
        if isinstance(layer, MultiScale | IntraLink):
            layer.training = False  # PyTorch's own gradients
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, weight_decay=1e-4)
    signals, targets = torch.from_numpy(windows.signals), torch.from_numpy(windows.targets)

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(signals), targets).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()

    return step


def race(benchmark, ours, *others):
    """Benchmark `ours`, with the others run between its rounds, and return each one's median CPU seconds."""
    seconds = {call: [] for call in (ours, *others)}

    def timed(*calls):
        for call in calls:
            began = time.process_time()
            call()
            seconds[call].append(time.process_time() - began)

    benchmark.pedantic(lambda: timed(ours), setup=lambda: timed(*others), rounds=ROUNDS, warmup_rounds=2)
    return [statistics.median(taken[-ROUNDS:]) for taken in seconds.values()]


@pytest.mark.parametrize("name", NETWORKS)
def test_network_against_its_plain_form(benchmark, show, name):
    ours, plain = race(benchmark, our_step(name), plain_step(name))
    show(windows_per_s=BATCH / ours, plain_windows_per_s=BATCH / plain, speed_up=plain / ours)


def test_bi_resnet_against_the_core(benchmark, show):
    step = our_step("bi-resnet")
    with FlopCounterMode(display=False) as counter:
        plain_step("bi-resnet")()
    matrix, product = torch.randn(2048, 2048), torch.empty(2048, 2048)
    ours, matmul = race(benchmark, step, lambda: torch.mm(matrix, matrix, out=product))
    rate, peak = counter.get_total_flops() / ours / 1e9, 2 * 2048**3 / matmul / 1e9
    show(gflops=rate, matmul_gflops=peak, share_of_matmul=rate / peak)


@pytest.mark.parametrize("name", LINKED)
def test_cost_of_intra_links(benchmark, show, name):
    plain, *linked = race(benchmark, *(our_step(name, intra_links=n) for n in range(5)))
    show(**{f"n{n}_percent": 100 * (seconds / plain - 1) for n, seconds in enumerate(linked, start=1)})


@pytest.mark.parametrize("name", [name for name in LEARNERS if name not in NETWORKS])
def test_classifier(benchmark, show, name):
    if LEARNERS[name].requires:
        pytest.importorskip(LEARNERS[name].requires)
    task, windows = problem(name, 600)
    prepared = Prepared(task, windows, windows[:60], windows[:0])
    (seconds,) = race(benchmark, lambda: fit(prepared, name))
    show(windows_fitted_per_s=len(windows) / seconds)
