"""An option is declared once, and its flag, its keyword and its memory follow."""

import re
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pytest
import typer
from typer.main import get_command
from typer.testing import CliRunner

from leastaction.cli.app import app
from leastaction.cli.options import with_declared_options
from leastaction.errors import InputError
from leastaction.options import Later, Period, declared, option, validated
from leastaction.runs.options import run
from leastaction.runs.options.settings import ModelOptions
from leastaction.runs.saving import memo, saved
from leastaction.tables.bookmark import Bookmark
from leastaction.tables.reading import Reading, duration


@dataclass(frozen=True)
class WithToy(Reading):
    toy: Period | None = option("2h", "A toy.", later=Later.REPEATS, meaning=duration)


def test_one_field_makes_a_flag_a_keyword_and_a_memory(monkeypatch):
    for module in run, memo, saved:
        monkeypatch.setattr(module, "Reading", WithToy)
    toy = typer.Typer(rich_markup_mode=None)

    @toy.command()
    @with_declared_options
    def learn(**given):
        print(validated(WithToy, given).toy)

    assert "A toy." in CliRunner().invoke(toy, ["--help"]).stdout
    assert CliRunner().invoke(toy, ["--toy", "2h"]).stdout == "2h\n"
    run.check_keywords("learn", ["toy"])
    first = validated(WithToy, {"toy": timedelta(hours=2)})
    kept = memo.Memo.read(memo.Memo(0, first, Bookmark(), None).plain()).reading
    model = saved.Saved(None, None, kept, Bookmark())
    assert model.continued(WithToy()).toy == model.continued(WithToy(toy="120min")).toy == "2h"
    with pytest.raises(InputError, match="made with --toy 2h, so it cannot go on with --toy 1h"):
        model.continued(WithToy(toy="1h"))


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("predict in.csv --model a.npz --model b.npz", "--model"),
        ("sweep in.csv --bounds 0,1 --bounds 0,2", "--bounds"),
        ("inspect m.npz --json --json", "--json"),
    ],
)
def test_every_subcommand_refuses_a_second_value(line, name):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == 2
    assert result.stderr == f"leastaction: error: {name} is given 2 times; give it once\n"
    assert len({type(each) for each in get_command(app).commands.values()}) == 1


def test_the_help_speaks_of_soft_sensors_and_puts_the_laws_options_last():
    assert "Soft sensors" in CliRunner().invoke(app, ["--help"]).stdout
    text = CliRunner().invoke(app, ["learn", "--help"]).stdout
    marks = "soft sensor", "--target COL", "of the plant:", "--derive", "--seed", "The laws' own"
    places = list(map(text.index, marks))
    assert places == sorted(places)
    last = re.findall(r"^  --([a-z-]+)", text[places[-1] :], re.MULTILINE)
    assert last == [x.replace("_", "-") for x, own in declared(ModelOptions).items() if own.laws]


def test_numpys_values_are_taken():
    given = {"seed": np.int64(3), "spacing": np.timedelta64(2, "m"), "hidden": np.array([4, 2])}
    found = validated(ModelOptions, given | {"law": "gradient", "friction": np.float32(2)})
    assert (found.seed, found.spacing, found.hidden, found.friction) == (3, 120, [4, 2], 2)


def test_python_may_give_a_parameter_for_each_weight():
    found = validated(ModelOptions, {"law": "riccati", "prior": np.array([1, 2.5]), "mass": "3"})
    assert found.parameters == {"mass": 3, "prior": [1, 2.5]}
