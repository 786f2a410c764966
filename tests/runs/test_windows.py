"""What Windows does, played on any system, and what a killed run leaves behind."""

import errno
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import leastaction as la
from leastaction import atomic
from leastaction.errors import InputError
from leastaction.runs.saving.checkpoints import Checkpoints, Stopped
from leastaction.runs.saving.lock import locked
from leastaction.tables.output import files

TABLE = pd.DataFrame({"time": range(30), "a": [1.0, 2.5, 4.0] * 10, "y": [2.0, 5.0, 8.5] * 10})
WRITER = """
import pathlib, sys
from leastaction.atomic import replacing
with replacing(pathlib.Path("other.csv"), "x"):
    print("writing", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(atomic, "_MOMENT", 0.0)


def names():
    return sorted(path.name for path in Path().iterdir())


def learn(rows):
    la.learn(TABLE[:rows], target="y", model="m.npz", predictions="out.csv")


def deny(monkeypatch, method, is_denied):
    real = getattr(Path, method)

    def denying(*arguments, **options):
        if is_denied(*arguments):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(*arguments, **options)

    monkeypatch.setattr(Path, method, denying)


@pytest.mark.parametrize("resumed", [False, True])
def test_a_file_that_is_open_in_excel_is_refused_at_the_start(monkeypatch, resumed):
    learn(10) if resumed else Path("out.csv").write_text("earlier")
    before = {name: Path(name).read_bytes() for name in names()}
    deny(monkeypatch, "open", lambda path, mode="r": path.name == "out.csv" and mode == "r+b")
    with pytest.raises(InputError, match=r"such as Excel.*close it, or give --predictions"):
        learn(30)
    assert {name: Path(name).read_bytes() for name in names()} == before


@pytest.mark.parametrize("resumed", [False, True])
def test_one_that_is_opened_during_the_run_is_waited_for(monkeypatch, caplog, resumed):
    if resumed:
        learn(10)
    deny(
        monkeypatch, "replace", lambda _, to: to.name == "out.csv" and "waiting" not in caplog.text
    )
    learn(30)
    assert "open in another program" in caplog.text
    assert len(pd.read_csv("out.csv")) == la.load("m.npz").counts["rows"] == 30
    assert names() == ["m.npz", "out.csv"]


def test_if_it_stays_open_the_answers_are_kept_and_the_run_can_be_repeated(monkeypatch):
    learn(10)
    with monkeypatch.context() as excel:
        excel.setattr(files, "_PATIENCE", 0.01)
        deny(excel, "replace", lambda _, to: to.name == "out.csv")
        with pytest.raises(PermissionError, match=r"is in out\.1\.csv"):
            learn(30)
    learn(30)
    assert Path("out.csv").read_text() == Path("out.1.csv").read_text()


def test_a_restart_removes_the_drafts_of_the_dead_and_no_others():
    Path("mine.part").touch()
    line = [sys.executable, "-c", WRITER]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline() == b"writing\n"
        before = names()
        Path(f".leastaction-{'0' * 32}.part").touch()
        with atomic.replacing(Path("new"), "x"):
            pass
        assert names() == [*before, "new"]
        writer.kill()
    with locked(Path("m.npz")):
        pass
    assert names() == ["mine.part", "new"]


def test_ctrl_break_stops_a_run_between_steps(monkeypatch):
    monkeypatch.setattr(signal, "SIGBREAK", signal.SIGURG, raising=False)
    saves = []
    checkpoints = Checkpoints(lambda: saves.append(1), None, False, True)
    with checkpoints.running(), pytest.raises(Stopped), checkpoints.step():
        signal.raise_signal(signal.SIGBREAK)
    assert saves == [1]


def test_the_zones_are_installed_with_the_package():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert "tzdata" in project["dependencies"]
