"""Rows that come after later ones, and results that come before their rows or long after."""

import json
import shutil
import time

import numpy as np
import pandas as pd
import pytest

import leastaction as la


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refused(response):
    assert response.status_code == 422, response.text
    return response.json()["detail"]


def drawn(client):
    return ok(client.get("/chart", params={"buckets": 5000}))["first"]


def outcomes(client, labels):
    return [x["outcome"] for x in ok(client.post("/labels", json=labels))]


def plant(count, step="10min", start="2024-03-01"):
    """Rows, and the result of a sample at each."""
    rng = np.random.default_rng(1)
    times = [x.isoformat() for x in pd.date_range(start, periods=count, freq=step)]
    turns = np.arange(count)[:, None] / [11, 29]
    X = np.sin(turns) + rng.normal(scale=0.2, size=(count, 2))
    y = 50 + X @ [3, -2] + rng.normal(scale=0.05, size=count)
    rows = [{"time": t, "a": a, "b": b} for t, (a, b) in zip(times, X.tolist(), strict=True)]
    return rows, [{"time": t, "y": value} for t, value in zip(times, y.tolist(), strict=True)]


def labelled(rows, results, every=12):
    return [row | (results[k] if k % every == 0 else {}) for k, row in enumerate(rows)]


def predictions(answers):
    return np.array([x["prediction"] for x in answers], float)


@pytest.mark.parametrize("results_first", [False, True])
def test_a_logger_reconnects_after_fifty_hours(serving, results_first):
    rows, results = plant(1210)
    whole, truth = labelled(rows, results), [x["y"] for x in results[910:]]
    with serving(target="y", model="unbroken.npz") as client:
        unbroken = predictions(ok(client.post("/rows", json=whole)))[910:]
    with serving(target="y") as client:
        ok(client.post("/rows", json=whole[:595]))
        if not results_first:
            ok(client.post("/rows", json=whole[895:910]))
        before = ok(client.get("/health"))
        for _ in range(2):
            assert outcomes(client, results[600:895:12]) == ["waiting"] * 25
        health = ok(client.get("/health"))
        assert health["targets"] == before["targets"]
        assert (health["unplaced"], health["counts"]["waiting"]) == (25, 25)
        assert "25 labels" in health["concerns"][-1]
        assert "leastaction_unplaced_labels 25" in client.get("/metrics").text
        waiting = next(x for x in ok(client.get("/results")) if x["outcome"] == "waiting")
        assert (waiting["time"], waiting["value"]) == tuple(results[888].values())
    with serving() as client:
        ok(client.post("/rows", json=whole[895:910]))
        for start in range(595, 895, 100):
            ok(client.post("/rows", json=rows[start : start + 100]))
        health = ok(client.get("/health"))
        assert (health["unplaced"], health["targets"]["y"]["scored"]) == (0, 75)
        assert health["targets"]["y"]["model"] < health["targets"]["y"]["last_label"]
        assert np.all(np.diff(drawn(client)) > 0)
        later = predictions(ok(client.post("/rows", json=whole[910:])))
        assert ok(client.get("/health"))["counts"]["labels"] == len(whole[::12])
    assert np.linalg.norm(later - truth) < 1.2 * np.linalg.norm(unbroken - truth)


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize(
    "parts",
    [
        [np.r_[100:110], np.r_[60:100], np.r_[110:120]],
        [np.r_[100:110], np.r_[80:100], np.r_[60:80, 110:120]],
        [np.r_[100:110], np.r_[110:120, 99:55:-1]],
        [np.r_[100:120, 60:100]],
    ],
)
def test_late_rows_give_the_model_of_rows_in_order(serving, rows, same_models, parts, task):
    if task == "classification":
        rows = [row | {"y": "pq"[row["y"] > 50]} if "y" in row else row for row in rows]
    with serving(target="y", model="once.npz") as client:
        expected = ok(client.post("/rows", json=rows))
    with serving(target="y") as client:
        given = dict(enumerate(ok(client.post("/rows", json=rows[:60]))))
        for part in parts:
            answers = ok(client.post("/rows", json=[rows[k] for k in part]))
            given |= dict(zip(part.tolist(), answers, strict=True))
        assert [given[k] for k in range(80)] == expected[:80]
    with serving() as client:
        assert ok(client.post("/rows", json=rows[:120])) == [given[k] for k in range(120)]
        assert ok(client.post("/rows", json=rows[120:])) == expected[120:]
    same_models("m.npz", "once.npz")


