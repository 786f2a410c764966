"""The lasting history: answers as given, labels with their edits, charts, and a new model."""

import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leastaction as la
from leastaction.serve import earlier


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def dated(rows, zone="Z"):
    start = pd.Timestamp("2024-03-01")
    return [
        x | {"time": (start + pd.Timedelta(minutes=x["time"])).isoformat() + zone} for x in rows
    ]


def test_answers_stay_as_given_through_corrections_late_rows_and_restarts(serving, rows):
    rows = dated(rows)
    la.learn(pd.DataFrame(rows[:20]), target="y", model="m.npz")
    with serving() as client:
        given = ok(client.post("/rows", json=rows[20:60] + rows[70:]))
        ok(client.post("/labels", json={"time": rows[30]["time"], "y": 49}))
        given[40:40] = ok(client.post("/rows", json=rows[60:70]))
        ok(client.post("/rows", json=rows[10:90]))
    with serving() as client:
        assert ok(client.get("/answers")) == given
        ends = {"start": rows[25]["time"], "end": rows[65]["time"]}
        assert ok(client.get("/answers", params=ends)) == given[5:46]
        assert ok(client.get("/answers?start=2024-03-01T01:00:00+01:00&end=")) == given
        assert ok(client.get("/answers?end=2024-02-29T00:00Z")) == []
        for query in "start=soon", "from=1", "start=2024-03-02T00:00Z&end=2024-03-01T00:00Z":
            assert client.get(f"/answers?{query}").status_code == 422


def test_a_retry_is_answered_long_after_the_models_file_has_let_it_go(serving):
    rows = [{"time": t, "a": np.sin(t), "y": t % 7 if t % 50 == 0 else None} for t in range(5000)]
    with serving(target="y") as client:
        given = ok(client.post("/rows", json=rows))
    with serving() as client:
        assert ok(client.post("/rows", json=rows[100:110])) == given[100:110]
        before = ok(client.get("/health"))["targets"]["y"]["scored"]
        ok(client.post("/labels", json={"time": 2525, "y": 3}))
        assert ok(client.get("/health"))["targets"]["y"]["scored"] == before + 1


def test_a_label_has_every_edit_with_its_user(serving, rows):
    t = rows[31]["time"]
    with serving(target="y") as client:
        ok(client.post("/rows", json=rows[:40]))
        for y, user in (50.5, "Ann"), (50.5, "Ann"), (51, "NA"), (52, None):
            ok(client.post("/labels", json={"time": t, "y": y, "user": user}))
        assert client.post("/labels", json={"time": t, "y": 1, "user": "x" * 201}).is_error
        assert ok(client.get("/labels", params={"start": t, "end": t}))[0]["value"] == 52
        for _ in range(2):
            ok(client.delete("/labels", params={"time": t, "user": "Bo"}))
        ok(client.post("/labels", json={"time": rows[70]["time"], "y": 50}))
        assert ok(client.get("/labels"))[-1]["outcome"] == "waiting"
        ok(client.post("/rows", json=[x | {"y": None} for x in rows[40:]]))
    with serving() as client:
        *others, last = ok(client.get("/labels"))
        (label,) = ok(client.get("/labels", params={"start": t, "end": t}))
    assert [x["value"] for x in others if x != label] == [x["y"] for x in rows[:40:3]]
    assert (last["outcome"], last["edits"][0]["what"]) == ("learned", "waiting")
    assert (label["time"], label["value"], label["outcome"]) == (t, None, "retracted")
    assert [(x["what"], x["value"], x["user"]) for x in label["edits"]] == [
        ("learned", 50.5, "Ann"),
        ("replaced", 51, "NA"),
        ("replaced", 52, None),
        ("retracted", None, "Bo"),
    ]
    assert abs(pd.Timestamp(label["edits"][0]["when"]).timestamp() - time.time()) < 600


@pytest.mark.parametrize("share", [False, True])
def test_a_mistyped_result_is_doubted(serving, rows, share):
    rows = [row | {"unit": "p"} for row in rows]
    truth = [{**x, "y": 50 + 3 * x["a"] - (x["b"] or 0)} for x in rows]
    rows[120]["y"] *= 10
    with serving(target="y", by="unit", share=share) as client:
        ok(client.post("/rows", json=rows))

        def outcome(place, factor):
            label = {"time": rows[place]["time"], "unit": "p", "y": factor * truth[place]["y"]}
            return ok(client.post("/labels", json=label))[0]["outcome"]

        assert [outcome(139, 1), outcome(145, 10)] == ["learned", "doubted"]
        doubted = [x["time"] for x in ok(client.get("/labels")) if x["outcome"] == "doubted"]
        assert doubted == [rows[120]["time"], rows[145]["time"]]
        assert [outcome(145, 1), outcome(139, 10)] == ["replaced", "doubted"]


