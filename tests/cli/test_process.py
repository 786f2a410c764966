"""The command as a process: what it imports, and what it says beside its summary."""

import io
import logging
import subprocess
import sys

import pytest

from leastaction.cli.messages import notices, progress_bar


def run(*words):
    """The output, the messages and the packages imported."""
    command = [sys.executable, "-X", "importtime", "-m", "leastaction", *words]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    lines = result.stderr.splitlines()
    imports = [line for line in lines if line.startswith("import time:")]
    packages = {line.split("|")[-1].strip().split(".")[0] for line in imports}
    return result.stdout, [line for line in lines if line not in imports], packages


@pytest.mark.parametrize("words", [["--help"], ["learn", "--help"], ["--version"]])
def test_help_imports_no_numerics(words):
    output, _, packages = run(*words)
    assert "leastaction" in output
    assert "typer" in packages
    assert not packages & {"numba", "numpy", "scipy"}


def test_a_warm_run_off_a_terminal_says_nothing_and_does_not_import_rich(learn, table):
    first = learn(table, "--target y")
    output, messages, packages = run("learn", "in.csv", "--target", "y")
    assert output == first.stdout
    assert messages == []
    assert not packages & {"rich", "matplotlib"}


def test_the_librarys_notices_go_to_standard_error(capsys):
    with notices():
        logging.getLogger("leastaction").info("compiling")
    logging.getLogger("leastaction").info("after the run")
    assert capsys.readouterr() == ("", "leastaction: compiling\n")


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    terminal = Terminal()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal)
    with progress_bar() as show:
        show(0.42)
    assert "42%" in terminal.getvalue()
