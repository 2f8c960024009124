"""Layers that the networks share.

Signals pass through 1D convolutions as images of height one, [batch, channel, 1, time], because only 2D
convolutions have the fast channels-last kernels.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from statorbench.recordings.task import Task


class Standardise(nn.Module):
    """Takes each channel from physical units to zero mean and unit variance over the training data.

    A channel in `fixed` is only divided by the value given there.
    """

    offset: Tensor
    gain: Tensor

    def __init__(self, task: Task, fixed: Mapping[str, float] | None = None) -> None:
        super().__init__()
        fixed = fixed or {}
        self.adapted = [index for index, name in enumerate(task.channels) if name not in fixed]
        self.register_buffer("offset", torch.zeros(len(task.channels), 1))
        self.register_buffer("gain", torch.tensor([[1 / fixed.get(name, 1)] for name in task.channels]))

    def adapt(self, signals: Tensor) -> None:
        """The training loop calls this once, with all training windows."""
        for channel in self.adapted:
            spread, mean = (value.item() for value in torch.std_mean(signals[:, channel].double()))
            constant = spread <= 1e-6 * abs(mean) + 1e-20  # all that moves is rounding error
            self.offset[channel] = mean
            self.gain[channel] = 1 / (max(abs(mean), 1) if constant else spread)

    def forward(self, signals: Tensor) -> Tensor:
        return (signals - self.offset) * self.gain


class IntraLink(nn.Module):
    """The ReLU of an intra-linked layer: equations 4 and 5 of the Bi-ResNet paper.

    Neighbouring channels form chains of n + 1. The last of a chain is x = relu(g), and each other one is
    x_j = relu(g_j + x_(j+1)). Channels that are left over stay plain, as all do for n = 0.
    """

    def __init__(self, n: int) -> None:
        super().__init__()
        self.n = n

    def extra_repr(self) -> str:
        return f"n={self.n}"

    def forward(self, g: Tensor) -> Tensor:
        spare = g.shape[1] % (self.n + 1)
        if self.n == 0 or spare == g.shape[1]:
            return g.relu()
        if self.training:
            linked: Tensor = _InPlaceLinks.apply(g, self.n)  # type: ignore[no-untyped-call]
            return linked
        g = g.movedim(1, -1)
        if spare:
            g, plain = g.split([g.shape[-1] - spare, spare], dim=-1)
        links = list(g.unflatten(-1, (-1, self.n + 1)).unbind(-1))
        for j in reversed(range(self.n)):
            links[j] = links[j] + links[j + 1].relu()
        linked = torch.stack(links, dim=-1).flatten(-2)
        return (torch.cat([linked, plain], dim=-1) if spare else linked).relu().movedim(-1, 1)


class _InPlaceLinks(torch.autograd.Function):
    """The same chains at half the cost, in a form that exporters can't follow."""

    @staticmethod
    def links(x: Tensor, n: int) -> list[Tensor]:
        """Return views of the first channel of every chain, of the second, and so on."""
        return [x[:, j : x.shape[1] - x.shape[1] % (n + 1) : n + 1] for j in range(n + 1)]

    @staticmethod
    def forward(context: Any, g: Tensor, n: int) -> Tensor:
        x = g.relu()
        g_, x_ = _InPlaceLinks.links(g, n), _InPlaceLinks.links(x, n)
        for j in reversed(range(n)):
            torch.add(g_[j], x_[j + 1], out=x_[j]).relu_()
        context.n = n
        context.save_for_backward(x)
        return x

    @staticmethod
    def backward(context: Any, to_x: Tensor) -> tuple[Tensor, None]:
        (x,) = context.saved_tensors
        active = x.sign()
        to_g = to_x * active
        to_g_, active_ = _InPlaceLinks.links(to_g, context.n), _InPlaceLinks.links(active, context.n)
        for j in range(context.n):
            to_g_[j + 1].addcmul_(to_g_[j], active_[j + 1])
        return to_g, None


class Unsqueeze(nn.Module):
    """Adds an axis: at 2 for 1D convolutions, or at 1 to make the window a grey image."""

    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def forward(self, signals: Tensor) -> Tensor:
        return signals.unsqueeze(self.axis)


class Residual(nn.Module):
    """relu(body(x) + x), with a 1x1 convolution on the shortcut where the shape changes."""

    def __init__(self, body: nn.Module, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = body
        self.shortcut = nn.Sequential()
        if inputs != outputs or stride != 1:
            self.shortcut.extend([nn.Conv2d(inputs, outputs, 1, stride, bias=False), batch_norm(outputs)])

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.body(x)
        out += self.shortcut(x)
        return out.relu_()


class LastState(nn.Module):
    """Runs a recurrent layer along the last axis, and gives its top layer's final state in each direction."""

    def __init__(self, recurrent: nn.LSTM | nn.GRU) -> None:
        super().__init__()
        self.recurrent = recurrent

    def forward(self, x: Tensor) -> Tensor:
        states: Tensor = self.recurrent(x.flatten(1, -2).permute(2, 0, 1))[0]
        width = self.recurrent.hidden_size
        if self.recurrent.bidirectional:
            return torch.cat([states[-1, :, :width], states[0, :, width:]], dim=1)
        return states.select(0, -1)


def conv1d(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
    """Return a convolution over time that keeps the length. Batch norm follows it, so it needs no bias."""
    return nn.Conv2d(inputs, outputs, (1, kernel), padding=(0, kernel // 2), bias=False)


def batch_norm(width: int) -> nn.BatchNorm2d:
    """Return batch norm as in Table III of the Bi-ResNet paper, whose momentum of 0.99 is Keras's for 0.01."""
    return nn.BatchNorm2d(width, eps=0.001, momentum=0.01)


def dense(*widths: int) -> list[nn.Module]:
    """Return fully connected layers from the first width to the last, with ReLU between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return layers[:-1]


def network(*layers: nn.Module) -> nn.Sequential:
    """Chain the layers channels-last, with Glorot's weights and zero biases, as in Keras and MATLAB."""
    chain = nn.Sequential(*layers)
    for layer in chain.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return chain.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]