def test_a_mistyped_result_from_before_the_recent_ones_is_doubted_too(serving):
    rng = np.random.default_rng(0)
    rows = [{"time": t, "a": a} for t, a in enumerate(rng.normal(size=400).tolist())]
    results = [{"time": x["time"], "y": 50 + x["a"] + rng.normal(0, 0.1)} for x in rows]
    with serving(target="y") as client:
        ok(client.post("/rows", json=[x | results[k] if k % 2 else x for k, x in enumerate(rows)]))
        reply = ok(client.post("/labels", json=[results[100], results[110] | {"y": 500}]))
    assert [x["outcome"] for x in reply] == ["learned", "doubted"]


def test_the_history_gives_learn_the_weights_and_windows(serving, rows):
    terms = {"weight": "sample weight", "sample_window": "sample window"}
    label = {"time": rows[31]["time"], "y": 50.5}
    with serving(target="y") as client:
        ok(client.post("/rows", json=rows))
        ok(client.post("/labels", json=label | {"weight": 0.5, "window": 9}))
    rows[31] |= label | {"sample weight": 0.5, "sample window": 9}
    tables = "m.npz.history", pd.DataFrame(rows)
    found, expected = (la.learn(x, target="y", **terms).predictions["prediction"] for x in tables)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("together", [False, True])
def test_one_target_is_withdrawn_alone(serving, rows, same_models, together):
    rows = [row | {"z": row["y"] + 1} if "y" in row else row for row in rows]
    t = rows[31]["time"]
    with serving(target="y,z", model="never.npz") as client:
        ok(client.post("/rows", json=rows[:40]))
        ok(client.post("/labels", json={"time": t, "y": 50}))
        expected = ok(client.post("/rows", json=rows[40:]))
    with serving(target="y,z") as client:
        ok(client.post("/rows", json=rows[:40]))
        labels = [{"y": 50, "z": 53}] if together else [{"y": 50}, {"z": 53}]
        ok(client.post("/labels", json=[x | {"time": t} for x in labels]))
        for _ in range(2):
            ok(client.delete("/labels", params={"time": t, "target": "z"}))
        assert client.delete("/labels", params={"time": t + 0.5, "target": "z"}).status_code == 404
        found = ok(client.get("/labels", params={"start": t, "end": t}))
        assert [(x["target"], x["value"]) for x in found] == [("y", 50), ("z", None)]
        later = ok(client.post("/rows", json=rows[40:]))
    for name in "y_prediction", "z_prediction":
        assert [x[name] for x in later] == pytest.approx([x[name] for x in expected])


def test_old_records_expire_and_a_label_lasts_as_long_as_its_last_edit(serving, rows, monkeypatch):
    now = time.time
    with serving(target="y", keep="2d") as client:
        ok(client.post("/rows", json=rows[:60]))
        monkeypatch.setattr(time, "time", lambda: now() + 86400)
        ok(client.post("/labels", json={"time": rows[30]["time"], "y": 49}))
        given = ok(client.post("/rows", json=[x | {"y": None} for x in rows[60:]]))
        client.service.checkpoint()
        monkeypatch.setattr(time, "time", lambda: now() + 2.5 * 86400)
        client.service.expire()
        assert ok(client.get("/answers")) == given
        assert [len(x["edits"]) for x in ok(client.get("/labels"))] == [2]
        assert sum(ok(client.get("/chart?start=0&buckets=1"))["rows"]) == len(given)
    with pytest.raises(ValueError, match="--keep takes a length of time"), serving(keep="400"):
        pass


