"""Which source files compiled code depends on, so that editing one of them drops the cache."""

import hashlib
import re
from collections.abc import Container, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

# Every start reads the imports, and this finds them in a fraction of the time that `ast` takes.
_IMPORT = re.compile(r"\n *(?:from +([\w.]+) +)?import +(\([^)]*\)|.*)")


@cache
def digest(package: Path) -> str:
    """A hash of the package's kernel sources, with their names."""
    total = hashlib.sha256()
    for name, source in sorted(kernel_sources(package).items()):
        total.update(f"{name}\0{source}\0".encode())
    return total.hexdigest()


def kernel_sources(package: Path) -> dict[str, str]:
    """The modules that import the compiler and all that they import, with their text.

    Numba freezes a global's value into the code, so a module of plain constants counts too.
    """
    above = len(package.parent.parts)
    modules = {
        ".".join(path.parts[above:]).removesuffix(".py"): path.read_text("utf-8", "replace")
        for path in package.rglob("*.py")
        if path.is_file()
    }
    compiler = f"{package.name}.native.compiler"
    waiting = [
        name
        for name, source in modules.items()
        if "compiler" in source and compiler in _imported(name, source, modules)
    ]
    found: dict[str, str] = {}
    while waiting:
        name = waiting.pop()
        if name not in found:
            found[name] = modules[name]
            waiting.extend(_imported(name, modules[name], modules))
    return found


def _imported(importer: str, source: str, modules: Container[str]) -> Iterator[str]:
    """Those of the modules that a source imports. A package goes by its `__init__`."""
    for origin, names in _IMPORT.findall("\n" + re.sub("#.*", "", source)):
        base = resolve_name(origin, importer.rpartition(".")[0])
        for name in re.findall(r"(?:^|[(,])\s*([\w.*]+)", names):
            whole = f"{base}.{name}" if base else name
            for module in whole, f"{whole}.__init__", base, f"{base}.__init__":
                if module in modules:
                    yield module
                    break
