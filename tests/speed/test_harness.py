"""The harness: two cores against one, its share of the time, and a finished study of 1,000 cells."""

import pandas as pd
import pytest
import tomli_w

pytestmark = pytest.mark.benchmark(group="harness")
PRIOR = """
from sklearn.dummy import DummyClassifier

def build(task, settings):
    return DummyClassifier()
"""


@pytest.fixture
def run(tmp_path, run_python):
    def run_study(study, output, *options):
        (tmp_path / "study.toml").write_text(
            tomli_w.dumps({"dataset": "quickstart", "budget": "quick"} | study)
        )
        return run_python("-m", "statorbench.cli", "run", "study.toml", "-o", output, *options, cwd=tmp_path)

    return run_study


def test_cores_and_overhead(benchmark, run, show, tmp_path):
    """Whole commands, with start-up, audit, latency, scoring and report. The cells are of a usual length."""
    study = {"learners": ["bi-resnet"], "seeds": [0, 1, 2, 3], "grid": {"epochs": 15}}
    run({"learners": ["sequence"]}, "warm")
    one = run(study, "one", "--jobs", 1)["wall_s"]
    two = benchmark.pedantic(run, (study, "two", "--jobs", 2), rounds=1)["wall_s"]
    training = pd.read_csv(tmp_path / "one/results.csv")["train_s"].sum()
    show(one_core_s=one, two_cores_s=two, speed_up=one / two, added_percent=100 * (one / training - 1))


def test_a_finished_study_of_1000_cells(benchmark, run, show, tmp_path):
    (tmp_path / "prior.py").write_text(PRIOR)
    grid = {"snr_db": list(range(20)), "sample_time_ms": [1, 2, 3, 4, 5]}
    study = {"learners": ["prior:build"], "seeds": list(range(10)), "grid": grid}
    first = run(study, "out")["wall_s"]
    show(first_run_s=first, again_s=benchmark.pedantic(run, (study, "out"), rounds=1)["wall_s"])
