import ctypes
import errno
import logging
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile
from numba.core.errors import NumbaError

from leastaction import native
from leastaction.native import algebra
from leastaction.native.compiler import Entry

_holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))


@pytest.fixture
def load(tmp_path, monkeypatch, caplog):
    """Gives a new entry that adds a number, from one file whose cache lies beside it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    caplog.set_level(logging.INFO, "leastaction")

    def load(number):
        path = tmp_path / "adding.py"
        path.write_text(f"def add(x):\n    return x + {number}\n")
        return Entry(runpy.run_path(str(path), run_name=__name__)["add"])

    return load


def test_an_entry_releases_the_gil():
    @Entry
    def call(function):
        return function()

    assert ctypes.pythonapi.PyGILState_Check() == 1
    assert call(_holds_gil) == 0


def test_a_kernel_that_is_too_large_to_inline_can_be_called():
    @Entry
    def solved(right, matrix):
        algebra.solve(right, matrix)

    right = np.array([3.0, 4.0])
    solved(right, np.array([[0.0, 1.0], [2.0, 0.0]]))
    assert right.tolist() == [2.0, 3.0]


def test_a_kernel_cannot_allocate():
    @Entry
    def allocate(n):
        return np.empty(n).size

    with pytest.raises(NumbaError, match=r"Only accept returning of array passed|NRT"):
        allocate(3)


def test_division_by_zero_and_nan_follow_numpy():
    @Entry
    def divide(a, b):
        return a / b, np.isnan(a / b)

    assert divide(1.0, 0.0) == (np.inf, False)
    assert divide(0.0, 0.0)[1]


def test_each_signature_is_compiled_once_until_the_entrys_own_file_changes(load, caplog):
    for add in load(1), load(1):
        assert [repr(add(x)) for x in (1, 1.0, 2)] == ["2", "2.0", "3"]
    assert caplog.text.count("later runs start at once") == 2
    assert load(20)(1) == 21


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [b"", b"junk", b"cgone_module\nGone\n."])
def test_a_cache_that_cannot_be_read_is_made_again(load, tmp_path, caplog, suffix, damage):
    add = load(1)
    add(1)
    (path,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    path.write_bytes(damage)
    assert [Entry(add._function)(1), Entry(add._function)(1)] == [2, 2]
    assert caplog.text.count("compiling") == 2


def test_with_no_writable_folder_it_compiles_and_says_what_to_set(
    load, tmp_path, monkeypatch, caplog
):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops root too, as permissions would not
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(blocked))
    assert load(1)(1) == 2
    assert "NUMBA_CACHE_DIR" in caplog.text


def test_a_full_disk_costs_only_another_compilation(load, monkeypatch, caplog):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", refuse)
    assert [load(1)(1), load(1)(1)] == [2, 2]
    assert caplog.text.count("compiling") == 2


def test_a_later_process_compiles_only_if_what_a_kernel_depends_on_has_changed(tmp_path):
    package = tmp_path / "leastaction"
    shutil.copytree(
        Path(native.__file__).parent, package / "native", ignore=shutil.ignore_patterns("__py*")
    )
    (package / "room" / "corner").mkdir(parents=True)
    callee = (
        "from leastaction.constants import GAIN\n"
        "from leastaction.native.compiler import kernel\n"
        "@kernel\n"
        "def callee(x): return GAIN * x"
    )
    entry = (
        "from leastaction.native.compiler import Entry\n"
        "from leastaction.room.corner.callee import callee\n"
        "@Entry\n"
        "def entry(x): return callee(x)"
    )
    script = (
        "import logging; logging.basicConfig(level='INFO')\n"
        "from leastaction.room.entry import entry; print(entry(10))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path)}

    def run_after(edits):
        """The result, and whether it had to be compiled."""
        for name, text in edits.items():
            (package / name).write_text(text)
        command = [sys.executable, "-B", "-c", script]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return int(done.stdout), "compiling" in done.stderr

    files = {"__init__.py": "", "constants.py": "GAIN = 2", "room/entry.py": entry}
    assert run_after(files | {"room/corner/callee.py": callee}) == (20, True)
    assert run_after({"room/corner/callee.py": callee + " + 1"}) == (21, True)
    assert run_after({"constants.py": "GAIN = 3"}) == (31, True)
    assert run_after({"room/plain.py": "from leastaction.native.state import Floats"}) == (
        31,
        False,
    )
