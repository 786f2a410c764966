"""On real streams: whether `explain`, forecasts and the chance of off specification hold."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure

import leastaction as la
from benchmarks.labs.cases import Lab
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_frame
from leastaction.models.handle import Handle

_MAIN = 3  # inputs
_EDGES = [0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1]


def _table(labs: list[Lab], measure: Callable[[Lab], dict[str, float]], jobs: int) -> pd.DataFrame:
    names = pd.Index([lab.stream.name for lab in labs], name="Stream")
    return pd.DataFrame(Parallel(jobs)(delayed(measure)(lab) for lab in labs), names)


def held_steps(labs: list[Lab], jobs: int) -> list[Target]:
    table = _table(labs, _held_steps, jobs)
    print_frame("Held steps in the three main inputs, beside `explain`", table)
    shares = table.filter(like="Within").mean()
    return [Target(f"Held steps: {name.lower()}", x, least=0.8) for name, x in shares.items()]


def _held_steps(lab: Lab) -> dict[str, float]:
    """At five times, each input is stepped up and down by half a deviation and by a whole one."""
    stream, model, found = lab.stream, la.Regressor(), []
    gap = stream.times.size / np.isfinite(lab.labels).sum()
    for part in np.array_split(np.arange(stream.times.size), 5):
        model.run(stream.times[part], stream.inputs[part], lab.labels[part])
        said, last = model.explain(), pd.DataFrame(stream.inputs[: part[-1] + 1]).ffill().iloc[-1]
        for k in sorted(said, key=lambda k: -said[k]["share"])[:_MAIN]:
            for step in np.array([-1, -0.5, 0.5, 1]) * np.nanstd(stream.inputs[part, k]):
                if step:
                    gains = [
                        (model.forecast(h, {k: last[k] + step})[0] - model.forecast(h)[0]) / step
                        for h in np.array([10, 1000]) * gap * model.spacing
                    ]
                    within = [said[k]["low"] <= gain <= said[k]["high"] for gain in gains]
                    found.append(
                        [*within, (said[k]["high"] - said[k]["low"]) / 2 / abs(said[k]["gain"])]
                    )
    soon, late, width = np.transpose(found)
    return {
        "Within after 10 label gaps": soon.mean(),
        "Within after 1,000": late.mean(),
        "Half the interval, over the gain": np.median(width),
    }


def forecasts(labs: list[Lab], jobs: int) -> list[Target]:
    table = _table(labs, _coverage, jobs)
    print_frame("The share of results within a forecast's 90% interval", table)
    return [Target(f"Forecasts: {name}", x, 0.95, least=0.85) for name, x in table.mean().items()]


def _coverage(lab: Lab) -> dict[str, float]:
    stream, found = lab.stream, {}
    t = (stream.times - stream.times[0]) / np.median(np.diff(stream.times))
    for rows in 1, 10, 100:
        model = Handle(la.Regressor())
        model.tell(ahead=rows)
        said = model.answer(t, stream.inputs, lab.labels)
        starts = np.arange(t.size // 5, t.size - rows)
        starts = starts[np.isclose(t[starts + rows] - t[starts], rows, rtol=0.2)]
        starts = starts[np.isfinite(stream.targets[starts + rows])]
        came = stream.targets[starts + rows]
        within = (said.ahead_lower[starts, 0] <= came) & (came <= said.ahead_upper[starts, 0])
        found[f"{rows} rows ahead"] = within.mean() if within.size else np.nan
    return found


def off_spec(labs: list[Lab], jobs: int, plot: Path) -> list[Target]:
    each = Parallel(jobs)(delayed(_chances)(lab) for lab in labs)
    chances, off, weights = np.hstack(each)
    frame = pd.DataFrame({"Said": chances, "Came": off, "Weight": 1.0}).mul(weights, axis=0)
    table = frame.groupby(pd.cut(chances, _EDGES, include_lowest=True)).sum()
    table[["Said", "Came"]] = table[["Said", "Came"]].div(table["Weight"], axis=0)
    table["Weight"] /= table["Weight"].sum()
    print_frame("The chance of off specification", table.rename_axis("Chance"))
    _draw(table, plot)
    misses = (table["Said"] - table["Came"]).abs()
    return [
        Target("Off specification: mean miss of the chance", misses @ table["Weight"], 0.03),
        Target("Off specification: worst miss of the chance", misses.max(), 0.1),
    ]


def _chances(lab: Lab) -> Floats:
    """For limits that leave out 30% above, 10% above, and 10% on each side. Streams weigh alike."""
    stream, found = lab.stream, []
    scored = np.isfinite(stream.targets) & (np.cumsum(np.isfinite(lab.labels)) > 20)
    for shares in (np.nan, 0.7), (np.nan, 0.9), (0.1, 0.9):
        low, high = (np.nanquantile(stream.targets, x) if x > 0 else -np.inf for x in shares)
        model = Handle(la.Regressor())
        model.tell(spec=(low, high))
        chances = model.answer(stream.times, stream.inputs, lab.labels, lab.known).p_off_spec[:, 0]
        own = scored & np.isfinite(chances)
        off = (stream.targets[own] < low) | (stream.targets[own] > high)
        found.append([chances[own], off, np.full(off.size, 1 / off.size)])
    return np.hstack(found)


def _draw(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(4.2, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", label="perfect")
    axes.plot(table["Said"], table["Came"], "o-", label="the default model")
    axes.set(xlabel="The chance that it gave", ylabel="The share of results that were off")
    axes.legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
