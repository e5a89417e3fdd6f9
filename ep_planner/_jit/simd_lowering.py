"""numba's types for `simd`, and the LLVM instructions of each of its functions and operators."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.typing.templates import AbstractTemplate, infer, infer_global, signature
from numba.extending import lower_builtin, register_model

LANES = 8

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Template: Any = AbstractTemplate
_INDEX = ir.IntType(32)


class _Decorator(Protocol):
    def __call__(self, function: _Function, /) -> _Function: ...


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"{dtype}x{LANES}")


class MaskType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"boolx{LANES}")


@register_model(LanesType)
@register_model(MaskType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        element = manager.lookup(kind.dtype).get_value_type() if isinstance(kind, LanesType) else ir.IntType(1)
        super().__init__(manager, kind, ir.VectorType(element, LANES))


class _Call:
    """One call that is being compiled."""

    def __init__(self, context: Any, builder: Any, kinds: Sequence[Any], values: Sequence[Any], result: Any) -> None:
        self.context, self.builder, self.kinds, self.values, self.result = context, builder, kinds, values, result

    def argument(self, i: int, wanted: Any) -> Any:
        """Converted to a number, or to lanes."""
        kind, value, builder = self.kinds[i], self.values[i], self.builder
        if kind == wanted or not isinstance(wanted, LanesType):
            return self.context.cast(builder, value, kind, wanted)
        if isinstance(kind, LanesType):
            resize = builder.fpext if wanted.dtype == types.float64 else builder.fptrunc
            return resize(value, self.context.get_value_type(wanted))
        return self.broadcast(self.context.cast(builder, value, kind, wanted.dtype))

    def broadcast(self, number: Any) -> Any:
        first = self.builder.insert_element(ir.VectorType(number.type, LANES)(ir.Undefined), number, _INDEX(0))
        return self.shuffle(first, [0] * LANES)

    def shuffle(self, value: Any, order: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(value, value, ir.VectorType(_INDEX, len(order))(list(order)))

    def llvm(self, name: str, result: Any, arguments: Sequence[Any], suffix: str = "") -> Any:
        element = getattr(result, "element", result)
        name = f"llvm.{name}.{f'v{LANES}' * (element is not result)}{element.intrinsic_name}{suffix}"
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)

    def address(self, array: int, count: int = LANES, checks_end: bool = True) -> tuple[Any, Any]:
        """Of `count` numbers of an argument, whose indices follow it; and how many are left on the last axis."""
        context, builder, kind = self.context, self.builder, self.kinds[array]
        fields = context.make_array(kind)(context, builder, self.values[array])
        index = [self.argument(i, types.intp) for i in range(array + 1, len(self.kinds))]
        shape, axis = cgutils.unpack_tuple(builder, fields.shape), len(index) - 1
        for i in range(len(index) if context.enable_boundscheck else 0):
            cgutils.do_boundscheck(context, builder, index[i], shape[i], i)
        if context.enable_boundscheck and checks_end:
            cgutils.do_boundscheck(context, builder, builder.add(index[axis], index[0].type(LANES - 1)), shape[axis])
        full_index = index + [index[0].type(0)] * (kind.ndim - len(index))
        pointer = cgutils.get_item_pointer(context, builder, kind, fields, full_index)
        vector = ir.VectorType(context.get_value_type(kind.dtype), count)
        return builder.bitcast(pointer, vector.as_pointer()), builder.sub(shape[axis], index[axis])


def _builtin(result_of: Callable[..., Any], emit: Callable[[_Call], Any], *patterns: tuple[Any, ...]) -> _Decorator:
    """`result_of` gives a call's type from those of its arguments, or None to refuse them."""

    def register(function: Any) -> Any:
        class Typing(_Template):
            key = function

            def generic(self, kinds: Any, keywords: Any) -> Any:
                return result_of(*kinds) and signature(result_of(*kinds), *kinds)

        def lower(context: Any, builder: Any, called: Any, values: Any) -> Any:
            return emit(_Call(context, builder, called.args, values, called.return_type))

        infer_global(function, types.Function(infer(Typing)))
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *pattern)(lower)
        return function

    return register


def _lanes_among(*kinds: Any) -> Any:
    """The one kind of lanes among operands of which the rest are numbers."""
    others = {kind for kind in kinds if not isinstance(kind, types.Number)}
    return others.pop() if len(others) == 1 and isinstance(next(iter(others)), LanesType) else None


def _common(*kinds: Any) -> Any:
    return types.float64 if all(isinstance(kind, types.Number) for kind in kinds) else _lanes_among(*kinds)


def _lanes_of(array: Any, *index: Any) -> Any:
    is_usable = isinstance(array, types.Array) and array.layout == "C" and array.ndim == len(index)
    return LanesType(array.dtype) if is_usable else None


def load(clipped: bool) -> _Decorator:
    def emit(call: _Call) -> Any:
        builder, (address, left) = call.builder, call.address(0, checks_end=not clipped)
        if not clipped:
            return builder.load(address, align=4)
        vector, numbers = call.context.get_value_type(call.result), ir.VectorType(left.type, LANES)(list(range(LANES)))
        mask = builder.icmp_signed("<", numbers, call.broadcast(left))
        return call.llvm("masked.load", vector, [address, _INDEX(4), mask, vector(None)], ".p0")

    return _builtin(_lanes_of, emit)


