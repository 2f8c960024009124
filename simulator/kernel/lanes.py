"""A Numba number type that holds one float64 for each of WIDTH recordings.

Code written for plain floats then runs as SIMD instructions on any processor, with no reliance on the
compiler's loop vectoriser. Lanes never mix, so a recording doesn't depend on its neighbours. A comparison
gives 1.0 or 0.0 in each lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from statorbench.simulator.kernel.layout import WIDTH

Function = TypeVar("Function", bound=Callable[..., Any])
DOUBLE = ir.DoubleType()
VECTOR = ir.VectorType(DOUBLE, WIDTH)


def compiled(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    options = {
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "error_model": "numpy",
        "forceinline": True,
    }
    return cast(Function, numba.njit(**options)(function))


class LanesType(types.Type):  # type: ignore[misc]
    def unify(self, typingctx: Any, other: Any) -> Any:
        return self if isinstance(other, types.Float | types.Integer) else None


class RecordType(types.Type):  # type: ignore[misc]
    """A pointer to the rows of a [row, lane] buffer that hold the fields of one class of layout.py."""

    def __init__(self, layout: type, item: Any) -> None:
        self.layout, self.item, self.fields = layout, item, list(layout.__annotations__)
        super().__init__(f"{layout.__name__}[{item}]")


LANES = LanesType("Lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))
register_model(RecordType)(lambda manager, kind: models.PrimitiveModel(manager, kind, DOUBLE.as_pointer()))


def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)([0] * WIDTH))


lower_cast(types.Number, LanesType)(_broadcast)


def _define(functions: list[Any], count: int, emit: Callable[..., Any]) -> None:
    """Let each of `functions` take `count` arguments that are lanes or numbers."""

    def result(*arguments: Any) -> Any:
        return (
            LANES
            if LANES in arguments and all(a == LANES or LANES.unify(None, a) for a in arguments)
            else None
        )

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, value, kind, LANES) for value, kind in pairs))

    # Numba reads the number of arguments from the typer's signature.
    typer = (lambda a: result(a)) if count == 1 else (lambda a, b: result(a, b))
    mixed = [(LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)]
    for function in functions:
        type_callable(function)(lambda context: typer)
        for kinds in [(LanesType,)] if count == 1 else mixed:
            lower_builtin(function, *kinds)(lower)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(VECTOR, [VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{WIDTH}f64"), [value]
        )

    return emit


FUSE = ("contract",)  # allows fused multiply-add, and no reordering
ONE, ZERO = VECTOR([1.0] * WIDTH), VECTOR([0.0] * WIDTH)
_define([operator.add, operator.iadd], 2, lambda ll, a, b: ll.fadd(a, b, flags=FUSE))
_define([operator.sub, operator.isub], 2, lambda ll, a, b: ll.fsub(a, b, flags=FUSE))
_define([operator.mul, operator.imul], 2, lambda ll, a, b: ll.fmul(a, b, flags=FUSE))
_define([operator.truediv], 2, lambda ll, a, b: ll.fdiv(a, b))
_define([operator.lt], 2, lambda ll, a, b: ll.select(ll.fcmp_ordered("<", a, b), ONE, ZERO))
_define([operator.gt], 2, lambda ll, a, b: ll.select(ll.fcmp_ordered(">", a, b), ONE, ZERO))
_define([min], 2, lambda ll, a, b: ll.select(ll.fcmp_ordered("<", a, b), a, b))
_define([max], 2, lambda ll, a, b: ll.select(ll.fcmp_ordered(">", a, b), a, b))
_define([operator.neg], 1, lambda ll, a: ll.fneg(a))
_define([abs], 1, _llvm("llvm.fabs"))
_define([math.sqrt], 1, _llvm("llvm.sqrt"))


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Any:
        return record.item if name in record.fields else None


def _address(context: Any, builder: Any, record: RecordType, pointer: Any, name: str) -> Any:
    row = builder.gep(pointer, [ir.IntType(32)(record.fields.index(name) * WIDTH)], inbounds=True)
    return builder.bitcast(row, context.get_value_type(record.item).as_pointer())


def _get(context: Any, builder: Any, record: RecordType, pointer: Any, name: str) -> Any:
    return builder.load(_address(context, builder, record, pointer, name), align=8)


def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    (record, kind), (pointer, value) = signature.args, values
    value = context.cast(builder, value, kind, record.item)
    builder.store(value, _address(context, builder, record, pointer, name), align=8)


def _next(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    record, kind = signature.args
    index = context.cast(builder, values[1], kind, types.intp)
    return builder.gep(values[0], [builder.mul(index, index.type(len(record.fields) * WIDTH))], inbounds=True)


lower_getattr_generic(RecordType)(_get)
lower_setattr_generic(RecordType)(_set)
# As with a pointer in C, records[k] is the k-th record from here.
type_callable(operator.getitem)(lambda context: lambda a, k: a if isinstance(a, RecordType) else None)
lower_builtin(operator.getitem, RecordType, types.Integer)(_next)


def viewer(layout: type, first_row: int | None = None) -> Any:
    """Return a compiled `view(buffer)`, which reads a [row, lane] buffer from `first_row` on as `layout`.

    Without `first_row`, it is `view(buffer, row)`.
    """
    kind = RecordType(layout, LANES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        row = values[1] if first_row is None else context.get_constant(types.intp, first_row)
        return builder.gep(data, [builder.mul(row, row.type(WIDTH))])

    if first_row is None:
        return intrinsic(lambda typingctx, buffer, row: (kind(buffer, types.intp), emit))
    return intrinsic(lambda typingctx, buffer: (kind(buffer), emit))


def _one_lane(typingctx: Any, record: RecordType, lane: Any) -> Any:
    """Return a record whose fields are the plain floats of one lane."""
    signature = RecordType(record.layout, types.float64)(record, types.intp)
    return signature, lambda context, builder, _, values: builder.gep(values[0], [values[1]])


one_lane: Any = intrinsic(_one_lane)


@compiled
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@compiled
def rotate(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    return x * cos - y * sin, x * sin + y * cos


@compiled
def turn(cos: float, sin: float, angle: float) -> tuple[float, float]:
    """Turn a unit vector by a small angle. At 0.05 rad the series err by 1e-15."""
    square = angle * angle
    small_cos = 1 + square * (-1 / 2 + square * (1 / 24 - square * (1 / 720)))
    small_sin = angle * (1 + square * (-1 / 6 + square * (1 / 120 - square * (1 / 5040))))
    return rotate(cos, sin, small_cos, small_sin)
