import secrets
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import tomli_w

from statorbench.benchmarks import running
from statorbench.benchmarks.workers import Workers
from statorbench.recordings import write_dataset

# Nearest class mean of the phases' power: quick, and without torch. Each real fit leaves a line in fits.log.
LEARNER = """
import os, pathlib, time
import numpy as np

HERE = pathlib.Path({folder!r})


class Means:
    def __init__(self, settings):
        self.settings = settings

    def fit(self, signals, targets):
        if abs(signals.std() - 1) > 0.2:  # not the noise that latency is measured on
            if self.settings["fate"] == "raise" and not (HERE / "mended").exists():
                raise ValueError("out of luck")
            if self.settings["fate"] == "crash":
                os._exit(3)
            with open(HERE / "fits.log", "a") as log:
                print(self.settings["tag"], signals.sum(), os.getpid(), file=log)
            time.sleep(self.settings["pause"])
        self.means = np.stack([signals[targets == k].var(axis=2).mean(axis=0) for k in np.unique(targets)])
        return self

    def predict(self, signals):
        return ((signals.var(axis=2)[:, None] - self.means) ** 2).sum(axis=2).argmin(axis=1)


def build(task, settings):
    return Means(settings)


build.settings = dict(tag=0, pause=0, fate="fine")
"""


@dataclass
class Bench:
    """A folder with a dataset, in which to write learners and studies."""

    folder: Path

    def learner(self):
        name = f"mine_{secrets.token_hex(4)}"
        (self.folder / f"{name}.py").write_text(LEARNER.format(folder=str(self.folder)))
        return f"{name}:build"

    def study(self, name="study.toml", **keys):
        defaults = {} if "extends" in keys else {"dataset": "data.h5", "budget": "quick"}
        (self.folder / name).write_text(tomli_w.dumps(defaults | keys))
        return self.folder / name

    def fits(self):
        log = self.folder / "fits.log"
        return log.read_text().splitlines() if log.exists() else []


@pytest.fixture
def bench(tmp_path, make_dataset, monkeypatch):
    data = make_dataset(90, samples=200, unbalance=0.15)
    write_dataset(tmp_path / "data.h5", data.header, data.pieces())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(running, "LATENCY_SECONDS", 0)
    return Bench(tmp_path)


@pytest.fixture
def in_process(monkeypatch):
    """Run jobs in a thread, which saves starting workers where they aren't the subject."""

    @contextmanager
    def one_thread(jobs):
        with ThreadPoolExecutor(1) as executor:
            yield Workers(executor, lambda: 1, share_disk=True)

    monkeypatch.setattr(running, "local_workers", one_thread)


@pytest.fixture
def no_figures(monkeypatch):
    from statorbench.benchmarks.reports import document

    for drawing in ("against", "scores", "costs", "confusion", "curves"):
        monkeypatch.setattr(document.figures, f"draw_{drawing}", lambda *given: write_stub(given[-1]))


def write_stub(path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"")
