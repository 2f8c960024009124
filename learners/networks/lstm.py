"""The Bi-ResNet paper's LSTM baseline."""

from torch import nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.layers import LastState, Standardise, dense, network
from statorbench.recordings.task import Task


def build(task: Task, settings: Settings) -> nn.Module:
    return network(
        Standardise(task),
        LastState(nn.LSTM(len(task.channels), 128, num_layers=2, bidirectional=True)),
        *dense(2 * 128, 128, 64, len(task.labels)),
    )
