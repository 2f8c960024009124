"""Static int8 quantisation of convolutions, and of all that lies between them.

Activations are unsigned bytes with one scale for each tensor, and weights have one for each output channel.
Only ONNX's standard operators are written.
"""

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from statorbench.learners.export.graph import (
    Array,
    conv_weights,
    insert,
    nodes,
    only_reader,
    probe,
    rebuild,
    replace,
    source,
)
from statorbench.recordings.dataset import Signals

# Without VNNI, x86 adds two products in 16 bits. 2 * 255 * 64 fits; full weights would saturate in silence.
LARGEST_WEIGHT = 64
LARGEST_BIAS = 2**30
CALIBRATION_SAMPLES = 1024  # in one run, which holds every layer's output
OPERATIONS = ("Conv", "Relu", "Add", "Concat", "MaxPool")


@dataclass(frozen=True)
class Grid:
    """A byte q stands for scale * (q - zero)."""

    scale: np.float32
    zero: np.uint8

    @classmethod
    def spanning(cls, low: float, high: float) -> "Grid":
        scale = (high - low) / 255 or 1.0
        return cls(np.float32(scale), np.uint8(round(-low / scale)))


@dataclass(frozen=True)
class Bytes:
    """A quantised tensor in the graph."""

    value: ir.Value
    grid: Grid


@dataclass(frozen=True)
class Calibration:
    """By a tensor's name: the least and greatest value of each channel in each window, and its size for one."""

    extremes: dict[str | None, Array]
    sizes: dict[str | None, int]

    def grids(self, coverage: float) -> dict[str | None, Grid]:
        """Return grids that hold that share of the extremes. Clipping the rest makes the steps finer."""
        return {
            name: Grid.spanning(np.quantile(low, 1 - coverage).item(), np.quantile(high, coverage).item())
            for name, (low, high) in self.extremes.items()
        }


