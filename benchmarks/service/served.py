"""A service in a process of its own, on this computer, and a client that tries again."""

import http.client
import json
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

PATIENCE = 400.0  # seconds, which is enough to compile the kernels
COMMAND = "-m", "leastaction", "serve"

Request = tuple[str, str, Any]  # the method, the path and the body


class Served:
    """Python with these arguments, once it has said where it listens. It always has that port."""

    def __init__(self, arguments: Sequence[object], log: Path) -> None:
        self._arguments, self.log, self.port = list(map(str, arguments)), log, 0
        self.start()

    def start(self) -> None:
        with self.log.open("wb") as log:
            line = [sys.executable, *self._arguments, "--port", str(self.port)]
            self.process = subprocess.Popen(line, stderr=log, stdout=log)
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(r"at http://\S+:(\d+)/", self.log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise RuntimeError(f"the service did not start: {self.log.read_text()}")
            time.sleep(0.02)
        self.port = int(found[1])

    def stop(self, number: int = signal.SIGTERM) -> int:
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop(signal.SIGKILL)


class Client:
    """It keeps its connection, and costs little beside the service."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)

    def raw(self, method: str, path: str, body: bytes | None = None) -> bytes:
        try:
            self._connection.request(method, path, body, {"Content-Type": "application/json"})
            response = self._connection.getresponse()
            text = response.read()
        except (OSError, http.client.HTTPException):
            self.close()
            raise
        if response.status != 200:
            raise RuntimeError(f"{method} {path} got {response.status}: {text!r}")
        return text

    def ask(self, method: str, path: str, body: Any = None) -> Any:
        return json.loads(self.raw(method, path, body and json.dumps(body).encode()))

    def close(self) -> None:
        self._connection.close()


def requests(seed: int) -> Any:
    """Simulated and endless: rows in small batches, and labels, some corrected or retracted."""
    rng, time = np.random.default_rng(seed), 0
    while True:
        X = rng.normal(size=(int(rng.integers(1, 8)), 2))
        rows = [{"time": time + i, "a": a, "b": b} for i, (a, b) in enumerate(X.tolist())]
        y, sampled, time = float(2 * X[0, 0] - X[0, 1]), time, time + len(rows)
        if (kind := rng.random()) < 0.3:
            rows[0]["y"] = y
        yield "POST", "/rows", rows
        if kind > 0.6:
            yield "POST", "/labels", [{"time": sampled, "y": y + (kind > 0.97)}]
        if kind > 0.985:
            yield "POST", "/labels", [{"time": sampled, "y": y}]
        elif kind > 0.97:
            yield "DELETE", f"/labels?time={sampled}", None


def through_kills(
    served: Served, kills: int, seed: int, longest: float
) -> list[tuple[Request, Any]]:
    """Requests and their replies, with a kill within `longest` seconds of each start.

    A request that gets no reply is sent again, and nothing else is.
    """
    rng, client, done = np.random.default_rng(seed), Client(served.port), []
    stream = requests(seed)
    request = next(stream)
    for _ in range(kills):
        killer = threading.Timer(rng.uniform(0, longest), served.stop, [signal.SIGKILL])
        killer.start()
        try:
            while True:
                done.append((request, client.ask(*request)))
                request = next(stream)
        except (OSError, http.client.HTTPException):
            killer.join()
        served.start()
    done.append((request, client.ask(*request)))
    client.close()
    return done
