"""What the service is told and asked, beside a run of the same rows."""

import pytest

import leastaction as la
from leastaction.errors import InputError
from leastaction.runs.summaries.inspection import inspected

TOLD = {"target": "y", "base": "old", "sign": "b=-", "spec": ",51", "ahead": "4", "ramp": "3"}
ASKED = ["prediction", "p_off_spec", "ahead", "ahead_lower", "ahead_upper"]


@pytest.fixture
def based(rows):
    return [row | {"old": 40 + 3 * row["a"]} for row in rows]


def columns(rows):
    return {name: [row.get(name) for row in rows] for name in rows[0]}


def test_replies_and_health_are_those_of_a_run(serving, based, tmp_path):
    run = la.learn(columns(based), model="run.npz", **TOLD).predictions
    with serving(**TOLD) as client:
        got = client.post("/rows", json=based[:100]).json()
    with serving() as client:
        assert client.post("/rows", json=based[:100]).json() == got
        got += client.post("/rows", json=based[100:]).json()
        health = client.get("/health").json()["targets"]["y"]
    assert [[row[x] for x in ASKED] for row in got[40:]] == run[ASKED][40:].to_numpy().tolist()
    assert health["base"] == inspected(tmp_path / "run.npz")[0]["health"]["targets"]["y"]["base"]


def test_the_base_is_scored_on_labels_that_come_apart(serving, based):
    expected = la.learn(columns(based[:45]), target="y", base="old").summary["targets"]["y"]["base"]
    with serving(target="y", base="old") as client:
        for row in based[:45]:
            client.post("/rows", json=row | {"y": None})
            if "y" in row:
                client.post("/labels", json={"time": row["time"], "y": row["y"]})
        assert client.get("/health").json()["targets"]["y"]["base"] == pytest.approx(expected)


@pytest.mark.parametrize("fleet", [{}, {"by": "unit"}, {"by": "unit", "share": True}])
def test_questions_are_answered_as_in_python_and_change_nothing(serving, rows, fleet):
    rows = [row | {"unit": "uv"[k % 2]} for k, row in enumerate(rows)] if fleet else rows
    model = la.learn(columns(rows), target="y", model="m.npz", **fleet).model
    model, device = (model["v"], {"device": "v"}) if fleet else (model, {})
    with serving() as client:
        asked = {"horizon": 6, "changes": {"A": 2}} | device
        assert client.post("/forecast", json=asked).json() == model.forecast(6, {"a": 2})._asdict()
        assert client.get("/explain", params=device).json() == model.explain()
        parts = client.get("/contributions", params={"since": 100} | device).json()
        assert parts == model.contributions(100)
        for odd in (
            {"horizon": "1h"},
            {"changes": {"z": 1}},
            {"changes": [1]},
            {"level": 2},
            {"x": 1},
        ):
            assert client.post("/forecast", json=asked | odd).status_code == 422
        assert client.get("/contributions", params={"since": "x"} | device).status_code == 422
        assert client.get("/explain", params={"device": "w"}).status_code == (404 if fleet else 422)
        assert client.get("/health").json()["journal_bytes"] == 0
        assert "/forecast" in client.get("/openapi.json").json()["paths"]


def test_a_service_goes_on_after_an_edit_but_allows_none_while_it_runs(serving, rows):
    whole = la.learn(columns(rows), target="y").predictions.prediction.tolist()
    later = [{"feed" if x == "a" else x: value for x, value in row.items()} for row in rows[90:]]
    with serving(target="y") as client:
        client.post("/rows", json=rows[:90])
        with pytest.raises(InputError, match="another run"):
            la.edit("m.npz", rename="a=feed")
    la.edit("m.npz", rename="a=feed")
    with serving() as client:
        assert [x["prediction"] for x in client.post("/rows", json=later).json()] == whole[90:]
        assert len(client.get("/answers").json()) == len(rows)