@pytest.mark.parametrize("recorded", [False, True])
def test_late_rows_and_waiting_labels_outlive_a_kill(service, same_models, recorded):
    rows, results = plant(200)
    whole = labelled(rows, results, 5)
    requests = [("rows", whole[:80] + whole[150:]), ("labels", results[90:140:10])]
    requests.append(("rows", rows[80:120]))
    with (own := service(target="y")).running():
        answers = [own.take(kind, json.dumps(body).encode()) for kind, body in requests]
        if recorded:  # the replay must not take its own answers for earlier ones
            with own.settled():
                pass
        for ending in "", ".history", ".history-wal":
            shutil.copy(f"m.npz{ending}", f"killed.npz{ending}")
        health = own.health()
    with (own := service("killed.npz")).running():
        assert own.take("rows", json.dumps(rows[80:120]).encode()) == answers[-1]
        assert all(own.health()[x] == health[x] for x in ("targets", "counts", "unplaced"))
    same_models("m.npz", "killed.npz")


@pytest.mark.parametrize("share", [False, True])
def test_a_device_may_be_behind_the_others(serving, share):
    rows, results = plant(240)
    whole = [row | {"unit": "pqr"[k % 3]} for k, row in enumerate(labelled(rows, results, 4))]
    with serving(target="y", by="unit", share=share, model="once.npz") as client:
        expected = ok(client.post("/rows", json=whole))
    with serving(target="y", by="unit", share=share) as client:
        ok(client.post("/rows", json=whole[:2] + whole[3:180:3]))
        for part in whole[4:180:3], whole[2:180:3]:  # the second device is new
            assert ok(client.post("/rows", json=part)) == ok(client.post("/rows", json=part))
    with serving() as client:
        later = ok(client.post("/rows", json=whole[180:]))
        assert ok(client.get("/health"))["devices"]["r"]["counts"]["rows"] == 80
    assert later == expected[180:]


def test_rows_of_one_time_must_follow_one_another(serving):
    rows, _ = plant(10)
    with serving(target="y") as client:
        assert "--timezone" in refused(client.post("/rows", json=[*rows, rows[4] | {"a": 7}]))
        ok(client.post("/rows", json=[*rows, rows[9] | {"a": 7}]))
        ok(client.post("/rows", json=rows[9] | {"a": 8}))
        assert "other inputs" in refused(client.post("/rows", json=rows[8] | {"a": 7}))


def test_a_row_whose_answer_is_gone_is_not_learned_again(serving, monkeypatch):
    rows, results = plant(400)
    whole, now = labelled(rows, results), time.time
    with serving(target="y", keep="1h") as client:
        ok(client.post("/rows", json=whole[:50] + whole[150:390]))
        monkeypatch.setattr(time, "time", lambda: now() + 4000)
        ok(client.post("/rows", json=whole[390:]))
        assert "no answer is kept" in refused(client.post("/rows", json=whole[160]))
        body = whole[50:150] + plant(600)[0][400:]
        assert ok(client.post("/rows", json=body)) == ok(client.post("/rows", json=body))
        assert outcomes(client, results[200]) == ["learned"]  # but its answer is gone
        scored = ok(client.get("/health"))["targets"]["y"]["scored"]
    assert scored == len(whole[::12]) - 1


@pytest.mark.parametrize("size", [1, 5, 100])
@pytest.mark.parametrize("gap", [slice(6, 40), slice(14, 40), slice(6, 16), slice(20, 30)])
def test_late_rows_find_their_pass_of_the_hour_that_comes_twice(serving, gap, size):
    times = pd.date_range("2024-10-27", periods=48, freq="10min", tz="Europe/Rome")
    rows = [{"time": f"{t:%Y-%m-%d %H:%M}", "a": a} for a, t in enumerate(times)]
    live = [row | {"time": t.isoformat()} for row, t in zip(rows, times, strict=True)]
    with serving(target="y", timezone="Europe/Rome") as client:
        ok(client.post("/rows", json=rows[: gap.start] + live[gap.stop :]))
        for _ in range(2):
            for start in range(0, len(rows[gap]), size):
                ok(client.post("/rows", json=rows[gap][start : start + size]))
        ok(client.post("/rows", json=live))
        assert drawn(client) == [t.timestamp() for t in times]


