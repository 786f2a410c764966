"""Times as people write them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from leastaction.tables.account import notes


def column(cells, name="when"):
    return f"{name};y\n" + "".join(f"{cell};{row}\n" for row, cell in enumerate(cells))


def moments(*texts):
    return np.array(texts, "datetime64[ns]")


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["0", "0", "0,5", "1e3"], {}, [0, 0, 0.5, 1000]),
        (["9:00:01", "25:00"], {}, [32401, 90000]),
        (["20240131"], {"time_format": "number"}, [20240131]),
        (["20240131", "20240201"], {}, moments("2024-01-31", "2024-02-01")),
        (["20240131233000"], {}, moments("2024-01-31T23:30")),
        (["2024-01", "2024-02"], {}, moments("2024-01-01", "2024-02-01")),
        (["1700000000,5"], {}, moments("2023-11-14T22:13:20.5")),
        (["1700000000001"], {}, moments("2023-11-14T22:13:20.001")),
        (["1700000000000000001"], {}, moments("2023-11-14T22:13:20.000000001")),
        (["45322,333333333"], {"time_format": "excel"}, moments("2024-01-31T08")),
        (["2024-03-31", "2024-03-31 24:00"], {}, moments("2024-03-31", "2024-04-01")),
        (
            ["1/2/2024", "1/2/2024 12:05 AM"],
            {"time_format": "mdy"},
            moments("2024-01-02", "2024-01-02T00:05"),
        ),
        (["12/03/24", "13/03/24"], {}, moments("2024-03-12", "2024-03-13")),
        (["24-03-12", "24-03-13"], {}, moments("2024-03-12", "2024-03-13")),
        (["Tue, 02 Jan 2024 10:00:00 GMT"], {}, moments("2024-01-02T10")),
        (["2024:032"], {"time_format": "%Y:%j"}, moments("2024-02-01")),
        (["2024/1/2 10:00 -0330"], {}, moments("2024-01-02T13:30")),
        (["2024-01-02 10:00"], {"timezone": "+01:00"}, moments("2024-01-02T09")),
        (
            ["2024-10-27T02:30+02:00", "2024-10-27T02:10+01:00", "2024-10-27T01:20Z"],
            {},
            moments("2024-10-27T00:30", "2024-10-27T01:10", "2024-10-27T01:20"),
        ),
    ],
)
def test_times(read, cells, options, expected):
    assert_array_equal(read(column(cells), time=["when"], **options).t, expected)


@pytest.mark.parametrize(
    "pattern",
    [
        "%d/%m/%Y;%H.%M.%S",
        "%m/%d/%y;%I:%M:%S %p",
        "%d.%m.%Y;%H:%M:%S,%f",
        "%d.%m.%y;%H:%M:%S",
        "%Y/%m/%d;%H:%M:%S",
        "%Y-%m-%d 00:00:00.000;%H:%M:%S",
        "%d-%b-%y;%H:%M:%S",
        "%B %d, %Y;%H:%M:%S",
        "%Y%m%d;%H:%M:%S",
        "%Y;%m;%d;%H;%M;%S",
    ],
)
def test_random_times_come_back_and_late_dates_settle_early_ones(read, pattern):
    gaps = np.random.default_rng(len(pattern)).integers(0, 86400, 40).cumsum()
    times = pd.Timestamp("2024-02-01") + pd.to_timedelta(gaps, "s")
    names = "Date;Time" if pattern.count(";") == 1 else "year;month;day;hour;minute;second"
    text = column(times.strftime(pattern), names)
    assert_array_equal(read(text, time=[names.replace(";", ",")]).t, times)
    if pattern != "%Y%m%d;%H:%M:%S":
        assert_array_equal(read(text).t, times)


@pytest.mark.parametrize("step", ["20min", "1h"])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_hour_that_comes_twice(read, step, direction):
    utc = pd.date_range("2024-10-26 22:00", periods=14, freq=step)
    local = utc.tz_localize("UTC").tz_convert("Europe/Rome").strftime("%Y-%m-%d %H:%M")
    table = read(column(local[::direction]), timezone="Europe/Rome", sort=direction < 0)
    assert_array_equal(table.t, utc)
    assert_array_equal(table.Y[:, 0], np.arange(14)[::direction])


def test_sorting_keeps_equal_times_in_order_and_skips_bad_rows(read):
    table = read(column([1, 5, "x", 3, 3, 2], "t"), sort=True, skip_bad_rows=True)
    assert_array_equal(table.t, [1, 2, 3, 3, 5])
    assert_array_equal(table.Y[:, 0], [0, 5, 3, 4, 1])
    assert table.feed.rows.skipped == 1


@pytest.mark.parametrize(
    ("name", "cells", "found"),
    [
        ("when", ["2024-01-01", "2024-01-02"], True),
        ("", ["2024-01-01", "2024-01-02"], True),
        ("Time (s)", [1, 2], True),
        ("t", [1, 2], True),
        ("T", [1, 2], False),  # a temperature
        ("time", [5, 2, 7, 1, 4], False),  # a duration
        ("serial", [20240101, 20240102], False),
        ("level", ["2024.5", "2024.6"], False),
        ("meter", ["12340101.10", "12340102.15"], False),
    ],
)
def test_the_time_column_is_found_only_if_plain(read, name, cells, found):
    reading, name = read(column(cells, name)).reading, name or "column 1"
    assert (reading.time, reading.inputs) == (([name], []) if found else ([], [name]))


@pytest.mark.parametrize(
    ("cell", "delay", "expected"),
    [
        ("2024-01-01", "1h 30min", np.timedelta64(90, "m")),
        ("2024-01-01", "1.5days", np.timedelta64(36, "h")),
        ("1700000000000", "2h", np.timedelta64(2, "h")),
        ("1700000000000", "500", np.timedelta64(500, "ms")),
        ("7", "2.5", 2.5),
    ],
)
def test_delays(read, cell, delay, expected):
    table = read(column([cell], "time"), delay=delay)
    assert table.known_at - table.t == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (column(["2024-03-26", "27.03.24"]), {}, "line 3.*'27.03.24' is not a time"),
        (column(["27.03.24"]), {}, "give --time-format yymd or dmy"),
        ("d,h,y\n2024-03-01,0,1\n2024-03-01,0.5,1\n", {"time": ["d,h"]}, "line 3.*is not a time"),
        (column([1], "t"), {"time_format": "%d%d"}, "is not a time"),
        (column([1], "t"), {"timezone": "UTC"}, "--timezone needs dates"),
    ],
)
def test_times_that_would_be_misread_are_refused(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_a_date_with_points_is_not_its_own_time_of_day(read):
    assert_array_equal(
        read(column(["12.03.24", "13.03.24"])).t, moments("2024-03-12", "2024-03-13")
    )


def test_later_tables_do_not_take_a_day_for_the_year(read):
    first = read(column(["2024-03-10", "2024-03-11"]))
    with pytest.raises(ValueError, match="see --time-format"):
        read(column(["27.03.24"]), reading=first.reading)
    with pytest.raises(ValueError, match="give --time-format dmy or mdy"):
        read(column(["2024-03-10", "2024-03-11"]), labels=column(["10.03.24", "11.03.24"]))


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        (column(["45361,5"], "t"), "--time-format excel"),
        (column(["2024-03-01;1", "2024-03-01;2"], "Date;Hour"), "--time Date,Hour"),
        (column(["12V", "15V", "14V"]), "take the unit off '12V'"),
        (column(["5"], "t"), None),
        (column(["2024-03-01;1", "2024-03-02;2"], "Date;Hour"), None),
        (column(["1st", "2nd", "3rd"]), None),
    ],
)
def test_what_may_have_been_meant_otherwise_is_pointed_out(read, text, remark):
    assert [remark in note for note in notes(read(text).feed)] == [True] * bool(remark)


def test_a_label_time_counts_only_beside_a_label(read):
    table = read("t,k,y\n1,junk,\n2,7.5,1\n3,,1\n4,1,\n", label_time=["k"])
    assert_array_equal(table.known_at, [1, 7.5, 3, 4])
    assert (list(table.X), table.feed.rows.converter.undated) == ([], 1)
