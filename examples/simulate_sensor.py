"""Write a simulated sensor file: python examples/simulate_sensor.py sensor.csv

A cheap gas sensor responds to carbon monoxide, but also to temperature and humidity, and it loses
sensitivity as it ages. A reference analyser gives the true concentration on one row in four.
Rows come about every ten minutes, with some outages and some missing humidity readings.
"""

import argparse
import csv
import math
import random
from datetime import datetime, timedelta
from pathlib import Path


def simulate(rows, seed):
    rng = random.Random(seed)
    moment, traffic, weather = datetime(2024, 3, 1), 0.0, 0.0
    for _ in range(rows):
        day = 2 * math.pi * (moment.hour + moment.minute / 60) / 24
        traffic = 0.9 * traffic + rng.gauss(0, 0.2)
        weather = 0.995 * weather + rng.gauss(0, 0.3)
        co = 2 * math.exp(traffic - 0.3 * math.cos(2 * day))
        temperature = 14 - 5 * math.cos(day) + weather
        humidity = 60 - 1.5 * (temperature - 14) + rng.gauss(0, 3)
        sensitivity = 200 + 200 * math.exp(-(moment - datetime(2024, 3, 1)).days / 40)
        signal = sensitivity * math.sqrt(co) + 9 * temperature + 1.2 * humidity + rng.gauss(0, 8)
        yield (
            moment.isoformat(),
            f"{signal:.1f}",
            f"{temperature:.2f}",
            f"{humidity:.1f}" if rng.random() > 0.02 else "",
            f"{co:.3f}" if rng.random() < 0.25 else "",
        )
        outage = rng.random() < 0.002
        moment += timedelta(seconds=rng.randint(3600, 36000) if outage else rng.randint(570, 630))


def main():
    parser = argparse.ArgumentParser(description="Write a simulated sensor file.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with options.file.open("w", encoding="utf-8", newline="") as text:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["time", "signal", "temperature", "humidity", "co"])
        writer.writerows(simulate(options.rows, options.seed))


if __name__ == "__main__":
    main()
