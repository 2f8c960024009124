"""`statorbench import` on a 1 GB CSV, beside a bare pandas.read_csv. Each runs in a process of its own."""

import io

import numpy as np
import pytest

SIZE_BYTES = 1_000_000_000
RATE_HZ = 10_000


@pytest.fixture(scope="module")
def large_csv(tmp_path_factory):
    """Time, three voltages and three currents. One second's text is repeated, with the time moving on."""
    second = io.StringIO()
    times = np.arange(RATE_HZ) / RATE_HZ
    phases = np.cos(2 * np.pi * (50 * times[:, None] - np.arange(3) / 3))
    signals = np.c_[325 * phases, 8 * phases] + np.random.default_rng(0).normal(0, 0.05, (RATE_HZ, 6))
    np.savetxt(second, np.c_[np.arange(RATE_HZ), signals], "@.%04d" + ",%.5f" * 6)
    text = second.getvalue().encode()
    path = tmp_path_factory.mktemp("import") / "large.csv"
    with path.open("wb") as file:
        file.write(b"time,va,vb,vc,ia,ib,ic\n")
        seconds = 0
        while file.tell() < SIZE_BYTES:
            file.write(text.replace(b"@", b"%d" % seconds))
            seconds += 1
    yield path
    for file in path.parent.iterdir():
        file.unlink()


@pytest.mark.benchmark(group="import a 1 GB CSV")
@pytest.mark.parametrize("reader", ["statorbench", "pandas"])
def test_large_csv(benchmark, run_python, show, large_csv, reader):
    output = large_csv.with_suffix(".h5")
    arguments = {
        "statorbench": [
            "-m",
            "statorbench.cli",
            "import",
            large_csv,
            "-o",
            output,
            "--label",
            "x",
            "--force",
        ],
        "pandas": ["-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", large_csv],
    }
    show(**benchmark.pedantic(run_python, arguments[reader], rounds=1))
