"""Exporting a model, and measuring what that changed."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from statorbench.benchmarks.datasets import open_dataset
from statorbench.benchmarks.like_training import prepare_like_training
from statorbench.benchmarks.training import open_model
from statorbench.diagnosis.card import Card
from statorbench.diagnosis.onnx_runtime import OnnxPredictor
from statorbench.diagnosis.predictor import Predictor
from statorbench.learners import export as conversion
from statorbench.learners.predictors import Trained
from statorbench.recordings.dataset import Dataset, Signals
from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath, atomic_path, check_output
from statorbench.recordings.windows import Windows

logger = logging.getLogger(__name__)

TOLERANCE = 1e-4  # in probability, of the fp32 file
NOTED_LOSS = 0.01  # of accuracy
CALIBRATION_WINDOWS = 512
CALIBRATION_SAMPLES = 200_000  # of all those windows, so that long ones don't take minutes
FEWEST_PER_CLASS = 8


@dataclass(frozen=True)
class Comparison:
    """PyTorch and the exported file on the same held-out windows."""

    part: str  # "test", "validation" or "test data"
    windows: int
    accuracy_before: float
    accuracy_after: float
    changed_answers: int
    largest_difference: float  # in probability


@dataclass(frozen=True)
class Exported:
    """What `export` wrote. `int8_share` is the part of the convolutions' work that is in int8."""

    path: Path
    file_bytes: int
    int8_share: float = 0.0
    comparison: Comparison | None = None


def export(
    model: StrPath | Trained,
    output: StrPath,
    *,
    int8: bool = False,
    data: StrPath | Dataset | None = None,
    test_data: StrPath | Dataset | None = None,
    learner: str | None = None,
    force: bool = False,
) -> Exported:
    """Write a network as one ONNX file, once it is seen to match PyTorch.

    `int8` calibrates on the training part of `data`. The file is scored on `test_data`, or else on the
    held-out part of `data`; neither has any say in it. Large datasets are sampled. For `learner`, see `open_model`.
    """
    check_output(output, force=force, inputs=[model, data, test_data])
    if int8 and data is None:
        raise InputError("--int8 needs --data: the model's training data, to find each layer's range.")
    trained = model if isinstance(model, Predictor) else open_model(model, learner)
    if not isinstance(trained, Trained):
        raise InputError(f"{model} is exported already. Give the model that `statorbench train` wrote.")
    content = conversion.to_onnx(trained)
    training, held_out, part = _windows(trained.card, data, test_data)

    comparison, share = None, 0.0
    if held_out is not None:
        expected = trained.probabilities(held_out.signals)
        comparison = _compare(content, held_out, expected, part)
        if not comparison.largest_difference <= TOLERANCE:
            raise InputError(
                f"The export of {trained.card.learner} is off by {comparison.largest_difference:.1g} in "
                f"probability on the {part} windows, over the limit of {TOLERANCE:g}. Nothing was written."
            )
        if int8 and training is not None:
            content = conversion.to_int8(content, _calibration_windows(training))
            comparison = _compare(content, held_out, expected, part)
            share = float(OnnxPredictor(content).metadata["int8_share"])
            _note_int8(trained, share, comparison)
    with atomic_path(output, force=force) as scratch:
        scratch.write_bytes(content)
    return Exported(Path(output), len(content), share, comparison)


def _windows(
    card: Card, data: StrPath | Dataset | None, test_data: StrPath | Dataset | None
) -> tuple[Windows | None, Windows | None, str]:
    """Return the training windows, the held-out ones, and the latter's name."""
    training = None if data is None else open_dataset(data)
    other = None if test_data is None else open_dataset(test_data)
    if training is not None and other is not None and training.content_hash == other.content_hash:
        raise InputError("--test-data is the same as --data. Leave it out to score on the held-out part.")
    own = None if training is None else prepare_like_training(card, training)
    if other is not None:
        return own.train if own else None, _of_every_part(card, other), "test data"
    if own is None:
        return None, None, ""
    return (own.train, own.test, "test") if len(own.test) else (own.train, own.validation, "validation")


def _of_every_part(card: Card, dataset: Dataset) -> Windows:
    preparation = card.preparation and card.preparation.model_copy(update={"train_windows": None})
    found = prepare_like_training(card.model_copy(update={"preparation": preparation}), dataset)
    parts = [vars(part).values() for part in (found.train, found.validation, found.test)]
    return Windows(*map(np.concatenate, zip(*parts, strict=True)))


def _calibration_windows(training: Windows) -> Signals:
    """Take the classes evenly, since a rare fault may hold the extremes."""
    classes = np.unique(training.targets)
    count = min(CALIBRATION_WINDOWS, CALIBRATION_SAMPLES // training.signals.shape[2]) // len(classes)
    shuffle = np.random.default_rng(0).permutation
    rows = [shuffle(np.flatnonzero(training.targets == k))[: max(count, FEWEST_PER_CLASS)] for k in classes]
    return training[np.concatenate(rows)].signals


def _compare(content: bytes, windows: Windows, expected: Signals, part: str) -> Comparison:
    found = OnnxPredictor(content).probabilities(windows.signals)
    before, after = expected.argmax(axis=1), found.argmax(axis=1)
    return Comparison(
        part=part,
        windows=len(windows),
        accuracy_before=float(np.mean(before == windows.targets)),
        accuracy_after=float(np.mean(after == windows.targets)),
        changed_answers=int(np.sum(before != after)),
        largest_difference=float(np.abs(found - expected).max()),
    )


def _note_int8(trained: Trained, share: float, comparison: Comparison) -> None:
    if not share:
        logger.info(
            "%s has no convolution that takes int8 without harm, so it stays in fp32.", trained.card.learner
        )
    elif (loss := comparison.accuracy_before - comparison.accuracy_after) > NOTED_LOSS:
        logger.warning("int8 cost %.1f points of accuracy. Consider exporting without it.", 100 * loss)
