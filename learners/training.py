"""The one training loop."""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch
from torch import Tensor, nn

from statorbench.learners.entries import Settings
from statorbench.learners.predictors import BATCH_VALUES
from statorbench.learners.steps import GraphedStep, Step, class_weights
from statorbench.recordings.errors import InputError
from statorbench.recordings.windows import Windows

Curve = list[dict[str, float]]
WARM_UP_SHARE = 0.1
# Training windows that set the batch-norm statistics: before each validation, and of the kept weights.
INTERIM_WINDOWS, FINAL_WINDOWS = 128, 2048


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Make the block repeatable, and leave the caller's random streams as they were."""
    gpu = -1 if device == "cpu" else torch.device(device).index or 0
    before = torch.backends.cudnn.deterministic
    with torch.random.fork_rng([gpu] if gpu >= 0 else []), torch.cuda.device(gpu):
        torch.default_generator.manual_seed(seed)
        if gpu >= 0:
            torch.cuda.manual_seed(seed)
        torch.backends.cudnn.deterministic = True
        try:
            yield
        finally:
            torch.backends.cudnn.deterministic = before


def train(
    model: nn.Module, training: Windows, validation: Windows, settings: Settings, device: str, *, own: bool
) -> tuple[Curve, int]:
    """Train `model` in place, leave it on the CPU, and return the learning curve and the epoch that was kept.

    Only our `own` networks are captured in a CUDA graph: a user's may make choices in Python, which it would freeze.
    """
    step = start(model, training, settings, device, own=own)
    held_out = (
        torch.as_tensor(validation.signals, device=device),
        torch.as_tensor(validation.targets, device=device),
    )
    batch = min(settings["batch_size"], len(training))
    steps = len(training) // batch  # the rest waits for a later shuffle
    epochs = max(settings["epochs"], math.ceil(settings["min_steps"] / steps))
    schedule = Schedule(settings, epochs, steps)
    interval = 1 if settings["schedule"] == "plateau" else math.ceil(epochs / settings["validations"])
    mixed = torch.randperm(len(training)).to(device)
    order = torch.arange(len(training), device=device) if settings["shuffle"] == "never" else mixed

    curve: Curve = []
    kept: dict[str, Tensor] = {}
    kept_epoch, kept_score = 0, (-math.inf, 0.0)
    for epoch in range(1, epochs + 1):
        if settings["shuffle"] == "every-epoch":
            order = torch.randperm(len(training), device=device)
        model.train()
        step.summed_loss.zero_()
        for index, rows in enumerate(order[: steps * batch].view(steps, batch)):
            step(rows, schedule.rate(epoch, index))
        if (epochs - epoch) % interval:
            continue
        set_batch_norm(model, step.signals, mixed[:INTERIM_WINDOWS])
        train_loss, (loss, accuracy) = step.summed_loss.item() / steps, evaluate(model, *held_out)
        if not math.isfinite(train_loss + loss):
            logging.getLogger(__name__).warning("Training diverged by epoch %d, and stops there.", epoch)
            break
        curve.append(
            {
                "epoch": epoch,
                "train_loss": train_loss,
                "validation_loss": loss,
                "validation_accuracy": accuracy,
            }
        )
        schedule.observe(accuracy)
        if settings["keep"] == "last" or (accuracy, -loss) > kept_score:
            kept_epoch, kept_score = epoch, (accuracy, -loss)
            kept = {key: value.clone() for key, value in model.state_dict().items()}
    if not kept:
        raise InputError(f"Training diverged at learning_rate = {settings['learning_rate']:g}. Lower it.")

    model.load_state_dict(kept)
    set_batch_norm(model, step.signals, mixed[:FINAL_WINDOWS])
    model.zero_grad()
    model.cpu()
    for weights in model.parameters():
        # The L2 term drives unused weights towards denormal numbers, which slow some processors a hundredfold.
        weights.data.masked_fill_(weights.data.abs() < 1e-20, 0)
    return curve, kept_epoch


