"""Small tools to read, run and edit an ONNX graph."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import RemoveUnusedNodesPass

from statorbench.diagnosis.onnx_runtime import INPUT, open_session
from statorbench.recordings.dataset import Signals

Array = NDArray[Any]
Operand = ir.Value | Array | np.generic


def prune(model: ir.Model) -> None:
    """Drop the nodes and constants that nothing uses any more."""
    RemoveUnusedNodesPass()(model)


def serialise(model: ir.Model) -> bytes:
    prune(model)
    return bytes(ir.to_proto(model).SerializeToString())


def probe(model: ir.Model, values: Sequence[ir.Value]) -> Callable[[Signals], dict[ir.Value, Array]]:
    """Return a function that runs the model as it is now, and gives those inner values."""
    if not (wanted := list(dict.fromkeys(values))):
        return lambda windows: {}
    proto = ir.to_proto(model)
    del proto.graph.output[:]
    proto.graph.output.extend(onnx.ValueInfoProto(name=value.name) for value in wanted)
    session = open_session(proto.SerializeToString())
    return lambda windows: dict(zip(wanted, session.run(None, {INPUT: windows}), strict=True))


def nodes(model: ir.Model, *operations: str) -> list[ir.Node]:
    """Return the nodes of those types, in the order in which they run."""
    return [node for node in model.graph if node.op_type in operations]


def source(node: ir.Node, index: int = 0) -> ir.Value:
    """Return an input that the node's type requires."""
    value = node.inputs[index]
    assert value is not None
    return value


def constant(node: ir.Node, index: int) -> Array | None:
    """Return an input's content, or None if it is absent or computed."""
    value = node.inputs[index] if index < len(node.inputs) else None
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def attribute(node: ir.Node, name: str, default: Any = None) -> Any:
    return node.attributes[name].value if name in node.attributes else default


def only_reader(value: ir.Value) -> ir.Node | None:
    """Return the node that uses `value`, if nothing else does."""
    uses = list(value.uses())
    return uses[0].node if len(uses) == 1 and not value.is_graph_output() else None


def conv_weights(node: ir.Node | None) -> tuple[Array, Array] | None:
    """Return the weight and bias of a convolution whose weights are fixed and whose padding is explicit."""
    if node is None or node.op_type != "Conv" or attribute(node, "auto_pad", "NOTSET") != "NOTSET":
        return None
    weight, bias = constant(node, 1), constant(node, 2)
    if weight is None or weight.dtype != np.float32 or (bias is None and any(node.inputs[2:])):
        return None
    return weight, np.zeros(len(weight), np.float32) if bias is None else bias


def insert(before: ir.Node, operation: str, *operands: Operand, **attributes: Any) -> ir.Value:
    """Add a node, with arrays as its constants, and return its output."""
    graph = before.graph
    assert graph is not None
    node = ir.node(operation, [as_value(graph, operand) for operand in operands], attributes)
    graph.insert_before(before, node)
    return node.outputs[0]


def as_value(graph: ir.Graph, operand: Operand) -> ir.Value:
    if isinstance(operand, ir.Value):
        return operand
    names = (f"constant_{count}" for count in itertools.count(len(graph.initializers)))
    name = next(name for name in names if name not in graph.initializers)
    tensor = ir.tensor(np.array(operand, order="C"), name=name)
    value = ir.Value(
        name=name, const_value=tensor, type=ir.TensorType(tensor.dtype), shape=ir.Shape(operand.shape)
    )
    graph.register_initializer(value)
    return value


def rebuild(node: ir.Node, *operands: Operand, operation: str | None = None, **changes: Any) -> ir.Value:
    """Add a node like this one, with other inputs and some other attributes, and return its output."""
    return insert(node, operation or node.op_type, *operands, **{**node.attributes, **changes})


def replace(node: ir.Node, value: ir.Value) -> None:
    """Let `value` stand wherever the node's output did, and remove the node."""
    graph = node.graph
    assert graph is not None
    node.outputs[0].replace_all_uses_with(value, replace_graph_outputs=True)
    graph.remove(node, safe=True)
