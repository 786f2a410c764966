"""Rows and labels over HTTP, beside the same calls in Python."""

import json
import math
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leastaction as la
from leastaction.serve import limits


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def stepped(model, row):
    x = {name: math.nan if row[name] is None else row[name] for name in "ab"}
    said = model.assess(x, row["time"])._asdict()
    assert model.step(row["time"], x, row.get("y")) == said["prediction"]
    return {"time": row["time"]} | {
        k: None if v in (-math.inf, math.inf) else v for k, v in said.items()
    }


def test_answers_have_the_bits_of_step_label_and_retract(serving, rows, same_models):
    model = la.Regressor()
    t, u, v = (rows[i]["time"] for i in (40, 43, 50))
    with serving(target="y") as client:

        def send(part):
            assert ok(client.post("/rows", json=part)) == [stepped(model, row) for row in part]

        send(rows[:1])
        send(rows[1:60])
        labels = [
            {"time": t, "y": 49.5},
            {"time": u + 0.5, "y": 52.0, "weight": 0.5},
            {"time": v, "y": 50.5, "window": 9},
            {"time": t, "y": 48.0},
        ]
        outcomes = ok(client.post("/labels", json=labels))
        assert [x["outcome"] for x in outcomes] == ["learned"] * 3 + ["replaced"]
        for x in labels:
            model.label(x["time"], x["y"], x.get("weight", 1), x.get("window"))
        send(rows[60:100])
        for _ in range(2):
            reply = ok(client.delete("/labels", params={"time": u + 0.5}))
            assert reply == [{"time": u + 0.5, "outcome": "retracted"}]
        model.retract(u + 0.5)
        ok(client.post("/labels", json={"time": t, "y": 1, "weight": 0}))
        model.label(t, 1, 0)
        send(rows[100:])
    same_models("m.npz", model)


def test_a_row_sent_again_gets_its_first_answer_even_after_a_restart(serving, rows, same_models):
    rows[21] = rows[20]  # twice in one request is two rows
    rows[31]["time"] = rows[30]["time"]
    with serving(target="y", model="once.npz") as client:
        expected = ok(client.post("/rows", json=rows))
    with serving(target="y") as client:
        for start, stop in (0, 31), (30, 32), (0, 50), (45, 46):
            assert ok(client.post("/rows", json=rows[start:stop])) == expected[start:stop]
    with serving() as client:
        assert ok(client.post("/rows", json=rows[10:])) == expected[10:]
        assert ok(client.get("/health"))["counts"]["rows"] == len(rows)
    same_models("m.npz", "once.npz")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"a": "broken"}, "column 'a': 'broken' is not a number"),
        ({"a": 1e400}, "'Infinity' is infinite"),
        ({"y": "n/d"}, "column 'y'"),
        ({"time": None}, "the time is missing"),
        ({"time": -1}, "before the model's first row"),
        ({"a": "\0"}, "NUL"),
        ({"A": 7}, "are one column"),
        ({"a": [1, 2]}, "holds a list or an object"),
    ],
)
def test_a_bad_batch_names_its_row_and_changes_nothing(serving, rows, bad, cause):
    model = la.Regressor()
    expected = [stepped(model, row) for row in rows[:60]]
    with serving(target="y") as client:
        ok(client.post("/rows", json=rows[:50]))
        reply = client.post("/rows", content=json.dumps([*rows[50:53], rows[53] | bad]))
        assert (reply.status_code, reply.json()["row"]) == (422, 3)
        assert reply.json()["detail"].startswith("row 3: ")
        assert cause in reply.json()["detail"]
        assert ok(client.post("/rows", json=rows[50:60])) == expected[50:]


