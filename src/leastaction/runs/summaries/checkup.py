"""Models' health as a verdict, in plain values and in words."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from leastaction.models.answers import STATUSES
from leastaction.models.handle import Handle
from leastaction.models.scores import BASELINES, ClassificationScore, RegressionScore, Score
from leastaction.report.explanation import length
from leastaction.runs.sinks.health import Health
from leastaction.tables.account import counted, listed
from leastaction.tables.place import printable

VERDICTS = "good", "untrained", "watch", "poor"  # from the best to the worst
MEANINGS = {
    "ok": "The row is like those that the model was tested on.",
    "untrained": "The model has had too few labels to be trusted.",
    "stopped": "The plant is stopped, so there is no prediction.",
    "missing": "An input that matters has no value.",
    "frozen": "An input that matters is stuck.",
    "suspect": "An input that matters behaves unlike itself, or unlike those that it follows.",
    "novel": "The plant is outside what the labels have covered.",
    "stale": "The last label is far older than usual.",
}

_ENOUGH = 20  # scored labels, before which errors say too little
_BIASED = 0.7  # of the RMSE, at which the bias is half of the squared error
_NARROW = 0.75  # coverage of a 90% interval
_SILENT = 10  # spacings with no row
_LEAST_SILENCE = 60.0  # seconds

Facts = dict[str, Any]


class Patient(NamedTuple):
    model: Handle
    health: Health
    zoned: bool = False  # its dates are UTC


def checkup(patient: Patient, targets: Sequence[str], now: float, live: bool) -> Facts:
    """Of one model at the computer's time `now`. If it is `live`, rows should be coming."""
    model, health, _ = patient
    trace = health.trace
    status, reason = trace.flags[-1] if len(trace) else (None, None)
    facts: Facts = {
        "status": status,
        "reason": reason,
        "last_row": _last(patient, trace.times[-1] if len(trace) else None, health.row_came, now),
        "last_label": _last(patient, health.last_label, health.label_came, now),
        "targets": {x: _figures(*own) for x, own in zip(targets, health.scores(), strict=True)},
        "statuses": {name: health.statuses[name] for name in STATUSES},
        "counts": model.model.counts,
    }
    concerns = [each for name, own in facts["targets"].items() for each in _concerns(name, own)]
    if status not in (None, "ok", "stopped", "untrained"):
        concerns.append(("watch", f"The last row is flagged as {status} ({reason})."))
    age, spacing = facts["last_row"]["age"], model.model.spacing
    awaited = live and spacing and model.timeline.dated
    if awaited and age and age > max(_LEAST_SILENCE, _SILENT * (spacing or 0)):
        concerns.append(("watch", f"No row has come for {length(age, 's')}."))
    concerns.sort(key=lambda each: -VERDICTS.index(each[0]))
    verdict = concerns[0][0] if concerns else "good"
    return {"verdict": verdict, "concerns": [text for _, text in concerns], **facts}


def fleet_checkup(
    patients: Mapping[str, Patient],
    targets: Sequence[str],
    counts: Mapping[str, int],
    now: float,
    live: bool,
) -> Facts:
    """The devices together, with the worst one's verdict, and then each, from the worst."""
    each = {name: checkup(patient, targets, now, live) for name, patient in patients.items()}
    devices = dict(sorted(each.items(), key=lambda item: _badness(item[1]), reverse=True))
    concerns = [
        f"{verdict.capitalize()}: {listed(names, 6)}."
        for verdict in VERDICTS[:0:-1]
        if (names := [name for name, own in devices.items() if own["verdict"] == verdict])
    ]
    statuses = sum((patient.health.statuses for patient in patients.values()), Counter[str]())
    scores = [patient.health.scores() for patient in patients.values()]
    return {
        "verdict": next((own["verdict"] for own in devices.values()), "untrained"),
        "concerns": concerns if devices else ["The fleet has no devices yet."],
        **{
            name: _latest(own[name] for own in each.values()) for name in ("last_row", "last_label")
        },
        "targets": {x: _pooled([own[i] for own in scores]) for i, x in enumerate(targets)},
        "statuses": {name: statuses[name] for name in STATUSES},
        "counts": dict(counts),
        "devices": devices,
    }


