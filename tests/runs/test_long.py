"""Long tables through whole runs: in pieces, in pipes, by device and from Python."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.tables import bookmark
from leastaction.tables.formats import reader

LONG = {"target": "y", "long": ["tag", "value"]}


@pytest.fixture
def lines():
    """`slow` reports rarely, and `a` and `y` at their own times."""
    rng = np.random.default_rng(0)
    seconds = pd.to_timedelta(20 * rng.integers(0, 4, 400).cumsum(), "s")
    tags = ["a", "slow", "y", *rng.choice(["a", "y", "slow"], 397, p=[0.6, 0.38, 0.02])]
    table = pd.DataFrame({"time": pd.Timestamp("2025-03-01") + seconds, "tag": tags})
    table = table.drop_duplicates().reset_index(drop=True)
    return table.assign(value=rng.normal(size=len(table)).round(3))


def answered(*results):
    return pd.concat([x.predictions for x in results]).dropna().reset_index(drop=True)


def command(words, text=None):
    result = CliRunner().invoke(app, [*words.split(), "--predictions", "-"], input=text)
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.mark.parametrize("every", [None, "3min"])
@pytest.mark.parametrize("overlap", [0, 1, 30, 200])
def test_two_runs_are_as_one_and_the_second_needs_no_options(lines, every, overlap):
    cut = int(lines.time.searchsorted(lines.time[200]))
    first = la.learn(lines[:cut], model="m.npz", every=every, **LONG)
    start = int(lines.time.searchsorted(lines.time[max(cut - overlap, 0)]))
    second = la.learn(lines[start:], model="m.npz")
    assert not any(second.summary["changes"].values())
    assert_frame_equal(answered(first, second), answered(la.learn(lines, every=every, **LONG)))


def test_a_long_pause_between_runs_gets_no_rows(lines):
    la.learn(lines[:50], model="m.npz", every="3min", **LONG)
    later = lines[50:60].assign(time=lines.time + pd.Timedelta(days=3650))
    assert la.learn(later, model="m.npz").summary["rows"] < 5


def test_a_last_line_with_no_end_waits_for_the_next_run(lines):
    cut = int(lines.time.searchsorted(lines.time[200]))
    Path("1.csv").write_text(lines[:cut].to_csv(index=False).rstrip())
    first = la.learn("1.csv", model="m.npz", **LONG)
    assert first.model.counts["rows"] == len(first.predictions) - 1
    second = la.learn(lines[cut:], model="m.npz")
    assert_frame_equal(answered(first, second), answered(la.learn(lines, **LONG)))


@pytest.mark.parametrize("every", ["", "--every 3min"])
def test_a_pipe_is_as_a_file_even_where_a_tag_comes_late(lines, every, monkeypatch):
    monkeypatch.setattr("leastaction.tables.formats.file._BLOCK", 64)
    text = lines.drop(1).to_csv(index=False)
    Path("in.csv").write_text(text)
    options = f"--target y --long tag,value {every}"
    piped = command(f"learn - {options} --model m.npz" + " --report r.html" * bool(every), text)
    assert_frame_equal(piped, command(f"learn in.csv {options}"))
    assert_frame_equal(
        command("predict - --model m.npz", text), command("predict in.csv --model m.npz")
    )


def test_a_late_line_in_a_pipe_is_a_bad_row():
    text = "t,tag,value\n1,a,1\n3,y,2\n2,a,3\n4,a,4\n"
    words = "learn - --target y --long tag,value"
    assert "line 4: time goes backwards" in CliRunner().invoke(app, words, input=text).stderr
    assert command(f"{words} --skip-bad-rows", text).dropna().time.tolist() == [1, 3, 4]


def test_each_device_holds_its_own_values(lines):
    own = {"p": lines, "q": lines.assign(value=lines.value[::-1].to_numpy())}
    both = pd.concat([x.assign(unit_id=name) for name, x in own.items()]).sort_values(
        "time", kind="stable"
    )
    early, options = both.time < lines.time[200], {"every": "3min", **LONG}
    first = la.learn(both[early], by="unit_id", model="m.npz", **options)
    found = answered(first, la.learn(both[~early], model="m.npz"))
    for name, table in own.items():
        rows = found[found.unit_id == name].drop(columns="unit_id").reset_index(drop=True)
        assert_frame_equal(rows, answered(la.learn(table, **options)))


def test_a_sweep_reads_a_long_table(lines):
    (best,) = la.sweep(lines, law="auto", **LONG).summary["ranking"]
    wide = lines.pivot(index="time", columns="tag", values="value")
    wide = wide.ffill().assign(y=wide.y)
    assert [best] == la.sweep(wide, law="auto", target="y").summary["ranking"]


def test_a_model_keeps_its_grid(lines):
    la.learn(lines, model="m.npz", every=pd.Timedelta("3min"), **LONG)
    la.learn(lines, model="m.npz", every="180s")
    with pytest.raises(ValueError, match="made with --every 3min"):
        la.learn(lines, model="m.npz", every="1min")


@pytest.mark.parametrize("kind", ["wide", "no time", "long", "lab", "by"])
def test_a_header_alone_is_no_new_rows(plant, rows, lab, lines, kind):
    table, options = {
        "wide": (plant, {"target": "y"}),
        "no time": (plant.drop(columns="time"), {"target": "y"}),
        "long": (lines, LONG),
        "lab": (rows, {"target": "y", "labels": lab}),
        "by": (plant.assign(device="p"), {"target": "y", "by": "device"}),
    }[kind]
    table[:0].to_csv("none.csv", index=False)
    with pytest.raises(ValueError, match="no rows under the header"):
        la.learn("none.csv", model="m.npz", **options)
    before = la.learn(table, model="m.npz", **options).summary["counts"]
    summary = la.learn("none.csv", model="m.npz", labels=lab[:0] if kind == "lab" else None).summary
    assert (summary["rows"], summary["counts"]) == (0, before)


def polled(times, labelled):
    """An input at each of these times, and a label at each of those."""
    inputs = pd.DataFrame({"t": times, "tag": "a", "value": np.sin(times)})
    labels = pd.DataFrame({"t": labelled, "tag": "y", "value": np.cos(labelled)})
    return pd.concat([inputs, labels]).sort_values("t", kind="stable")


def test_a_label_filled_in_at_a_new_time_brings_its_row():
    times = np.arange(0, 500, 10)
    la.learn(polled(np.delete(times, range(10, 20)), [0, 400]), model="m.npz", **LONG)
    whole = polled(times, [0, 155, 400, 405])
    found = la.learn(whole, model="m.npz")
    assert found.summary["late_rows"]["taken"] == 12
    assert found.model.predict([0.1]) == la.learn(whole, **LONG).model.predict([0.1])
    again = la.learn(whole[whole.t > 400], model="m.npz").summary
    assert not any([*again["changes"].values(), *again["late_rows"].values()])


def test_such_a_label_stays_when_its_row_has_left_the_buffer(monkeypatch):
    monkeypatch.setattr(bookmark, "_REVISED", 1)
    monkeypatch.setattr(reader, "CHUNK_CELLS", 3)
    times = np.arange(0, 2000, 10)
    la.learn(polled(times[:50], [0, 200]), model="m.npz", buffer=64, **LONG)
    for _ in range(2):
        summary = la.learn(polled(times, [0, 200, 415]), model="m.npz").summary
        assert summary["counts"]["labels"] == 3
        assert not any(summary["changes"].values())
