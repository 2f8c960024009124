"""The arithmetic that one window costs a network, on any hardware."""

import math
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from statorbench.recordings.task import Task


def count_macs(network: nn.Module, task: Task) -> int:
    """Return the multiply-accumulates of all convolutions, matrix products and recurrences, padding included."""
    counter = FlopCounterMode(display=False)
    corrections = []

    # The counter sees nothing of a fused recurrent kernel, so whatever it saw of such a layer is replaced.
    def before(layer: nn.Module, inputs: Any) -> None:
        corrections.append(counter.get_total_flops())

    def after(layer: nn.Module, inputs: Any, outputs: Any) -> None:
        corrections.append(2 * _recurrent_macs(layer, outputs[0].data) - counter.get_total_flops())

    with ExitStack() as undo, torch.no_grad(), sdpa_kernel(SDPBackend.MATH), counter:
        # Nor does it see into fused attention.
        undo.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        for layer in network.modules():
            if isinstance(layer, nn.RNNBase):
                undo.enter_context(layer.register_forward_pre_hook(before))
                undo.enter_context(layer.register_forward_hook(after))
        network(torch.ones(1, len(task.channels), task.samples))
    return int(counter.get_total_flops() + sum(corrections)) // 2


def _recurrent_macs(layer: nn.Module, states: Tensor) -> int:
    """Each step uses each weight matrix once."""
    return math.prod(states.shape[:-1]) * sum(
        weights.numel() for weights in layer.parameters() if weights.ndim == 2
    )
