"""Feed a simulated plant to a running service: python examples/feed_service.py sensor.csv

The plant is the gas sensor of simulate_sensor.py, and it goes on from the end of that file at
several rows a second. The lab reports an hour late. On the way, the signal sticks for a while.
"""

import argparse
import json
import time
from collections import deque
from itertools import islice
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from simulate_sensor import simulate

LATE = 6  # rows
STUCK = range(150, 270)  # the rows, of every 900, in which the signal does not move


def post(url, objects):
    """A service that is away is tried again, which is always safe."""
    for _ in range(600):
        try:
            with build_opener(ProxyHandler({})).open(url, json.dumps(objects).encode()) as reply:
                return json.load(reply)
        except HTTPError as error:
            raise SystemExit(error.read().decode()) from None
        except OSError:
            time.sleep(0.5)
    raise SystemExit(f"{url} does not answer")


def main():
    parser = argparse.ArgumentParser(description="Feed a simulated plant to a running service.")
    parser.add_argument("file", type=Path, help="what simulate_sensor.py wrote")
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--pause", type=float, default=0.2, help="seconds between two rows")
    options = parser.parse_args()
    learned = len(options.file.read_text("utf-8").splitlines()) - 1
    plant = islice(simulate(learned + options.rows, seed=0), learned, None)
    lab, status, shown = deque(), "ok", None
    for number, (moment, signal, temperature, humidity, co) in enumerate(plant):
        shown = shown if number % 900 in STUCK else signal
        row = {"time": moment, "signal": shown, "temperature": temperature, "humidity": humidity}
        (answer,) = post(f"{options.url}/rows", [row])
        lab.append({"time": moment, "co": co})
        if len(lab) > LATE and (result := lab.popleft())["co"]:
            post(f"{options.url}/labels", [result])
        if answer["status"] != status:
            status = answer["status"]
            print(moment, status, answer["reason"], flush=True)
        time.sleep(options.pause)


if __name__ == "__main__":
    main()
