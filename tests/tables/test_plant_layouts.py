"""Held results, trend exports, columns that split a tag, and what panels and laboratories add."""

from dataclasses import replace
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import leastaction as la
from leastaction.errors import InputError
from leastaction.tables.account import notes

COUNT = 120
TIMES = pd.date_range("2025-03-14", periods=COUNT, freq="h")
WAVE = np.sin(np.arange(COUNT) * np.pi / 12)
A, NOISE = np.random.default_rng(0).normal(size=(2, COUNT)).round(3)
HELD = np.repeat(90 + NOISE[:20], 6)
ONCE = np.where(np.arange(COUNT) % 6, nan, HELD)
LONG = {"long": ["tag,value"]}


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def said(found):
    return " ".join(notes(found.feed))


def test_a_held_result_is_learned_once(read):
    found = read(csv(time=TIMES, a=A, y=HELD))
    assert_array_equal(found.Y[:, 0], ONCE)
    assert "learned once" in said(found)


def test_only_the_target_that_is_held_loses_its_repeats(read):
    found = read(csv(time=TIMES, a=A, y=HELD, z=WAVE.clip(0).round(3)), targets=["y", "z"])
    assert_array_equal(found.Y.T, [ONCE, WAVE.clip(0).round(3)])


def test_a_coarse_result_is_held_if_it_keeps_a_timetable(read):
    results = np.array([0, 1, 2, 1, 2, 3, 2, 1, 0, 1] * 2) / 10 + 7
    assert np.isfinite(read(csv(time=TIMES, a=A, y=np.repeat(results, 6))).Y).sum() == 20


def test_a_held_result_outlasts_a_status_word(read):
    cells = ["Bad" if row == 8 else value for row, value in enumerate(HELD)]
    assert_array_equal(read(csv(time=TIMES, a=A, y=cells)).Y[:, 0], ONCE)


def test_held_results_are_found_in_long_and_lab_tables(read):
    long = pd.DataFrame({"time": TIMES, "a": A, "y": HELD}).melt("time", var_name="tag")
    assert_array_equal(read(long.to_csv(index=False), **LONG).Y[:, 0], ONCE)
    assert_array_equal(read(csv(time=TIMES, a=A), csv(time=TIMES, y=HELD)).Y[:, 0], ONCE)


@pytest.mark.parametrize(
    "y",
    [
        WAVE.clip(0).round(3),
        np.repeat([0, 50, 100, 0, 100, 50] * 2, 10),
        (4 * np.sin(np.arange(COUNT) / 17)).round(),
        np.arange(COUNT) // 6,
    ],
    ids=["power at night", "set levels", "a coarse sensor", "a counter"],
)
def test_a_target_that_rests_is_not_held(read, y):
    assert_array_equal(read(csv(time=TIMES, a=A, y=y)).Y[:, 0], y)


def test_a_target_that_rests_with_its_inputs_is_not_held(read):
    assert_array_equal(read(csv(time=TIMES, a=2 * HELD, y=HELD)).Y[:, 0], HELD)


def test_repeats_overrides_the_finding(read):
    assert_array_equal(read(csv(time=TIMES, a=A, y=HELD), repeats="labels").Y[:, 0], HELD)
    assert_array_equal(read("a,y\n1,5\n2,5\n3,6\n", repeats="held").Y[:, 0], [5, nan, 6])
    assert list(read("a,y\n1,ok\n2,ok\n3,bad\n", repeats="held").Y) == ["ok", None, "bad"]


@pytest.mark.parametrize("start", [0, 33, 63])
def test_a_later_file_may_start_within_a_held_result(read, start):
    whole = pd.DataFrame({"time": TIMES, "a": A, "y": HELD})
    reading = read(whole[:63].to_csv(index=False)).reading
    found = read(whole[start:].to_csv(index=False), reading=reading)
    assert_array_equal(found.Y[:, 0], ONCE[start:])


@pytest.mark.parametrize("by", [None, "unit"])
def test_a_saved_model_goes_on_with_held_results(tmp_path, by):
    def learned(name, y):
        frame = pd.DataFrame({"time": TIMES, "a": A, "y": y})
        if by:
            frame = pd.concat([frame.assign(unit="u"), frame.assign(unit="v", y=y + 1)])
        frame = frame.sort_values("time", kind="stable")
        out = tmp_path / f"{name}.csv"
        for rows in frame[frame.time < TIMES[63]], frame[frame.time >= TIMES[63]]:
            la.learn(rows, target="y", by=by or [], model=tmp_path / name, predictions=out)
        return out.read_text()

    assert learned("held", HELD) == learned("once", ONCE)


