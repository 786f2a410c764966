"""Kills at random moments, beside an unbroken run of the same simulated requests."""

import json
import signal
import time
from collections.abc import Iterable
from contextlib import closing
from itertools import islice, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import leastaction as la
from benchmarks.report import Target, print_table
from benchmarks.service.mosquitto import Mosquitto, Plant
from benchmarks.service.served import COMMAND, Client, Request, Served, requests, through_kills
from leastaction.models.packing import pack

_OPTIONS = "--target", "y", "--checkpoint", "0.2s"  # so that many kills fall in a checkpoint


def over_http(kills: int) -> list[Target]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        with Served([*COMMAND, "--model", folder / "m.npz", *_OPTIONS], folder / "log") as served:
            done = through_kills(served, kills, seed=0, longest=0.5)
            served.stop()
        answers = {x["time"]: x for (_, path, _), reply in done if path == "/rows" for x in reply}
        return _compared(f"{kills} kills over HTTP", folder, [each for each, _ in done], answers)


def over_mqtt(restarts: int) -> list[Target]:
    """In the midst of each burst of messages, the broker restarts or the service is killed."""
    rng, stream = np.random.default_rng(0), requests(0)
    with TemporaryDirectory() as name, Mosquitto(Path(name)) as broker:
        folder, sent, answers = Path(name), [], dict[int, Any]()
        line = *COMMAND, "--model", folder / "m.npz", *_OPTIONS
        line += "--mqtt", f"mqtt://127.0.0.1:{broker.port}/p"
        with Served(line, folder / "log") as served, Plant(broker.port, "p") as plant:
            plant.next("status")
            for turn in range(restarts):
                burst = list(islice(stream, 100))
                while burst[-1][1] != "/rows":  # whose answer shows that all have been taken
                    burst.append(next(stream))
                _publish(plant, burst)
                time.sleep(rng.uniform(0, 0.1))
                if turn % 2:
                    served.stop(signal.SIGKILL)
                    served.start()
                else:
                    broker.stop()
                    broker.start()
                sent += burst
                while burst[-1][2][-1]["time"] not in answers:
                    for answer in plant.next("answers"):
                        if answers.setdefault(answer["time"], answer) != answer:
                            raise RuntimeError(f"a row had two answers: {answer}")
            served.stop()
        return _compared(f"{restarts} restarts over MQTT", folder, sent, answers)


def _publish(plant: Plant, burst: Iterable[Request]) -> None:
    for method, path, body in burst:
        if method == "DELETE":
            plant.send("retractions", {"time": json.loads(path.partition("=")[2])}, wait=False)
        else:
            plant.send(path[1:], body, wait=False)


def _compared(
    title: str, folder: Path, sent: list[Request], answers: dict[int, Any]
) -> list[Target]:
    line = *COMMAND, "--model", folder / "unbroken.npz", "--target", "y"
    with Served(line, folder / "log") as served, closing(Client(served.port)) as client:
        replies = [(request[1], client.ask(*request)) for request in sent]
        history = _history(client)
        served.stop()
    line = *COMMAND, "--model", folder / "m.npz"
    with Served(line, folder / "log") as served, closing(Client(served.port)) as client:
        unlike = sum(a != b for a, b in zip_longest(_history(client), history))
        served.stop()
    expected = [answer for path, reply in replies if path == "/rows" for answer in reply]
    wrong = sum(answers.get(answer["time"]) != answer for answer in expected)
    ours, theirs = (la.load(folder / f"{name}.npz") for name in ("m", "unbroken"))
    lost = sum(abs(ours.counts[name] - count) for name, count in theirs.counts.items())
    try:
        np.testing.assert_equal(*(pack(model)["state"]["agent"] for model in (ours, theirs)))
    except AssertionError:
        lost = max(lost, 1)
    counts = len(sent), theirs.counts["rows"], theirs.counts["labels"]
    print_table(title, ["Requests", "Rows", "Labels"], [counts])
    return [
        Target(f"Answers unlike an unbroken run's, {title}", wrong, 0),
        Target(f"Differences from its model, {title}", lost, 0),
        Target(f"Records unlike those of its history, {title}", unlike, 0),
    ]


def _history(client: Client) -> list[Any]:
    """The answers, and the labels with the values of their edits."""
    labels = client.ask("GET", "/labels")
    edits = [(x["time"], x["value"], [each["value"] for each in x["edits"]]) for x in labels]
    return [*client.ask("GET", "/answers"), *edits]
