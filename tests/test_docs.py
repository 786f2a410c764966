"""The manual's examples run as printed, its links lead somewhere, and it leaves no name out."""

import inspect
import re
import runpy
import shlex
import sys
from collections.abc import Mapping
from importlib import import_module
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
REFERENCES = runpy.run_path(str(ROOT / "docs/references.py"))
GENERATOR = "examples/simulate_sensor.py"


def blocks(page, language):
    text = page.read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(page):
    """The page's runs of the command on the simulated file. tests/serve has those of `serve`."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    runs = [shlex.split(line, comments=True) for line in lines if line.startswith("leastaction ")]
    runs = [words for words in runs if words[1] != "serve"]
    return [words[1:] for words in runs if {"sensor.csv", "sensor.npz", "told.npz"} & set(words)]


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


def generated(name):
    return "\n\n".join(REFERENCES[name](None))


def test_the_generated_reference_explains_every_option_of_every_subcommand():
    _, *sections = re.split(r"^## ", generated("command_reference"), flags=re.MULTILINE)
    root = get_command(app)
    assert "learn" in root.commands
    for (name, command), section in zip(root.commands.items(), sections, strict=True):
        # What stands in brackets, such as a default, is no explanation.
        explained = re.findall(r"^`(.+)`\n: (?!\\\[)\S", section, re.MULTILINE)
        assert options(command) - flags(" ".join(explained)) == set(), name
    assert options(root) - flags(" ".join(page.read_text("utf-8") for page in PAGES)) == set()


def options(command):
    return flags(" ".join(flag for p in command.params for flag in [*p.opts, *p.secondary_opts]))


def public_names():
    for module in (import_module(f"leastaction{suffix}") for suffix in REFERENCES["MODULES"]):
        yield from ((module, name, getattr(module, name)) for name in module.__all__)


def members(kind):
    everything = inspect.getmembers(kind)
    return {name: x for name, x in everything if name[0] != "_" and not hasattr(Mapping, name)}


MODELS = la.Regressor, la.Classifier, la.Learner, la.Fleet
LAWS = la.Constrained, la.Gradient, la.Dissipative, la.Riccati, la.Green


def test_the_overview_shows_every_public_name():
    code = " ".join(re.findall(r"`([^`]+)`", prose(ROOT / "docs/api.md")))
    expected = {name for _, name, _ in public_names()}
    expected |= {name for kind in (*MODELS, *LAWS, la.Network) for name in members(kind)}
    assert {"Regressor", "Squared", "step"} <= expected
    assert expected - set(re.findall(r"\w+", code)) == set()


def test_the_generated_reference_has_every_public_name_and_signature():
    """Sphinx writes each signature from the code, but leaves out a member with no docstring."""
    reference = generated("python_reference")
    for module, name, each in public_names():
        assert each.__doc__, name
        if callable(each):
            kind, more = ("class", "   :members:") if inspect.isclass(each) else ("function", "")
            assert f".. auto{kind}:: {module.__name__}.{name}\n{more}" in reference
    for kind in *MODELS, *LAWS, la.Network:
        for name, member in members(kind).items():
            assert callable(member) or isinstance(member, property), (kind, name)
            assert inspect.getdoc(member), (kind, name)


@pytest.mark.parametrize("kind", [*MODELS, *LAWS], ids=lambda kind: kind.__name__)
def test_a_docstring_explains_every_argument_of_its_class(kind):
    arguments = inspect.signature(kind).parameters
    assert [x for x in arguments if not re.search(f"`{x}`| {x}:", kind.__doc__)] == []