def shown(patient: Patient, time: float) -> float | str:
    """One of a trace's times: a number, or a date in ISO 8601."""
    if not patient.model.timeline.dated:
        return int(time) if time.is_integer() else time
    text = str(np.datetime64(round(time * 1e6), "us")).removesuffix(".000000")
    return text + "Z" * patient.zoned


def lines(facts: Facts) -> list[str]:
    """A checkup in words, for a terminal."""
    found = [f"Health: {facts['verdict']}.", *(f"  {printable(x)}" for x in facts["concerns"])]
    for name, own in facts["targets"].items():
        if own["scored"]:
            found.append(f"  {printable(name)}: {_errors(own)}")
    if counts := [f"{count:,} {name}" for name, count in facts["statuses"].items() if count]:
        found.append(f"  Rows by status: {', '.join(counts)}.")
    for noun in "row", "label":
        if (last := facts[f"last_{noun}"])["age"] is not None:
            ago = length(round(last["age"]), "s")
            found.append(f"  The last {noun} has the time {last['time']}, and came {ago} ago.")
    return found


def _errors(own: Facts) -> str:
    over = f"over the last {counted(own['scored'], 'label')}"
    if own["metric"] != "rmse":
        rates = f"last label {own['last_label']:.1%}, majority class {own['running_mean']:.1%}"
        return f"error rate {own['model']:.1%} {over} ({rates})."
    return (
        f"RMSE {own['model']:.4g} {over} (last label {own['last_label']:.4g}, running mean "
        f"{own['running_mean']:.4g}), bias {own['bias']:+.3g}, coverage {own['coverage']:.0%}."
    )


def _last(patient: Patient, time: float | None, came: float | None, now: float) -> Facts:
    if time is None:
        return {"time": None, "age": None}
    return {"time": shown(patient, float(time)), "age": came and max(now - came, 0.0)}


def _latest(lasts: Iterable[Facts]) -> Facts:
    known = (last for last in lasts if last["age"] is not None)
    return min(known, key=lambda last: last["age"], default={"time": None, "age": None})


def _figures(score: Score, errors: float) -> Facts:
    numeric = isinstance(score, RegressionScore)
    return {
        "scored": score.scored,
        "metric": score.metric,
        **{name: score.errors.get(name) for name in ("model", *BASELINES)},
        "worse_than": score.worse_than,
        "bias": errors / score.scored if numeric and score.scored else None,
        "coverage": score.coverage if isinstance(score, RegressionScore) else None,
    }


def _pooled(scores: Sequence[tuple[Score, float]]) -> Facts:
    classes = any(isinstance(score, ClassificationScore) for score, _ in scores)
    whole = ClassificationScore() if classes else RegressionScore(0)
    for score, _ in scores:
        whole.include(score)
    return _figures(whole, sum(errors for _, errors in scores))


def _concerns(name: str, own: Facts) -> Iterable[tuple[str, str]]:
    if own["scored"] < _ENOUGH:
        count = counted(own["scored"], "scored label")
        yield "untrained", f"With {count}, it is too early to judge {name}; that takes {_ENOUGH}."
        return
    if own["worse_than"]:
        mean = "running mean" if own["metric"] == "rmse" else "majority class"
        titles = ["last label" if x == "last_label" else mean for x in own["worse_than"]]
        yield "poor", f"Of late, {name} is predicted worse than by the {' or the '.join(titles)}."
    if own["bias"] and abs(own["bias"]) > _BIASED * own["model"]:
        side = "high" if own["bias"] > 0 else "low"
        yield "watch", f"The predictions of {name} have been {abs(own['bias']):.3g} too {side}."
    if own["coverage"] is not None and own["coverage"] < _NARROW:
        yield "watch", f"The 90% interval of {name} has held {own['coverage']:.0%} of its labels."


def _badness(facts: Facts) -> tuple[int, float]:
    """The verdict, and then the greatest error over that of the better baseline."""
    ratios = [0.0]
    for own in facts["targets"].values():
        if own["model"]:
            best = min(own[name] for name in BASELINES)
            ratios.append(own["model"] / best if best else math.inf)
    return VERDICTS.index(facts["verdict"]), max(ratios)