def test_other_faults_are_refused_by_their_cause(serving, rows):
    last = rows[49]["time"]
    with serving(target="y") as client:

        def refused(path, body, status=422):
            reply = client.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
            assert reply.status_code == status, reply.text
            return reply.json()["detail"]

        assert "no row" in refused("/labels", {"time": 1, "y": 2})
        assert "needs a time column" in refused("/rows", {"a": 1})
        assert ok(client.post("/rows", json=[])) == []
        ok(client.post("/rows", json=rows[:50]))
        for body in b"", b"[{", b"\xff", b"[" * 100_000:
            assert "not JSON" in refused("/rows", body)
        assert "list of objects" in refused("/rows", 3)
        assert "not an object" in refused("/rows", [[1, 2]])
        assert "none of the model's inputs" in refused("/rows", {"time": 999, "z": 1})
        assert "send that to /labels" in refused("/rows", rows[1] | {"y": 3})
        assert "with other inputs" in refused("/rows", rows[1] | {"a": 5})
        assert "no value for 'y'" in refused("/labels", {"time": last, "Y2": 1})
        assert "did you mean 'weight'" in refused("/labels", {"time": last, "y": 1, "wieght": 2})
        assert "before the model's first row" in refused("/labels", {"time": -5, "y": 1})
        assert "leaps ahead" in refused("/labels", {"time": 1e9, "y": 1})
        good = {"time": last, "y": 1}
        assert refused("/labels", [good, good | {"weight": 1e9}]).startswith("row 1: a weight")
        assert "10,000 rows" in refused("/rows", [{}] * (limits.ROWS + 1), 413)
        assert "bytes" in refused("/rows", b" " * (limits.BODY + 1), 413)
        endless = (b" " * 2**20 for _ in range(9))
        assert client.post("/rows", content=endless).status_code == 413
        assert client.delete("/labels", params={"time": last}).status_code == 404
        assert client.delete("/labels").status_code == 422
        counts = ok(client.get("/health"))["counts"]
        assert (counts["rows"], counts["labels"]) == (50, 17)


def test_a_misspelt_input_is_refused_and_another_key_is_ignored(serving):
    with serving(target="y", inputs="flow,pressure") as client:
        ok(client.post("/rows", json={"time": 1, "Flow": 1, "pressure": 2, "note": "x"}))
        reply = client.post("/rows", json={"time": 2, "flow": 1, "presure": 2})
        assert "did you mean 'pressure'" in reply.json()["detail"]
        ok(client.post("/rows", json={"time": 2, "flow": 1}))


def test_learn_then_serve_then_learn_is_one_unbroken_run(serving, rows, same_models):
    """The file has decimal commas and day-first dates, and JSON has neither."""
    table = pd.DataFrame(rows).round(3)
    table["time"] = pd.Timestamp("2024-03-20") + pd.to_timedelta(table["time"], "min")
    table["wind"] = np.resize(["N", "S", "S", "E"], len(table))
    table.loc[70:, "wind"] = np.resize(["W", "N"], 80)
    form = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M", "index": False}
    table.to_csv("all.csv", **form)
    table[:60].to_csv("first.csv", **form)
    options = {"target": "y", "delay": "5min", "valid_when": "a > -1.5", "status": True}
    whole = la.learn("all.csv", model="whole.npz", **options).predictions
    la.learn("first.csv", model="m.npz", **options)
    with serving() as client:
        body = table[50:110].to_json(orient="records", date_format="iso")
        answers = pd.DataFrame(ok(client.post("/rows", content=body)))
        garbled = {"time": "2204-03-20T10:00", "a": 1}
        assert "leaps ahead" in client.post("/rows", json=garbled).json()["detail"]
    assert "stopped" in set(answers["status"])
    for name in "prediction", "lower", "upper", "status", "reason":
        np.testing.assert_array_equal(answers[name].to_numpy(), np.asarray(whole[name])[50:110])
    assert la.learn("all.csv", model="m.npz").summary["seen"] == 110
    same_models("m.npz", "whole.npz")


def test_a_model_from_python_is_served(serving, rows):
    model = la.Regressor()
    for row in rows[:30]:
        stepped(model, row)
    model.save("m.npz")
    with serving(target="y") as client:
        assert "no answer is kept" in client.post("/rows", json=rows[29:40]).json()["detail"]
        assert ok(client.post("/rows", json=rows[30:40])) == [
            stepped(model, x) for x in rows[30:40]
        ]