def splat(function: _Function) -> _Function:
    def emit(call: _Call) -> Any:
        number = call.builder.load(call.address(0, 1, checks_end=False)[0], align=4)
        return call.broadcast(call.builder.extract_element(number, _INDEX(0)))

    return _builtin(_lanes_of, emit)(function)


def load_rows(function: _Function) -> _Function:
    def emit(call: _Call) -> Any:
        rows = call.builder.load(call.address(0, 3 * LANES)[0], align=4)
        return cgutils.pack_array(call.builder, [call.shuffle(rows, range(axis, 3 * LANES, 3)) for axis in range(3)])

    _builtin(lambda points, first: types.UniTuple(_lanes_of(points, first, 0), 3), emit)(function)
    return function


def store(adds: bool) -> _Decorator:
    def emit(call: _Call) -> Any:
        builder, address, value = call.builder, call.address(1)[0], call.argument(0, LanesType(call.kinds[1].dtype))
        builder.store(builder.fadd(builder.load(address, align=4), value) if adds else value, address, align=4)
        return call.context.get_dummy_value()

    return _builtin(lambda value, *place: _lanes_of(*place) and types.none, emit)


def convert(width: int) -> _Decorator:
    wanted = LanesType(types.float32 if width == 32 else types.float64)
    return _builtin(lambda value: wanted, lambda call: call.argument(0, wanted))


def intrinsic(name: str) -> _Decorator:
    return _builtin(_common, lambda call: _apply_intrinsic(name, call))


def _apply_intrinsic(name: str, call: _Call) -> Any:
    operands = [call.argument(i, call.result) for i in range(len(call.kinds))]
    return call.llvm(name, operands[0].type, operands)


def _combine(builder: Any, how: str, a: Any, b: Any) -> Any:
    return builder.fadd(a, b) if how == "+" else builder.select(builder.fcmp_ordered(how, a, b), a, b)


def choose(how: str) -> _Decorator:
    return _builtin(_common, lambda call: _combine(call.builder, how, *(call.argument(i, call.result) for i in (0, 1))))


def reduce(how: str) -> _Decorator:
    def emit(call: _Call) -> Any:
        value = call.values[0]
        while (count := value.type.count) > 1:
            halves = call.shuffle(value, range(count // 2)), call.shuffle(value, range(count // 2, count))
            value = _combine(call.builder, how, *halves)
        return call.builder.extract_element(value, _INDEX(0))

    return _builtin(lambda value: value.dtype, emit)


def _select(call: _Call) -> Any:
    return call.builder.select(call.values[0], call.argument(1, call.result), call.argument(2, call.result))


def _mask_bits(call: _Call) -> Any:
    return call.builder.zext(call.builder.bitcast(call.values[0], ir.IntType(LANES)), ir.IntType(64))


where = _builtin(lambda mask, yes, no: (_lanes_among if mask == MaskType() else _common)(yes, no), _select)
bits = _builtin(lambda mask: types.int64, _mask_bits)
lowest_bit = _builtin(lambda value: types.int64, lambda call: call.builder.cttz(call.values[0], cgutils.false_bit))
lane = _builtin(lambda value, number: value.dtype, lambda call: call.builder.extract_element(*call.values))
lane_numbers = _builtin(
    lambda: LanesType(types.float32), lambda call: call.context.get_value_type(call.result)(list(range(LANES)))
)


def _binary(operations: Sequence[Any], result_of: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    def emit(call: _Call) -> Any:
        kind = _lanes_among(*call.kinds) or MaskType()
        return instruction(call.builder, call.argument(0, kind), call.argument(1, kind))

    patterns = (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType), (MaskType, MaskType)
    for operation in operations:
        _builtin(result_of, emit, *patterns)(operation)


def _masks(*kinds: Any) -> Any:
    return kinds[0] if all(isinstance(kind, MaskType) for kind in kinds) else None


def _comparison(operation: Any, how: str) -> None:
    compare = ir.IRBuilder.fcmp_unordered if how == "!=" else ir.IRBuilder.fcmp_ordered
    _binary([operation], lambda *kinds: _lanes_among(*kinds) and MaskType(), lambda on, a, b: compare(on, how, a, b))


_binary([operator.add, operator.iadd], _lanes_among, ir.IRBuilder.fadd)
_binary([operator.sub, operator.isub], _lanes_among, ir.IRBuilder.fsub)
_binary([operator.mul, operator.imul], _lanes_among, ir.IRBuilder.fmul)
_binary([operator.truediv, operator.itruediv], _lanes_among, ir.IRBuilder.fdiv)
_binary([operator.and_, operator.iand], _masks, ir.IRBuilder.and_)
_binary([operator.or_, operator.ior], _masks, ir.IRBuilder.or_)
_comparison(operator.lt, "<")
_comparison(operator.le, "<=")
_comparison(operator.gt, ">")
_comparison(operator.ge, ">=")
_comparison(operator.eq, "==")
_comparison(operator.ne, "!=")
_builtin(_masks, lambda call: call.builder.not_(call.values[0]), (MaskType,))(operator.invert)
_builtin(_lanes_among, lambda call: call.builder.fneg(call.values[0]), (LanesType,))(operator.neg)
_builtin(_lanes_among, lambda call: _apply_intrinsic("fabs", call), (LanesType,))(abs)
