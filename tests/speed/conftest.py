import itertools
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest


@pytest.fixture(scope="session")
def run_python():
    """Run Python to its end, and return its time and the peak memory of it and its workers together."""

    def run(*arguments, **options):
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, **options)
        family = [process]
        for tick in itertools.takewhile(lambda _: process.poll() is None, itertools.count()):
            with suppress(psutil.Error):
                family = family if tick % 25 else [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.01)
        assert process.returncode == 0
        return {"wall_s": round(time.perf_counter() - started, 2), "peak_mb": round(peak / 1e6)}

    return run


@pytest.fixture
def show(benchmark, capsys):
    """Print figures beside pytest-benchmark's table, and keep them in its JSON."""

    def print_figures(**figures):
        benchmark.extra_info.update(figures)
        with capsys.disabled():
            listed = (f"{name}={value:.4g}" for name, value in figures.items())
            print(f"\n{benchmark.name}:", *listed, end=" ")

    return print_figures
