"""Optimises a tree of kernels once, as a whole.

Left to itself, Numba optimises and assembles each function together with all that it calls, so a
kernel eight calls deep is compiled eight times. This module reaches into Numba's code libraries to
avoid that, and is the reason why the project caps Numba's version.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from leastaction.native.lowering import ShortLowering

# Kernels have no `with`, closures, array expressions or tests of types, and no references to count.
_NEEDLESS = {
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.InlineInlinables,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,
    typed_passes.InlineOverloads,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
}
_MOST_INLINED = 40  # basic blocks
_BUNDLE = 20  # kernels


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
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "weak_odr"  # the linker keeps it, though nothing calls it yet

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Numba would give each function its Python surroundings, which no kernel uses."""
        return SimpleNamespace(set_env=lambda name, surroundings: None)


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    """An entry's code. Its hot loops are on explicit lanes, so LLVM need not enlarge the rest."""

    _linking_libraries: list[Any]

    def finalize(self) -> None:
        """A link takes time in proportion to all that is linked so far, so it goes by bundles."""
        ordered: dict[Any, None] = {}
        _add_callees_first(self._linking_libraries, ordered)
        pieces = [each._final_module for each in ordered if isinstance(each, _Piece)]
        for start in range(0, len(pieces), _BUNDLE):
            bundle = pieces[start].clone()
            for piece in pieces[start + 1 : start + _BUNDLE]:
                bundle.link_in(piece, preserve=True)
            self._final_module.link_in(bundle)
        # The linker drops one of Numba's own functions if nothing calls it yet.
        self._linking_libraries = [x for x in reversed(ordered) if not isinstance(x, _Piece)]
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage in (llvm.Linkage.linkonce_odr, llvm.Linkage.weak_odr):
                function.linkage = "internal"
        options = llvm.create_pipeline_tuning_options(speed_level=2)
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
        pipeline.passes = [
            (ShortLowering if kind is typed_passes.NativeLowering else kind, words)
            for kind, words in pipeline.passes
            if kind not in _NEEDLESS
        ]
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
