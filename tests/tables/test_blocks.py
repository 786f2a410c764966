"""A file that Arrow parses reads exactly as one that is split line by line, as a pipe is."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leastaction.errors import InputError
from leastaction.tables.account import notes
from leastaction.tables.formats import reader
from leastaction.tables.formats import text as lines_of_text

NAMES = ["t", *"abcdefghi", "kind", "y"]
ODD_CELLS = "", "NA", " 1", "+2", "-999", "Bad", "<4", "1_0", "0x10", "1e200", "inf", '"7"', "1.2.3"
ODD_LINES = "", ";" * 11, ";".join(NAMES), "\0" * 9, ";".join("1" * 13)


def outcome(read, text, **options):
    try:
        table = read(text, na=["-999"], **options)
    except InputError as error:
        return str(error), []
    return (table.good, notes(table.feed), table.reading), [table.t, table.X, table.Y]


def by_lines(read, text, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines_of_text, "parsed_columns", lambda *_: [])
        return outcome(read, text, **options)


def check_alike(found, expected):
    assert found[0] == expected[0]
    for ours, theirs in zip(found[1], expected[1], strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize(
    "cell",
    ['"p,q"', '"p""q"', '""', '"p\nq"', '"p"q', 'p"q', ' "p,q"', '"p" ', '"p', '"p""', "\udcff"],
)
def test_quotes_mean_the_same_both_ways(read, cell, skip):
    rows = [f'{i},{i}.5,{cell if i == 7 else "r"},"{i}"\n' for i in range(12)]
    text = "".join(["t,a,kind,y\n", *rows]).encode(errors="surrogateescape")
    options = {"skip_bad_rows": skip, "encoding": "utf-8"}
    check_alike(outcome(read, text, **options), by_lines(read, text, **options))


@pytest.mark.parametrize("cell", ["nan(1)", "-nan(ind)"])
def test_what_only_arrow_takes_for_a_number_is_read_in_the_usual_way(read, cell):
    rows = [[str(i)] * 10 + ["p", str(i)] for i in range(20)]
    rows[15][3] = cell
    text = "".join(",".join(row) + "\n" for row in [NAMES, *rows])
    expected = outcome(read, text)
    assert by_lines(read, text)[0] == expected[0]


@pytest.mark.parametrize("seed", range(12))
def test_both_ways_agree(read, monkeypatch, seed):
    rng, mark = random.Random(seed), ".,"[seed % 2]
    numbers = np.random.default_rng(seed).normal(size=(40, 9)) * 10.0 ** (seed - 6)
    rows = [[str(i), *map(repr, x), "pq"[i % 2], str(i)] for i, x in enumerate(numbers.tolist())]
    for cell in ODD_CELLS[seed], ODD_CELLS[-1 - seed]:
        rng.choice(rows[10:])[rng.randint(1, 9)] = cell
    lines = [";".join(row).replace(".", mark) for row in rows]
    lines.insert(rng.randint(10, 39), ODD_LINES[seed % 5])
    text = "\n".join(["Title", ";".join(NAMES), *lines]) + "\n" * (seed % 3)
    monkeypatch.setattr(reader, "CHUNK_CELLS", min(reader.CHUNK_CELLS, 36))
    expected = by_lines(read, text, skip_bad_rows=seed % 6 > 0)

    done, parsed = [], lines_of_text.parsed_columns
    monkeypatch.setattr(
        lines_of_text, "parsed_columns", lambda *x: done.append(parsed(*x)) or done[-1]
    )
    check_alike(outcome(read, text, skip_bad_rows=seed % 6 > 0), expected)
    assert any(done)