def trend(header, spell=str):
    columns = [(TIMES[::3], ONCE[::6].repeat(2) + A[:40]), (TIMES, A), (TIMES[::2], NOISE[::2])]
    parts = [pd.Series(x) for t, values in columns for x in (list(map(spell, t)), values)]
    return header + "\n" + pd.concat(parts, axis=1).to_csv(index=False, header=False)


@pytest.mark.parametrize(
    "header",
    [
        "y Time,y ValueY,a Time,a ValueY,b Time,b ValueY",
        "Time,y,Time,a,Time,b",
        "Timestamp,y,Timestamp.1,a,Timestamp.2,b",
        "y_ts,y,a_ts,a,b_ts,b",
        "time_y,value_y,time_a,value_a,time_b,value_b",
        "y.Timestamp,y.Value,a.Timestamp,a.Value,b.Timestamp,b.Value",
        "y,,a,,b,\nTime,Value,Time,Value,Time,Value",
        "y Time,y (%),a Time,a (t/h),b Time,b (K)",
        "sampled,y,logged,a,read,b",
    ],
)
def test_a_trend_export_is_read_by_time(read, header):
    found = read(trend(header))
    assert_array_equal(found.t, TIMES)
    assert_array_equal(found.X[["a", "b"]].T, [A, NOISE[::2].repeat(2)])
    assert_array_equal(np.flatnonzero(np.isfinite(found.Y)), range(0, COUNT, 3))
    assert_array_equal(read(None, reading=replace(found.reading, held={})).X, found.X)


def test_a_trend_export_is_not_paired_by_line_when_one_time_is_named(read):
    text = trend("y Time,y Value,a Time,a Value,b Time,b Value")
    found = read(text, targets=["y Value"], time=["a Time"], ignore=["y Time,b Time"])
    assert_array_equal(np.flatnonzero(np.isfinite(found.Y)), range(0, COUNT, 3))


@pytest.mark.parametrize(
    ("header", "spell"),
    [
        ("Time,y,Time,a,Time,b", lambda t: str(int(t.timestamp()))),
        ("Time,y,Time,a,Time,b", lambda t: t.strftime("%d.%m.%Y %H:%M")),
    ],
)
def test_a_trend_export_may_spell_its_times_otherwise(read, header, spell):
    assert_array_equal(read(trend(header, spell)).t, TIMES)


def test_a_trend_export_may_have_tabs(read):
    text = trend("a Time,a Value,y Time,y Value,b Time,b Value").replace(",", "\t")
    assert_array_equal(read(text).Y[:, 0], A)


@pytest.mark.parametrize("order", [[5, 4, 3, 2, 1, 0], [0, 2, 4, 1, 3, 5]])
def test_a_trend_exports_columns_pair_off_by_name_in_any_order(read, order):
    table = pd.read_csv(StringIO(trend("a Time,a Value,y Time,y Value,b Time,b Value")))
    assert_array_equal(read(table.iloc[:, order].to_csv()).Y[:, 0], A)


def test_a_second_date_is_not_always_a_trend(read):
    text = csv(time=TIMES, x1=A, reported=TIMES + pd.Timedelta("90min"), x2=A, y=NOISE)
    for options in {"label_time": ["reported"]}, {"ignore": ["reported"]}:
        assert_array_equal(read(text, time=["time"], **options).Y[:, 0], NOISE)


ODD, LATE = np.arange(COUNT) % 10 == 3, np.arange(COUNT) >= 80
SPLITS = {
    "a flag": (np.where(ODD, 0, 60 + NOISE), np.where(ODD, 0, 1)),
    "a flag within the range": (np.where(ODD, 0, 10 + 9 * np.abs(WAVE)), np.where(ODD, 0, 192)),
    "a unit": (np.exp(NOISE) * np.where(LATE, 1, 1000), np.where(LATE, "U2", "U1")),
    "a unit that is near": (60 + NOISE, np.where(LATE, "°C", "°F")),
    "field blanks": (np.where(ODD, np.abs(A) / 50, 9 + NOISE), np.where(ODD, "Blank", "")),
    "one field blank": (np.r_[90 + NOISE[1:], 0.1], ["Routine"] * (COUNT - 1) + ["Blank"]),
}


