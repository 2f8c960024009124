"""Reasons why a learner can't train, found before any training."""

import importlib.util
import re
from typing import Any

from statorbench.learners.entries import Learner, Settings
from statorbench.learners.registry import find_learner
from statorbench.recordings.errors import InputError
from statorbench.recordings.task import Task


def check(learner_name: str, task: Task, settings: Settings | None = None, device: str = "cpu") -> None:
    """Raise an InputError if the learner can't take this task here.

    A built-in learner in fp32 on the CPU is checked without importing torch.
    """
    learner, settings = find_learner(learner_name), settings or {}
    if task.samples < learner.min_samples:
        raise InputError(
            f"{learner.name} needs {learner.min_samples} samples in a window, and these have {task.samples}. "
            "Choose a longer window or a finer sample time."
        )
    if learner.requires and not importlib.util.find_spec(learner.requires):
        raise InputError(
            f'{learner.name} needs {learner.requires}: pip install "statorbench[{learner.name}]".'
        )
    if learner.network:
        check_device(device, settings.get("precision", "fp32"))
    if learner.outside:
        _try_out(learner, task, settings)


def check_device(device: str, precision: str = "fp32") -> None:
    """Raise an InputError if the device is missing, or has no hardware for the precision."""
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(f"There is no device {device!r}. Choose cpu, cuda or cuda:N.")
    if device == "cpu" and precision == "fp32":
        return
    import torch

    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"Device {device}: PyTorch sees {torch.cuda.device_count()} CUDA device(s). Use cpu."
        )
    if precision == "bf16":
        if device == "cpu":
            native = torch.cpu._is_avx512_bf16_supported()
        else:
            native = torch.cuda.get_device_capability(device)[0] >= 8
        if not native:
            raise InputError(
                f"precision: this {device} would only emulate bf16, many times slower. Use fp32."
            )


def _try_out(learner: Learner, task: Task, settings: Settings) -> None:
    """Build a user's learner, and pass two windows through it if it is a network."""
    shape, expected = (2, len(task.channels), task.samples), [2, len(task.labels)]
    try:
        model = learner.build(task, settings)
        output = _forward(model, shape) if hasattr(model, "state_dict") else None
    except Exception as error:
        raise InputError(f"{learner.name} fails on a batch of shape {list(shape)}: {error!r}.") from error
    if not hasattr(model, "state_dict"):
        if not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise InputError(
                f"{learner.name} returns {type(model).__name__}. "
                "Return a torch.nn.Module or a scikit-learn classifier."
            )
    elif (found := list(getattr(output, "shape", ()))) != expected:
        raise InputError(
            f"{learner.name} gives {found or type(output).__name__} for a batch of shape {list(shape)}. "
            f"It must give logits of shape {expected}."
        )


def _forward(model: Any, shape: tuple[int, ...]) -> Any:
    import torch

    with torch.no_grad():
        return model.eval()(torch.ones(shape))
