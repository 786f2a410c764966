"""Models that format 2 saved in the middle of an eventful history, and a service that was killed.

The samples were written by running this file as a script under release cc28ff2, and are never
rewritten. Beside each are that release's predictions for the rows that follow. All is simulated.
"""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

import leastaction as la
from benchmarks.service.served import COMMAND, Client, Served

FOLDER = Path(__file__).parent / "version2" / "histories"
SAVED, ROWS = 700, 1300
HISTORIES = "stop", "pulses", "idle_start", "composites", "sharing"


def plant(history):
    """The arguments of `run` by name, and the truth."""
    rng, t = np.random.default_rng(0), np.arange(float(ROWS))
    X = 20 + lfilter([0.19**0.5], [1, -0.9], rng.normal(size=(ROWS, 3)), axis=0)
    truth, more = 2 * X[:, 0] - X[:, 1], {}
    if history == "pulses":
        pulses = t % 60 == 50
        X[:, 2], truth = 0.01 * X[:, 2] + pulses, truth + 5 * pulses
    labels = truth + 0.1 * rng.normal(size=ROWS)
    if history == "composites":
        labels = np.convolve(labels, np.ones(8) / 8)[:ROWS]
        labels[:8], more = np.nan, {"window": np.full(ROWS, 8.0), "weight": 1 + t % 3}
    stop = {"stop": slice(600, 760), "idle_start": slice(0, 300)}.get(history, slice(0))
    X[stop] = labels[stop] = 0.0
    Y = np.where(t % 10 == 0, labels, np.nan)
    return {"t": t, "X": X, "Y": Y, "known_at": t + 25} | more, truth


def run(model, history, part):
    rows = {name: column[part] for name, column in plant(history)[0].items()}
    if history == "sharing":
        return model.run(np.arange(ROWS)[part] // 10 % 2, *rows.values())
    return model.run(*rows.values())


def service_rows(part):
    rows = plant("plain")[0]
    return [
        {"time": t, "a": a, "b": b, "c": c, "y": None if np.isnan(y) else y}
        for t, (a, b, c), y in zip(*(rows[k][part].tolist() for k in "tXY"), strict=True)
    ]


def serving(folder):
    options = "--target", "y", "--delay", "25", "--buffer", "64", "--checkpoint", "1h"
    return Served([*COMMAND, "--model", folder / "service.npz", *options], folder / "log")


def write_without_inputs():
    model = la.Regressor(buffer=8, hidden=[2])
    for t in range(12):
        model.step(t, {"x": np.nan}, 5 + 0.1 * np.sin(t))
    model.save(FOLDER / "no_inputs.npz")


def write_samples(scratch):
    FOLDER.mkdir()
    write_without_inputs()
    for history in HISTORIES:
        model = la.Regressor(buffer=64, hidden=[2])
        model = la.Fleet(model, share=True) if history == "sharing" else model
        run(model, history, slice(SAVED))
        model.save(FOLDER / f"{history}.npz")
        np.save(FOLDER / f"{history}.npy", run(model, history, slice(SAVED, None)))
    with serving(scratch) as served:
        Client(served.port).ask("POST", "/rows", service_rows(slice(300)))
        served.stop(signal.SIGTERM)
        served.start()
        client = Client(served.port)
        client.ask("POST", "/rows", service_rows(slice(300, 350)))
        client.ask("POST", "/labels", [{"time": 333, "y": 99.0}, {"time": 344, "y": 99.0}])
        client.ask("DELETE", "/labels?time=333", None)
        client.ask("POST", "/labels", [{"time": 344, "y": plant("plain")[1][344]}])
        client.ask("POST", "/rows", service_rows(slice(350, 400)))
        counts = client.ask("GET", "/health")["counts"]
    for ending in "", ".journal", ".journal-wal":
        shutil.copy(scratch / f"service.npz{ending}", FOLDER)
    (FOLDER / "service.json").write_text(json.dumps(counts) + "\n")


def error(predictions, truth):
    """As labels would show it, with their noise."""
    return np.sqrt(np.mean((predictions - truth) ** 2) + 0.1**2)


@pytest.mark.parametrize("history", HISTORIES)
def test_a_model_saved_in_the_middle_of_a_history_goes_on_no_worse(history):
    found = run(la.load(FOLDER / f"{history}.npz"), history, slice(SAVED, None))
    earlier, truth = np.load(FOLDER / f"{history}.npy"), plant(history)[1][SAVED:]
    running = slice(100 if history == "stop" else 0, None)
    assert error(found[running], truth[running]) < 1.1 * error(earlier[running], truth[running])


def test_a_model_whose_inputs_have_all_been_missing_opens_and_learns_them():
    model = la.load(FOLDER / "no_inputs.npz")
    assert model.step(12, {"x": np.nan}) == pytest.approx(5, abs=0.2)
    for t, x in enumerate(np.random.default_rng(0).normal(size=200), 13):
        model.step(t, {"x": x}, 5 + x)
    assert model.predict({"x": 1.0}) == pytest.approx(6, abs=0.2)


def test_a_killed_service_has_all_that_its_journal_held(tmp_path):
    for path in FOLDER.glob("service.npz*"):
        shutil.copy(path, tmp_path)
    assert la.load(tmp_path / "service.npz").counts["rows"] == 300
    with serving(tmp_path) as served:
        client, earlier = Client(served.port), json.loads((FOLDER / "service.json").read_text())
        counts = client.ask("GET", "/health")["counts"]
        answers = client.ask("POST", "/rows", service_rows(slice(400, 600)))
        client.close()
    for name in "rows", "labels", "waiting", "missed":
        assert counts[name] == earlier[name]
    predictions = np.array([answer["prediction"] for answer in answers])
    assert error(predictions, plant("plain")[1][400:600]) < 0.15


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        write_samples(Path(folder))
