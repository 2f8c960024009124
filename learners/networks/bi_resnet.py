"""Bi-ResNet, after Table III and Figures 4 and 5 of its paper."""

from itertools import pairwise

from torch import nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.layers import (
    IntraLink,
    Residual,
    Standardise,
    Unsqueeze,
    batch_norm,
    conv1d,
    network,
)
from statorbench.learners.networks.multiscale import MultiScale
from statorbench.recordings.task import Task

ROOT_WIDTH = 32
BLOCK_WIDTHS = (32, 32, 64, 64, 128, 128, 256, 256)
KERNELS = {"spatial-temporal": (3, 5, 7, 9), "plain": (3, 3, 3, 3)}


def block(inputs: int, outputs: int, kernels: tuple[int, ...], intra_links: int) -> nn.Module:
    """Four time scales, mixed by a 1x1 convolution, are the weights of one intra-linked layer."""
    body = nn.Sequential(
        MultiScale(inputs, outputs, kernels),
        batch_norm(outputs),  # the paper's four, side by side
        nn.Conv2d(outputs, outputs, 1),
        IntraLink(intra_links),
        batch_norm(outputs),
    )
    return Residual(body, inputs, outputs)


def build(task: Task, settings: Settings) -> nn.Module:
    kernels, intra_links = KERNELS[settings["block"]], settings["intra_links"]
    return network(
        Standardise(task),
        Unsqueeze(2),
        conv1d(len(task.channels), ROOT_WIDTH, 3),
        batch_norm(ROOT_WIDTH),
        nn.ReLU(),
        *(block(*widths, kernels, intra_links) for widths in pairwise((ROOT_WIDTH, *BLOCK_WIDTHS))),
        nn.MaxPool2d((1, task.samples)),
        nn.Flatten(),
        nn.Linear(BLOCK_WIDTHS[-1], len(task.labels)),
    )