def start(model: nn.Module, training: Windows, settings: Settings, device: str, *, own: bool) -> Step:
    """Move the model and its data to the device, let its layers adapt to that data, and return its step."""
    signals = torch.as_tensor(training.signals, device=device)
    model.to(device)
    with torch.no_grad():
        for module in model.modules():
            if callable(adapt := getattr(module, "adapt", None)):
                adapt(signals)
    _check_memory(model, signals, min(settings["batch_size"], len(signals)))
    graphed = own and device != "cpu" and os.environ.get("STATORBENCH_CUDA_GRAPHS") != "0"
    targets = torch.as_tensor(training.targets, device=device)
    return (GraphedStep if graphed else Step)(model.train(), signals, targets, settings)


class Schedule:
    """The learning rate of each step."""

    def __init__(self, settings: Settings, epochs: int, steps: int) -> None:
        self.settings, self.steps, self.total = settings, steps, epochs * steps
        self.best, self.stalled, self.plateaus = -math.inf, 0, 0

    def rate(self, epoch: int, step: int) -> float:
        """Epochs count from 1, and steps within them from 0."""
        settings = self.settings
        if settings["schedule"] == "cosine":
            done = ((epoch - 1) * self.steps + step + 0.5) / self.total
            factor = min(done / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
        else:
            drops = (
                self.plateaus if settings["schedule"] == "plateau" else (epoch - 1) // settings["drop_epochs"]
            )
            factor = settings["drop_factor"] ** drops
        return float(settings["learning_rate"] * factor)

    def observe(self, accuracy: float) -> None:
        self.stalled = 0 if accuracy > self.best else self.stalled + 1
        self.best = max(self.best, accuracy)
        if self.stalled == self.settings["drop_epochs"]:
            self.stalled, self.plateaus = 0, self.plateaus + 1


@torch.no_grad()
def set_batch_norm(model: nn.Module, signals: Tensor, rows: Tensor) -> None:
    """Replace the running statistics, which lag behind the weights, by those of the given training rows."""
    model.eval()
    momenta = {
        layer: layer.momentum
        for layer in model.modules()
        if isinstance(layer, nn.modules.batchnorm._BatchNorm)
    }
    if not momenta:
        return
    batches = rows.tensor_split(max(1, len(rows) // max(32, _batch_size(signals))))
    for count, batch in enumerate(batches, start=1):
        for layer in momenta:
            layer.train().momentum = 1 / count
        model(signals[batch])
    for layer, momentum in momenta.items():
        layer.eval().momentum = momentum


@torch.no_grad()
def evaluate(model: nn.Module, signals: Tensor, targets: Tensor) -> tuple[float, float]:
    """Return the loss and the accuracy, with all classes counting alike."""
    model.eval()
    logits = torch.cat([model(batch) for batch in signals.split(_batch_size(signals))]).double()
    weights = class_weights(targets).double()[targets]
    losses = nn.functional.cross_entropy(logits, targets, reduction="none")
    scores = torch.stack([losses, logits.argmax(dim=1) == targets]) @ weights / weights.sum()
    loss, accuracy = scores.tolist()
    return loss, round(accuracy, 6)  # so that rounding error breaks no tie


def _batch_size(signals: Tensor) -> int:
    return max(1, BATCH_VALUES[signals.device.type] // signals[0].numel())


def _check_memory(model: nn.Module, signals: Tensor, batch: int) -> None:
    """Refuse a batch whose activations alone would overflow the device, judging by one window."""
    sizes: dict[int, int] = {}

    def note(saved: Tensor) -> Tensor:
        sizes[saved.untyped_storage().data_ptr()] = saved.untyped_storage().nbytes()
        return saved.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda saved: saved):
        model.eval()(signals[:1].clone())
    for weights in model.parameters():
        sizes.pop(weights.untyped_storage().data_ptr(), None)
    needed = batch * sum(sizes.values())
    total = torch.cuda.mem_get_info()[1] if signals.is_cuda else psutil.virtual_memory().total
    if needed > total:
        raise InputError(
            f"A batch of {batch} windows of {signals.shape[2]} samples needs {needed / 1e9:.1f} GB, and the device "
            f"has {total / 1e9:.1f} GB. Choose a smaller batch_size or a coarser sample time."
        )
