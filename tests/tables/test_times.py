"""Times as people write them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from leastaction.errors import InputError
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


@pytest.mark.parametrize(
    ("name", "cell", "options"),
    [
        ("when", "01MAR2025 24:00", {}),
        ("when", "01mar25:24:00:00", {}),
        ("when", "2025-03-01T24:00:00Z", {}),
        ("when", "2025-060T24:00", {}),
        ("when", "01/03/2025 2400", {"time_format": "dmy"}),
        ("time", "202503012400", {}),
        ("when", "2025-03-01 24:00:00", {"time_format": "%Y-%m-%d %H:%M:%S"}),
        ("time", "2025060 2400", {"time_format": "%Y%j %H%M"}),
        ("Date;Time", "2025-03-01;24:00", {}),
        ("Date;hhmm", "1 Mar 2025;2400", {}),
        ("Date;Time", "20250301;240000", {"time": ["Date,Time"]}),
        ("year;month;day;hour", "2025;3;1;24", {}),
        ("Year;Julian day;hhmm", "2025;60;2400", {}),
        ("Year;DOY;Hour", "2025;60;24", {}),
    ],
)
def test_the_end_of_a_day(read, name, cell, options):
    assert_array_equal(read(column([cell], name), **options).t, moments("2025-03-02"))


@pytest.mark.parametrize(
    ("name", "day", "options"),
    [
        ("Date;Time", "2025-01-03", {"time": ["Date,Time"]}),
        ("Date;Time", "03/01/2025", {"time": ["Date,Time"], "time_format": "dmy"}),
        ("Date;Time", "2025-01-03", {"time": ["Date,Time"], "time_format": "%Y-%m-%d %H%M"}),
        ("Y;D;T", "2025;3", {"time": ["Y,D,T"], "time_format": "%Y %j %H%M"}),
        ("Year;Day;Time", "2025;3", {"time": ["Year,Day,Time"]}),
        ("#YY;MM;DD;hhmm", "2025;1;3", {}),
    ],
)
@pytest.mark.parametrize("sort", [False, True])
def test_hhmm_with_no_leading_zeros(read, name, day, options, sort):
    cells = [f"{day};{time}" for time in (0, 10, 20, 110, 130, 1000, 1300)]
    first = read(column(cells, name), sort=sort, **options)
    minutes = (first.t - np.datetime64("2025-01-03")) / np.timedelta64(1, "m")
    assert (minutes.tolist(), first.Y.T.tolist()) == ([0, 10, 20, 70, 90, 600, 780], [[*range(7)]])
    assert_array_equal(read(column(cells[:2], name), reading=first.reading).t, first.t[:2])


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d %H:%M %Z",
        "%m/%d/%Y %I:%M\u202f%p (%Z)",
        "%a %b %d %H:%M:%S %Z %Y",
        "%Y-%m-%d;%H:%M %Z",
    ],
)
def test_zone_names_tell_the_two_hours_apart(read, pattern):
    utc = pd.to_datetime(["2024-10-30 05:00", "2024-11-03 05:10", "2024-11-03 06:30"], utc=True)
    cells = utc.tz_convert("America/New_York").strftime(pattern)
    text = column(cells, "Date;Time" if ";" in pattern else "when")
    assert_array_equal(read(text, timezone="America/New_York").t, utc.tz_localize(None))
    with pytest.raises(ValueError, match=r"line 2, .* names its zone, .* give --timezone"):
        read(text)
    with pytest.raises(ValueError, match="'EDT' is not a name of the time in Europe/Rome"):
        read(text, timezone="Europe/Rome")


def test_a_logger_that_keeps_standard_time_in_summer(read):
    table = read(column(["2024-07-01 12:00 CET"]), timezone="Europe/Rome")
    assert_array_equal(table.t, moments("2024-07-01T11"))


@pytest.mark.parametrize("cells", [[10, 500, 900, 3, 40], ["0:10", "5:00", "0:01"]])
def test_an_uptime_that_restarts_is_not_told_to_sort(read, cells):
    with pytest.raises(ValueError, match=r"an uptime .* --ignore 'up'") as refusal:
        read(column(cells, "up"), time=["up"])
    assert "--sort" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("#YY;MM;DD;hh;mm", "2025;03;0{};00;00"), ("stamp", "170000{}000"), ("day", "2025030{}")],
)
def test_a_file_that_is_newest_first_is_not_learned_backwards(read, name, cell):
    with pytest.raises(ValueError, match="--sort"):
        read(column(map(cell.format, range(9, 0, -1)), name))


@pytest.mark.parametrize(("end", "pattern"), [("", "%y%m%d%H%M"), ("00", "%y%m%d%H%M%S")])
def test_a_short_year_in_digits_is_not_taken_for_a_count(read, end, pattern):
    text = "time,y\n" + "".join(f"250301{hour}30{end},1\n" for hour in range(10, 16))
    with pytest.raises(InputError, match=f"give --time-format '{pattern}' or"):
        read(text)
    assert read(text, time_format=pattern).t[0] == np.datetime64("2025-03-01T10:30")


def test_a_time_of_day_beside_a_year_and_day_is_pointed_out(read):
    table = read("Year,JDay,Time,y\n" + "".join(f"2025,60,{hour}30,1\n" for hour in range(8, 12)))
    assert "give --time Year,JDay,Time." in " ".join(notes(table.feed))
