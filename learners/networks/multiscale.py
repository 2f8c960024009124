"""Convolutions of several lengths side by side, with a backward pass made of two matrix products."""

from typing import Any

import torch
from torch import Tensor, nn

from statorbench.learners.networks.layers import conv1d

CHUNK_SAMPLES = 800  # of the backward pass, so that its matrices stay in the cache


class MultiScale(nn.ModuleList):
    """Each odd kernel makes an equal share of the output's channels, from [batch, channel, 1, time]."""

    def __init__(self, inputs: int, outputs: int, kernels: tuple[int, ...]) -> None:
        super().__init__(conv1d(inputs, outputs // len(kernels), kernel) for kernel in kernels)

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.is_cpu and not torch.is_autocast_enabled("cpu"):
            joined: Tensor = _ByProducts.apply(x, *(layer.weight for layer in self))  # type: ignore[no-untyped-call]
            return joined
        return torch.cat([layer(x) for layer in self], dim=1)


class _ByProducts(torch.autograd.Function):
    """On a CPU, the convolutions' own gradients run a quarter slower than these products."""

    @staticmethod
    def forward(context: Any, x: Tensor, *weights: Tensor) -> Tensor:
        context.save_for_backward(x, *weights)
        return torch.cat([nn.functional.conv2d(x, w, padding=(0, w.shape[3] // 2)) for w in weights], dim=1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        x, *weights = context.saved_tensors
        kernels, share, time = [w.shape[3] for w in weights], len(weights[0]), x.shape[3]
        reach = max(kernels) // 2
        # A row for each tap and output channel. Gradients flow back through the reversed kernels.
        taps = torch.cat([w[:, :, 0].permute(2, 0, 1).flip(0) for w in weights]).flatten(0, 1)
        x, gradient = x[:, :, 0].mT, gradient[:, :, 0].mT  # [batch, time, channel]
        to_x, to_taps = x.new_empty(x.shape), torch.zeros_like(taps)
        windows = max(1, CHUNK_SAMPLES // time)
        scratch = x.new_empty(windows, time, sum(kernels), share)
        for first in range(0, len(x), windows):
            rows = slice(first, first + windows)
            padded = nn.functional.pad(gradient[rows], (0, 0, reach, reach))
            met = scratch[: len(padded)]  # the gradient that each tap met
            for scale, into, kernel in zip(
                padded.split(share, 2), met.split(kernels, 2), kernels, strict=True
            ):
                into.copy_(scale.narrow(1, reach - kernel // 2, time + kernel - 1).unfold(1, kernel, 1).mT)
            met = met.view(-1, len(taps))
            torch.mm(met, taps, out=to_x[rows].flatten(0, 1))
            to_taps.addmm_(met.T, x[rows].flatten(0, 1))
        to_weights = to_taps.unflatten(0, (-1, share)).split(kernels)
        return to_x.mT.unsqueeze(2), *(part.flip(0).permute(1, 2, 0).unsqueeze(2) for part in to_weights)
