"""Lab results that are hours or days late, in repeated runs, beside a back-test that has all."""

import numpy as np
import pandas as pd
import pytest

import leastaction as la

HOUR = 3600


@pytest.fixture(autouse=True)
def _in_small_parts(tmp_path, monkeypatch):
    """These tables are large, so their parts have the usual size."""
    monkeypatch.chdir(tmp_path)


def simulated(count, step, tags, every, devices=1):
    """Slow tags, with `y` on every row, and the results of a sample every so many rows."""
    rng, t = np.random.default_rng(0), np.repeat(step * np.arange(count), devices)
    device = np.tile(np.arange(devices), count)
    periods = step * every * rng.uniform(3, 12, (3, 4))
    phases = rng.uniform(0, 2 * np.pi, (devices, 3, 4))[device]
    causes = np.sin(2 * np.pi * t[:, None, None] / periods + phases).sum(axis=2)
    X = causes @ rng.normal(size=(3, tags)) + rng.normal(size=(t.size, tags)) / 20
    rows = pd.DataFrame(X.round(3)).add_prefix("x").assign(time=t)
    rows = rows.assign(pump=device) if devices > 1 else rows
    y = pd.Series(causes @ [2, -1, 0.5])
    sampled = (t // step + device) % every == every // 2
    lab = rows.filter(["time", "pump"]).assign(y=y + rng.normal(size=t.size) / 10)[sampled]
    return rows, lab, y


def error(result, y):
    return float(np.sqrt(((result.predictions.prediction - y).dropna() ** 2).mean()))


@pytest.mark.parametrize(
    ("shape", "delay", "runs", "fleet"),
    [
        ((40 * HOUR, 1, 3, HOUR), 8 * HOUR, 8, {}),
        ((14 * 144, 600, 300, 48), 72 * HOUR, 5, {}),
        ((480, 60, 3, 240, 200), 2 * HOUR, 4, {"by": "pump", "share": True}),
    ],
    ids=["one-second rows", "300 tags", "200 devices that share"],
)
def test_every_result_is_learned(shape, delay, runs, fleet):
    rows, lab, y = simulated(*shape)
    options, length = (
        {"target": "y", "time": "time", "sample_time": "time", **fleet},
        shape[0] * shape[1] // runs,
    )
    lab["known"] = length * ((lab.time + delay) // length + 1) - 1  # as the runs are given them
    lab.loc[lab.index[0], "known"] = lab.time.iloc[0]  # the first run needs a result
    last = rows.time == rows.time.max()
    for _, own in rows[~last].groupby(rows.time // length):
        known = lab[(lab.known < own.time.min()) | (lab.index == lab.index[0])]
        found = la.learn(own, labels=known, model="m.npz", **options)
    lab = lab[lab.time < own.time.max()]
    counts = la.learn(rows[last], labels=lab, model="m.npz").summary["counts"]
    assert (counts["labels"], counts["missed"], counts["waiting"]) == (len(lab), 0, 0)
    back_test = la.learn(rows, labels=known, label_time="known", **options)
    assert error(found, y) < 1.3 * error(back_test, y[own.index])


def test_a_logger_that_was_away_for_50_hours():
    rows, lab, y = simulated(1800, 600, 4, 12)
    gap, options = range(996, 1296), {"target": "y", "time": "time", "labels": lab}
    la.learn(rows[:996], model="m.npz", **options)
    away = la.learn(rows[1296:1600], model="m.npz", **options)
    assert away.summary["waiting_for_rows"] == away.summary["label_file"]["in_gap"] == 25
    back_test = la.learn(rows, **options)
    assert error(away, y) < 1.5 * error(back_test, y[1296:1600])
    filled = la.learn(rows.loc[gap], model="m.npz", **options)
    assert (filled.summary["waiting_for_rows"], filled.summary["label_file"]["used"]) == (0, 25)
    found = la.learn(rows[1600:], model="m.npz", **options)
    assert found.summary["counts"]["labels"] == len(lab)
    assert found.predictions.equals(back_test.predictions[1600:])
