"""A cell: one training and its scoring, under a key made of all that decides the result."""

from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from statorbench import diagnosis
from statorbench.benchmarks.datasets import Source
from statorbench.benchmarks.study import Budget
from statorbench.learners.budgets import TRAINING
from statorbench.recordings import preparation
from statorbench.recordings.files import digest, source_digest
from statorbench.recordings.preparation import Preparation
from statorbench.recordings.schema import Strict
from statorbench.simulator import catalogue

RECORDINGS, SIMULATOR = Path(preparation.__file__).parent, Path(catalogue.__file__).parent
BENCHMARKS, DIAGNOSIS = Path(__file__).parent, Path(diagnosis.__file__).parent
PREPARING = ("channels", "dataset", "degradation", "header", "preparation", "splits", "task", "windows")
NOT_STREAMED = ("evidence", "onnx_runtime", "plots", "reasons", "verdicts")
# The source files that decide each step's result.
SOURCES = {
    "prepare": [RECORDINGS / f"{name}.py" for name in PREPARING],
    "calibrate": [
        BENCHMARKS / "transfer.py",
        *(file for file in SIMULATOR.glob("calibration/*.py") if file.stem != "plots"),
    ],
    "classify": [],
    "online": [
        *(BENCHMARKS / "online" / f"{name}.py" for name in ("scenario", "scoring", "study")),
        *(file for file in DIAGNOSIS.glob("*.py") if file.stem not in NOT_STREAMED),
    ],
    "occlusion": [BENCHMARKS / "occlusion.py"],
    "audit": [*BENCHMARKS.glob("auditing/*.py"), RECORDINGS / "phasors.py", RECORDINGS / "channels.py"],
}


@cache
def step_digest(step: str) -> str:
    return source_digest(SOURCES[step])


class Cell(Strict):
    """What a worker needs to train and score one learner on one seed and fold."""

    kind: Literal["classify", "online", "occlusion"]
    data: Source
    test_data: Source | None
    calibrate: tuple[str, ...]
    preparation: Preparation
    learner: str
    learner_digest: str
    budget: Budget
    settings: dict[str, Any]
    options: dict[str, Any]

    @cached_property
    def key(self) -> str:
        """Names, paths, hardware and the cell's place in the grid stay out."""
        steps = ["prepare", self.kind, *(["calibrate"] if self.calibrate else [])]
        return digest(
            [
                self.model_dump(mode="json", exclude={"data", "test_data"}),
                [source.identity for source in self.sources()],
                [step_digest(step) for step in steps],
            ]
        )

    def sources(self) -> list[Source]:
        return [self.data, self.test_data] if self.test_data else [self.data]

    def changed(self, **fields: Any) -> "Cell":
        """Return another cell. `model_copy` would carry this one's key along."""
        return Cell(**{name: getattr(self, name) for name in Cell.model_fields} | fields)

    def at_rate(self, learning_rate: float) -> "Cell":
        return self.changed(settings=self.settings | {"learning_rate": learning_rate})

    def cost_key(self, shape: object) -> str:
        """Cells of one architecture and input shape share a measurement of size and latency."""
        architecture = {key: value for key, value in self.settings.items() if key not in TRAINING}
        return digest([self.learner, self.learner_digest, architecture, shape])
