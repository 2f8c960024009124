"""Experiments that do more with a trained model than score it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from statorbench.benchmarks import occlusion
from statorbench.benchmarks.cells import Cell
from statorbench.benchmarks.online import display, scenario
from statorbench.diagnosis.predictor import Predictor
from statorbench.learners.predictors import TrainedNetwork
from statorbench.learners.registry import LEARNERS
from statorbench.recordings.errors import InputError
from statorbench.recordings.preparation import Prepared
from statorbench.recordings.schema import validate
from statorbench.recordings.task import Task
from statorbench.simulator.loading import load_recipe

if TYPE_CHECKING:
    from statorbench.simulator.recipe import Recipe

Details = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    """`check` refuses before training, `measure` gives plain data, and `rows` and `draw` show that by model."""

    caption: str
    check: Callable[[Cell, Task], None]
    measure: Callable[[Cell, Predictor, Prepared], Details]
    rows: Callable[[Details], list[dict[str, str]]]
    draw: Callable[[Details, Path], None]


def _online_input(cell: Cell) -> "tuple[Recipe, scenario.OnlineOptions]":
    if cell.data.recipe is None:
        raise InputError("an online experiment simulates its long runs, so its dataset must be a recipe.")
    return load_recipe(cell.data.recipe), validate(scenario.OnlineOptions, cell.options, "options")


def _run_online(cell: Cell, predictor: Predictor, prepared: Prepared) -> Details:
    from statorbench.benchmarks.online.study import run_online

    if (
        isinstance(predictor, TrainedNetwork)
        and predictor.device == "cpu"
        and predictor.card.learner in LEARNERS
    ):
        from statorbench.diagnosis.onnx_runtime import OnnxPredictor
        from statorbench.learners.export import to_onnx

        predictor = OnnxPredictor(to_onnx(predictor))  # three times as fast, over millions of windows
    return run_online(predictor, *_online_input(cell))


def _occlusion_options(cell: Cell) -> occlusion.OcclusionOptions:
    return validate(occlusion.OcclusionOptions, cell.options, "options")


def _draw_occlusion(details: Details, path: Path) -> None:
    from statorbench.benchmarks.occlusion_figure import plot_occlusion

    plot_occlusion(details, path, force=True)


KINDS = {
    "online": Kind(
        "Alarms on long simulated runs. Times are medians, with quartiles; false alarms have a 95% interval.",
        lambda cell, task: scenario.check_online(task, *_online_input(cell)),
        _run_online,
        display.online_rows,
        display.plot_online,
    ),
    "occlusion": Kind(
        "How well the occlusion maps locate each fault's onset.",
        lambda cell, task: occlusion.check_occlusion(task, _occlusion_options(cell)),
        lambda cell, predictor, prepared: occlusion.occlude(
            predictor, prepared.test, _occlusion_options(cell)
        ),
        occlusion.occlusion_rows,
        _draw_occlusion,
    ),
}
