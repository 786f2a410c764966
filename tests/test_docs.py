"""The examples in the README and the docs run as printed."""

import inspect
import re
import runpy
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# test_tutorials.py runs the two tutorials, and checks what they print.
GUIDES = [page for page in PAGES if page.stem not in ("engineers", "researchers")]
GENERATOR = "examples/simulate_sensor.py"


def blocks(page, language):
    text = page.read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(page):
    """The page's runs of the command on the simulated file. tests/serve has those of `serve`."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    runs = [shlex.split(line, comments=True) for line in lines if line.startswith("leastaction ")]
    runs = [words for words in runs if words[1] != "serve"]
    return [words[1:] for words in runs if {"sensor.csv", "sensor.npz"} & set(words)]


@pytest.mark.parametrize("page", [p for p in GUIDES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for position, block in enumerate(blocks(page, "python"), 1):
        exec(compile(block, f"{page.name}, example {position}", "exec"), namespace)


@pytest.mark.parametrize("page", [p for p in GUIDES if commands(p)], ids=lambda p: p.name)
def test_commands_run_in_turn_and_beat_the_baselines(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [GENERATOR, "sensor.csv"])
    runpy.run_path(str(ROOT / GENERATOR), run_name="__main__")
    for words in commands(page):
        result = CliRunner().invoke(app, words)
        assert result.exit_code == 0, (words, result.output)
        assert "WORSE" not in result.stdout, words


def test_the_readme_has_examples_of_both_kinds():
    assert blocks(PAGES[0], "python")
    assert commands(PAGES[0])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([^)]+))?\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\(([\w-]+\.md)\)", prose(ROOT / "docs/index.md"))
    assert sorted([*listed, "index.md"]) == sorted(page.name for page in PAGES[1:])


def flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def test_the_manual_has_every_option_of_the_command():
    root = get_command(app)
    everything = root, *root.commands.values()
    options = flags(" ".join(name for c in everything for p in c.params for name in p.opts))
    assert "--target" in options
    assert options - flags(" ".join(page.read_text("utf-8") for page in PAGES)) == set()


def signature(function):
    whole = inspect.signature(function)
    plain = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    return str(inspect.Signature(plain))


def test_the_reference_has_every_public_name_and_signature():
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    models = la.Regressor, la.Classifier, la.Learner, la.Fleet
    laws = la.Constrained, la.Gradient, la.Dissipative, la.Riccati, la.Green
    expected = [*la.__all__, *la.potentials.__all__, *la.signals.__all__]
    expected += [each.__name__ + signature(each) for each in (*models, *laws, la.load)]
    for kind in (*models, *laws, la.Network):
        for name, member in inspect.getmembers(kind):
            if not name.startswith("_") and not hasattr(Mapping, name):
                expected.append(name + (signature(member) if callable(member) else ""))
    assert [text for text in expected if not re.search(f"[`.]{re.escape(text)}", reference)] == []
