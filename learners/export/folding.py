"""Rewrites that leave a graph's result as it is, and its runtime with less to do."""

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


def fold(model: ir.Model, window: Signals) -> None:
    """Fold paddings, batch norms and channel picks into their neighbours, and drop taps that meet only padding."""
    for pad in nodes(model, "Pad"):
        _fold_padding(pad)
    if norms := nodes(model, "BatchNormalization"):
        seen = probe(model, [norm.outputs[0] for norm in norms])(window)
        for norm in norms:
            _fold_batch_norm(norm, seen[norm.outputs[0]].ndim)
    fold_channel_order(model, window)
    prune(model)
    if convs := nodes(model, "Conv"):
        seen = probe(model, [value for conv in convs for value in (source(conv), conv.outputs[0])])(window)
        for conv, inputs, outputs in [(conv, seen[source(conv)], seen[conv.outputs[0]]) for conv in convs]:
            _trim_taps(conv, inputs.shape[2:], outputs.shape[2:])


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


def _trim_taps(conv: ir.Node, sizes: tuple[int, ...], outputs: tuple[int, ...]) -> None:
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
    kept = weight[(..., *map(slice, first, end))]
    replace(conv, rebuild(conv, source(conv), kept, bias, pads=pads, kernel_shape=list(kept.shape[2:])))