def test_a_result_ahead_of_the_rows_is_learned_once(serving):
    rows, results = plant(80)
    with serving(target="y") as client:
        ok(client.post("/rows", json=labelled(rows, results)[:40]))
        assert outcomes(client, [results[62], results[70]]) == ["waiting"] * 2
        ok(client.delete("/labels", params={"time": results[70]["time"]}))
        ok(client.post("/rows", json=rows[40:63]))
        assert outcomes(client, results[62] | {"y": 51}) == ["waiting"]
        ok(client.post("/rows", json=rows[63:]))
        health, latest = ok(client.get("/health")), ok(client.get("/results"))
        assert (health["counts"]["labels"], health["counts"]["waiting"]) == (5, 0)
        assert [(x["outcome"], x["value"]) for x in latest[:2]] == [
            ("retracted", None),
            ("learned", 51),
        ]
        assert health["targets"]["y"]["scored"] == 4


def test_a_result_or_a_row_from_hours_ago_is_taken_at_a_row_a_second(serving):
    rows, results = plant(40_000, "1s")
    table = pd.DataFrame(labelled(rows, results, 1000)).drop(range(3100, 3700))
    la.learn(table, target="y", model="m.npz")
    with serving() as client:
        assert outcomes(client, [results[1500], results[3400]]) == ["learned", "waiting"]
        answers = ok(client.post("/rows", json=rows[3100:3700]))
        assert answers == ok(client.post("/rows", json=rows[3100:3700]))
        assert answers[0]["prediction"] is None
        assert "too late to be answered" in answers[0]["reason"]
        ok(client.post("/rows", json=plant(40_001, "1s")[0][-1]))
        assert ok(client.get("/health"))["counts"]["labels"] == 42


def test_what_is_past_the_reach_is_refused_by_its_cause(serving):
    rows, results = plant(3000)
    with serving(target="y", buffer=100) as client:
        ok(client.post("/rows", json=rows[:20] + rows[60:80]))
        assert outcomes(client, results[40]) == ["waiting"]
        ok(client.post("/rows", json=rows[80:]))
        assert "--buffer" in refused(client.post("/labels", json=results[10]))
        assert "--buffer" in refused(client.post("/rows", json=rows[30]))
        early = results[0] | {"time": "2024-02-01"}
        assert refused(client.post("/labels", json=early)).endswith("the model's first row")
        health = ok(client.get("/health"))
        assert (health["missed"]["too_late"], health["unplaced"]) == (1, 0)
        assert health["concerns"][-1].startswith("A label was not learned, as it came after")
        assert 'missed_labels_total{cause="too_late"} 1' in client.get("/metrics").text


@pytest.mark.parametrize(
    "options",
    [{"delay": "3h"}, {"valid_when": "a > -0.9"}, {"sample_window": "1h"}, {"calendar": True}],
)
def test_late_rows_are_read_as_any_others(serving, options):
    rows, results = plant(300)
    whole = [row | {"wind": "NS"[k % 2]} for k, row in enumerate(labelled(rows, results, 5))]
    del whole[0]["y"]  # a replay differs by rounding if an input first comes after a label
    la.learn(pd.DataFrame(whole[:240]), target="y", model="once.npz", **options)
    with serving(target="y", **options) as client:
        ok(client.post("/rows", json=whole[:100] + whole[200:220]))
        ok(client.post("/rows", json=whole[100:200] + whole[220:240]))
    found, expected = (la.learn(pd.DataFrame(whole), model=x) for x in ("m.npz", "once.npz"))
    assert found.summary["seen"] == 240
    np.testing.assert_array_equal(*(x.predictions["prediction"] for x in (found, expected)))


@pytest.mark.parametrize("share", [False, True])
def test_a_devices_class_waits_for_that_devices_rows(serving, share):
    rows, results = plant(200)
    results = [x | {"y": "pq"[x["y"] > 50]} for x in results]
    p, q = ([row | {"unit": x} for row in labelled(rows, results, 5)] for x in "pq")
    with serving(target="y", by="unit", share=share) as client:
        ok(client.post("/rows", json=p[:190] + q[:100]))
        assert outcomes(client, results[151] | {"unit": "q", "y": "odd"}) == ["waiting"]
        views = [ok(client.get("/results", params={"device": x, "most": 99})) for x in "pq"]
        waiting = [[x["value"] for x in own if x["outcome"] == "waiting"] for own in views]
        assert waiting == [[], ["odd"]]
        ok(client.post("/rows", json=q[100:] + p[190:]))
        health = ok(client.get("/health"))
        scored = [health["devices"][x]["targets"]["y"]["scored"] for x in "pq"]
        assert (health["unplaced"], health["counts"]["labels"]) == (0, 81)
        assert scored[1] == scored[0] + 1
