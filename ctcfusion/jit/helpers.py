"""How functions that only compiled code calls are compiled.

Numba optimises each function together with all that it calls, and makes machine code of it. In a search ten calls
deep, that is the same work ten times over. A helper here stays as LLVM's intermediate code until a kernel links it.

Numba also compiles a function again for each set of options that its callers have, and hands `forceinline` down to it.
So every helper has that option, and one that LLVM should judge for itself loses the mark afterwards.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _UnoptimisedLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _UnmarkedLibrary(_UnoptimisedLibrary):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            function.attributes.discard("alwaysinline")
        super().add_ir_module(module)


class InlineCompiler(Compiler):
    library_class = _UnoptimisedLibrary

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.flags.no_compile = True
        state.library = self.library_class(state.targetctx.codegen(), function.__name__)
        result = super().compile_extra(function)
        # Numba finds a function's code by its entry point, which must be a built-in method. This one is never called.
        entry_point = object().__dir__
        state.targetctx.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point)


class CallCompiler(InlineCompiler):
    library_class = _UnmarkedLibrary
