"""The project's numba decorators. Every kernel is cached on disk and, unless it is `brief`, releases the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from ep_planner._jit.callbacks import Callback
from ep_planner._jit.dispatch import DirectKernel
from ep_planner._jit.kernel_cache import KernelCache
from ep_planner._jit.linking import LinkingCompiler
from ep_planner._jit.progress import COMPILING
from ep_planner._jit.references import by_reference as by_reference

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_numba: Any = numba  # its stubs lack the configuration and some of the options
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Fused multiply-add only rounds less; every other fast-math flag would assume away NaN or infinity.
# Left unset, `forceinline` would pass from a kernel to all that it calls.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "forceinline": False}


def _decorator(**options: Any) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        if _numba.config.DISABLE_JIT:
            return function
        return cast(
            _Function,
            DirectKernel(function, {"nopython": True, "nogil": True, "no_cfunc_wrapper": True} | _OPTIONS | options),
        )

    return decorate


allocating = _decorator(_nrt=True)
"""A kernel that may create and return arrays."""

kernel = _decorator(_nrt=False)
"""A kernel that counts no references: it neither creates nor returns an array, and copies with loops."""

brief = _decorator(_nrt=False, nogil=False)
"""A `kernel` of microseconds, which keeps the GIL: winning it back from another thread would take longer."""

brief_allocating = _decorator(_nrt=True, nogil=False)
"""Likewise, an `allocating` one."""

inline = _decorator(_nrt=False, forceinline=True)
"""A small `kernel` that is always inlined, so that the loops around it vectorise."""


def callback(signature: Any, function: Callable[..., Any]) -> Any:
    """Compile a `kernel`-like function now, as a value that kernels can call."""
    if _numba.config.DISABLE_JIT:
        return function
    flags = _OPTIONS | {"_nrt": False}
    compiled: Any = Callback(
        function,
        (signature.args, signature.return_type),
        locals={},
        options=dict(flags),
        pipeline_class=LinkingCompiler,
    )
    compiled._cache = KernelCache(function, flags | {"returns": signature.return_type})
    with COMPILING.waiting_for(function):
        compiled.compile()
    return compiled


def uncached_callback(signature: Any, function: Callable[..., Any]) -> Any:
    """A `callback` of the same type, with numba's own options, for code that a user wrote."""
    compiled: Any = Callback(function, (signature.args, signature.return_type), locals={}, options={})
    compiled.compile()
    return compiled
