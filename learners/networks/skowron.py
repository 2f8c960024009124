"""The network of Skowron et al. (2020). Its settings reach CNN-1, CNN-2 and every row of their Table 2."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.layers import Standardise, network
from statorbench.recordings.channels import CURRENTS
from statorbench.recordings.task import Task

Shape = tuple[int, int]
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "leaky-relu": nn.LeakyReLU,
    "clipped-relu": nn.ReLU6,
    "elu": nn.ELU,
}
LAST_HIDDEN_WIDTH = 36  # each dense layer before it is twice as wide


class Fold(nn.Module):
    """Folds each channel into a matrix of about 4:5, column by column. Zeros fill the last column."""

    def __init__(self, samples: int) -> None:
        super().__init__()
        rows = round(math.sqrt(samples * 40 / 50))
        self.shape = (rows, math.ceil(samples / rows))
        self.spare = math.prod(self.shape) - samples

    def forward(self, signals: Tensor) -> Tensor:
        if self.spare:
            signals = nn.functional.pad(signals, (0, self.spare))
        return torch.unflatten(signals, 2, self.shape[::-1]).transpose(2, 3)


def same_padding(shape: Shape, kernel: int, stride: int, value: float = 0.0) -> tuple[nn.Module, Shape]:
    """Return MATLAB's "same" padding, whose odd pixel goes below and to the right, and the output's shape."""
    rows, columns = (math.ceil(size / stride) for size in shape)
    tall = max(0, (rows - 1) * stride + kernel - shape[0])
    wide = max(0, (columns - 1) * stride + kernel - shape[1])
    sides = (wide // 2, wide - wide // 2, tall // 2, tall - tall // 2)
    return nn.ConstantPad2d(sides, value), (rows, columns)


def build(task: Task, settings: Settings) -> nn.Module:
    depth, kernel, stride = settings["depth"], settings["kernel"], settings["stride"]
    pools, batch_norms = (
        depth if settings[key] == "all" else settings[key] for key in ("pools", "batch_norms")
    )
    widths = [len(task.channels), *(settings["filters"] + k * settings["filter_step"] for k in range(depth))]
    rated_a = task.ratings.current_a
    fold = Fold(task.samples)
    layers: list[nn.Module] = [Standardise(task, dict.fromkeys(CURRENTS, rated_a) if rated_a else None), fold]
    shape = fold.shape
    for stage, (inputs, outputs) in enumerate(pairwise(widths)):
        padding, shape = same_padding(shape, kernel, stride)
        layers += [padding, nn.Conv2d(inputs, outputs, kernel, stride)]
        if stage < batch_norms:
            layers.append(nn.BatchNorm2d(outputs, eps=settings["epsilon"]))
        layers.append(ACTIVATIONS[settings["activation"]]())
        if stage < pools:
            largest = settings["pooling"] == "max"
            # Padding must never win a maximum. After a ReLU zero can't, and zero survives int8.
            lowest = 0.0 if settings["activation"] in ("relu", "clipped-relu") else -math.inf
            padding, shape = same_padding(shape, kernel, stride, lowest if largest else 0.0)
            layers += [padding, (nn.MaxPool2d if largest else nn.AvgPool2d)(kernel, stride)]
    hidden = [LAST_HIDDEN_WIDTH * 2**k for k in reversed(range(settings["dense_layers"] - 1))]
    sizes = (widths[-1] * math.prod(shape), *hidden, len(task.labels))
    return network(
        *layers,
        nn.Flatten(),
        nn.Dropout(settings["dropout"]),
        *(nn.Linear(*pair) for pair in pairwise(sizes)),
    )
