import ast
from pathlib import Path

import pytest

import leastaction
from leastaction.native.sources import kernel_sources

PACKAGE = Path(leastaction.__file__).parent
COMPILER = "from leastaction.native.compiler import kernel\n"


def files_of(package):
    return {package.parent / (name.replace(".", "/") + ".py") for name in kernel_sources(package)}


@pytest.fixture
def found(tmp_path):
    """The kernel sources of a package with these files, less the compiler itself."""
    package = tmp_path / "leastaction"

    def found(files):
        for name, text in (files | {"native/compiler.py": ""}).items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            (package / name).write_text(text)
        paths = {path.relative_to(package).as_posix() for path in files_of(package)}
        return paths - {"native/compiler.py"}

    return found


def test_kernels_count_at_any_depth(found):
    files = dict.fromkeys(["top.py", "a/middle.py", "a/b/c/deep.py"], COMPILER)
    assert found(files) == set(files)


@pytest.mark.parametrize(
    "statement",
    [
        "from leastaction.a.limits import MOST",
        "from leastaction.a.limits import *",
        "from leastaction.a import limits as other",
        "from leastaction.a import (  # (sic)\n    user,\n    limits,\n)",
        "import os, leastaction.a.limits as limits",
        "from .limits import MOST",
        "from . import limits",
        "from ..a.limits import MOST",
        "if True:\n    from leastaction.a.limits import MOST",
    ],
)
def test_what_a_kernels_file_imports_counts_however_indirectly(statement, found):
    needed = {
        "a/user.py": COMPILER + statement,
        "a/limits.py": "from leastaction.b import MOST",
        "b/__init__.py": "import leastaction.a.limits\nMOST = 3",
    }
    assert found(needed | {"a/other.py": "", "a/__init__.py": ""}) == set(needed)


def test_a_file_that_only_uses_kernels_or_their_types_does_not_count(found):
    files = {
        "law.py": COMPILER,
        "native/state.py": "",
        "cli/app.py": "import leastaction.law\nfrom leastaction.native.state import Floats",
        "cli/notes.py": f"# {COMPILER}",
    }
    assert found(files) == {"law.py"}


def test_every_file_that_defines_a_kernel_or_a_state_is_covered():
    def compiles(node):
        marks = getattr(node, "decorator_list", []) + getattr(node, "bases", [])
        return {"kernel", "inline", "Entry", "State", "Motion"} & set(map(ast.unparse, marks))

    trees = {path: ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
    del trees[
        PACKAGE / "torch" / "motions.py"
    ]  # its Motion is another class, which is not compiled
    defining = {path for path, tree in trees.items() if any(map(compiles, ast.walk(tree)))}
    assert PACKAGE / "laws" / "gradient.py" in defining
    assert defining | set(PACKAGE.glob("native/[!_]*.py")) <= files_of(PACKAGE)


def test_editing_the_rooms_above_the_models_compiles_nothing():
    packages = {path.relative_to(PACKAGE).parts[0] for path in files_of(PACKAGE)}
    assert not packages & {"cli", "fleet", "papers", "report", "runs", "tables"}
