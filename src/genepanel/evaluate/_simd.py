"""SIMD types for Numba: ``row[slice_x8(i)]`` is one vector register of 8 lanes.

LLVM vectorises a loop only behind aliasing and remainder checks, which cost more than
the work on a row of a few dozen elements. The kernels' rows are padded and need no
such checks. Each lane rounds as a scalar does, so results are processor-independent. A
register has 16 lanes in single precision: ``row[slice_x16(i)]``.

Each public function is the NumPy equivalent of the instructions emitted for it.
"""

import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES, F32_LANES = 8, 16


def slice_x8(start: int) -> slice:
    """Index 8 lanes of a contiguous row, without a bounds check."""
    return slice(start, start + LANES)


def slice_x16(start: int) -> slice:
    """Index 16 lanes of a contiguous 32-bit row, without a bounds check."""
    return slice(start, start + F32_LANES)


def make_indices(start: int) -> Any:
    return np.arange(start, start + LANES)


def view_as_int(floats: Any) -> Any:
    return floats.view(f"i{floats.itemsize}")


def add_product(total: Any, a: Any, b: Any) -> Any:
    """Return ``total + a * b``, as a fused multiply-add if the processor has one.

    Rounding is processor-dependent, so use it only in bounds that allow for that.
    """
    return total + a * b


def vector_min(a: Any, b: Any) -> Any:
    return np.minimum(a, b)


def vector_max(a: Any, b: Any) -> Any:
    return np.maximum(a, b)


def reduce_max(lanes: Any) -> int:
    return lanes.max()


def add_square(total: Any, delta: Any) -> Any:
    """Return ``total + delta * delta``; may be fused in single precision only."""
    return total + delta * delta


class _SIMDType(types.Type):
    """A Numba type that maps to a single LLVM value."""

    def __init__(self, name: str, llvm: Any) -> None:
        self.llvm = llvm
        super().__init__(name)


register_model(_SIMDType)(lambda dmm, typ: models.PrimitiveModel(dmm, typ, typ.llvm))
_INDEX_X8 = _SIMDType("index_x8", ir.IntType(64))
_F64X8 = _SIMDType("f64x8", ir.VectorType(ir.DoubleType(), LANES))
_I64X8 = _SIMDType("i64x8", ir.VectorType(ir.IntType(64), LANES))
_INDEX_X16 = _SIMDType("index_x16", ir.IntType(64))
_F32X16 = _SIMDType("f32x16", ir.VectorType(ir.FloatType(), F32_LANES))
_I32X16 = _SIMDType("i32x16", ir.VectorType(ir.IntType(32), F32_LANES))


def _overload(function: Any, signature: Any, emit: Any) -> None:
    """Register an overload of `function` that compiles to ``emit(builder, *args)``.

    An array and its index are passed to `emit` as one argument, the element's address.
    """

    def infer_type(*args: Any) -> Any:
        arg_types = tuple(map(types.unliteral, args))
        return signature if arg_types == signature.args else None

    def lower_call(context: Any, builder: Any, _: Any, values: Any) -> Any:
        if isinstance(array_type := signature.args[0], types.Array):
            row = context.make_array(array_type)(context, builder, values[0])
            values = builder.gep(row.data, [values[1]]), *values[2:]
        return emit(builder, *values)

    # Numba takes the arity from the typer's signature, so *args cannot be used.
    typers = (
        lambda a: infer_type(a),
        lambda a, b: infer_type(a, b),
        lambda a, b, c: infer_type(a, b, c),
    )
    type_callable(function)(lambda _: typers[len(signature.args) - 1])
    lower_builtin(function, *signature.args)(lower_call)


