"""A model file has one writer at a time."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest

from leastaction.errors import InputError
from leastaction.runs.saving.lock import locked

fcntl = pytest.importorskip("fcntl")

HOLDER = """
import pathlib, sys
from leastaction.runs.saving.lock import locked
with locked(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    sys.stdin.read()
"""


def is_free(path):
    try:
        with locked(path):
            return True
    except InputError as error:
        if "another run is writing this model" not in str(error):
            raise
        return False


@pytest.mark.parametrize("name", ["m.npz", "é" * 127])
def test_a_second_writer_is_refused_under_any_name_and_nothing_is_left(tmp_path, name):
    (tmp_path / "link").symlink_to(name)
    with locked(tmp_path / name):
        assert not is_free(tmp_path / name)
        assert not is_free(tmp_path / "link")
        assert is_free(tmp_path / "other.npz")
    assert is_free(tmp_path / name)
    assert list(tmp_path.iterdir()) == [tmp_path / "link"]


def test_a_kill_does_not_leave_it_held(tmp_path):
    line = [sys.executable, "-c", HOLDER, tmp_path / "m.npz"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        assert not is_free(tmp_path / "m.npz")
        holder.kill()
    assert is_free(tmp_path / "m.npz")
    assert list(tmp_path.iterdir()) == []


def test_a_marker_that_its_holder_removes_meanwhile_is_not_trusted(tmp_path, monkeypatch):
    flock = fcntl.flock

    def late(*arguments):
        monkeypatch.undo()
        (tmp_path / ".m.npz.lock").unlink()
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", late)
    with locked(tmp_path / "m.npz"):
        assert not is_free(tmp_path / "m.npz")


def test_a_file_system_without_locks_gets_a_warning(tmp_path, monkeypatch, caplog):
    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert is_free(tmp_path / "m.npz")
    assert "cannot be locked (No locks available)" in caplog.text


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot write here"):
        is_free(Path(tmp_path, "absent", "m.npz"))