def test_a_row_sent_again_in_the_hour_that_comes_twice_is_known(serving):
    times = [f"2024-10-27 02:{minute}0" for minute in (1, 3, 5, 1, 3)]
    rows = [{"time": time, "a": a, "y": a} for a, time in enumerate(times)]
    with serving(target="y", timezone="Europe/Rome") as client:
        first = ok(client.post("/rows", json=rows[:2]))
        assert ok(client.post("/rows", json=rows[:3]))[:2] == first
        assert ok(client.get("/health"))["last_row"]["time"] == "2024-10-27T00:50:00Z"
        ok(client.post("/rows", json=rows))
        health = ok(client.get("/health"))
        assert (health["last_row"]["time"], health["counts"]["rows"]) == ("2024-10-27T01:30:00Z", 5)
        ok(client.delete("/labels?time=2024-10-27T02:30:00+02:00"))


def test_several_targets_have_columns_of_their_own(serving, rows):
    model = la.Regressor()
    with serving(target="y,weight") as client:
        ok(client.post("/rows", json=rows[:20]))
        label = {"time": rows[4]["time"], "weight": 70}
        ok(client.post("/labels", json=label))
        (answer,) = ok(client.post("/rows", json=rows[20]))
    table = pd.DataFrame(rows).assign(weight=np.nan)
    model.run(table.time[:20], table[["a", "b"]][:20], table[["y", "weight"]][:20].to_numpy())
    model.label(label["time"], [math.nan, 70])
    expected = model.step(rows[20]["time"], {x: rows[20][x] for x in "ab"})
    assert [answer["y_prediction"], answer["weight_prediction"]] == expected.tolist()


def test_one_targets_label_is_not_taken_for_anothers(serving, rows):
    t = rows[4]["time"]
    with serving(target="y,z") as client:
        ok(client.post("/rows", json=rows[:20]))
        labels = [{"time": t, name: 50} for name in "yzz"]
        outcomes = [x["outcome"] for x in ok(client.post("/labels", json=labels))]
        assert outcomes == ["learned", "learned", "replaced"]
        before = ok(client.get("/health"))["counts"]
        for more, cause in ({"target": "w"}, "no target 'w'"), ({"z": 50}, "name it as 'target'"):
            refused = client.delete("/labels", params={"time": t} | more)
            assert refused.status_code == 422
            assert cause in refused.text
        assert ok(client.get("/health"))["counts"] == before
        ok(client.delete("/labels", params={"time": t}))


def test_a_classifier_is_served(serving, rows):
    for row in rows[::3]:
        row["y"] = "high" if row["y"] > 50 else "low"
    model = la.Classifier()
    with serving(target="y") as client:
        answers = ok(client.post("/rows", json=rows[:90]))
        expected = [stepped(model, row)["prediction"] for row in rows[:90]]
        assert [x["prediction"] for x in answers] == expected
        ok(client.post("/labels", json={"time": rows[88]["time"], "y": "odd"}))
        model.label(rows[88]["time"], "odd")
    with serving() as client:
        chances = model.predict_proba({x: rows[90][x] for x in "ab"}, t=rows[90]["time"])
        again, new = ok(client.post("/rows", json=rows[89:91]))
        assert again == answers[89] | {"p_odd": 0}
        assert [new[f"p_{name}"] for name in model.classes] == chances.tolist()
        figures = ok(client.get("/health"))["targets"]["y"]
        assert (figures["metric"], figures["scored"]) == ("error_rate", 31)
        assert sorted(ok(client.get("/view"))["classes"]) == ["high", "low", "odd"]


