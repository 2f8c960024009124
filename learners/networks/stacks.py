"""The Bi-ResNet paper's CNN-1, CNN-2 and CNN-3: plain stacks of convolutions that can take intra-links.

The paper gives only their kinds of layer and their parameter counts, which decide the widths here.
"""

from collections.abc import Iterator
from itertools import pairwise

from torch import nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.layers import (
    IntraLink,
    LastState,
    Standardise,
    Unsqueeze,
    batch_norm,
    dense,
    network,
)
from statorbench.recordings.task import Task


def cnn1d(task: Task, settings: Settings) -> nn.Module:
    return network(
        Standardise(task),
        Unsqueeze(2),
        *_stack((len(task.channels), 64, 128, 256, 512), (1, 5), settings),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        *dense(512, 256, len(task.labels)),
    )


def cnn_lstm(task: Task, settings: Settings) -> nn.Module:
    return network(
        Standardise(task),
        Unsqueeze(2),
        *_stack((len(task.channels), 64, 128, 256, 256), (1, 5), settings),
        LastState(nn.LSTM(256, 256)),
        *dense(256, 256, len(task.labels)),
    )


def cnn2d_gru(task: Task, settings: Settings) -> nn.Module:
    return network(
        Standardise(task),
        Unsqueeze(1),
        *_stack((1, 32, 64, 128), (3, 3), settings),
        LastState(nn.GRU(128 * len(task.channels), 256)),
        *dense(256, 256, len(task.labels)),
    )


def _stack(widths: tuple[int, ...], kernel: tuple[int, int], settings: Settings) -> Iterator[nn.Module]:
    """Each stage halves the time axis."""
    for inputs, outputs in pairwise(widths):
        yield nn.Conv2d(inputs, outputs, kernel, padding=(kernel[0] // 2, kernel[1] // 2), bias=False)
        yield batch_norm(outputs)
        yield IntraLink(settings["intra_links"])
        yield nn.MaxPool2d((1, 2), ceil_mode=True)
