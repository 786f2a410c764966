"""A run that goes on with a model keeps the answers that its predictions file already has."""

import signal
from pathlib import Path

import numpy as np
import pytest

import leastaction as la
from leastaction.runs import pace
from leastaction.runs.runner import Runner
from leastaction.tables import partitions

AGAIN = "--target y --model m.npz --predictions out.csv"


def lines(name="out.csv"):
    return Path(name).read_text().splitlines()


@pytest.fixture
def table(table):
    return table[:200]


@pytest.fixture
def whole(learn):
    """The lines of an unbroken run."""

    def whole(table, options=""):
        learn(table, f"--target y --predictions whole.csv {options}")
        return lines("whole.csv")

    return whole


@pytest.fixture
def fleet(table, monkeypatch):
    """Each device's rows follow those of the last, and a spreadsheet would run one's name."""
    monkeypatch.setattr(partitions, "PARTITION_CELLS", 200)
    return table.assign(unit=np.repeat(["=p", "q"], 100))


@pytest.mark.parametrize("options", ["", "--checkpoint 0", "--status"])
@pytest.mark.parametrize("timed", [True, False])
def test_the_same_or_a_grown_file_gives_the_answers_of_one_run(learn, whole, table, timed, options):
    table = table if timed else table.drop(columns="time")
    expected = whole(table, options * (options == "--status"))
    for end in 70, 70, 200, 200:
        learn(table[:end], f"{AGAIN} {options}")
        assert lines() == expected[: end + 1]


def test_a_window_keeps_the_rows_before_it_though_it_begins_among_equal_times(learn, whole, table):
    expected, start = whole(table), int(np.flatnonzero(np.diff(table.time) == 0)[5]) + 1
    learn(table[:100], AGAIN)
    learn(table[start:150], AGAIN)
    assert lines() == expected[:151]
    learn(table[150:], AGAIN)
    assert lines() == expected


@pytest.mark.parametrize("options", ["", "--checkpoint 0"])
@pytest.mark.parametrize("kind", ["timed", "untimed", "fleet"])
def test_files_of_only_new_rows_give_the_answers_of_one_run(learn, whole, table, kind, options):
    tie = int(np.flatnonzero(np.diff(table.time) == 0)[5]) + 1
    table = table.drop(columns="time") if kind == "untimed" else table
    by = "--by unit" * (kind == "fleet")
    table = table.assign(unit=["=p", "q"] * 75 + ["q"] * 50) if by else table
    expected = whole(table, by)
    for start, end in (0, tie), (tie, 150), (150, 170), (150, 200):
        learn(table[start:end], f"{AGAIN} {options} {by}")
        assert sorted(lines()) == sorted(expected[: end + 1])
        assert by or lines() == expected[: end + 1]


def test_answers_that_were_ahead_of_the_saved_model_are_not_doubled(learn, whole, table):
    learn(table[:100], AGAIN)
    saved = Path("m.npz").read_bytes()
    learn(table[100:150], AGAIN)
    for start in 100, 90:
        Path("m.npz").write_bytes(saved)
        learn(table[start:], AGAIN)
        assert lines() == whole(table)


@pytest.mark.parametrize("cut", [1, 8, 25])
def test_a_half_written_line_leaves_no_second_answer(run, whole, table, cut):
    text = table.to_csv(index=False)
    Path("log.csv").write_text(text[: len(table[:100].to_csv(index=False)) + cut])
    run(f"learn log.csv {AGAIN}")
    Path("log.csv").write_text(text)
    run(f"learn log.csv {AGAIN}")
    assert lines() == whole(table)


def test_a_run_with_no_new_row_leaves_the_file(learn, whole, table):
    learn(table, AGAIN)
    learn(table[:50], AGAIN)
    assert lines() == whole(table)


def test_columns_are_matched_by_name(learn, whole, table):
    expected = whole(table, "--status")
    learn(table[:100], AGAIN)
    learn(table, f"{AGAIN} --status")
    assert lines()[1:101] == [",".join(x.split(",")[:4]) + ",," for x in expected[1:101]]
    assert lines()[101:] == expected[101:]


@pytest.mark.parametrize("other", [b"", b"\xff\0" * 100_000 + b"\n", b"time,y\n0,1\n"], ids=len)
def test_a_file_of_another_kind_is_replaced(learn, table, other):
    learn(table[:100], AGAIN)
    Path("out.csv").write_bytes(other)
    learn(table, AGAIN)
    assert [x.endswith(",,,") for x in lines()[1:]] == [True] * 100 + [False] * 100


def test_a_bad_row_costs_no_earlier_answer(learn, whole, table):
    expected = whole(table)
    learn(table[:100], AGAIN)
    for row, options, kept in (60, "--checkpoint 0", 100), (150, "", 100):
        learn(
            table.assign(a=table.a.where(table.index != row, np.inf)),
            f"{AGAIN} {options}",
            status=2,
        )
        assert lines() == expected[: kept + 1]


@pytest.mark.parametrize("options", ["", "--checkpoint 0"])
def test_a_fleet_that_is_stopped_keeps_the_answers_that_it_had_not_reached(
    learn, whole, fleet, monkeypatch, options
):
    expected, tell = whole(fleet, "--by unit"), Runner._tell
    learn(fleet[100:150], f"{AGAIN} --by unit")
    with monkeypatch.context() as patch:
        patch.setattr(Runner, "_tell", lambda *x: (signal.raise_signal(signal.SIGHUP), tell(*x)))
        learn(fleet, f"{AGAIN} {options}", status=1)
    learned = la.load("m.npz")["=p"].counts["rows"]
    assert lines() == expected[: learned + 1] + expected[101:151]
    learn(fleet, f"{AGAIN} {options}")
    assert lines() == expected


def test_devices_that_had_not_begun_at_a_signal_are_left_for_the_next_run(
    learn, whole, table, monkeypatch
):
    table, until = table[:40].assign(unit=[*"pqrs"] * 10), pace.Pace._until_stopped
    expected = whole(table, "--by unit")
    with monkeypatch.context() as patch:

        def signalled(*arguments):
            for items in until(*arguments):
                yield items
                signal.raise_signal(signal.SIGHUP)

        patch.setattr(pace.Pace, "_until_stopped", signalled)
        learn(table, f"{AGAIN} --by unit", status=1)
    assert list(la.load("m.npz")) == ["p"]
    assert lines()[1:] == expected[1::4][: len(lines()) - 1] != []
    learn(table, AGAIN)
    assert lines() == expected


@pytest.mark.parametrize("start", [0, 90, 100])
@pytest.mark.parametrize("torn", ["", "412,50.1"])
def test_a_pipe_goes_on_at_the_end_of_the_file(run, whole, table, start, torn):
    table = table.assign(time=range(200))
    run(f"learn - {AGAIN}", input=table[:100].to_csv(index=False))
    with Path("out.csv").open("a") as file:
        file.write(torn)
    run(f"learn - {AGAIN}", input=table[start:].to_csv(index=False))
    assert lines() == whole(table)
