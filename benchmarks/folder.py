"""A study's output folder, which is its whole state."""

import json
import lzma
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from statorbench.benchmarks.study import Experiment
from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath, atomic_path, write_text
from statorbench.recordings.schema import Strict, validate

FORMAT_VERSION = 1
PRESET = 4  # the first that finds the long repeats in lists of groups; higher ones only take more memory
Shelf = Literal["cells", "costs", "audits"]


class Row(Strict):
    """A cell's place in an experiment."""

    experiment: str
    learner: str
    sample_time_ms: float
    snr_db: float | Literal["clean"]
    intra_links: int | None
    data_variant: str
    learner_variant: str
    point: dict[str, Any]  # the grid's values for this learner
    at_defaults: bool  # whether they leave the learner as it comes
    seed: int
    fold: int
    cost_key: str
    key: str | None  # None until the search has chosen the learning rate
    failure: str | None = None


class DatasetRecord(Strict):
    """What a report, or a study that extends this one, needs to know of a dataset."""

    location: str  # a built-in name, or a path from the output folder
    identity: str
    recipe: dict[str, Any] | None
    summary: dict[str, Any]
    audit_key: str


class StudyRecord(Strict):
    """The resolved study, as study.json holds it."""

    format_version: int = FORMAT_VERSION
    title: str
    experiments: tuple[Experiment, ...]
    datasets: dict[str, DatasetRecord]
    published: dict[str, list[dict[str, Any]]]  # by experiment
    citations: dict[str, str]  # by learner
    notes: tuple[str, ...] = ()
    rows: tuple[Row, ...]


class Folder:
    """Finished work is one small file for each key, written atomically and never changed."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self._study = self.path / "study.json"

    def check_usable(self) -> None:
        if self._study.exists():
            self._study_content()
        elif self.path.is_file() or any(not file.name.startswith(".") for file in self.path.glob("*")):
            raise InputError(f"{self.path} holds other things than a study. Choose a new or an empty folder.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system drops the lock when its holder dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout:
            raise InputError(
                f"Another run is using {self.path}. Wait for it, or choose another folder."
            ) from None
        with lock:
            for leftover in self.path.rglob(".*.part"):
                leftover.unlink()
            yield

    def _file(self, shelf: Shelf, key: str | None) -> Path:
        return self.path / shelf / f"{key}.json.xz"

    def has(self, shelf: Shelf, key: str | None) -> bool:
        return self._file(shelf, key).exists()

    def get(self, shelf: Shelf, key: str | None) -> Any:
        """Return what is kept under a key, or None."""
        file = self._file(shelf, key)
        try:
            return json.loads(lzma.decompress(file.read_bytes()))
        except FileNotFoundError:
            return None
        except (lzma.LZMAError, ValueError) as error:
            raise InputError(f"{file} is damaged ({error}). Delete it, and run the study again.") from None

    def put(self, shelf: Shelf, key: str, value: object) -> None:
        with atomic_path(self._file(shelf, key)) as scratch:
            scratch.write_bytes(
                lzma.compress(json.dumps(value, separators=(",", ":")).encode(), preset=PRESET)
            )

    def model_path(self, key: str) -> Path:
        return self.path / "models" / f"{key}.safetensors"

    def read_study(self) -> StudyRecord:
        return validate(StudyRecord, self._study_content(), self._study)

    def write_study(self, record: StudyRecord) -> None:
        write_text(self._study, record.model_dump_json(indent=1) + "\n")

    def _study_content(self) -> dict[str, Any]:
        try:
            content: dict[str, Any] = json.loads(self._study.read_bytes())
            version = content["format_version"]
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.path} is no study's output folder: it has no study.json.") from None
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._study} is damaged, or not a study's ({error}).") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path} has format version {version}. Upgrade statorbench to read it.")
        return content
