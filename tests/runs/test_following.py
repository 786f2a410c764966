"""A pipe of rows beside a lab table that changes."""

import io
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal

import leastaction as la
from leastaction.tables.formats import header
from leastaction.tables.values.cells import is_value


@pytest.fixture
def piped(rows, monkeypatch):
    """Learns the rows one by one. `before(row)` acts once all the earlier rows have an answer."""

    def piped(before, **options):
        class Pipe(io.BytesIO):
            row = -1

            def read1(self, size):
                if self.row > 0:
                    assert len(Path("out.csv").read_text().splitlines()) == self.row + 1
                    before(self.row)
                self.row += 1
                return self.readline()

        pipe = Pipe(rows.to_csv(index=False).encode())
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=pipe))
        return la.learn("-", target="y", labels="lab.csv", predictions="out.csv", **options)

    return piped


def write(lab):
    lab.to_csv("lab.csv", index=False)


@pytest.mark.parametrize("by", [None, "pump"])
def test_results_are_learned_and_scored_as_they_are_written(piped, rows, lab, by):
    if by:
        rows[by], lab[by] = rows.time // 10 % 2, lab.time // 10 % 2

    def before(row):
        if row % 5 == 4:
            write(lab[: row // 5 + 1])

    write(lab[:1])
    found = piped(before, by=by, delay=35, report="r.html")
    expected = la.learn(rows, target="y", by=by, labels=lab, delay=35)
    assert_array_equal(found.predictions.prediction, expected.predictions.prediction)
    assert found.summary["label_file"] == expected.summary["label_file"] | {"file": "lab.csv"}
    for name in "scored", "model", "coverage":
        expect = expected.summary["targets"]["y"][name]
        assert found.summary["targets"]["y"][name] == pytest.approx(expect)


def test_a_table_that_is_ahead_holds_no_row_back(piped, rows, lab):
    write(lab)
    found, expected = piped(lambda row: None), la.learn(rows, target="y", labels="lab.csv")
    assert found.predictions.equals(expected.predictions)
    for name in "counts", "label_file", "changes":
        assert found.summary[name] == expected.summary[name]


def test_a_table_that_is_being_rewritten_changes_nothing(piped, rows, lab, caplog):
    text = lab.to_csv(index=False)
    half = text[: text.index("\n", len(text) // 4) + 1]
    stages = ["", "tim", "time,y\n", half, half + "99", half + "garbled,1\n", text[:-9], text]

    def before(row):
        if row == 300:
            Path("lab.csv").unlink()
        elif 310 <= row < 310 + len(stages):
            Path("lab.csv").write_text(stages[row - 310])

    write(lab)
    found = piped(before)
    assert found.predictions.equals(la.learn(rows, target="y", labels=lab).predictions)
    assert not any(found.summary["changes"].values())
    assert "its earlier results stand" in caplog.text


@pytest.mark.parametrize("settling", [0, 1000])
def test_edits_and_removals_are_followed(piped, lab, monkeypatch, settling):
    monkeypatch.setattr("leastaction.tables.labels.lab._SETTLING", settling - 1)
    edited = lab.assign(y=lab.y + (lab.index == 70))
    write(lab)
    tables = {370: edited, 390: edited.drop(75)}
    found = piped(lambda row: row in tables and write(tables[row]), model="m.npz")
    changes = {name: count for name, count in found.summary["changes"].items() if count}
    assert changes == {"replaced": 1, "retracted": 1}
    assert la.load("m.npz").counts["labels"] == 79


def test_reading_the_table_again_does_not_try_every_line_as_its_header(piped, lab, monkeypatch):
    tried = []
    monkeypatch.setattr(header, "is_value", lambda cell: tried.append(cell) or is_value(cell))
    write(lab[:-1])
    piped(lambda row: row == 200 and (tried.clear(), write(lab)))
    assert 0 < len(tried) < len(lab)
