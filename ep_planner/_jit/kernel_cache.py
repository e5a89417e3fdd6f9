"""The disk cache of a compiled kernel, in place of numba's own.

Numba's checks only the file that defines a kernel, so an edited callee lives on inside its callers, and it loads
whatever bytes it finds. Here a kernel is filed under a hash of all that the compiler reads: its bytecode, the
constants and kernels that it names however indirectly, the options, the argument types and the tool chain.
Editing anything else, such as a comment or a docstring, compiles nothing.
"""

import enum
import hashlib
import logging
import pickle
import sys
from collections.abc import Iterator
from functools import cache
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize, sigutils, types
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from ep_planner._cache import cache_root, evict_versions, read_entry, source_key, write_entry
from ep_planner._jit.references import Reference

_FOLDER = "compiled"
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT", "DISABLE_INTEL_SVML")
_COMPILER = source_key("ep_planner._jit.linking")  # on import: the files may be replaced while the process runs
_config: Any = numba.core.config


class KernelCache(caching.NullCache):
    """What a numba dispatcher or `cfunc` asks before it compiles a signature, and tells afterwards."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function = function
        self._options = options

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if not (stored := self.load(self.entry_name(sig, target_context.codegen()))):
            return None
        rtsys.initialize(target_context)  # all that machine code needs: the compiler's tables take 0.3 s to load
        compiled = compiler.CompileResult._rebuild(target_context, *stored)
        is_same = tuple(compiled.signature.args) == tuple(sigutils.normalize_signature(sig)[0])
        return compiled if is_same else None  # else other types, of the same description

    def save_overload(self, sig: Any, cres: Any) -> None:
        self.store(self.entry_name(sig, cres.codegen), cres.library, cres._reduce())

    def load(self, name: str) -> Any:
        """What `store` was given, or None."""
        if (content := read_entry(_FOLDER, name)) is None:
            return None
        try:
            stored = pickle.loads(content)
        except (ImportError, AttributeError) as error:  # it names a class that has since moved
            logging.getLogger(__name__).warning("the cached kernel %s is out of date (%s): rebuilding it", name, error)
            return None
        _trace("loaded from", name)
        return stored

    def store(self, name: str, library: Any, content: Any) -> None:
        if library.has_dynamic_globals:  # addresses in this process
            logging.getLogger(__name__).warning("%s reads a large global array and is not cached", self._function)
            return
        write_entry(_FOLDER, name, serialize.dumps(content))
        evict_versions(_FOLDER, name.rpartition("-")[0])
        _trace("saved to", name)

    def entry_name(self, sig: Any, codegen: Any) -> str:
        tool_chain = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__)
        settings = [getattr(_config, name) for name in _SETTINGS]
        arguments = [_type_text(argument) for argument in sigutils.normalize_signature(sig)[0]]
        options = _Fingerprint(self._function.__module__).text(self._options)
        code = [_hash_and_callees(function)[0] for function in call_tree(self._function)]
        use = self._function.__module__, settings, codegen.magic_tuple(), options, arguments
        return f"{self._function.__name__}-{_digest(use)[:12]}-{_digest((use, tool_chain, _COMPILER, code))[:32]}"


def _digest(key: Any) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()


def _trace(event: str, name: str) -> None:
    if _config.DEBUG_CACHE:  # NUMBA_DEBUG_CACHE
        print(f"[cache] data {event} {cache_root() / _FOLDER / name}")


def _type_text(kind: Any) -> str:
    """A numba type in full: its own name leaves out a named tuple's module and fields."""
    if isinstance(kind, types.FunctionType):
        return f"{kind}{[_type_text(argument) for argument in kind.signature.args]}"
    if isinstance(kind, types.BaseTuple | Reference):
        named, members = getattr(kind, "instance_class", None), getattr(kind, "types", ())
        return f"{named and (named, named._fields)}{[_type_text(member) for member in members]}"
    return str(kind)