def _emit_splat(lanes: _SIMDType, builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    if lanes is _I32X16:  # Numba's scalar integers are 64-bit
        value = builder.trunc(value, lanes.llvm.element)
    zeros = ir.VectorType(ir.IntType(32), lanes.llvm.count)(None)
    lane_0 = builder.insert_element(lanes.llvm(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(lane_0, lane_0, zeros)


def _emit_load(lanes: _SIMDType, builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, lanes.llvm.as_pointer()), align=4)


def _emit_store(lanes: _SIMDType, builder: Any, address: Any, value: Any) -> None:
    pointer = builder.bitcast(address, lanes.llvm.as_pointer())
    builder.store(_emit_splat(lanes, builder, value), pointer, align=4)


def _emit_binop(opcode: str, lanes: _SIMDType, builder: Any, *operands: Any) -> Any:
    a, b = (_emit_splat(lanes, builder, operand) for operand in operands)
    return getattr(builder, opcode)(a, b)


def _emit_select(cmp_op: str, lanes: _SIMDType, builder: Any, *operands: Any) -> Any:
    a, b = (_emit_splat(lanes, builder, operand) for operand in operands)
    compare = builder.fcmp_ordered if lanes is _F64X8 else builder.icmp_signed
    return builder.select(compare(cmp_op, a, b), a, b)


def _emit_fma(builder: Any, total: Any, a: Any, b: Any) -> Any:
    fma_flags = ["contract"]
    return builder.fadd(total, builder.fmul(a, b, flags=fma_flags), flags=fma_flags)


def _emit_add_square_f32(builder: Any, total: Any, delta: Any) -> Any:
    return _emit_fma(builder, total, delta, delta)


def _emit_add_square_f64(builder: Any, total: Any, delta: Any) -> Any:
    return builder.fadd(total, builder.fmul(delta, delta))


def _emit_widening_load(builder: Any, address: Any) -> Any:
    pointer = ir.VectorType(ir.FloatType(), LANES).as_pointer()
    f32_vector = builder.load(builder.bitcast(address, pointer), align=4)
    return builder.fpext(f32_vector, _F64X8.llvm)


def _emit_indices(builder: Any, start: Any) -> Any:
    return _emit_binop("add", _I64X8, builder, start, _I64X8.llvm(list(range(LANES))))


def _emit_reduce_max(builder: Any, lanes: Any) -> Any:
    name = "llvm.vector.reduce.smax.v8i64"
    signature = ir.FunctionType(ir.IntType(64), [_I64X8.llvm])
    return builder.call(builder.module.declare_intrinsic(name, fnty=signature), [lanes])


def _register_operators(
    lanes: _SIMDType, start: _SIMDType, scalar: Any, **instructions: str
) -> None:
    row = (types.int32 if lanes is _I32X16 else scalar)[::1]
    _overload(operator.getitem, lanes(row, start), partial(_emit_load, lanes))
    for value in lanes, scalar:
        signature = types.none(row, start, value)
        _overload(operator.setitem, signature, partial(_emit_store, lanes))
    for pair in (lanes, lanes), (lanes, scalar), (scalar, lanes):
        for name, instruction in instructions.items():
            emit = partial(_emit_binop, instruction, lanes)
            _overload(getattr(operator, name), lanes(*pair), emit)
    if lanes is not _F32X16:
        for signature in lanes(lanes, lanes), lanes(lanes, scalar):
            _overload(vector_min, signature, partial(_emit_select, "<", lanes))
            _overload(vector_max, signature, partial(_emit_select, ">", lanes))


_FLOAT_OPS = {"add": "fadd", "iadd": "fadd", "sub": "fsub", "isub": "fsub"}
_FLOAT_OPS |= {"mul": "fmul", "truediv": "fdiv"}
_INT_OPS = {"add": "add", "mul": "mul", "and_": "and_", "or_": "or_", "xor": "xor"}
_register_operators(_F64X8, _INDEX_X8, types.float64, **_FLOAT_OPS)
_register_operators(_I64X8, _INDEX_X8, types.int64, **_INT_OPS)
_register_operators(_F32X16, _INDEX_X16, types.float32, sub="fsub")
_register_operators(_I32X16, _INDEX_X16, types.int64, **_INT_OPS)
_overload(slice_x8, _INDEX_X8(types.int64), lambda _, start: start)
_overload(slice_x16, _INDEX_X16(types.int64), lambda _, start: start)
_overload(make_indices, _I64X8(types.int64), _emit_indices)
_overload(reduce_max, types.int64(_I64X8), _emit_reduce_max)
_overload(view_as_int, _I64X8(_F64X8), lambda b, x: b.bitcast(x, _I64X8.llvm))
_overload(view_as_int, _I32X16(_F32X16), lambda b, x: b.bitcast(x, _I32X16.llvm))
_overload(add_product, _F64X8(_F64X8, _F64X8, _F64X8), _emit_fma)
_overload(add_square, _F64X8(_F64X8, _F64X8), _emit_add_square_f64)
_overload(add_square, _F32X16(_F32X16, _F32X16), _emit_add_square_f32)
_overload(operator.getitem, _F64X8(types.float32[::1], _INDEX_X8), _emit_widening_load)
