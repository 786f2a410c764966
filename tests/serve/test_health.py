"""Health is that of the model's whole life, and the same wherever it is shown."""

import json
import re
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

import leastaction as la
from leastaction.archive import file
from leastaction.cli.app import app
from leastaction.models.handle import Handle
from leastaction.serve import limits


def inspected(*options):
    result = CliRunner().invoke(app, ["inspect", "m.npz", *options])
    assert result.exit_code == 0, result.output
    return result.output


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    every = (sample for family in families for sample in family.samples)
    return {(x.name.removeprefix("leastaction_"), *x.labels.values()): x.value for x in every}


def test_health_covers_learn_and_serve_and_follows_corrections(serving, rows):
    learned = la.learn(pd.DataFrame(rows[:90]), target="y", model="m.npz", status=True)
    before = json.loads(inspected("--json"))["health"]["targets"]["y"]
    for name in "scored", "model", "last_label", "running_mean", "coverage":
        assert before[name] == pytest.approx(learned.summary["targets"]["y"][name])
    labels = {i: row["y"] for i, row in enumerate(rows) if "y" in row and i}
    with serving() as client:
        served = pd.DataFrame(client.post("/rows", json=rows[90:]).json())
        late = {85: 51.0, 100: 47.0, 120: 50.5}
        client.post("/labels", json=[{"time": rows[i]["time"], "y": y} for i, y in late.items()])
        client.delete("/labels", params={"time": rows[60]["time"]})
        labels |= late
        del labels[60]
        health, metrics = client.get("/health").json(), samples(client)
    every = pd.concat([pd.DataFrame(learned.predictions), served], ignore_index=True)
    said, y = every.loc[list(labels)], np.array(list(labels.values()))
    figures, errors = health["targets"]["y"], said["prediction"] - y
    assert figures["scored"] == len(y)
    assert figures["model"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert figures["bias"] == pytest.approx(errors.mean())
    assert figures["coverage"] == pytest.approx(np.mean((said.lower <= y) & (y <= said.upper)))
    assert +Counter(health["statuses"]) == Counter(every["status"])
    assert (health["last_row"]["time"], health["last_label"]["time"]) == (
        rows[-1]["time"],
        rows[147]["time"],
    )
    assert metrics["error", "model", "y"] == figures["model"]
    assert metrics["rows_total", "ok"] == health["statuses"]["ok"]
    assert metrics["verdict", health["verdict"]] == 1
    after = json.loads(inspected("--json"))["health"]
    assert (after["targets"], after["statuses"]) == (health["targets"], health["statuses"])
    assert f"RMSE {figures['model']:.4g} over the last {len(y)} labels" in inspected()


def test_results_of_a_lab_table_and_composites_are_scored(serving, rows):
    table = pd.DataFrame(rows)
    lab = table[["time", "y"]].dropna()
    learned = la.learn(table.drop(columns="y"), labels=lab, target="y", model="m.npz")
    with serving() as client:
        assert client.get("/health").json()["targets"]["y"]["scored"] == len(lab) - 1
        end = rows[140]["time"]
        client.post("/labels", json={"time": end, "y": 50, "window": 20})
        latest = client.get("/results").json()
    said = pd.DataFrame(learned.predictions).query(f"{end - 20} < time <= {end}")["prediction"]
    assert {x["time"]: x["said"][0] for x in latest}[end] == pytest.approx(said.mean())


def test_the_verdict_names_what_is_wrong(serving, monkeypatch):
    rng = np.random.default_rng(1)
    times = pd.date_range("2024-01-01", periods=360, freq="min").strftime("%FT%T")
    rows = [
        {"time": t, "a": a, "y": 3 * a + e / 9}
        for t, a, e in zip(times, *rng.normal(size=(2, 360)), strict=True)
    ]
    with serving(target="y") as client:

        def health(part):
            assert client.post("/rows", json=part).status_code == 200
            health = client.get("/health").json()
            return health["verdict"], " ".join(health["concerns"])

        assert health([]) == ("untrained", "No row has come yet.")
        assert health(rows[:10])[0] == "untrained"
        assert health(rows[10:200]) == ("good", "")
        verdict, concerns = health([rows[200] | {"a": None, "y": None}])
        assert (verdict, concerns) == ("watch", "The last row is flagged as missing (no value: a).")
        assert health([row | {"y": None} for row in rows[201:]])[0] != "poor"
        late = [{"time": row["time"], "y": row["y"] - 1} for row in rows[201:300]]
        client.post("/labels", json=late)
        verdict, concerns = health([])
        assert verdict == "watch"
        assert re.search(r"y have been [\d.]+ too high.*interval of y has held", concerns)
        client.post("/labels", json=[{"time": row["time"], "y": -row["y"]} for row in rows[300:]])
        assert health([])[0] == "poor"
        later = time.time() + 7200
        monkeypatch.setattr(time, "time", lambda: later)
        assert "No row has come for 2 h." in health([])[1]
        metrics = samples(client)
    assert metrics["last_row_age_seconds",] >= 7200
    rules = (Path(__file__).parents[2] / "docs/serve.md").read_text("utf-8")
    named = set(re.findall(r"expr: leastaction_(\w+)", rules))
    assert named
    assert named <= {key[0] for key in metrics}


def plant(count=300):
    a, noise = np.random.default_rng(3).normal(size=(2, count))
    return pd.DataFrame({"time": range(count), "a": a, "y": 8 + a + 0.06 * noise})


@pytest.mark.parametrize("way", ["column", "table", "rows", "labels", "fleet", "sharing"])
@pytest.mark.parametrize("slips", [{250: 78.0}, {230: -8.0, 260: 800.0, 299: 80.0}])
def test_results_that_the_model_passed_over_are_left_out(serving, way, slips):
    table = plant()
    table["y"] = table.y.where(table.index % 2 == 1) if way == "table" else table.y
    table.loc[list(slips), "y"] = list(slips.values())
    rows = table.to_dict("records")
    if way in ("rows", "labels"):
        with serving(target="y") as client:
            client.post("/rows", json=rows[: 300 if way == "rows" else 225])
            for row in rows[225:] if way == "labels" else ():
                client.post("/rows", json=[row | {"y": None}])
                client.post("/labels", json={"time": row["time"], "y": row["y"]})
            assert samples(client)["passed_over_labels", "y"] == len(slips)
    elif way == "table":
        lab = table[["time", "y"]].dropna()
        la.learn(table.drop(columns="y"), labels=lab, target="y", model="m.npz")
    else:
        by = {} if way == "column" else {"by": "unit", "share": way == "sharing"}
        la.learn(table.assign(unit="p") if by else table, target="y", model="m.npz", **by)
    health = json.loads(inspected("--json"))["health"]
    figures = health["targets"]["y"]
    assert (figures["scored"], figures["passed_over"]) == (100 - len(slips), len(slips))
    assert figures["model"] == pytest.approx(0.06, rel=0.3)
    assert abs(figures["bias"]) < 0.02
    assert figures["last_label"] < 2
    if way != "sharing":  # on this plant its interval is narrow, with or without the slips
        assert health["verdict"] == "good"
    assert f"leave out {len(slips)} wild label" in str(health)


def test_real_errors_are_not_left_out_and_many_slips_are_a_concern(serving):
    def health(table):
        Path("m.npz").unlink(missing_ok=True)
        la.learn(table, target="y", model="m.npz")
        return json.loads(inspected("--json"))["health"]

    table = plant()
    table.loc[[50, 70, 90], "y"] = 900.0  # so that the model has passed over some in its life
    moved = health(table.assign(y=table.y + 30 * (table.index >= 280)))["targets"]["y"]
    assert moved["passed_over"] == 0
    assert moved["model"] > 3
    many = health(table.assign(y=table.y.mask((table.index > 200) & (table.index % 12 == 0), 900)))
    assert (many["verdict"], many["targets"]["y"]["passed_over"]) == ("watch", 8)


def test_inspect_has_the_concerns_about_labels_that_were_not_learned(serving, rows):
    with serving(target="y") as client:
        client.post("/rows", json=rows[:90])
        client.post("/labels", json={"time": rows[140]["time"], "y": 50})
        served = client.get("/health").json()
    assert served["concerns"][-1] == "Waiting for rows near the sample time: 1 label."
    kept = json.loads(inspected("--json"))["health"]
    assert all(kept[name] == served[name] for name in ("concerns", "unplaced", "missed"))
    assert served["concerns"][-1] in inspected()


def test_devices_come_worst_first_and_their_names_stay_text(serving):
    rng, odd = np.random.default_rng(2), 'a"}\\ 1\nup\x1b[2J'
    rows = [
        {"time": t, "unit": name, "a": a, "y": None if name == odd and t >= 40 else 3 * a}
        for t in range(100)
        for name, a in zip(["fine", odd, "new"][: 2 + (t > 95)], rng.normal(size=3), strict=False)
    ]
    with serving(target="y", by="unit") as client:
        client.post("/rows", json=rows)
        late = [{"time": t, "unit": odd, "y": 0} for t in range(40, 100)]
        client.post("/labels", json=late)
        health, metrics = client.get("/health").json(), samples(client)
    assert list(health["devices"]) == [odd, "new", "fine"]
    assert health["verdict"] == health["devices"][odd]["verdict"] != "good"
    assert metrics["labels", odd] == 100
    assert "\x1b" not in inspected()


def test_a_file_with_no_health_opens_and_a_damaged_one_is_refused(serving, rows):
    model = la.learn(pd.DataFrame(rows[:50]), target="y").model
    del Handle(model).source["health"]
    model.save("m.npz")
    assert json.loads(inspected("--json"))["health"] is None
    with serving() as client:
        assert client.get("/view").json()["t"] is None
        assert client.post("/labels", json={"time": rows[4]["time"], "y": 50}).status_code == 200
        client.post("/rows", json=rows[50:])
        assert client.get("/health").json()["targets"]["y"]["scored"] == 33
    Handle(model).source["health"] = {"trace": 1}
    file.write_unchecked("m.npz", {"model": model._record()})
    with pytest.raises(ValueError, match="damaged"), serving():
        pass


def test_health_answers_as_it_last_was_while_the_model_is_busy(serving, rows, monkeypatch):
    free = threading.Event()
    with serving(target="y") as client:
        client.post("/rows", json=rows[:10])
        before = client.get("/health").json()
        busy = client.worker.submit(free.wait, 60)
        with monkeypatch.context() as patch:
            patch.setattr(limits, "BUSY", 0.02)
            during, metrics = client.get("/health").json(), samples(client)
        assert not busy.done()
        free.set()
        assert min(during["stale_seconds"], metrics["stale_seconds",]) > 0
        assert during | {"stale_seconds": 0} == before
        assert client.get("/health").json()["stale_seconds"] == 0
