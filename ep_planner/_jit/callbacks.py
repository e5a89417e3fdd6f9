"""A compiled function that Python hands to a kernel.

Numba's own finds the function's address by importing a module and unpickling the signature, at every call.
"""

from functools import cached_property
from typing import Any

from numba.core import cgutils, types
from numba.core.ccallback import CFunc
from numba.core.typing.typeof import typeof_impl
from numba.experimental.function_type import FunctionModel
from numba.extending import NativeValue, register_model, unbox


class CallbackType(types.FunctionType):
    pass


class Callback(CFunc):
    _sig: Any

    @cached_property
    def _numba_type_(self) -> CallbackType:
        return CallbackType(self._sig)


typeof_impl.register(Callback)(lambda value, context: value._numba_type_)
register_model(CallbackType)(FunctionModel)


@unbox(CallbackType)
def _unbox(kind: CallbackType, value: Any, c: Any) -> Any:
    function = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    address = c.pyapi.object_getattr_string(value, "address")
    function.c_addr, function.py_addr = c.pyapi.long_as_voidptr(address), c.builder.bitcast(value, cgutils.voidptr_t)
    c.pyapi.decref(address)
    return NativeValue(function._getvalue())
