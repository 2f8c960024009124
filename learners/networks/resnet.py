"""ResNet18, on the window as a grey image of channels by time."""

from itertools import pairwise

from torch import Tensor, nn

from statorbench.learners.entries import Settings
from statorbench.learners.networks.layers import Residual, Standardise, Unsqueeze, batch_norm, network
from statorbench.recordings.task import Task

WIDTHS = (64, 64, 64, 128, 128, 256, 256, 512, 512)  # of the stem and the eight blocks


class Conv3x3(nn.Conv2d):
    """On an image one row high, the kernel's outer rows meet only padding, so training leaves them out."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, 3, stride, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.shape[2] == 1:
            # Sliced in the order of its memory, so that the gradient needs no transposing.
            middle = self.weight.movedim(1, 3)[:, 1:2].movedim(3, 1)
            return nn.functional.conv2d(x, middle, stride=self.stride, padding=(0, 1))
        return super().forward(x)


def block(inputs: int, outputs: int) -> nn.Module:
    stride = outputs // inputs
    body = nn.Sequential(
        Conv3x3(inputs, outputs, stride),
        batch_norm(outputs),
        nn.ReLU(inplace=True),
        Conv3x3(outputs, outputs),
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