@pytest.mark.parametrize("share", [False, True])
def test_a_fleet_is_served(serving, rows, share):
    for place, row in enumerate(rows):
        row["unit"] = "pqr"[place % (2 if place < 70 else 3)]
    la.learn(pd.DataFrame(rows[:40]), target="y", by="unit", share=share, model="m.npz")
    fleet, label = la.load("m.npz"), {"time": rows[61]["time"], "y": 51.0}

    def expected(part):
        return [
            fleet.step(x["unit"], x["time"], {"a": x["a"], "b": x["b"]}, x.get("y")) for x in part
        ]

    with serving(max_devices=3) as client:
        answers = ok(client.post("/rows", json=rows[35:90]))
        assert [x["prediction"] for x in answers[5:]] == expected(rows[40:90])
        assert [x["unit"] for x in answers] == [x["unit"] for x in rows[35:90]]
        ok(client.post("/labels", json=label | {"unit": "q"}))
        fleet["q"].label(label["time"], label["y"])
        ok(client.delete("/labels", params={"time": rows[60]["time"], "device": "p"}))
        fleet["p"].retract(rows[60]["time"])
        for bad, cause in ({"unit": "s"}, "the limit is 3"), ({"unit": None}, "name, 'unit', is"):
            reply = client.post("/rows", json=[rows[90], rows[91] | bad]).json()
            assert reply["row"] == 1
            assert cause in reply["detail"]
        assert "no row" in client.post("/labels", json=label | {"unit": "s"}).json()["detail"]
        if share:
            late = rows[87] | {"a": 0}
            assert "other inputs" in client.post("/rows", json=late).json()["detail"]
    with serving() as client:
        later = ok(client.post("/rows", json=rows[80:120]))
        assert later[:10] == answers[-10:]
        assert [x["prediction"] for x in later[10:]] == expected(rows[90:120])
        assert set(ok(client.get("/health"))["devices"]) == set("pqr")
        assert ok(client.get("/view", params={"device": "r"}))["device"] == "r"
    result = la.learn(pd.DataFrame(rows), model="m.npz")
    assert list(result.predictions["prediction"])[120:] == expected(rows[120:])


def test_a_historians_status_is_missing_and_a_new_unit_is_refused(serving, rows):
    la.learn(pd.DataFrame(rows[:50]), target="y", model="m.npz")
    model = la.load("m.npz")
    with serving() as client:
        assert "no unit" in client.post("/rows", json=rows[50] | {"a": "2 kW"}).json()["detail"]
        answers = ok(client.post("/rows", json=rows[50] | {"a": "I/O Timeout"}))
    assert answers == [stepped(model, rows[50] | {"a": None})]


def test_the_manuals_requests_are_taken(serving):
    manual = (Path(__file__).parents[2] / "docs/serve.md").read_text("utf-8")
    lines = [shlex.split(line) for line in re.findall("^curl (.*)", manual, re.MULTILINE)]
    assert len(lines) == 4
    with serving(target="co") as client:
        for url, *rest in lines:
            flags = dict([rest] if rest else [])
            method = flags.get("-X", "POST" if "-d" in flags else "GET")
            ok(client.request(method, f"http://{url}", content=flags.get("-d")))


def test_a_request_has_few_corrections_and_repeats_are_none(serving, rows, monkeypatch):
    monkeypatch.setattr(limits, "CORRECTIONS", 10)

    def labels(y, count=limits.CORRECTIONS + 1):
        return [{"time": row["time"], "y": y} for row in rows[1::3][:count]]

    with serving(target="y") as client:
        ok(client.post("/rows", json=rows[:40]))
        for _ in range(2):
            ok(client.post("/labels", json=labels(50.1)))
        before = ok(client.get("/health"))
        one_sample = [{"time": rows[2]["time"], "y": y} for y in range(limits.CORRECTIONS + 2)]
        for body in labels(51), [x | {"weight": 0} for x in labels(50.1)], one_sample:
            reply = client.post("/labels", json=body)
            assert reply.status_code == 413
            assert "10 corrections" in reply.text
        with pytest.raises(limits.RefusalError, match="10 retractions"):
            client.service.take("retractions", json.dumps(labels(None)).encode())
        after = ok(client.get("/health"))
        assert all(after[x] == before[x] for x in ("targets", "counts", "journal_bytes"))
        ok(client.post("/labels", json=labels(51, limits.CORRECTIONS)))


def test_a_request_has_few_new_classes(serving):
    rows = [{"time": t, "a": t / 7, "y": "pq"[t % 2] if t < 5 else None} for t in range(60)]
    many = [row | {"y": f"kind {row['time']}"} for row in rows[5 : 6 + limits.CLASSES]]
    with serving(target="y") as client:
        ok(client.post("/rows", json=rows[:5]))
        assert "20 new classes" in client.post("/rows", json=many).text
        ok(client.post("/rows", json=rows))
        labels = [{"time": row["time"], "y": row["y"]} for row in many]
        assert client.post("/labels", json=labels).status_code == 413
        assert ok(client.get("/view"))["classes"] == ["p", "q"]
        for _ in range(2):
            ok(client.post("/labels", json=[x | {"y": "q"} for x in labels]))
