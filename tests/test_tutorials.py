"""Both tutorials run as printed, and print what they show."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

from benchmarks.service.served import Served
from leastaction.cli.app import app

ROOT = Path(__file__).parent.parent
NUMBER = r"[-+]?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def steps(name, language):
    """Each block of code, with the output that the page shows before the next."""
    text = (ROOT / "docs" / name).read_text("utf-8")
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert {kind for kind, _ in blocks} == {language, "text"}
    for (kind, code), (following, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if kind == language:
            yield code, shown if following == "text" else ""


def parts(line):
    numbers = [float(number.replace(",", "")) for number in re.findall(NUMBER, line)]
    return re.sub(NUMBER, "#", line).split(), numbers


def check(shown, printed, slack):
    """The lines that are shown were printed in that order, but for other processors' rounding."""
    lines = map(parts, printed.splitlines())
    for line in filter(None, shown.splitlines()):
        words, numbers = parts(line)
        assert (words, pytest.approx(numbers, rel=0.1, abs=slack)) in lines, (line, printed)


def test_the_researchers_tutorial(capsys):
    namespace = {}
    for code, shown in steps("researchers.md", "python"):
        exec(compile(code, "researchers.md", "exec"), namespace)
        check(shown, capsys.readouterr().out, slack=1e-4)
    pyplot.close("all")
    assert {path.name for path in Path().glob("*.png")} == {"xor.png", "constraint.png"}


def shell(code, port):
    code = code.replace("localhost:8000", f"localhost:{port}")
    code = re.sub(r"\bpython\b", lambda _: shlex.quote(sys.executable), code)
    line = ["bash", "-e", "-o", "pipefail", "-c", code]
    direct = os.environ | {"no_proxy": "localhost"}
    return subprocess.run(line, env=direct, check=True, capture_output=True, text=True).stdout


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("bash")), reason="needs curl, Bash")
def test_the_engineers_tutorial():
    shutil.copytree(ROOT / "examples", "examples")
    served = None
    with ExitStack() as stack:
        for code, shown in steps("engineers.md", "sh"):
            program, *words = shlex.split(code.replace("\\\n", " "))
            if program != "leastaction":
                printed = shell(code, served and served.port)
            elif words[0] == "serve":
                served = stack.enter_context(Served(["-m", program, *words], Path("log")))
                printed = ""
            else:
                if served:  # the page has the reader press Ctrl-C first
                    assert served.stop(signal.SIGINT) == 0
                result = CliRunner().invoke(app, words)
                assert result.exit_code == 0, result.output
                printed = result.stdout
            check(shown, printed, slack=0.1)
    left = {"dryer.npz", "dryer.npz.history", "dryer.npz.earlier"}  # the page says to delete these
    assert {path.name for path in Path().glob("dryer.npz*")} == left
    assert '"frozen"' in Path("answers.json").read_text("utf-8")
