"""Tables with a line for each tag and time."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from leastaction.errors import InputError
from leastaction.tables.account import notes
from leastaction.tables.reading import Reading

LONG = {"long": ["tag,value"]}


def history(seed, count=60):
    """Three tags that report at their own times, which are sometimes the same."""
    rng = np.random.default_rng(seed)
    seconds = pd.to_timedelta(20 * rng.integers(0, 4, count).cumsum() + 20, "s")
    lines = {"time": pd.Timestamp("2025-03-01") + seconds, "tag": rng.choice([*"aby"], count)}
    lines = pd.DataFrame(lines).drop_duplicates()
    return lines.assign(value=rng.normal(size=len(lines)).round(3))


def lines(*rows, header="t,tag,value"):
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize("every", [None, "1min", "7s"])
@pytest.mark.parametrize("order", ["by time", "by tag", "newest first"])
def test_the_rows_are_those_that_pandas_makes(read, order, every):
    table = history(len(order))
    wide = table.pivot(index="time", columns="tag", values="value")
    if every:
        wide = wide.groupby(wide.index.ceil(every)).last().asfreq(every)[: table.time.max()]
    given = {"by tag": table.sort_values(["tag", "time"]), "newest first": table[::-1]}
    text = given.get(order, table).to_csv(index=False)
    found = read(text, every=every, sort=order == "newest first", **LONG)
    assert_array_equal(found.t, wide.index)
    assert_array_equal(found.X[["a", "b"]], wide[["a", "b"]].ffill())
    assert_array_equal(found.Y[:, 0], wide.y)


def test_a_wide_table_goes_on_a_grid_too(read):
    found = read("t;a;y\n0,5;1;\n0,9;;7\n1,6;2;\n2;;8\n", every="0.5")
    assert_array_equal(
        [found.t, found.X.a, found.Y[:, 0]], [[0.5, 1, 1.5, 2], [1, 1, 1, 2], [nan, 7, nan, 8]]
    )


@pytest.mark.parametrize(
    ("header", "times", "options"),
    [
        ("t", ["1740787200", "1740787330"], {}),
        ("t", ["1740787200000000000", "1740787330000000000"], {}),
        ("t", ["45717", "45717.0015"], {"time_format": "excel"}),
        ("t", ["2025:060 00:00", "2025:060 00:02"], {"time_format": "%Y:%j %H:%M"}),
        ("Date,Time", ["01.03.2025,00:00", "01.03.2025,00:02"], {"time_format": "dmy"}),
        ("t", ["2025-03-01 01:00", "2025-03-01 01:02"], {"timezone": "Europe/Rome"}),
    ],
)
def test_a_grid_from_any_form_of_time(read, header, times, options):
    text = lines(*(f"{time},y,1" for time in times), header=f"{header},tag,value")
    found = read(text, every="1min", **LONG, **options)
    assert_array_equal(found.t, pd.date_range("2025-03-01", periods=3, freq="min"))


@pytest.mark.parametrize("step", ["20min", "1h"])
@pytest.mark.parametrize("order", ["time", "tag", "newest"])
def test_each_tag_passes_through_the_hour_that_comes_twice(read, step, order):
    utc = pd.date_range("2024-10-26 22:00", periods=14, freq=step)
    local = utc.tz_localize("UTC").tz_convert("Europe/Rome").strftime("%Y-%m-%d %H:%M")
    rows = [(i, tag, f"{time},{tag},{i}") for i, time in enumerate(local) for tag in "ay"]
    rows.sort(key=lambda row: row[order == "tag"], reverse=order == "newest")
    text = lines(*(row[2] for row in rows))
    found = read(text, timezone="Europe/Rome", sort=order == "newest", **LONG)
    assert_array_equal(found.t, utc)
    assert_array_equal([found.X.a, found.Y[:, 0]], [range(14)] * 2)


def test_a_reading_that_is_not_good_is_missing_until_the_next(read):
    rows = "1,a,5,192", "2,a,0,Bad", "3,y,1,good ", "4,y,9,", "5,a,6,192.0"
    text = lines(*rows, header="t,tag,value,q")
    found = read(text, quality="q", good=["Good,192"], **LONG)
    assert_array_equal([found.X.a, found.Y[:, 0]], [[5, nan, nan, nan, 6], [nan, nan, 1, nan, nan]])
    assert "for their 'q': Bad 1, empty 1." in " ".join(notes(found.feed))
    with pytest.raises(InputError, match="no reading has a quality that --good names; it holds"):
        read(text, quality="q", good=["OK"], **LONG)


def test_tags_take_the_roles_of_columns(read):
    rows = "1,m,on,", "1,a,5,", "1,Y,7,0.5", "2,junk,1..2,", "3,m,off,", "3,a,6,", "4,a,7,"
    text = lines(*rows, header="t,tag,value,w")
    found = read(text, ignore=["junk"], valid_when="m = 'on'", weight="w", **LONG)
    assert (list(found.X), found.valid.tolist()) == (["m=on", "m=off", "a"], [True, False, False])
    assert_array_equal([found.Y[:, 0], found.weight], [[7, nan, nan], [0.5, nan, nan]])


def test_several_columns_of_tags_and_annotations_that_come_again(read):
    head = "#datatype,long,string,string,double\n,t,m,f,v\n"
    found = read(f"{head},1,tank,a,5\n\n{head},1,lab,y,7\n", long=["m,f,v"], targets=["lab.y"])
    assert (found.X.to_dict("list"), found.Y.tolist()) == ({"tank.a": [5]}, [[7]])


def test_a_bad_line_costs_only_its_own_reading(read):
    text = lines("1,a,5", "2,a,1..2", "x,a,9", "3,y,7", "4,a,6")
    with pytest.raises(InputError, match=r"line 3: '1\.\.2' is not a number"):
        read(text, **LONG)
    found = read(text, skip_bad_rows=True, **LONG)
    assert_array_equal([found.X.a, found.Y[:, 0]], [[5, nan, nan, 6], [nan, nan, 7, nan]])
    assert found.feed.rows.skipped == 2


def test_a_later_file_takes_up_the_values_that_were_held(read):
    first = read(lines("10,a,5", "10,b,6", "12,y,7"), every="10", **LONG)
    stored = Reading(**json.loads(json.dumps(asdict(first.reading))))
    later = read(lines("35,B,8", "40,new,1", "40,y,9"), reading=stored)
    assert later.X.to_dict("list") == {"a": [5], "b": [8]}
    assert (later.t.tolist(), later.Y.tolist()) == ([40], [[9]])
    wide = read("t,a,b,y\n50,1,,2\n", reading=later.reading)
    assert wide.X.to_dict("list") == {"a": [1], "b": [8]}


def test_a_laboratory_writes_a_line_for_each_test(read):
    rows = "20,y,1,ok,", "20,pH,n/a 7,ok,", "10,Z,<4,ok,", "20,y,3,ok,25", "30,y,9,void,"
    lab = lines(*rows, header="t,Test,Result,state,reported")
    options = {"labels_long": ["test,result"], "quality": "state", "good": ["ok"]}
    found = read(
        "t,a\n10,1\n20,2\n30,3\n", lab, targets=["y,z"], label_time=["reported"], **options
    )
    assert_array_equal(found.Y.T, [[nan, 1, nan], [2, nan, nan]])
    assert found.feed.lab.counts()["retested"] == 1
    with pytest.raises(InputError, match="no test 'pHH' for --target; did you mean 'pH'"):
        read(None, lab, targets=["pHH"], **options)


def test_names_that_look_alike(read):
    found = read(lines("1,süd,1", "2,su\u0308d,2", "2,Süd,3", "2,y,4"), **LONG)
    assert (list(found.X), found.X["süd"].tolist()) == (["süd", "Süd"], [1, 2])
    assert "'süd' and 'Süd' were kept apart" in " ".join(notes(found.feed))
    lab = lines("1,CO,1", "2,Co,2", "1,purity,3", "2,Purity,4")
    found = read("t,a\n1,1\n2,2\n", lab, targets=["CO,purity"], labels_long=["tag,value"])
    assert_array_equal(found.Y.T, [[1, nan], [3, 4]])
    assert "'Co' was not taken for 'CO'" in " ".join(notes(found.feed))


def repeated(header, tags, by_tag=False):
    rows = [(f"2025-03-0{day}", *tag) for day in range(1, 9) for tag in tags.items()]
    rows.sort(key=lambda row: row[by_tag])
    return lines(*(f"{t},{tag},{size + int(t[-1]) / 10}" for t, tag, size in rows), header=header)


@pytest.mark.parametrize("by_tag", [False, True])
@pytest.mark.parametrize(
    ("header", "tags", "target"),
    [
        ("time,TagName,Value", {"a": 1, "y": 1}, "Value"),
        ("time,TagName,Value", {"a": 1, "y": 1}, "y"),
        ("time,tag_id,val", {"1": 1, "2": 1}, "val"),
        ("Zeit,Messstelle,Wert", {"a": 1, "y": 50}, "Wert"),
        ("Zeit,Messstelle,Wert", {"a": 1, "y": 50}, "y"),
    ],
)
def test_a_long_table_is_not_learned_as_one_column(read, header, tags, target, by_tag):
    with pytest.raises(InputError, match="give --long"):
        read(repeated(header, tags, by_tag), targets=[target], sort=by_tag)


def test_the_results_of_several_tests_are_not_learned_as_one(read):
    lab = repeated("time,Analysis,Result", {"pH": 7, "purity": 90})
    with pytest.raises(InputError, match="give --labels-long Analysis,Result"):
        read("time,a\n2025-03-01,1\n", lab, targets=["Result"])
    twice = lines(*(f"{i},sample {i // 2},{i}" for i in range(20)), header="t,Name,Result")
    assert read("t,a\n0,1\n", twice, targets=["Result"]).Y.tolist() == [[0]]


def test_a_table_that_only_may_be_long_is_learned(read):
    text = repeated("time,shop,y", {"north": 1, "south": 1})
    assert "give --long shop,y" in " ".join(notes(read(text).feed))
    assert notes(read(text, categorical=["shop"]).feed) == []


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (lines("1,a,1"), {}, "there is no tag 'y' for --target"),
        (lines("1,y,1"), {"long": ["tag"]}, "--long takes two columns"),
        (lines("y,1", header="tag,value"), {}, "--long needs a time column"),
        (lines("9,y,1", "8,y,1"), {}, "line 3, column 't': for 'y', time goes backwards.*--sort"),
        (lines("1,a,inf", "1,y,1"), {}, "line 2, column 'a': 'inf' is infinite"),
        (lines("1,y,1", "2,,1"), {}, "line 3: the tag is missing"),
        (
            lines(*(f"{i // 2},y,{i}" for i in range(40))),
            {},
            "several values at one time; give --by",
        ),
        (lines("1,y,1,%", "2,y,1,ppm", header="t,tag,value,Unit"), {}, "line 3.* 'y' is in 'ppm'"),
        (lines("1,y,1", "2000000,y,1"), {"every": "1"}, "line 3: .* limit of 1,000,000 steps"),
        (lines("1,y,1"), {"every": "0"}, "--every takes a time of more than 0"),
        (lines("1,y,1"), {"every": "1min"}, "--every 1min has a unit"),
        (lines("1,y,1"), {"quality": "q"}, "give both"),
        (lines("1,y,1"), {"quality": "q", "good": ["1"]}, "no column 'q' for --quality"),
        (lines("1,y,1"), {"labels_long": ["a,b"]}, "the --labels file; give that too"),
        (lines(*(f"1,t{i},1" for i in range(10_001))), {}, "more tags than the limit of 10,000"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_is_refused(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **LONG | options)
