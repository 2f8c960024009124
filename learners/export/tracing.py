"""From a torch module to an ONNX graph."""

import copy
import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

import onnx
import onnx_ir as ir
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from statorbench.diagnosis.onnx_runtime import INPUT
from statorbench.learners.networks.layers import IntraLink

OPSET = 18
LOGITS = "logits"


class LinkByPlace(nn.Module):
    """An intra-link that takes the channels apart by their place in the chain, and puts them back in order.

    Folding then moves both steps into the weights, which leaves one sum for each link.
    """

    def __init__(self, n: int) -> None:
        super().__init__()
        self.n = n

    def forward(self, g: Tensor) -> Tensor:
        channels, chain = range(int(g.shape[1])), self.n + 1
        linked = len(channels) // chain * chain
        if self.n == 0 or linked == 0:
            return g.relu()
        places = [channels[place:linked:chain] for place in range(chain)] + [channels[linked:]]
        parts = [g.index_select(1, torch.tensor(rows)) for rows in places if rows]
        for place in reversed(range(len(parts))):
            parts[place] = (parts[place] + parts[place + 1] if place < self.n else parts[place]).relu()
        stored = [channel for rows in places for channel in rows]
        return torch.cat(parts, dim=1).index_select(1, torch.tensor(sorted(channels, key=stored.__getitem__)))


def trace(network: nn.Module, example: Tensor) -> ir.Model:
    """Record one call. This takes a second where `capture` takes up to a minute, but knows fewer operations."""
    file, prepared = io.BytesIO(), _prepared(network)
    # The tracer always turns its log on, and on a failure would print the whole graph to standard output.
    prepared.register_forward_pre_hook(lambda *_: torch._C._jit_set_onnx_log_enabled(False))
    with _quietly():
        torch.onnx.export(
            prepared,
            (example[:1],),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=[INPUT],
            output_names=[LOGITS],
            dynamic_axes={INPUT: {0: "batch"}, LOGITS: {0: "batch"}},
        )
    model = ir.from_proto(onnx.load_from_string(file.getvalue()))
    for node in model.graph:
        if node.op_type == "Transpose" and (axes := node.attributes.get_ints("perm")):
            # The tracer leaves `movedim`'s negative axes as they are, which ONNX forbids.
            node.attributes["perm"] = ir.AttrInt64s("perm", [axis % len(axes) for axis in axes])
    # The amounts of a padding start from a ConstantOfShape, which is otherwise never folded.
    optimizer.fold_constants(model, should_fold=lambda node: node.op_type == "ConstantOfShape" or None)
    with _quietly():
        return optimizer.optimize(model)


def capture(network: nn.Module, example: Tensor) -> ir.Model:
    """Convert through `torch.export`, which also knows complex numbers and Fourier transforms."""
    with _quietly():
        program = torch.onnx.export(
            _prepared(network),
            (example,),
            dynamo=True,
            opset_version=OPSET,
            input_names=[INPUT],
            output_names=[LOGITS],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            verbose=False,
        )
    assert program is not None
    return program.model


def _prepared(network: nn.Module) -> nn.Module:
    copied = copy.deepcopy(network).eval()
    for parent in list(copied.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, IntraLink):
                setattr(parent, name, LinkByPlace(child.n))
    return copied


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporters warn of all that might go wrong. The check against PyTorch tells what did."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            yield
    finally:
        logger.setLevel(level)
