import os
from pathlib import Path

# The suite runs one process on each core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import pytest  # noqa: E402
from click.testing import CliRunner  # noqa: E402
from hypothesis import settings  # noqa: E402

from statorbench.cli.main import main  # noqa: E402
from statorbench.recordings import Dataset, Header, Piece, Ratings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(pytestconfig):
    """Keep the user's cache out of the tests, and compiled code between them."""
    os.environ["STATORBENCH_CACHE"] = str(pytestconfig.cache.mkdir("statorbench"))


@pytest.fixture(scope="session")
def mirror():
    """The folder with the public data sets' archives. Other outside files lie beside it."""
    folder = os.environ.get("STATORBENCH_MIRROR")
    if not folder or not Path(folder).is_dir():
        pytest.skip("STATORBENCH_MIRROR names no folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def command():
    """Run the command line in this process, and return click's result."""
    return lambda *arguments, **options: CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False, **options
    )


@pytest.fixture(scope="session")
def make_dataset():
    """Build an easy dataset of 50 Hz currents, in which class k > 0 has a negative sequence at k * 120 degrees."""

    def make(
        recordings=60, samples=100, labels=("healthy", "a", "b"), rate=1000, unbalance=0.3, seed=0, **header
    ):
        generator = np.random.default_rng(seed)
        target = np.arange(recordings) % len(labels)
        angle = 2 * np.pi * (50 * np.arange(samples) / rate + generator.random((recordings, 1, 1)))
        shift = 2 * np.pi / 3 * np.arange(3)[:, None]
        fault = target[:, None, None]
        signals = np.cos(angle - shift) + unbalance * (fault > 0) * np.cos(
            angle + shift + 2 * np.pi / 3 * fault
        )
        signals = 5 * (signals + generator.normal(0, 0.01, signals.shape))
        table = pd.DataFrame({"label": np.array(labels)[target], "group": np.arange(recordings)})
        defaults = {
            "sample_rate_hz": rate,
            "channels": ("ia", "ib", "ic"),
            "units": ("A", "A", "A"),
            "healthy_label": labels[0],
            "supply_frequency_hz": 50,
            "ratings": Ratings(current_a=4, frequency_hz=50),
        }
        return Dataset.from_pieces(Header(**defaults | header), [Piece(signals.astype("f4"), table)])

    return make
