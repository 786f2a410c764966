"""One random table, saved by pandas in many ways, always comes back the same."""

import csv
import gzip
import io
import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from leastaction.errors import InputError


def random_table(seed, rows=25):
    rng = np.random.default_rng(seed)
    values = np.round(rng.normal(size=(2, rows)) * 10.0 ** rng.integers(0, 5, (2, rows)), 4)
    values[rng.random(values.shape) < 0.2] = np.nan
    time = pd.Timestamp("2024-03-10") + pd.to_timedelta(rng.integers(1, 90, rows).cumsum(), "h")
    kind = rng.choice(["été", "B"], rows)
    return pd.DataFrame({"time": time, "°C": values[0], "kind": kind, "y": values[1]})


def check(found, table):
    assert_array_equal(found.t, table.time)
    assert_array_equal(found.X["°C"], table["°C"])
    assert_array_equal(found.X["kind=été"].fillna(0), table.kind == "été")
    assert_array_equal(found.Y[:, 0], table.y)
    assert found.X.shape[1] == 3


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_habits(read, seed):
    table, pick = random_table(seed), random.Random(seed).choice
    mark = pick(",;\t|")
    header, *rows = table.to_csv(
        sep=mark,
        decimal=pick(".,"),
        index=pick([False, True]),
        na_rep=pick(["", "NA", "NaN", "#N/A", "-"]),
        quoting=pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        date_format=pick(["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"]),
    ).splitlines()
    header = header.replace("y", pick(["y", "Y", " y "]))
    titles = pick([[], ["Readings of y, by the hour", ""], [f"Target{mark}y", f"Every{mark}10"]])
    units = pick([[], [mark.join(["UTC", "K", "", "mg/m3", "x"][: header.count(mark) + 1])]])
    rows.insert(9, pick(["", "  ", mark * 3, header]))
    end = pick(["", mark]) + pick(["\n", "\r\n", "\r"])
    text = end.join([*titles, header, *units, *rows, ""])
    data = text.encode(pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    check(read(pick([bytes, gzip.compress])(data)), table)


def saved(method, **options):
    def save(table):
        out = io.BytesIO()
        getattr(table, method)(out, **options)
        return out.getvalue()

    return save


@pytest.mark.parametrize(
    "save",
    [
        saved("to_excel", startrow=2, index=False),
        saved("to_parquet", index=True),
        lambda table: table.set_index("time").tz_localize("UTC").to_parquet(),
        saved("to_json", orient="records", lines=True, date_format="iso"),
        lambda table: "\n".join(r.dropna().to_json(date_format="iso") for _, r in table.iterrows()),
        lambda table: table.to_string(index=False),
        lambda table: table.to_string(),
        lambda table: table.to_csv(sep=" ", na_rep="NA", index_label=False),
        lambda table: table.to_csv(index_label=False, quoting=csv.QUOTE_NONNUMERIC),
        lambda table: table.to_string(index=False, na_rep=""),
    ],
    ids=[
        *("xlsx", "parquet", "parquet with a zone", "json", "json without nulls", "aligned"),
        *("aligned with row names", "R with spaces", "R", "aligned with gaps"),
    ],
)
def test_other_formats(read, save):
    table = random_table(1)
    check(read(save(table)), table)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_an_accent_far_down_settles_the_encoding(read, encoding):
    text = "note,kind,y\n" + f"{'x' * 5000},a,1\n" * 30 + "x,é€,2\n"
    assert read(text.encode(encoding), ignore=["note"]).reading.categories == {"kind": ["a", "é€"]}


def test_the_sheet_is_the_one_with_the_columns(read):
    out = io.BytesIO()
    with pd.ExcelWriter(out) as book:
        for name, column in ("About", "note"), ("May", "y"), ("June", "y"):
            pd.DataFrame({"a": [len(name)], column: [1]}).to_excel(book, sheet_name=name)
    data = out.getvalue()
    assert read(data, targets=["note"]).X.a.tolist() == [5]
    assert read(data, sheet="june").X.a.tolist() == [4]
    with pytest.raises(InputError, match="'May' and 'June' both fit; choose with --sheet"):
        read(data)


@pytest.mark.parametrize("seed", range(10))
def test_damage_gives_a_message_or_a_table_and_never_a_crash(read, seed):
    rng, clean = random.Random(seed), random_table(seed, 6).to_csv(index=False).encode()
    for _ in range(10):
        data = bytearray(clean)
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 9)] = rng.choices(b'\n",; :.-/019e\0\xff', k=2)
        try:
            found = read(bytes(data), skip_bad_rows=seed % 2 == 1, sort=seed % 3 == 1)
        except InputError as error:
            assert str(error).startswith("in.csv")  # noqa: PT017
        else:
            assert (found.t[1:] >= found.t[:-1]).all()