@pytest.mark.parametrize("fleet", [False, True])
def test_learn_builds_a_new_model_from_the_history(serving, rows, same_models, fleet):
    rows = [x | {'wind\'s "way"': "NS"[k % 3 > 0]} for k, x in enumerate(dated(rows))]
    by = {"by": "unit"} if fleet else {}
    if fleet:
        rows = [row | {"unit": "pq"[k % 2]} for k, row in enumerate(rows)]
    with serving(target="y", **by) as client:
        given = ok(client.post("/rows", json=rows[:50] + rows[60:]))
        given[50:50] = ok(client.post("/rows", json=rows[50:60]))
        own = {"unit": "p"} if fleet else {}
        for place, y in (30, 49.25), (32, 51.5):
            ok(client.post("/labels", json={"time": rows[place]["time"], "y": y} | own))
            rows[place]["y"] = y
        ok(client.delete("/labels", params={"time": rows[36]["time"]} | own))
        del rows[36]["y"]
        client.get("/labels")
        found = la.learn("m.npz.history", target="y", model="new.npz", **by)
    expected = la.learn(pd.DataFrame(rows), target="y", **by)
    np.testing.assert_array_equal(*(x.predictions["prediction"] for x in (found, expected)))
    shutil.copy("new.npz", "m.npz")
    with serving() as client:  # the history outlasts the model
        assert ok(client.get("/answers")) == given
        chart = ok(client.get("/chart", params={"device": "p" * fleet}))
        assert sum(chart["rows"]) == len(rows) // (1 + fleet)
        assert (
            ok(client.post("/rows", json=rows[-1]))[0]["prediction"]
            == (found.predictions["prediction"].iloc[-1])
        )


def test_a_roll_back_marks_what_it_undoes_and_can_be_undone(serving, rows):
    with serving(target="y") as client:
        first = ok(client.post("/rows", json=rows[:50]))
    shutil.rmtree("m.npz.earlier", ignore_errors=True)
    Path("m.npz.earlier").mkdir()
    shutil.copy("m.npz", "m.npz.earlier/2025-01-06T090000Z.npz")
    with serving() as client:
        bad = ok(client.post("/rows", json=[x | {"a": 9} for x in rows[50:60]]))
        ok(client.post("/labels", json={"time": rows[30]["time"], "y": 49}))
    _, undone = earlier.roll_back(Path("m.npz"), "2025-01-10")
    with serving() as client:
        assert ok(client.get("/answers")) == first + [x | {"rolled_back": True} for x in bad]
        label = ok(client.get("/labels"))[10]
        assert (label["value"], label["edits"][1]["rolled_back"]) == (rows[30]["y"], True)
        assert sum(ok(client.get("/chart?buckets=1"))["rows"]) == 50
        ok(client.post("/rows", json=rows[50:70]))
        assert ok(client.get("/health"))["counts"]["rows"] == 70
    shutil.copy(undone, "m.npz")
    with serving() as client:
        assert [x for x in ok(client.get("/answers")) if "rolled_back" not in x] == first + bad
        assert ok(client.get("/labels"))[10]["value"] == 49


def test_a_chart_keeps_peaks_flags_and_outages_in_buckets_that_stay(serving):
    rng = np.random.default_rng(0)
    times = np.delete(60 * np.arange(6000), np.r_[2000:2500, 4000:4020]).tolist()
    rows = [
        {"time": t, "a": a} for t, a in zip(times, rng.normal(size=6000).tolist(), strict=False)
    ]
    rows = [x | {"y": 2 * x["a"]} if k % 40 == 0 else x for k, x in enumerate(rows)]
    rows[3001]["a"] = None
    with serving(target="y") as client:
        given = ok(client.post("/rows", json=rows[:1000] + rows[1030:5000]))
        query = {"start": 0, "end": 360_000, "buckets": 60}
        assert sum(ok(client.get("/chart", params=query))["gap_within"]) == 2
        given[1000:1000] = ok(client.post("/rows", json=rows[1000:1030]))
        before = ok(client.get("/chart", params=query))
        given += ok(client.post("/rows", json=rows[5000:]))
        charts = [ok(client.get("/chart", params=query | {"buckets": x})) for x in (60, 3, 5000)]
        for bad in {"target": "z"}, {"device": "p"}, {"buckets": 0}, {"start": "nan"}:
            assert client.get("/chart", params=bad).is_client_error
    table = pd.DataFrame(given)
    for chart in charts:
        groups = table.groupby(table["time"] // chart["width"] * chart["width"])
        assert chart["t"] == list(groups.groups)
        assert chart["rows"] == groups.size().tolist()
        assert chart["least"] == groups["prediction"].min().tolist()
        assert chart["most"] == groups["prediction"].max().tolist()
        np.testing.assert_array_equal(np.array(chart["upper"], float), groups["upper"].max())
        assert [x != "ok" for x in chart["status"]] == [
            set(x) != {"ok"} for _, x in groups["status"]
        ]
        assert sum(chart["gap_before"]) + sum(chart["gap_within"]) == 2
        assert len(chart["labels"]) == len(rows[::40])
    assert charts[0]["most"][: len(before["most"]) - 1] == before["most"][:-1]