def call_tree(function: Any) -> list[Any]:
    """A function, then those of all the kernels that it calls, however indirectly."""
    found: dict[Any, None] = {}
    waiting = [function]
    while waiting:
        if (function := waiting.pop()) not in found:
            found[function] = None
            waiting += _hash_and_callees(function)[1]
    return list(found)


@cache
def _hash_and_callees(function: Any) -> tuple[str, list[Any]]:
    names = sorted(set(_names(function.__code__)))
    fingerprint = _Fingerprint(function.__module__, tuple(names))
    read = (
        function.__module__,
        function.__qualname__,
        _without_docstring(function),
        function.__defaults__,
        function.__kwdefaults__,
        tuple(cell.cell_contents for cell in function.__closure__ or ()),
        {name: function.__globals__[name] for name in names if name in function.__globals__},
    )
    return hashlib.sha256(fingerprint.text(read).encode()).hexdigest(), fingerprint.callees


def _names(code: CodeType) -> Iterator[str]:
    """Every global and attribute that the code names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _without_docstring(function: Any) -> CodeType:
    code = function.__code__
    documented = function.__doc__ is not None and code.co_consts[0] == function.__doc__
    return code.replace(co_consts=("", *code.co_consts[1:])) if documented else code


class _Fingerprint:
    """Values that a kernel of `module` reads, as text that is the same in every process."""

    def __init__(self, module: str, attributes: tuple[str, ...] = ()) -> None:
        self.callees: list[Any] = []  # the Python functions of the kernels that were met
        self._module = module
        self._attributes = attributes  # all that the kernel may look up in a module
        self._modules_seen: set[ModuleType] = set()

    def text(self, value: Any) -> str:
        if value is None or isinstance(value, bool | int | float | complex | str | bytes | enum.Enum | np.dtype):
            return f"{type(value).__name__} {value!r}"
        if isinstance(value, np.ndarray | np.generic):
            return f"{value.dtype}{value.shape}{value.strides}{value.tobytes().hex()}"
        if isinstance(value, tuple):
            return f"{type(value)}{getattr(value, '_fields', '')}({','.join(map(self.text, value))})"
        if isinstance(value, set | frozenset):
            return str(sorted(map(self.text, value)))
        if isinstance(value, dict):
            return self.text(tuple(value.items()))
        if isinstance(value, CodeType):
            shape = (value.co_argcount, value.co_kwonlyargcount, getattr(value, "co_exceptiontable", b""))
            return self.text((value.co_code, value.co_consts, value.co_names, value.co_varnames, shape))
        if isinstance(value, Dispatcher):
            self.callees.append(function := value.py_func)
            return self.text((function.__module__, function.__qualname__, value.targetoptions, value.locals))
        if isinstance(value, types.Type):
            return _type_text(value)
        if isinstance(value, ModuleType):
            return self._module_text(value)
        if isinstance(value, type) and issubclass(value, enum.Enum):
            return self.text((repr(value), dict(value.__members__)))
        if isinstance(value, type) and hasattr(value, "_field_defaults"):  # a named tuple
            return self.text((repr(value), vars(value).get("_fields"), value._field_defaults))
        return self._opaque_text(value)

    def _module_text(self, module: ModuleType) -> str:
        if not _is_ours(module.__name__) or module in self._modules_seen:
            return module.__name__
        self._modules_seen.add(module)
        members = {name: vars(module)[name] for name in self._attributes if name in vars(module)}
        return self.text((module.__name__, members))

    def _opaque_text(self, value: Any) -> str:
        """A library's function goes by its name. Anything else, such as an intrinsic, goes by its module's source."""
        origin, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
        if isinstance(value, np.ufunc) or (name and origin.partition(".")[0] in ("builtins", "math", "numpy")):
            return f"{origin}.{name}"
        return f"{name} {source_key(origin if _is_ours(origin) else self._module)}"


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "ep_planner"
