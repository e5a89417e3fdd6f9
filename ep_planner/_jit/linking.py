"""How one kernel calls another: the callee stays LLVM bitcode, and is optimised only as part of its caller.

Numba would give every callee a Python wrapper and machine code of its own, and would optimise it again at each level
of calls above it. That was most of the time to compile.
"""

from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba.core import compiler, config, types, typing
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from ep_planner._jit.kernel_cache import KernelCache
from ep_planner._jit.progress import COMPILING
from ep_planner._jit.references import mark_read_only

_config: Any = config
_NumbaLibrary: Any = JITCodeLibrary  # numba's stubs lack what these classes override
_Dispatcher: Any = CPUDispatcher


class _Library(_NumbaLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Numba would build a pass manager for each function, even for one that is only declared."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_aggressive_dce_pass()  # or else each callee's address in this process would stay in the code
        passes.run(module, _pass_builder(self._codegen))


def _pass_builder(codegen: Any) -> Any:
    """The loops of kernels are short, or are written in lanes, so unrolling them would only cost time."""
    options = llvm.create_pipeline_tuning_options(speed_level=min(int(_config.OPT), 2))
    options.loop_vectorization, options.slp_vectorization, options.loop_unrolling = True, False, False
    return llvm.create_pass_builder(codegen._tm, options)


class _Bitcode(_Library):
    """A callee, and all that it calls. It is linked into others, and never run."""

    def add_ir_module(self, ir_module: Any) -> None:
        mark_read_only(ir_module, self._codegen.target_data)
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _MachineCode(_Library):
    """A kernel that Python calls. Its callees become private, so that LLVM may specialise them."""

    def add_ir_module(self, ir_module: Any) -> None:
        mark_read_only(ir_module, self._codegen.target_data)
        self._own = getattr(self, "_own", set()) | set(ir_module.globals)
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        for symbol in (*self._final_module.functions, *self._final_module.global_variables):
            is_callee = symbol.name.startswith(_CALLEE) or symbol.name not in self._own
            if is_callee and not symbol.is_declaration and not symbol.name.startswith("llvm."):
                symbol.linkage = "internal"
        builder = _pass_builder(self._codegen)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """Nothing links to it, so the cache need keep no more of its bitcode than the names of its entry points."""
        functions = (function for function in self._final_module.functions if not function.is_declaration)
        names = (function.name for function in functions if function.linkage.name != "internal")
        return llvm.parse_assembly("\n".join(f'define void @"{name}"() {{ ret void }}' for name in names))


class LinkingCompiler(compiler.Compiler):
    def __init__(self, typing_context: Any, target_context: Any, library: Any, *arguments: Any) -> None:
        if library is None:
            library = _MachineCode(target_context.codegen(), "kernel")
            library.enable_object_caching()
        super().__init__(typing_context, target_context, library, *arguments)


_CALLEE = "callee."


class _Callee(NamedTuple):
    signature: Any
    descriptor: Any  # numba's, of the function's symbol and types


class Kernel(_Dispatcher):
    """A dispatcher that compiles machine code for calls from Python, and bitcode for calls from other kernels."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, locals={}, targetoptions=options, pipeline_class=LinkingCompiler)
        self._cache = KernelCache(function, options)
        self._callees: dict[tuple[Any, ...], _Callee] = {}

    def compile(self, sig: Any) -> Any:
        with COMPILING.waiting_for(self.py_func):
            return super().compile(sig)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Constants are passed as plain numbers, or else each would compile the callee anew."""
        parameters, args = self._compiler.fold_argument_types([types.unliteral(arg) for arg in args], kws)
        if (args := tuple(args)) not in self._callees:
            self._callees[args] = self._callee(args)
        name = self.py_func.__name__
        return typing.make_concrete_template(name, name, [self._callees[args].signature]), parameters, args, {}

    def get_overload(self, sig: Any) -> Any:
        """The key under which numba finds how to lower a call."""
        return self._callees[tuple(sig)].descriptor

    @global_compiler_lock
    def _callee(self, args: tuple[Any, ...]) -> _Callee:
        codegen = self.targetctx.codegen()
        name, library = self._cache.entry_name(args, codegen), _Bitcode(codegen, self.py_func.__name__)
        if stored := self._cache.load(_CALLEE + name):
            signature, descriptor, bitcode = stored
            library._final_module, library._finalized = llvm.parse_bitcode(bitcode), True
        else:
            signature, descriptor = self._compile_callee(args, library, _CALLEE + name)
            self._cache.store(_CALLEE + name, library, (signature, descriptor, library._final_module.as_bitcode()))
            COMPILING.compiled(self.py_func)
        self.targetctx.insert_user_function(descriptor, descriptor, [library])
        return _Callee(signature, descriptor)

    def _compile_callee(self, args: tuple[Any, ...], library: Any, symbol: str) -> tuple[Any, Any]:
        """Its symbol is the same in every process, so that a caller holds one copy, and has the same code in each."""
        flags: Any = compiler.Flags()
        self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
        flags.no_compile = flags.no_cpython_wrapper = True
        contexts = self.typingctx, self.targetctx
        compiled = compiler.compile_extra(*contexts, self.py_func, args, None, flags, {}, library, LinkingCompiler)
        library.finalize()
        descriptor = compiled.fndesc
        library.get_function(descriptor.mangled_name).name = descriptor.mangled_name = symbol
        descriptor.typemap = descriptor.calltypes = None  # they cannot be pickled
        return compiled.signature, descriptor
