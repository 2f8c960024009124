"""Moving the picking and reordering of channels out of the run and into the weights.

Picking channels would take a tensor out of the runtime's layout, and out of int8. But a convolution can write its
channels in any order and read them in any order for free, and most layers between two of them don't care.
"""

import numpy as np
import onnx_ir as ir

from statorbench.learners.export.graph import (
    Array,
    attribute,
    constant,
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

CHANNELWISE = ("Relu", "MaxPool", "AveragePool", "GlobalAveragePool")
Shuffles = dict[ir.Value | None, tuple[ir.Value, Array]]  # a tensor, as another one's channels in some order


def fold_channel_order(model: ir.Model, window: Signals) -> None:
    """Push each reordering forwards until a convolution reads it, and each pick back into its convolution."""
    if not (picks := _picks(model)):
        return
    sums = nodes(model, "Add")
    operands = [source(node, index) for node in sums for index in (0, 1)]
    seen = probe(model, [*map(source, picks), *operands])(window)
    plain_sums = {node for node in sums if seen[source(node, 0)].shape == seen[source(node, 1)].shape}
    reorderings = {
        node: order
        for node, order in picks.items()
        if np.array_equal(np.sort(order), np.arange(seen[source(node)].shape[1]))
    }
    shuffles: Shuffles = {}
    for node in list(model.graph):
        if node in reorderings:
            shuffles[node.outputs[0]] = source(node), reorderings[node]
        elif any(value in shuffles for value in node.inputs) and (node not in sums or node in plain_sums):
            _push_through(node, shuffles)
    _pick_by_weights(model)


def _picks(model: ir.Model) -> dict[ir.Node, Array]:
    gathers = [node for node in nodes(model, "Gather") if attribute(node, "axis") == 1]
    return {node: rows for node in gathers if (rows := constant(node, 1)) is not None and rows.ndim == 1}


def _push_through(node: ir.Node, shuffles: Shuffles) -> None:
    stored, order = next(shuffles[value] for value in node.inputs if value in shuffles)
    back = np.argsort(order)
    if weights := conv_weights(node):
        weight, bias = weights
        groups = attribute(node, "group", 1)
        if groups == 1:
            replace(node, rebuild(node, stored, weight[:, back], bias))
        if groups == 1 or not groups == len(weight) == len(order):
            return
        result = rebuild(node, stored, weight[back], bias[back])
    elif node.op_type in CHANNELWISE and len(node.outputs) == 1:
        result = rebuild(node, stored)
    elif node.op_type == "Add":
        for term in (source(node, 0), source(node, 1)):
            if term not in shuffles:
                _store_in_order(term, order, shuffles)
        terms = [
            shuffles[term][0]
            if term in shuffles and np.array_equal(shuffles[term][1], order)
            else insert(node, "Gather", term, back, axis=1)
            for term in (source(node, 0), source(node, 1))
        ]
        result = rebuild(node, *terms)
    else:
        return
    restored = insert(node, "Gather", result, order, axis=1)
    shuffles[restored] = result, order
    replace(node, restored)


def _store_in_order(value: ir.Value, order: Array, shuffles: Shuffles) -> None:
    """Have the layer at the start of a shortcut write its channels as the sum at the end wants them."""
    relu = value.producer()
    if relu is None or relu.op_type != "Relu" or only_reader(source(relu)) is None:
        return
    conv = source(relu).producer()
    if conv is None or (weights := conv_weights(conv)) is None or attribute(conv, "group", 1) > 1:
        return
    stored = rebuild(relu, rebuild(conv, source(conv), *(array[np.argsort(order)] for array in weights)))
    restored = insert(relu, "Gather", stored, order, axis=1)
    shuffles[restored] = stored, order
    replace(relu, restored)
    for reader in restored.consumers():
        if conv_weights(reader) and attribute(reader, "group", 1) == 1:
            _push_through(reader, shuffles)


def _pick_by_weights(model: ir.Model) -> None:
    """Where only picks read a convolution, let each compute its own channels."""
    picks = _picks(model)
    for conv in nodes(model, "Conv"):
        readers, weights = list(conv.successors()), conv_weights(conv)
        if weights and attribute(conv, "group", 1) == 1 and all(reader in picks for reader in readers):
            for pick in readers:
                replace(pick, rebuild(conv, source(conv), *(array[picks[pick]] for array in weights)))
