"""Tables that could be misread get a refusal or a remark that names the option."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from leastaction.errors import InputError
from leastaction.tables.account import notes
from leastaction.tables.values.doubts import missing_codes

PLANT = "t,a\n" + "".join(f"{t},{t % 7}\n" for t in range(40))
UNITS = ["wt %", "vol %", "m3 / h", "° C", "(°C)", "[bar]", "mg per l"]


def said(table):
    return " ".join(notes(table.feed))


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def two_tags(apart=True, shared=True):
    """Times, tags and values of forty lines."""
    lines = np.arange(40)
    values = (np.sin(lines) + 100 * apart * (lines % 2)).round(3)
    return lines // 2 if shared else lines, np.array(["p", "q"])[lines % 2], values


@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_of_several_words_is_dropped(read, unit):
    values = np.arange(12) / 4
    cells = [f"{x:g} {unit}" for x in values]
    table = read(csv(t=range(12), a=cells, y=cells))
    assert_array_equal([table.X.a, table.Y[:, 0]], [values] * 2)


@pytest.mark.parametrize(
    "names",
    [
        ["1 (fault)", "2 (fault)", "3 (fault)", "normal"],
        ["101(A)", "102(A)", "205(A)"],
        ["10 Main St N", "12 Main St N", "40 Main St N"],
        ["1.6L / FWD", "2.0L / AWD", "2.0L / FWD"],
        ["5 kg paper bag", "10 kg paper bag", "25 kg paper bag", "25 kg jute bag"],
    ],
)
def test_names_that_start_with_a_number_stay_names(read, names):
    reading = read(csv(a=names * 3, y=names * 3)).reading
    assert reading.categories["a"] == names
    assert sorted(reading.classes) == sorted(names)


def test_two_such_units_in_a_column_are_refused(read):
    cells = [f"{x}.5 {'wt' if x % 2 else 'vol'} %" for x in range(8)]
    with pytest.raises(InputError, match="units are not converted"):
        read(csv(t=range(8), a=cells, y=range(8)))


def test_a_long_table_with_its_values_twice_is_refused(read):
    t, tags, values = two_tags()
    with pytest.raises(InputError, match="give --long tag,value"):
        read(csv(t=t, tag=tags, value=values, vValue=values), targets=["value"])


def test_a_long_table_of_means_and_extremes_gets_a_remark(read):
    t, tags, x = two_tags()
    table = read(csv(t=t, TagName=tags, Avg=x, Min=x - 1, Max=x + 1), targets=["Avg"])
    assert "give --long TagName,Avg" in said(table)


def test_so_does_one_with_unknown_names_whose_tags_report_in_turn(read):
    t, tags, values = two_tags(shared=False)
    assert "give --long Messstelle,y" in said(read(csv(t=t, Messstelle=tags, y=values)))


def test_a_category_among_other_inputs_gets_none(read):
    t, grades, values = two_tags(shared=False)
    assert said(read(csv(t=t, grade=grades, a=np.cos(t), y=values))) == ""
    assert said(read(csv(t=t, grade=np.sort(grades), y=np.sort(values)))) == ""


def test_one_test_at_two_sample_points_is_not_one_target(read):
    def lab(**signs):
        t, points, values = two_tags(**signs)
        return csv(t=t, Point=points, Analysis="y", Result=values)

    option, long = "--labels-long Point,Analysis,Result", {"labels_long": ["Analysis,Result"]}
    with pytest.raises(InputError, match=option):
        read(PLANT, lab(), **long)
    with pytest.raises(InputError, match=option):
        read(PLANT, lab(shared=False), **long)
    results = np.random.default_rng(0).normal(size=40).round(2)
    verdicts = csv(t=range(40), InSpec=results < 0.5, Analysis="y", Result=results)
    assert "--labels-long" not in said(read(PLANT, verdicts, **long))
    followed = read(PLANT, lab(), targets=["q.y"], labels_long=["Point,Analysis,Result"])
    assert_array_equal(followed.Y[:20, 0], two_tags()[2][1::2])


@pytest.mark.parametrize(("name", "advice"), [("host", "--by host"), ("Quality", "--quality")])
def test_an_unread_column_that_changes_within_a_tag_is_pointed_out(read, name, advice):
    def remarks(cells):
        text = csv(t=range(4), tag=[*"ayay"], value=range(4), **{name: [*cells]})
        return said(read(text, long=["tag,value"]))

    assert advice in remarks("uuvv")
    assert remarks("uvUV") == ""


@pytest.mark.parametrize("name", ["Reported Units", "Result_Unit", "EU", "Einheit"])
@pytest.mark.parametrize("units", [("ppm", "%"), ("mW", "MW")])
def test_a_unit_that_changes_is_refused_in_any_column_of_units(read, name, units):
    text = csv(t=[1, 2], tag="y", value=[1, 2], unit=["R1", "R2"], **{name: units})
    with pytest.raises(InputError, match="units are not converted"):
        read(text, long=["tag,value"])


@pytest.mark.parametrize("units", [["mg/L", "Mg/L", "MG/L"], ["mL", "ML", "ml"]])
def test_a_unit_may_change_its_letter_case(read, units):
    text = csv(t=[1, 2, 3], tag="y", value=[1, 2, 3], Unit=["R1", "R2", "R1"], UOM=units)
    assert_array_equal(read(text, long=["tag,value"]).Y[:, 0], [1, 2, 3])


@pytest.mark.parametrize("form", ["parts", "days"])
def test_newest_first_with_no_known_time_is_pointed_out(read, form):
    times = pd.date_range("2024-12-31 18:00", periods=12, freq="h")
    columns = {
        "parts": {"Jahr": times.year, "Monat": times.month, "Tag": times.day, "Std": times.hour},
        "days": {"Zeit": 45657.75 + np.arange(12) / 24},
    }
    table = pd.DataFrame(columns[form]).assign(a=np.sin(range(12)), y=1)
    assert "newest first" in said(read(table[::-1].to_csv(index=False)))
    assert "newest first" not in said(read(table.to_csv(index=False)))


def test_a_sort_that_mixes_stretches_says_so(read):
    def remarks(t):
        return said(read(csv(t=t, a=np.sin(t), y=1), time=["t"], sort=True))

    t = np.arange(60.0)
    assert "--sort mixed" in remarks(np.append(t, t + 0.5))
    for harmless in t[::-1], np.roll(t, 20), np.random.default_rng(0).permutation(t):
        assert remarks(harmless) == ""


@pytest.mark.parametrize("code", [-9998, -32760, -3276.8, 3276.7, 6553.5, 655.35, 2**32 - 1, -1e6])
def test_a_code_at_the_end_of_a_range_is_found(code):
    assert missing_codes(np.append(np.arange(20.0), code)[:, None], ["a"]) == {code: "a"}


def test_campbells_names_for_the_parts_of_a_date(read):
    text = "Year_RTM,Day_RTM,Hour_Minute_RTM,y\n2024,60,930,1\n2024,60,2400,2\n"
    table = read(text, time=["Year_RTM,Day_RTM,Hour_Minute_RTM"])
    assert_array_equal(table.t, pd.to_datetime(["2024-02-29 09:30", "2024-03-01 00:00"]))
