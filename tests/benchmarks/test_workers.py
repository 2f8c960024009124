"""Real processes: crashes, kills, Ctrl-C and a Dask cluster on loopback."""

import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
import pytest

from statorbench.benchmarks import run_study

pytestmark = [
    pytest.mark.usefixtures("no_figures"),
    pytest.mark.skipif(os.name != "posix", reason="sends signals"),
]
SCORES = ["key", "status", "accuracy", "balanced_accuracy", "macro_f1"]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)], stderr=subprocess.DEVNULL, **options
    )


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_crash_costs_only_its_own_cell(bench):
    study = bench.study(
        learners=[bench.learner()], grid={"fate": ["crash", "fine"], "pause": 0.2}, seeds=[0, 1]
    )
    assert (run_study(study, "out", jobs=2).results["status"] == "ok").tolist() == [False, False, True, True]


def test_killed_ten_times_a_study_ends_as_an_undisturbed_one(bench):
    study = bench.study(
        learners=[bench.learner()], grid={"snr_db": [-5, 0], "pause": 0.03}, seeds=list(range(40))
    )
    chance, kept = random.Random(0), {}
    for kill in range(10):
        fits = len(bench.fits())
        run = start("statorbench.cli", "run", study, "-o", "out", "--jobs", 1)
        if kill % 3:
            wait_until(lambda fits=fits: len(bench.fits()) > fits)
        time.sleep(chance.uniform(0, 0.2 if kill % 3 else 2))
        children = psutil.Process(run.pid).children(recursive=True)
        run.kill()
        run.wait()
        wait_until(lambda children=children: all(map(has_ended, children)))
        kept = {file: file.stat().st_mtime_ns for file in Path("out").glob("cells/*.xz")} | kept
    assert kept
    resumed = run_study(study, "out", jobs=1).results
    assert kept == {file: file.stat().st_mtime_ns for file in kept}
    assert len(bench.fits()) <= len(resumed) + 10
    pd.testing.assert_frame_equal(resumed[SCORES], run_study(study, "calm", jobs=2).results[SCORES])


def test_ctrl_c_leaves_no_process_and_no_port_was_open(bench, request):
    study = bench.study(learners=[bench.learner()], grid={"pause": 600}, seeds=[0, 1, 2])
    # A test run in the background inherits a deaf SIGINT.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    run = start("statorbench.cli", "run", study, "--jobs", 2, start_new_session=True, preexec_fn=listen)
    request.addfinalizer(run.kill)
    wait_until(lambda: len(bench.fits()) == 2)
    family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
    ports = [connection for process in family for connection in process.net_connections()]
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(120) != 0
    wait_until(lambda: all(map(has_ended, family)))
    assert not ports


def test_a_cluster_without_a_shared_disk_gives_the_local_scores_though_a_worker_dies(bench, tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    experiments = [
        {"name": "file", "learners": [bench.learner()], "seeds": list(range(6)), "grid": {"pause": 0.3}},
        {"name": "recipe", "dataset": "quickstart", "recordings": 40, "learners": ["sequence"]},
    ]
    study = bench.study(experiments=experiments, grid={"snr_db": [0]})
    local = run_study(study, "local", jobs=1).results
    Path("fits.log").unlink()
    homes = [tmp_path_factory.mktemp("worker") for _ in range(2)]
    with ExitStack() as stack:
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        cluster = stack.enter_context(distributed.LocalCluster(n_workers=0, **loopback))
        options = ["--no-nanny", "--nthreads", 1, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        workers = []
        for home in homes:
            own = os.environ | {"STATORBENCH_CACHE": str(home)}
            workers.append(
                start("distributed.cli.dask_worker", cluster.scheduler_address, *options, cwd=home, env=own)
            )
            stack.callback(workers[-1].wait)
            stack.callback(workers[-1].kill)
        cluster.wait_for_workers(2, timeout=120)

        def kill_one_midway():
            wait_until(lambda: len(bench.fits()) >= 2)
            os.kill(int(bench.fits()[-1].split()[-1]), signal.SIGKILL)

        killing = stack.enter_context(ThreadPoolExecutor(1)).submit(kill_one_midway)
        remote = run_study(study, "remote", scheduler=cluster.scheduler_address).results
        killing.result()
        assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    assert all(list(home.glob("datasets/*.h5")) for home in homes)
    assert (remote["status"] == "ok").all()
    pd.testing.assert_frame_equal(remote[SCORES], local[SCORES])
