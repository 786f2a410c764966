"""The two ways to compile a function: as a kernel, or as an entry that Python calls."""

import gc
import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

from leastaction.native import sources
from leastaction.native.linking import EntryCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, and counts no references. There is no
# fast-math: NaN marks a missing value, and a resumed run must repeat every bit.
OPTIONS = {"_nrt": False, "error_model": "numpy", "pipeline_class": KernelCompiler}
OPTIONS["no_cfunc_wrapper"] = True  # no kernel is called from C

_PACKAGE = Path(__file__).parent.parent


def kernel(function: Function) -> Function:
    """Let compiled code call this function or method. It is compiled when first needed."""
    register_jitable(**OPTIONS)(function)
    function.is_kernel = True  # type: ignore[attr-defined]
    return function


def inline(function: Function) -> Function:
    """A kernel so small that a call would cost more than its work."""
    register_jitable(**OPTIONS, forceinline=True)(function)
    return function


class _Cache(FunctionCache):  # type: ignore[misc]
    """A file for each signature, as processes that share an index can mix up its entries."""

    def __init__(self, function: Callable[..., Any], signature: tuple[Any, ...]) -> None:
        super().__init__(function)
        tag = hashlib.sha256(str(signature).encode()).hexdigest()[:16]
        name = f"{self._impl.filename_base}-{tag}"
        # Numba stamps a cache with the entry's own file alone, and so misses an edited callee.
        stamp = self._impl.locator.get_source_stamp(), sources.digest(_PACKAGE)
        self._cache_file = IndexDataCacheFile(self._cache_path, name, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import all that it can compile, which is a third of a warm start."""
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # noqa: BLE001  # a damaged or outdated pickle may raise anything
            with suppress(OSError):
                self._cache_file.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next start's time
            super().save_overload(sig, data)


@contextmanager
def _in_haste(typing: Any) -> Iterator[None]:
    """While Numba holds its lock: collect no garbage, and type each kind of call only once.

    A compilation keeps millions of objects, which the collector would go through again and again.
    """
    resolve, collecting, found = typing.resolve_function_type, gc.isenabled(), dict[Any, Any]()

    def remembering(function: Any, kinds: Any, keywords: Any) -> Any:
        if isinstance(function, str):  # a step such as static_getitem, which may be given a slice
            return resolve(function, kinds, keywords)
        key = function, tuple(kinds), tuple(dict(keywords).items())
        if found.get(key) is None:
            found[key] = resolve(function, kinds, keywords)
        return found[key]

    gc.disable()
    typing.resolve_function_type = remembering
    try:
        yield
    finally:
        typing.resolve_function_type = resolve
        if collecting:
            gc.enable()


class Entry:
    """A function that Python calls, compiled for each set of argument types and kept on disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled_for(*arguments)(*arguments)

    def compiled_for(self, *arguments: Any) -> Callable[..., Any]:
        """The machine code for arguments of these types. It checks no types when called."""
        signature = tuple(getattr(x, "_numba_type_", None) or numba.typeof(x) for x in arguments)
        if signature not in self._compiled:
            self._compiled[signature] = self._compile(signature)
        return self._compiled[signature]

    def _compile(self, signature: tuple[Any, ...]) -> Callable[..., Any]:
        options = OPTIONS | {"pipeline_class": EntryCompiler}
        dispatcher = numba.njit(nogil=True, **options)(self._function)
        try:
            dispatcher._cache = _Cache(self._function, signature)
            outlook = "later runs start at once"
        except RuntimeError:
            outlook = "so will every run, until NUMBA_CACHE_DIR names a writable folder"
        compile_anew = dispatcher._compiler.compile

        def announce(*arguments: Any) -> Any:
            logging.getLogger("leastaction").info(
                "compiling the kernels for this machine; %s", outlook
            )
            with _in_haste(dispatcher.typingctx):
                return compile_anew(*arguments)

        dispatcher._compiler.compile = announce
        dispatcher.compile(signature)
        compiled: Callable[..., Any] = dispatcher.get_overload(signature)
        return compiled
