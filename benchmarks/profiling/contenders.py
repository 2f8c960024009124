"""From a learner's name or a model's file to that model on each runtime."""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from statorbench import learners
from statorbench.benchmarks.training import open_model
from statorbench.diagnosis.onnx_runtime import OnnxPredictor
from statorbench.diagnosis.predictor import Predictor
from statorbench.learners import export
from statorbench.learners.predictors import Trained, TrainedNetwork
from statorbench.recordings.channels import CURRENTS, UNITS, VOLTAGES
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import StrPath
from statorbench.recordings.task import Task

logger = logging.getLogger(__name__)

RUNTIMES = ("torch", "onnx", "onnx-int8")
CLASSIFIER_RUNTIME = "scikit-learn"
CHANNELS = (*CURRENTS, *VOLTAGES, "i_field", "speed")
NOISE_WINDOWS = 2  # calibrate int8 for timing, which the ranges don't change
Subject = StrPath | Predictor


@dataclass(frozen=True)
class Contender:
    """One model on one runtime."""

    predictor: Predictor
    runtime: str
    parameters: int | None
    macs: int | None
    file_bytes: int | None

    def with_threads(self, count: int) -> Predictor:
        if isinstance(self.predictor, OnnxPredictor) and count > 1:
            return OnnxPredictor(self.predictor.content, threads=count)
        return self.predictor


def example_task(
    samples: int = 100, channels: int = 8, classes: int = 6, sample_rate_hz: float = 1000
) -> Task:
    """Return a task whose channels are the currents, then the voltages, field current, speed and any others."""
    names = (*CHANNELS, *(f"channel_{k + 1}" for k in range(len(CHANNELS), channels)))[:channels]
    return Task(
        channels=names,
        units=tuple(UNITS.get(name, "") for name in names),
        sample_rate_hz=sample_rate_hz,
        samples=samples,
        labels=("healthy", *(f"fault-{k}" for k in range(1, classes))),
        healthy_label="healthy",
    )


def is_learner(subject: Subject) -> bool:
    """Tell a learner's name from a model. A built-in name wins over a file of that name."""
    if not isinstance(subject, str):
        return False
    looks_like_file = Path(subject).is_file() or len(Path(subject).parts) > 1
    return subject in learners.LEARNERS or not (
        looks_like_file or (Path(subject).suffix and ":" not in subject)
    )


def open_subjects(
    subjects: Sequence[Subject], task: Task, settings: Mapping[str, Any], learner: str | None
) -> list[Predictor]:
    """Open the models and build the learners. Each setting goes to the learners that have it."""
    keys = {name: learners.setting_names(name) for name in map(str, filter(is_learner, subjects))}
    known = set[str]().union(*keys.values())
    if settings and not keys:
        raise InputError("--set changes a learner that is given by name. A model's settings are fixed.")
    if unknown := settings.keys() - known:
        raise InputError(f"--set {min(unknown)}: no such setting. {suggest(min(unknown), sorted(known))}")
    opened = []
    for subject in subjects:
        if isinstance(subject, Predictor):
            opened.append(subject)
        elif is_learner(subject):
            own = {key: value for key, value in settings.items() if key in keys[str(subject)]}
            opened.append(learners.untrained(str(subject), task, own))
        else:
            opened.append(open_model(subject, learner))
    return opened


def contenders(model: Predictor, runtimes: Sequence[str] = (), device: str = "cpu") -> Iterator[Contender]:
    """Yield the model on those runtimes, or on all that it has. `device` concerns PyTorch alone."""
    if isinstance(model, TrainedNetwork):
        yield from _network(model, runtimes, device)
        return
    if isinstance(model, OnnxPredictor):
        found, kind = _exported(model), "an exported file"
    else:
        parameters = model.parameters if isinstance(model, Trained) else None
        found, kind = (
            Contender(model, CLASSIFIER_RUNTIME, parameters, None, _saved_bytes(model)),
            "no network",
        )
    # Asking for PyTorch asks for a model as it was trained, which a classifier can give.
    if runtimes and found.runtime.replace(CLASSIFIER_RUNTIME, "torch") not in runtimes:
        raise InputError(
            f"{model.card.learner} is {kind}, and runs only on {found.runtime}. Leave out --runtime."
        )
    yield found


def _network(network: TrainedNetwork, runtimes: Sequence[str], device: str) -> Iterator[Contender]:
    wanted = runtimes or RUNTIMES
    if "torch" in wanted:
        macs = export.count_macs(network.on("cpu").model, network.card.task)
        yield Contender(network.on(device), "torch", network.parameters, macs, _saved_bytes(network))
    if set(wanted) == {"torch"}:
        return
    try:
        content = export.to_onnx(network)
    except InputError as error:
        if runtimes:
            raise
        logger.info("%s", error)
        return
    if "onnx" in wanted:
        yield _exported(OnnxPredictor(content))
    if "onnx-int8" in wanted:
        noise = export.typical_windows(network.on("cpu"), NOISE_WINDOWS)
        quantised = OnnxPredictor(export.to_int8(content, noise, search=False))
        if not float(quantised.metadata["int8_share"]):
            logger.info("%s has no convolution to quantise, so onnx-int8 is in fp32.", network.card.learner)
        yield _exported(quantised)


def _exported(model: OnnxPredictor) -> Contender:
    runtime = "onnx-int8" if "int8_share" in model.metadata else "onnx"
    parameters, macs = (int(model.metadata[key]) for key in ("parameters", "macs"))
    return Contender(model, runtime, parameters, macs, len(model.content))


def _saved_bytes(model: Predictor) -> int | None:
    if not isinstance(model, Trained):
        return None
    with tempfile.TemporaryDirectory() as folder:
        try:
            learners.save(model, path := Path(folder, "model"))
        except InputError:  # only a pickle could hold it
            return None
        return path.stat().st_size