@pytest.mark.parametrize(("values", "kinds"), SPLITS.values(), ids=SPLITS)
def test_a_column_that_splits_a_tag_is_refused(read, values, kinds):
    text = csv(time=TIMES, tag="y", value=values, Xq=kinds)
    with pytest.raises(InputError, match=r"column 'Xq'.*--quality 'Xq'.*--disregard 'Xq'"):
        read(text, **LONG)
    with pytest.raises(InputError, match="Xq"):
        read(csv(time=TIMES, a=A), text, labels_long=["tag,value"])
    read(csv(time=TIMES, a=A), text, labels_long=["tag,value"], disregard=["Xq"])
    read(text, reading=read(text, ignore=["Xq"], **LONG).reading)


def test_fractions_that_overlap_are_told_by_their_shared_times(read):
    values = np.exp(NOISE).repeat(2) * np.tile([1, 0.6], COUNT)
    text = csv(time=TIMES.repeat(2), tag="y", value=values, Part=["all", "some"] * COUNT)
    with pytest.raises(InputError, match="column 'Part'"):
        read(text, **LONG)
    found = read(text, long=["Part,tag,value"], targets=["all.y"])
    assert np.isfinite(found.Y).all()


@pytest.mark.parametrize(
    "values", [NOISE, np.exp(2 * NOISE), WAVE + A / 50, WAVE.clip(0), np.arange(COUNT), A.cumsum()]
)
def test_columns_that_make_no_difference_are_no_reason_to_refuse(read, values):
    further = {"shift": TIMES.hour // 8, "lot": TIMES.day, "id": range(COUNT)}
    further |= {"analyst": np.random.default_rng(1).choice([*"abcdefgh"], COUNT)}
    read(csv(time=TIMES, tag="y", value=values, **further), **LONG)


@pytest.mark.parametrize("end", ["$RT_COUNT$;4;;\n", '"$RT_COUNT$";4', "Count;4;;\n"])
def test_a_panels_markers_and_count_are_no_readings(read, end):
    lines = "a;{0}1;5;1\ny;{0}1;7;1\n$RT_OFF$;{0}2;0;2\ny;{0}3;8;1\n".format("14.03.2025 06:0")
    found = read("tag;time;value;ok\n" + lines + end, **LONG)
    assert_array_equal([found.X.a, found.Y[:, 0]], [[5, 5], [7, 8]])
    assert list(found.X) == ["a"]
    assert "Marker lines" in said(found)


@pytest.mark.parametrize("day", ["%Y-%m-%d", "%d.%m.%Y", "%Y-%m-%d 00:00:00"])
@pytest.mark.parametrize("clock", ["%H:%M", "%I:%M %p", "%H%M"])
def test_a_date_is_not_taken_without_its_time_of_day(read, day, clock):
    rows, sampled = csv(time=TIMES, a=A), TIMES[9::24]
    lab = csv(Day=sampled.strftime(day), StartTime=sampled.strftime(clock), y=A[:5])
    with pytest.raises(InputError, match="give --sample-time 'Day,StartTime'"):
        read(rows, lab, sample_time=["Day"])
    assert read(rows, lab, sample_time=["Day,StartTime"]).Y[9, 0] == A[0]
    assert read(rows, lab, sample_time=["Day"], disregard=["StartTime"]).Y[0, 0] == A[0]


def test_the_rows_need_their_time_of_day_unless_there_is_one_a_day(read):
    table = pd.DataFrame({"day": TIMES.date, "clock": TIMES.time, "y": A})
    with pytest.raises(InputError, match="give --time 'day,clock'"):
        read(table.to_csv(index=False), time=["day"])
    assert len(read(table[9::24].to_csv(index=False), time=["day"], ignore=["clock"]).t) == 5


def test_a_result_above_a_limit_is_the_limit(read):
    found = read(csv(t=range(4), a=["≥5", 1, 2, 3], y=[">2419.6", 4, "> 2419.6", "<1"]))
    assert_array_equal([found.X.a, found.Y[:, 0]], [[5, 1, 2, 3], [2419.6, 4, 2419.6, 0.5]])
    assert "Values above a limit, read as the limit: a 1, y 2." in said(found)


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("word", ["Not Detected", "ND", "non-detect"])
def test_a_blank_that_was_not_detected_is_counted(read, long, word):
    lab = {"t": range(4), "value" if long else "y": [3, "", "", 4], "note": ["", word, word, ""]}
    lab |= {"Detection Limit": [1, 1, "", 1]} | ({"tag": "y"} if long else {})
    found = read(csv(t=range(4), a=A[:4]), csv(**lab), labels_long=["tag,value"] * long)
    assert_array_equal(found.Y[:, 0], [3, 0.5, nan, 4])
    assert "half of it: y 1." in said(found)
    assert ("missing: y 1." if long else "'Not Detected' 1.") in said(found)
