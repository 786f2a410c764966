import importlib
import subprocess
import sys

import pytest


@pytest.mark.parametrize("extra", ["river", "sklearn", "torch"])
def test_a_missing_framework_names_the_extra(extra, monkeypatch):
    for name in {extra} | {name for name in sys.modules if name.startswith(f"{extra}.")}:
        monkeypatch.setitem(sys.modules, name, None)
    for name in [name for name in sys.modules if name.startswith(f"leastaction.{extra}")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ModuleNotFoundError, match=rf"pip install 'leastaction\[{extra}\]'"):
        importlib.import_module(f"leastaction.{extra}")


def test_the_core_imports_no_framework():
    code = "from leastaction import *; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"leastaction.models.regressor" in loaded.split()
    assert not {b"distributed", b"river", b"sklearn", b"torch"} & set(loaded.split())
