"""The simulator beside its peers, in simulated seconds per CPU-second.

Only recorded time counts for us, though drawing, settling and sensors are in the time taken. To include
exciting-environments, name the Python of an environment that has it in STATORBENCH_PEER_PYTHON.
"""

import functools
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from motulator.drive import model
from motulator.drive.control import im
from motulator.drive.utils import InductionMachineInvGammaPars, InductionMachinePars

from statorbench.simulator import load_recipe, simulate_pieces

STARTS = {"min": 0.2, "max": 2}
PHASES = ["a", "b", "c"]
FAULTS = [
    {"kind": "inter-turn", "phase": PHASES, "turns": {"min": 1, "max": 5}, "resistance_ohm": 0.1},
    {"kind": "open-phase", "phase": PHASES},
    {"kind": "phase-to-phase", "phases": "ab", "resistance_ohm": 50},
    {"kind": "phase-to-neutral", "phase": PHASES, "resistance_ohm": 50},
]


def faulty_runs(machine, kind, recordings):
    keys = {
        "machine": {"preset": machine},
        "supply": {"kind": kind, "frequency_hz": 50, "dc_bus_v": 600, "carrier_hz": 5000},
        "load": {"torque_pu": {"min": 0.1, "max": 0.4}},
        "sensors": {"channels": ["ia", "ib", "ic", "speed", "torque"], "duration_s": 4},
        "classes": [{"label": fault["kind"], "fault": fault | {"start_s": STARTS}} for fault in FAULTS],
    }
    return load_recipe(keys, recordings=recordings)


def drain(recipe, jobs=1):
    for _ in simulate_pieces(recipe, jobs=jobs):
        pass


def least_time(work, clock=time.process_time, rounds=3):
    times = []
    for _ in range(rounds):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


@functools.cache
def motulator_rate(kind):
    """The induction-5hp motor under open-loop V/Hz, every 100 us, which is a 5 kHz carrier."""
    duration_s, gamma = 0.3 if kind == "averaged" else 0.1, 0.178039 / 0.1722
    parameters = InductionMachinePars(2, 1.405, gamma**2 * 1.395, 0.005839 * gamma * (1 + gamma), 0.178039)

    def simulate():
        parts = model.InductionMachine(parameters), model.StiffMechanicalSystem(0.0131)
        drive = model.Drive(model.VoltageSourceConverter(600), *parts)
        if kind == "pwm":
            drive.pwm = model.CarrierComparison()
        assumed = InductionMachineInvGammaPars(2, R_s=0, R_R=0, L_sgm=0.0115, L_M=0.1666)
        control = im.VHzControl(im.VHzControlCfg(assumed, nom_psi_s=1.04, T_s=1e-4, k_u=0, k_w=0))
        control.ref.w_m = lambda t: 100 * math.pi
        model.Simulation(drive, control).simulate(duration_s)

    return duration_s / least_time(simulate)


@functools.cache
def peer_rate():
    python = os.environ.get("STATORBENCH_PEER_PYTHON")
    if not python:
        pytest.skip("STATORBENCH_PEER_PYTHON names no Python with exciting-environments")
    one_thread = {"XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"}
    script = Path(__file__).with_name("exciting_environments_rate.py")
    return float(subprocess.check_output([python, script], env=os.environ | one_thread))


def our_rate(benchmark, machine, kind):
    recipe = faulty_runs(machine, kind, 512 if kind == "averaged" else 96)
    drain(faulty_runs(machine, kind, 1))
    cpu_s = benchmark.pedantic(least_time, (lambda: drain(recipe),), rounds=1)
    return recipe.recordings * recipe.sensors.duration_s / cpu_s


@pytest.mark.benchmark(group="simulator, one core")
@pytest.mark.parametrize("kind", ["averaged", "pwm"])
@pytest.mark.parametrize("machine", ["induction-5hp", "synchronous-6kw"])
def test_beside_motulator(benchmark, show, machine, kind):
    ours, theirs = our_rate(benchmark, machine, kind), motulator_rate(kind)
    show(ours=ours, motulator=theirs, ratio=ours / theirs)


@pytest.mark.benchmark(group="simulator, one core")
@pytest.mark.parametrize("machine", ["induction-5hp", "synchronous-6kw"])
def test_beside_exciting_environments(benchmark, show, machine):
    theirs, ours = peer_rate(), our_rate(benchmark, machine, "averaged")
    show(ours=ours, exciting_environments=theirs, ratio=ours / theirs)


@pytest.mark.benchmark(group="simulator, two cores")
@pytest.mark.parametrize(("kind", "recordings"), [("averaged", 1536), ("averaged", 6144), ("pwm", 256)])
def test_two_cores(benchmark, show, kind, recordings):
    recipe = faulty_runs("synchronous-6kw", kind, recordings)
    one = least_time(lambda: drain(recipe, 1), time.perf_counter)
    two = benchmark.pedantic(least_time, (lambda: drain(recipe, 2), time.perf_counter), rounds=1)
    show(one_job_s=one, two_jobs_s=two, ratio=one / two)


@pytest.mark.skipif(not hasattr(os, "wait4"), reason="needs a child's exact resource use")
@pytest.mark.benchmark(group="the generate command")
@pytest.mark.parametrize(
    ("recipe", "recordings"),
    [
        pytest.param("quickstart", 600, id="small"),
        pytest.param("synchronous-faults", 3392, id="whole"),
        pytest.param("synchronous-faults", 33_920, id="tenfold"),  # 11 GB
    ],
)
def test_generate_command(benchmark, show, tmp_path, recipe, recordings):
    drain(load_recipe(recipe, recordings=1))  # compiles, if need be
    output = tmp_path / "dataset.h5"

    def run():
        arguments = [
            "-m",
            "statorbench.cli",
            "generate",
            recipe,
            "-o",
            output,
            "--recordings",
            str(recordings),
        ]
        start = time.perf_counter()
        _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, *arguments]), 0)
        assert status == 0
        return time.perf_counter() - start, usage

    wall_s, usage = benchmark.pedantic(run, rounds=1)
    output.unlink()
    cpu_s, peak_mb = (
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
    )
    ours = recordings * load_recipe(recipe).sensors.duration_s / cpu_s
    show(wall_s=wall_s, cpu_s=cpu_s, peak_mb=peak_mb, ours=ours, ratio=ours / motulator_rate("averaged"))
