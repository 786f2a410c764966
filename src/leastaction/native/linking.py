"""Optimises a tree of kernels once, as a whole.

Left to itself, Numba optimises and assembles each function together with all that it calls, so a
kernel eight calls deep is compiled eight times. This module reaches into Numba's code libraries to
avoid that, and is the reason why the project caps Numba's version.
"""

from typing import Any

from llvmlite import binding as llvm
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Kernels have no `with`, closures or array expressions, and no references to count.
_NEEDLESS = {
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.InlineInlinables,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,
}
_MOST_INLINED = 40  # basic blocks


class _Piece(JITCodeLibrary):  # type: ignore[misc]
    """A kernel's code, which only ever runs as part of an entry. It holds none of its callees."""

    _linking_libraries: list[Any]

    def add_ir_module(self, module: Any) -> None:
        """LLVM would merge a large kernel into its only caller, and optimise it again each time."""
        for function in module.functions:
            if len(function.blocks) > _MOST_INLINED and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def finalize(self) -> None:
        self.callees, self._linking_libraries = self._linking_libraries, []
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # Numba writes to a global of each function that it compiles, so those must exist.
        names = (v.name for v in self._final_module.global_variables if "NumbaEnv" in v.name)
        stubs = "".join(f'@"{name}" = common global ptr null\n' for name in names)
        self._stubs = llvm.parse_assembly(stubs)
        self._codegen._add_module(self._stubs)
        self._codegen._engine.finalize_object()
        self._finalized = True


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    """An entry's code. Its hot loops are on explicit lanes, so LLVM need not enlarge the rest."""

    _linking_libraries: list[Any]

    def finalize(self) -> None:
        # The linker drops a function that nothing calls yet, so callers must come first.
        ordered: dict[Any, None] = {}
        _add_callees_first(self._linking_libraries, ordered)
        self._linking_libraries = list(reversed(ordered))
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "internal"
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


def _add_callees_first(libraries: list[Any], ordered: dict[Any, None]) -> None:
    for library in libraries:
        if library not in ordered:
            _add_callees_first(library.callees if isinstance(library, _Piece) else [], ordered)
            ordered[library] = None


class KernelCompiler(Compiler):  # type: ignore[misc]
    """Numba's pipeline, stopping at unoptimised LLVM code."""

    library = _Piece

    def define_pipelines(self) -> Any:
        """Numba's own passes, but for those that kernels do not need."""
        [pipeline] = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] not in _NEEDLESS]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        """Compile into this pipeline's kind of library."""
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class EntryCompiler(KernelCompiler):
    """Numba's pipeline, with one optimisation of everything linked in."""

    library = _Whole
