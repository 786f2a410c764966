"""The text of the two generated references. It needs no Sphinx, so the tests can read it too."""

import inspect
import re
from importlib import import_module

from typer.main import get_command

from leastaction.cli.app import app as command

# Their `__all__` lists are the public names.
MODULES = "", ".potentials", ".signals", ".symbolic", ".torch", ".sklearn", ".river", ".papers.xor"
# Users get these from public functions, and never make one.
RESULTS = "runs.api.Result", "runs.api.SweepResult", "models.statuses.Assessment"


def python_reference(_):
    for module in (import_module(f"leastaction{suffix}") for suffix in MODULES):
        yield f"## `{module.__name__}`"
        if module.__name__.count("."):
            yield f"```{{eval-rst}}\n.. automodule:: {module.__name__}\n```"
        for name in module.__all__:
            member, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(member):
                bases = [base for base in member.__mro__ if "leastaction" not in base.__module__]
                foreign = ", ".join(base.__name__ for base in bases)
                options = f"   :members:\n   :inherited-members: {foreign}"
                yield f"```{{eval-rst}}\n.. autoclass:: {path}\n{options}\n```"
            elif callable(member):
                yield f"```{{eval-rst}}\n.. autofunction:: {path}\n```"
    yield "## What calls return"
    for path in RESULTS:
        yield f"```{{eval-rst}}\n.. autoclass:: leastaction.{path}()\n   :members:\n```"


def command_reference(_):
    root = get_command(command)
    for name, each in root.commands.items():
        context = each.context_class(each, info_name=f"leastaction {name}")
        yield f"## `{name}`\n\n{inspect.cleandoc(each.help)}"
        yield f"```text\n{each.get_usage(context)}\n```"
        records = filter(None, (parameter.get_help_record(context) for parameter in each.params))
        yield from (f"`{flag}`\n: {escaped(meaning)}" for flag, meaning in records)


def escaped(text):
    """Plain text as Markdown, in which the options that it names are code."""
    return re.sub(r"--[a-z-]+", r"`\g<0>`", re.sub(r"[|*_<>\[\]$`\\]", r"\\\g<0>", text))
