"""The service works formulas out as a run does, through restarts, repeats and late rows."""

import shutil

import pytest

RAIN = {"target": "y", "derive": ["rain = increase(total)"], "ignore": "total"}


@pytest.fixture
def known(rows):
    """With a total that restarts and has blanks, and its rise."""
    total, last = 0, None
    for k, row in enumerate(rows):
        total = (total if k % 20 else 0) + k % 7
        row["total"] = row["rain"] = None
        if k % 13 != 12:
            row["total"] = total
            row["rain"] = None if last is None else total - last * (total >= last)
            last = total
    return rows


def without(name, rows):
    return [{x: value for x, value in row.items() if x != name} for row in rows]


def answers(client, rows):
    reply = client.post("/rows", json=rows)
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_restarts_and_repeats_change_no_rise(serving, known, tmp_path):
    with serving(model="ready.npz", target="y") as client:
        expected = answers(client, without("total", known))
    rows = without("rain", known)
    with serving(**RAIN) as client:
        got = answers(client, rows[:50])
        assert answers(client, rows[:50]) == got
    with serving() as client:
        got += [answers(client, [row])[0] for row in rows[50:65]]
        assert answers(client, rows[40:70])[:25] == got[40:]
        got += answers(client, rows[65:100])
        for path in tmp_path.glob("m.npz*"):  # as a kill would leave them
            if path.is_file() and "lock" not in path.name:
                shutil.copy(path, path.name.replace("m.npz", "killed.npz"))
    with serving(model="killed.npz") as client:
        got += answers(client, rows[100:])
    assert got == expected


def test_a_row_needs_only_the_columns_of_the_formulas(serving, known):
    rows = [{x: row.get(x) for x in ("time", "total", "y")} for row in known]
    with serving(target="y", derive=RAIN["derive"], inputs="rain") as client:
        assert answers(client, rows)[-1]["prediction"] is not None
        assert "such as 'total'" in client.post("/rows", json={"time": 999, "y": 1}).text
        assert "not a number" in client.post("/rows", json={"time": 999, "total": "oops"}).text


def test_late_rows_in_any_order_take_their_rises_from_the_rows_after_them(serving, known):
    requests, said = [known[:62], known[67:70], [known[70], known[65]], known[62:65]], []
    for other, options in ("total", {"model": "ready.npz", "target": "y"}), ("rain", RAIN):
        with serving(**options) as client:
            every = [*requests, known[66:67], known[71:]]
            said.append([answers(client, without(other, rows)) for rows in every][-2:])
    assert said[0] == said[1]