def calibrate(model: ir.Model, windows: Signals) -> Calibration:
    """Run the windows, and note the range of every tensor that might be quantised."""
    run = probe(
        model, [value for node in nodes(model, *OPERATIONS) for value in (source(node), node.outputs[0])]
    )
    sizes = {value.name: seen.size for value, seen in run(windows[:1]).items() if seen.ndim > 2 and seen.size}
    found: dict[str | None, list[Array]] = {name: [] for name in sizes}
    step = max(1, CALIBRATION_SAMPLES // windows.shape[2])
    for first in range(0, len(windows), step):
        for value, seen in run(windows[first : first + step]).items():
            if value.name in found:
                rows = seen.reshape(seen.shape[0] * seen.shape[1], -1)
                found[value.name].append(np.stack([rows.min(1, initial=0), rows.max(1, initial=0)]))
    return Calibration({name: np.nan_to_num(np.hstack(parts)) for name, parts in found.items()}, sizes)


def quantise(model: ir.Model, calibration: Calibration, float_share: float, coverage: float) -> float:
    """Rewrite the model, and return the share of its convolutions' work that is now in int8.

    The leading convolutions, up to `float_share` of the work, stay in fp32.
    """
    work = {
        conv: calibration.sizes[conv.outputs[0].name] * weights[0][0].size
        for conv in nodes(model, "Conv")
        if (weights := conv_weights(conv))
    }
    chosen = _choose(work, float_share)
    rewriter = _Rewriter(calibration.grids(coverage), chosen)
    for node in nodes(model, *OPERATIONS):
        rewriter.visit(node)
    return sum(work[conv] for conv in chosen) / max(1, sum(work.values()))


def _choose(work: dict[ir.Node, int], float_share: float) -> set[ir.Node]:
    """The first layer always stays in fp32: eight bits of the raw signal would lose a small fault."""
    layers: dict[ir.Value, list[ir.Node]] = {}  # convolutions of one input go together
    for conv in work:
        layers.setdefault(source(conv), []).append(conv)
    downstream = _downstream(list(work))
    chosen, done, limit = set(), 0, float_share * sum(work.values())
    for convs in layers.values():
        done += sum(work[conv] for conv in convs)
        if done > limit and convs[0] in downstream:
            chosen.update(convs)
    return chosen


def _downstream(starts: list[ir.Node]) -> set[ir.Node]:
    found: set[ir.Node] = set()
    while starts:
        fresh = set(starts.pop().successors()) - found
        found |= fresh
        starts += fresh
    return found


class _Rewriter:
    """Replaces each node by its form in bytes and a conversion back, which later nodes in bytes reach past."""

    def __init__(self, grids: dict[str | None, Grid], chosen: set[ir.Node]) -> None:
        self.grids, self.chosen = grids, chosen
        self.in_bytes: dict[ir.Value | None, Bytes] = {}

    def visit(self, node: ir.Node) -> None:
        known = [self.in_bytes[value] for value in node.inputs if value in self.in_bytes]
        if node in self.chosen:
            result = self._convolve(node)
        elif node.op_type == "Conv" or len(known) < len(node.inputs) or len(node.outputs) > 1:
            return
        elif node.op_type == "Add":
            # The runtime fuses this sum and the conversions around it into one pass over bytes.
            total = rebuild(node, *(_to_floats(node, term) for term in known))
            result = _to_bytes(node, total, self._output_grid(node))
        elif node.op_type == "Relu":
            value, grid = known[0].value, known[0].grid
            result = Bytes(insert(node, "Clip", value, grid.zero) if grid.zero else value, grid)
        elif all(operand.grid == known[0].grid for operand in known):
            result = Bytes(rebuild(node, *(operand.value for operand in known)), known[0].grid)
        else:
            return
        restored = _to_floats(node, result)
        self.in_bytes[restored] = result
        replace(node, restored)

    def _output_grid(self, node: ir.Node) -> Grid:
        """Write straight onto the grid of a ReLU or a join that follows, which then has nothing to convert."""
        while (reader := only_reader(node.outputs[0])) and reader.op_type in ("Relu", "Concat"):
            node = reader
        joins = [reader for reader in node.successors() if reader.op_type == "Concat"]
        return self.grids[(joins[0] if joins else node).outputs[0].name]

    def _convolve(self, conv: ir.Node) -> Bytes:
        weights, value = conv_weights(conv), source(conv)
        assert weights is not None
        if value not in self.in_bytes:
            self.in_bytes[value] = _to_bytes(conv, value, self.grids[value.name])
        x, y = self.in_bytes[value], self._output_grid(conv)
        weight, scales, bias = _round_weights(*weights, x.grid.scale)
        operands = (x.value, x.grid.scale, x.grid.zero, weight, scales, np.zeros(len(scales), np.int8))
        return Bytes(rebuild(conv, *operands, y.scale, y.zero, bias, operation="QLinearConv"), y)


def _to_bytes(before: ir.Node, value: ir.Value, grid: Grid) -> Bytes:
    scale, producer = grid.scale, value.producer()
    if producer is not None and producer.op_type == "MaxPool":
        # The runtime would move the conversion ahead of the pool, onto its slowest kernel. A product bars the way.
        value, scale = insert(before, "Mul", value, 1 / scale), np.float32(1)
    return Bytes(insert(before, "QuantizeLinear", value, scale, grid.zero), grid)


def _to_floats(before: ir.Node, tensor: Bytes) -> ir.Value:
    return insert(before, "DequantizeLinear", tensor.value, tensor.grid.scale, tensor.grid.zero)


def _round_weights(weight: Array, bias: Array, input_scale: np.float32) -> tuple[Array, Array, Array]:
    """Return int8 weights, each output channel's scale, and the bias in the accumulator's units."""
    rows = weight.reshape(len(weight), -1)
    # Weight decay can leave a channel nothing but its bias, which must still fit 32 bits.
    scales = np.maximum(np.abs(rows).max(axis=1) / LARGEST_WEIGHT, np.abs(bias) / input_scale / LARGEST_BIAS)
    scales = np.maximum(scales, 1e-20).astype(np.float32)
    rounded = np.round(rows / scales[:, None]).astype(np.int8).reshape(weight.shape)
    return rounded, scales, np.round(bias.astype(np.float64) / scales / input_scale).astype(np.int32)
