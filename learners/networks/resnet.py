"""ResNet18, on the window as a grey image of channels by time."""

from itertools import pairwise

from torch import nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.layers import Residual, Standardise, Unsqueeze, batch_norm, network
from statorbench.recordings.task import Task

WIDTHS = (64, 64, 64, 128, 128, 256, 256, 512, 512)  # of the stem and the eight blocks


def block(inputs: int, outputs: int) -> nn.Module:
    stride = outputs // inputs
    body = nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
        batch_norm(outputs),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
        batch_norm(outputs),
    )
    return Residual(body, inputs, outputs, stride)


def build(task: Task, settings: Settings) -> nn.Module:
    return network(
        Standardise(task),
        Unsqueeze(1),
        nn.Conv2d(1, WIDTHS[0], 7, stride=2, padding=3, bias=False),
        batch_norm(WIDTHS[0]),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, stride=2, padding=1),
        *(block(*widths) for widths in pairwise(WIDTHS)),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(WIDTHS[-1], len(task.labels)),
    )
