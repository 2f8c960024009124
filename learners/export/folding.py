"""Rewrites that leave a graph's result as it is, and its runtime with less to do."""

import math

import numpy as np
import onnx_ir as ir

from statorbench.learners.export.channels import fold_channel_order
from statorbench.learners.export.graph import (
    Array,
    attribute,
    constant,
    conv_weights,
    insert,
    nodes,
    only_reader,
    probe,
    prune,
    rebuild,
    replace,
    source,
)
from statorbench.recordings.dataset import Signals

Shape = tuple[int, ...]
NODE_MACS = 100_000  # what the runtime could multiply in the time that it spends on starting a node


def fold(model: ir.Model, window: Signals) -> None:
    """Fold paddings, batch norms and channel picks into their neighbours, and merge and trim convolutions."""
    for pad in nodes(model, "Pad"):
        _fold_padding(pad)
    for norm, _, shape in _with_shapes(model, "BatchNormalization", window):
        _fold_batch_norm(norm, len(shape))
    for conv, _, shape in _with_shapes(model, "Conv", window):
        _merge_into_pointwise(conv, math.prod(shape) // shape[1])
    fold_channel_order(model, window)
    for conv, inputs, outputs in _with_shapes(model, "Conv", window):
        _trim_taps(conv, inputs[2:], outputs[2:])


def _with_shapes(model: ir.Model, operation: str, window: Signals) -> list[tuple[ir.Node, Shape, Shape]]:
    """Return the nodes of that type, with the shapes of their input and output."""
    prune(model)
    found = nodes(model, operation)
    seen = probe(model, [value for node in found for value in (source(node), node.outputs[0])])(window)
    return [(node, seen[source(node)].shape, seen[node.outputs[0]].shape) for node in found]


def _fold_padding(pad: ir.Node) -> None:
    reader, amounts, fill = only_reader(pad.outputs[0]), constant(pad, 1), constant(pad, 2)
    plain = attribute(pad, "mode", "constant") == "constant" and not any(pad.inputs[3:])
    if reader is None or amounts is None or not plain or (fill is None and any(pad.inputs[2:])):
        return
    sides, filler = amounts.reshape(2, -1), 0 if fill is None else fill.item()
    if sides[:, :2].any() or (sides < 0).any() or attribute(reader, "auto_pad", "NOTSET") != "NOTSET":
        return
    own = attribute(reader, "pads", [0] * sides[:, 2:].size)
    pads = sides[:, 2:] + np.reshape(own, (2, -1))
    if reader.op_type == "MaxPool":
        # A pool's own padding never wins, so ours mustn't either; and it must be narrower than the kernel.
        before = source(pad).producer()
        never_wins = filler == -np.inf or (filler <= 0 and before is not None and before.op_type == "Relu")
        narrow = (pads < attribute(reader, "kernel_shape")).all()
        foldable = never_wins and narrow and not attribute(reader, "ceil_mode") and len(reader.outputs) == 1
    else:
        foldable = filler == 0 and conv_weights(reader) is not None
    if foldable:
        reader.attributes["pads"] = ir.AttrInt64s("pads", pads.ravel().tolist())
        replace(pad, source(pad))
    elif filler == 0 and reader.op_type == "MaxPool":
        # ONNX Runtime 1.30 would fold these zeros all the same. It takes a negative zero for another number.
        replace(pad, rebuild(pad, source(pad), amounts, np.float32(-0.0)))


def _fold_batch_norm(norm: ir.Node, rank: int) -> None:
    """Fold it into the convolutions that feed it, or else make it a convolution of one tap for each channel."""
    fixed = [
        array.astype(np.float64) for index in range(1, 5) if (array := constant(norm, index)) is not None
    ]
    if len(fixed) < 4 or rank < 3 or attribute(norm, "training_mode"):
        return
    gamma, beta, mean, variance = fixed
    gain = gamma / np.sqrt(variance + attribute(norm, "epsilon", 1e-5))
    shift = beta - mean * gain
    per_channel = (-1, *[1] * (rank - 1))
    feeders = _feeding_convolutions(source(norm))
    if not feeders:
        taps = gain.reshape(per_channel).astype(np.float32)
        replace(norm, insert(norm, "Conv", source(norm), taps, shift.astype(np.float32), group=len(gain)))
        return
    first = 0
    for conv, weight, bias in feeders:
        rows = slice(first, first := first + len(weight))
        folded = weight * gain[rows].reshape(per_channel), bias * gain[rows] + shift[rows]
        replace(conv, rebuild(conv, source(conv), *(array.astype(np.float32) for array in folded)))
    replace(norm, source(norm))


def _feeding_convolutions(value: ir.Value) -> list[tuple[ir.Node, Array, Array]]:
    """Return the convolutions whose channels, side by side, are all of `value` and go nowhere else."""
    node = value.producer()
    if node is None or only_reader(value) is None:
        return []
    if node.op_type == "Concat" and attribute(node, "axis") == 1:
        parts = [_feeding_convolutions(source(node, index)) for index in range(len(node.inputs))]
        return [feeder for part in parts for feeder in part] if all(parts) else []
    weights = conv_weights(node)
    return [(node, *weights)] if weights else []


def _merge_into_pointwise(pointwise: ir.Node, positions: int) -> None:
    """Make one convolution of a 1x1 and those that feed it, where the nodes saved outweigh the taps added."""
    feeders, weights = _feeding_convolutions(source(pointwise)), conv_weights(pointwise)
    if not feeders or weights is None or weights[0][0, 0].size > 1 or not _is_centred(pointwise, weights[0]):
        return
    if not all(_is_centred(conv, weight) for conv, weight, _ in feeders):
        return
    signal, *others = {source(conv) for conv, _, _ in feeders}
    if others:
        return
    kernel = np.max([weight.shape[2:] for _, weight, _ in feeders], axis=0)
    margins = [[0, 0, *(kernel - weight.shape[2:]) // 2] for _, weight, _ in feeders]
    taps = np.concatenate(
        [
            np.pad(weight, np.c_[margin, margin])
            for (_, weight, _), margin in zip(feeders, margins, strict=True)
        ]
    )
    mix = weights[0].reshape(weights[0].shape[:2]).astype(np.float64)
    added = len(mix) * taps[0].size - mix.size - sum(weight.size for _, weight, _ in feeders)
    if added * positions <= NODE_MACS * len(feeders):
        merged = np.tensordot(mix, taps, 1), mix @ np.concatenate([bias for *_, bias in feeders]) + weights[1]
        pads = np.tile(kernel // 2, 2).tolist()
        replace(
            pointwise, insert(pointwise, "Conv", signal, *(a.astype(np.float32) for a in merged), pads=pads)
        )


def _is_centred(conv: ir.Node, weight: Array) -> bool:
    """Tell whether it reads all channels, and each output lies at the middle of its taps."""
    reach = [(size - 1) / 2 for size in weight.shape[2:]] * 2
    steps = {attribute(conv, "group", 1), *attribute(conv, "strides", []), *attribute(conv, "dilations", [])}
    return steps == {1} and list(attribute(conv, "pads", [0] * len(reach))) == reach


def _trim_taps(conv: ir.Node, sizes: Shape, outputs: Shape) -> None:
    """Deep in a network the image can be smaller than the kernel, whose rim then lies always on padding."""
    if (weights := conv_weights(conv)) is None or any(step > 1 for step in attribute(conv, "dilations", [])):
        return
    weight, bias = weights
    kernel = np.array(weight.shape[2:])
    before = np.array(attribute(conv, "pads", [0] * 2 * len(kernel))[: len(kernel)])
    travel = (np.array(outputs) - 1) * attribute(conv, "strides", 1)
    first, end = np.maximum(0, before - travel), np.minimum(kernel, before + sizes)
    if (end - first == kernel).all() or (end <= first).any():
        return
    pads = [*(before - first).tolist(), *np.maximum(0, travel + end - before - sizes).tolist()]
    kept = weight[(slice(None), slice(None), *map(slice, first, end))]
    replace(conv, rebuild(conv, source(conv), kept, bias, pads=pads, kernel_shape=list(kept.shape[2:])))
