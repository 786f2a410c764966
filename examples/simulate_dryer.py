"""Write a simulated dryer's files into a folder: python examples/simulate_dryer.py .

The product's moisture rises with the feed and the air's humidity, and falls with the steam. Each
acts late, and the fan's vibration does not act at all.

    historian.csv   two weeks of readings, with a line for each tag and time
    lab.csv         the moisture of a sample every two hours, reported one to two hours later
    stuck.json      the next six hours as rows for the service, in which the steam meter sticks
"""

import argparse
import csv
import json
import random
from datetime import datetime, timedelta
from pathlib import Path

START, STEP = datetime(2025, 3, 1), timedelta(minutes=5)
HOUR = 12  # steps
EXPORTED, LATER = 14 * 24 * HOUR, 6 * HOUR
# For each tag: its usual value, its spread, its effect on the moisture, and its delay in steps.
TAGS = {
    "feed": (20.0, 1.5, 0.4, 8),
    "steam": (6.0, 0.4, -2.0, 4),
    "humidity": (55.0, 8.0, 0.03, 2),
    "vibration": (2.0, 0.3, 0.0, 0),
}


def simulate(steps, rng):
    """For each step: its time, each tag's reading, and the true moisture."""
    past = {tag: [0.0] * HOUR for tag in TAGS}
    for step in range(steps):
        readings, moisture = {}, 8.0
        for tag, (usual, spread, gain, delay) in TAGS.items():
            past[tag].append(0.98 * past[tag][-1] + rng.gauss(0, 0.2 * spread))
            readings[tag] = round(usual + past[tag][-1] + rng.gauss(0, 0.03 * spread), 2)
            moisture += gain * past[tag][-1 - delay]
        yield START + step * STEP, readings, moisture


def historian(steps, rng):
    yield "Timestamp", "TagName", "Value", "Quality"
    for step, (moment, readings, _) in enumerate(steps):
        for tag, value in readings.items():
            good = rng.random() > 0.002 or step == 0
            yield moment, tag, value if good else 0, "Good" if good else "Bad"


def lab(steps, rng):
    yield "Sampled", "Reported", "moisture"
    for moment, _, moisture in steps[:: 2 * HOUR]:
        reported = moment + timedelta(minutes=rng.randint(60, 115))
        yield moment, reported, f"{moisture + rng.gauss(0, 0.1):.2f}"


def stuck(steps):
    """The steam meter repeats its reading from the second hour on."""
    last = {"steam": steps[HOUR][1]["steam"]}
    for step, (moment, readings, _) in enumerate(steps):
        yield {"time": moment.isoformat()} | readings | (last if step > HOUR else {})


def main():
    parser = argparse.ArgumentParser(description="Write a simulated dryer's files.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    steps = list(simulate(EXPORTED + 1 + LATER, rng))
    for name, table in ("historian.csv", historian), ("lab.csv", lab):
        with (folder / name).open("w", encoding="utf-8", newline="") as text:
            csv.writer(text, lineterminator="\n").writerows(table(steps[:EXPORTED], rng))
    # The one step between the export and these rows is left for the tutorial to send by hand.
    rows = ",\n".join(map(json.dumps, stuck(steps[EXPORTED + 1 :])))
    (folder / "stuck.json").write_text(f"[\n{rows}\n]\n", "utf-8")


if __name__ == "__main__":
    main()
