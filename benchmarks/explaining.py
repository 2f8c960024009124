"""`explain`: the occlusion maps of a kept model."""

from collections.abc import Callable
from typing import Any

from statorbench.benchmarks.datasets import open_dataset
from statorbench.benchmarks.like_training import prepare_like_training
from statorbench.benchmarks.occlusion import OcclusionOptions, check_occlusion, occlude
from statorbench.benchmarks.training import open_model
from statorbench.diagnosis.predictor import Predictor
from statorbench.recordings.dataset import Dataset
from statorbench.recordings.files import StrPath
from statorbench.recordings.schema import validate


def explain(
    model: StrPath | Predictor,
    dataset: StrPath | Dataset,
    output: StrPath | None = None,
    *,
    learner: str | None = None,
    force: bool = False,
    progress: Callable[..., None] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Run `occlude` on held-out windows, prepared as the model's own were, and draw the maps to `output` if given.

    `options` are those of `OcclusionOptions`. For `learner`, see `open_model`.
    """
    stated = validate(OcclusionOptions, options, "explain")
    if output is not None:
        from statorbench.recordings.style import check_figure

        check_figure(output, force=force)
    predictor = model if isinstance(model, Predictor) else open_model(model, learner)
    check_occlusion(predictor.card.task, stated)
    prepared = prepare_like_training(predictor.card, open_dataset(dataset))
    result = occlude(
        predictor, prepared.test if len(prepared.test) else prepared.validation, stated, progress
    )
    if output is not None:
        from statorbench.benchmarks.occlusion_figure import plot_occlusion

        plot_occlusion({predictor.card.learner: result}, output, force=force)
    return result
