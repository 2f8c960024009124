"""What one window costs a network, on any hardware."""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from statorbench.recordings.task import Task


def count_macs(network: nn.Module, task: Task) -> int:
    """Return the multiply-accumulates of all convolutions and matrix products, padding included."""
    # Without oneDNN's fused kernel, a recurrent layer runs as the matrix products that the counter knows.
    fused = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    try:
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            network(torch.ones(1, len(task.channels), task.samples))
    finally:
        torch.backends.mkldnn.enabled = fused
    return int(counter.get_total_flops()) // 2
