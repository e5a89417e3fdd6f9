"""Finding a kernel's machine code from its arguments' types.

Numba spells out the name of every field of every named tuple at each call, which took a fifth of a plan's time. Here a
kernel hashes the same facts straight from the objects' headers, as CPython and numpy lay them out on 64-bit machines.
"""

from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from ep_planner._jit.callbacks import Callback
from ep_planner._jit.linking import Kernel

# Offsets in bytes: within any object, a type, a tuple, an array and a dtype.
_TYPE, _TYPE_FLAGS, _LENGTH, _ITEMS = 8, 168, 16, tuple.__basicsize__
_DIMENSIONS, _DTYPE, _ARRAY_FLAGS, _DTYPE_CODE = 24, 56, 64, 24

_IS_TUPLE = 1 << 26  # among a type's flags
_LAYOUT = 0x1 | 0x2 | 0x100 | 0x400  # among an array's: C order, Fortran order, aligned and writeable
_NUMBER_KINDS = tuple(b"bifu")  # of a dtype whose code says all about it
_MIXER = -0x61C8864680B583EB  # 2⁶⁴ over the golden ratio
_MOST_WAITING = 256  # members of tuples, in one walk
UNKNOWN = 0

_KNOWN_CLASSES = np.array(
    [id(kind) for kind in (np.ndarray, Callback, float, int, bool, type(None), np.float64, np.int64)]
)
_ARRAY, _CALLBACK = range(2)
_waiting = np.zeros(_MOST_WAITING, np.int64)  # the GIL guards it


def _load_word(typing_context: Any, address: Any) -> Any:
    def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], arguments[0].type.as_pointer()))

    return types.int64(types.int64), load


_word_at: Any = intrinsic(_load_word)


def _hash_types(address: int, classes: Any, waiting: Any) -> int:
    """Of the object at an address, and of the members of its tuples. UNKNOWN if a class is not one of `classes`."""
    waiting[0], count, key = address, 1, 1
    while count:
        count -= 1
        address = waiting[count]
        kind, detail = _word_at(address + _TYPE), 0
        if kind == classes[_ARRAY]:
            code = _word_at(_word_at(address + _DTYPE) + _DTYPE_CODE)
            if code & 0xFF not in _NUMBER_KINDS:
                return UNKNOWN
            shape = (_word_at(address + _DIMENSIONS) & 0xFF) << 16 | _word_at(address + _ARRAY_FLAGS) & _LAYOUT
            detail = code * _MIXER + shape
        elif kind == classes[_CALLBACK]:
            detail = address
        elif _word_at(kind + _TYPE_FLAGS) & _IS_TUPLE:
            detail = _word_at(address + _LENGTH)
            if count + detail > len(waiting):
                return UNKNOWN
            for i in range(detail):
                waiting[count], count = _word_at(address + _ITEMS + 8 * i), count + 1
        else:
            matches = 0
            for known in classes:
                matches += kind == known
            if not matches:
                return UNKNOWN
        key = ((key ^ kind) * _MIXER ^ detail) * _MIXER
        key ^= key >> 29
    return key | 1


hash_types = Kernel(_hash_types, {"nopython": True, "no_cfunc_wrapper": True, "_nrt": False})


def _hash_at_first(*arguments: Any) -> Any:
    """Load `hash_types`, and from then on call its machine code with no dispatcher between."""
    global _hash
    _hash = hash_types.compile(tuple(map(hash_types.typeof_pyval, arguments)))
    return _hash(*arguments)


_hash = _hash_at_first


class DirectKernel(Kernel):
    """A `Kernel` that remembers its machine code by `hash_types`. Numba dispatches arguments of any other class."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, options)
        self._entry_points: dict[int, Any] = {}
        self._callbacks: list[Callback] = []  # kept alive, since their addresses are hashed

    def __call__(self, *arguments: Any) -> Any:
        key = _hash(id(arguments), _KNOWN_CLASSES, _waiting)
        if (entry_point := self._entry_points.get(key)) is None:
            if key == UNKNOWN:
                return super().__call__(*arguments)
            entry_point = self._entry_points[key] = self.compile(tuple(map(self.typeof_pyval, arguments)))
            self._callbacks += [argument for argument in arguments if isinstance(argument, Callback)]
        return entry_point(*arguments)
