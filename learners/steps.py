"""One step of the optimiser: eager, or replayed as a CUDA graph."""

import warnings

import torch
from torch import Tensor, nn

from statorbench.learners.entries import Settings

WARM_UP_STEPS = 3


class Step:
    """Learns from chosen rows of data that already lies on the device, and never waits for that device."""

    def __init__(self, model: nn.Module, signals: Tensor, targets: Tensor, settings: Settings) -> None:
        self.model, self.signals, self.targets = model, signals, targets
        self.clip_norm = settings["clip_norm"]
        self.bf16 = settings["precision"] == "bf16"
        self.class_weights = class_weights(targets)
        self.summed_loss = torch.zeros((), device=signals.device)
        # A tensor, so that a captured graph reads each new rate.
        self.rate = torch.tensor(settings["learning_rate"], device=signals.device)
        self.weights = [weights for weights in model.parameters() if weights.requires_grad]
        self.optimizer = _optimizer(self.weights, self.rate, settings)

    def __call__(self, rows: Tensor, rate: float) -> None:
        self.rate.fill_(rate)
        self.learn(rows)

    def learn(self, rows: Tensor) -> None:
        self.optimizer.zero_grad()
        with torch.autocast(rows.device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False):
            logits = self.model(self.signals.index_select(0, rows))
        loss = nn.functional.cross_entropy(
            logits.float(), self.targets.index_select(0, rows), self.class_weights
        )
        loss.backward()
        if self.clip_norm:
            nn.utils.clip_grad_norm_(self.weights, self.clip_norm, foreach=True)
        self.optimizer.step()
        self.summed_loss += loss.detach()


class GraphedStep(Step):
    """A step of hundreds of small kernels, launched as one.

    The first steps run eagerly, which creates the optimiser's state and cuDNN's plans. A model that waits for
    the device in the last of them can't be captured, and stays eager.
    """

    def __init__(self, model: nn.Module, signals: Tensor, targets: Tensor, settings: Settings) -> None:
        super().__init__(model, signals, targets, settings)
        self.stream = torch.cuda.Stream()
        self.graph: torch.cuda.CUDAGraph | None = None
        self.taken = 0

    def __call__(self, rows: Tensor, rate: float) -> None:
        self.rate.fill_(rate)
        self.taken += 1
        if self.graph is not None:
            self.rows.copy_(rows)
            self.graph.replay()
        elif self.taken > WARM_UP_STEPS:
            self.learn(rows)
        elif not self._warm_up(rows) and self.taken == WARM_UP_STEPS:
            self._capture(rows)

    def _warm_up(self, rows: Tensor) -> bool:
        """Take a real step on the stream of the capture, and return whether it waited for the device."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with warnings.catch_warnings(record=True) as caught, torch.cuda.stream(self.stream):
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                self.learn(rows)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.current_stream().wait_stream(self.stream)
        return any("called a synchronizing" in str(warning.message) for warning in caught)

    def _capture(self, rows: Tensor) -> None:
        """Record a step. Nothing runs, so the weights stay as they are."""
        self.rows, self.graph = rows.clone(), torch.cuda.CUDAGraph()
        self.optimizer.zero_grad()
        for group in self.optimizer.param_groups:
            group["capturable"] = True  # fused kernels are the same either way; the flag only permits capture
        with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
            self.learn(self.rows)


def class_weights(targets: Tensor) -> Tensor:
    """Return the weight of each class's windows that makes all classes count alike."""
    return 1 / torch.bincount(targets).clamp(min=1)


def _optimizer(weights: list[nn.Parameter], rate: Tensor, settings: Settings) -> torch.optim.Optimizer:
    """The L2 term spares biases and batch norm."""
    groups = [
        {"params": [found for found in weights if found.ndim > 1], "weight_decay": settings["weight_decay"]},
        {"params": [found for found in weights if found.ndim <= 1]},
    ]
    fused = not any(found.is_complex() for found in weights)
    if settings["optimizer"] == "sgd":
        return torch.optim.SGD(groups, rate, momentum=settings["momentum"], fused=fused)
    return torch.optim.Adam(groups, rate, betas=(settings["momentum"], 0.999), fused=fused)
