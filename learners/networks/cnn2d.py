"""The Bi-ResNet paper's CNN-4: a small 2D network on the window as a grey image."""

import math
from itertools import pairwise

from torch import nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.layers import Standardise, Unsqueeze, batch_norm, dense, network
from statorbench.recordings.task import Task

WIDTHS = (16, 32, 64, 64)


def build(task: Task, settings: Settings) -> nn.Module:
    layers: list[nn.Module] = [Standardise(task), Unsqueeze(1)]
    for inputs, outputs in pairwise((1, *WIDTHS)):
        layers += [nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(inputs, outputs, 2, bias=False), batch_norm(outputs)]
        layers += [nn.ReLU(inplace=True), nn.MaxPool2d(2, ceil_mode=True)]
    pixels = math.prod(math.ceil(size / 2 ** len(WIDTHS)) for size in (len(task.channels), task.samples))
    return network(*layers, nn.Flatten(), *dense(WIDTHS[-1] * pixels, 64, len(task.labels)))
