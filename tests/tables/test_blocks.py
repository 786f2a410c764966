"""A wide file whose numbers Arrow parses reads exactly as one that is read cell by cell."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leastaction.errors import InputError
from leastaction.tables.account import notes
from leastaction.tables.formats import blocks

NAMES = ["t", *"abcdefghi", "kind", "y"]
ODD_CELLS = "", "NA", " 1", "+2", "-999", "Bad", "<4", "1_0", "0x10", "1e200", "inf", '"7"', "1.2.3"
ODD_LINES = "", ";" * 11, ";".join(NAMES), "\0" * 9, ";".join("1" * 13)


def outcome(read, text, **options):
    try:
        table = read(text, na=["-999"], **options)
    except InputError as error:
        return str(error), []
    return (table.good, notes(table.feed), table.reading), [table.t, table.X, table.Y]


@pytest.mark.parametrize("cell", ["nan(1)", "-nan(ind)"])
def test_what_only_arrow_takes_for_a_number_is_read_in_the_usual_way(read, monkeypatch, cell):
    rows = [[str(i)] * 10 + ["p", str(i)] for i in range(20)]
    rows[15][3] = cell
    text = "".join(",".join(row) + "\n" for row in [NAMES, *rows])
    expected = outcome(read, text)
    monkeypatch.setattr(blocks, "FEWEST_BYTES", 0)
    monkeypatch.setattr(blocks, "FEWEST_COLUMNS", 8)
    assert outcome(read, text)[0] == expected[0]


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
    expected = outcome(read, text, skip_bad_rows=seed % 6 > 0)

    done, parsed = [], blocks.Blocks.parsed
    monkeypatch.setattr(blocks, "FEWEST_BYTES", 0)
    monkeypatch.setattr(blocks, "FEWEST_COLUMNS", 8)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 36)
    monkeypatch.setattr(blocks.Blocks, "parsed", lambda *x: done.append(parsed(*x)) or done[-1])
    found = outcome(read, text, skip_bad_rows=seed % 6 > 0)
    assert any(done)
    assert found[0] == expected[0]
    for ours, theirs in zip(found[1], expected[1], strict=True):
        assert_array_equal(ours, theirs)
