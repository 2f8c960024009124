"""Training one model to keep, and opening it again."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from statorbench import learners
from statorbench.diagnosis.calibration import complete_card
from statorbench.diagnosis.predictor import Predictor
from statorbench.recordings.channels import CURRENTS
from statorbench.recordings.dataset import Dataset
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import StrPath, check_output
from statorbench.recordings.header import Split
from statorbench.recordings.preparation import Preparation, Prepared, plan, prepare
from statorbench.recordings.schema import validate
from statorbench.recordings.windows import Windows

if TYPE_CHECKING:
    from statorbench.learners.predictors import Trained

DATA_KEYS = frozenset(Preparation.model_fields) - {"split", "fold", "seed"}
NOTABLE_LOSS = 0.05


def train(
    dataset: StrPath | Dataset,
    learner: str,
    output: StrPath | None = None,
    *,
    budget: str = "standard",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    force: bool = False,
    progress: Callable[..., None] | None = None,
) -> "Trained":
    """Train on all of a dataset but its validation groups, complete the card, and save to `output` if given.

    `settings` takes any key of a study's grid, and `window_ms`. `progress(1, total)` follows each training.
    """
    from statorbench.benchmarks.datasets import open_dataset

    stated = {key: value for key, value in (settings or {}).items() if key in DATA_KEYS}
    overrides = {key: value for key, value in (settings or {}).items() if key not in DATA_KEYS}
    _check_keys(learner, overrides)
    resolved = learners.resolve(learner, budget, overrides)
    if isinstance(stated.get("channels"), str):
        stated["channels"] = [stated["channels"]]
    preparation = validate(Preparation, stated | {"seed": seed}, "--set")
    if output is not None:
        learners.check_saveable(learner)
        check_output(output, force=force, inputs=[dataset])

    data = open_dataset(dataset)
    split = Split(test=0, validation=data.header.split.validation, seed=data.header.split.seed)
    preparation = preparation.model_copy(update={"split": split})
    learners.check(learner, plan(data, preparation)[0], resolved, device)
    if not set(CURRENTS) & set(data.header.channels):
        logging.getLogger(__name__).warning(
            "No channel is named ia, ib or ic, so the model can't notice swapped or reversed clamps. "
            "`import --channels` names them."
        )
    prepared = prepare(data, preparation)

    rates = () if "learning_rate" in overrides else learners.learning_rates(learner, budget)
    best = _best_trial(
        lambda trial: learners.fit(prepared, learner, budget, settings=trial, seed=seed, device=device),
        [overrides | {"learning_rate": rate} for rate in rates] or [overrides],
        progress or (lambda *_: None),
    )
    trained = finish_model(best, prepared, preparation, data)
    if output is not None:
        learners.save(trained, output, force=force)
    return trained


def _best_trial(
    fit: Callable[[dict[str, Any]], "Trained"], trials: list[dict[str, Any]], progress: Callable[..., None]
) -> "Trained":
    """As in a study, a rate that diverges has lost, and only the failure of all is an error."""
    ended, refusals = [], []
    progress(0, len(trials))
    for settings in trials:
        try:
            ended.append(fit(settings))
        except InputError as refusal:
            refusals.append(refusal)
        progress(1)
    if not ended:
        raise refusals[0]
    return max(ended, key=lambda trial: validation_merit(trial.curve, trial.epoch))


def finish_model(
    trained: "Trained",
    prepared: Prepared,
    preparation: Preparation | None = None,
    dataset: Dataset | None = None,
) -> "Trained":
    """Give a fitted model its complete card, from training and validation data only, and return it.

    Given the `dataset`, a model trained with added noise will also accept its signals without that noise.
    """
    clean = []
    if dataset is not None and preparation is not None and preparation.snr_db != "clean":
        quiet = prepare(dataset, preparation.model_copy(update={"snr_db": "clean"}))
        clean = [quiet.train]
        _note_need_of_noise(trained, prepared.validation, quiet.validation)
    trained.card = complete_card(trained, prepared, clean).model_copy(update={"preparation": preparation})
    return trained


def open_model(path: StrPath, learner: str | None = None) -> Predictor:
    """Open a saved or an exported model. Only a saved network imports torch. For `learner`, see `learners.load`."""
    if Path(path).is_file() and _is_onnx(Path(path)):
        from statorbench.diagnosis.onnx_runtime import OnnxPredictor

        return OnnxPredictor(path)
    return learners.load(path, learner)


def _note_need_of_noise(trained: "Trained", *noisy_and_clean: Windows) -> None:
    noisy, clean = (
        (trained.probabilities(part.signals).argmax(axis=1) == part.targets).mean()
        for part in noisy_and_clean
    )
    if clean < noisy - NOTABLE_LOSS:
        logging.getLogger(__name__).warning(
            f"This model has come to rely on the added noise: its validation accuracy is {noisy:.0%} with it and "
            f"{clean:.0%} without. Use it only on signals as noisy, or train without snr_db."
        )


def _is_onnx(path: Path) -> bool:
    """A safetensors file has a JSON header after 8 bytes; an ONNX file begins with its version field."""
    with path.open("rb") as file:
        head = file.read(9)
    return head[8:] != b"{" and (head.startswith(b"\x08") or path.suffix.lower() == ".onnx")


def _check_keys(learner: str, overrides: Mapping[str, Any]) -> None:
    known = DATA_KEYS | learners.setting_names(learner)
    if not learners.find_learner(learner).outside and (unknown := overrides.keys() - known):
        key = min(unknown)
        raise InputError(f"--set {key}: {learner} has no such setting. {suggest(key, sorted(known))}")


def validation_merit(curve: list[dict[str, float]], epoch: int | None) -> tuple[float, float]:
    """Rank a trial by its kept epoch's accuracy on validation data, and among equals by the loss there."""
    kept = next((row for row in curve if row["epoch"] == epoch), None)
    return (kept["validation_accuracy"], -kept["validation_loss"]) if kept else (0, 0)
