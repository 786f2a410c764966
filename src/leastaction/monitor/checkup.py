"""Models' health as plain values and in words: the figures, and the rules' verdict on them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from leastaction.models.answers import STATUSES
from leastaction.models.handle import Handle
from leastaction.monitor.log import Log, wild_labels
from leastaction.monitor.rules import LEVELS, LastRow, RecentTarget, Unlearned, findings
from leastaction.monitor.scores import Score
from leastaction.monitor.words import length
from leastaction.tables.place import counted, listed, printable

VERDICTS = "good", "untrained", "watch", "poor"  # what health calls the rules' `LEVELS`

Facts = dict[str, Any]


class Monitored(NamedTuple):
    """A model with its log."""

    model: Handle
    log: Log
    zoned: bool = False  # its dates are UTC

    @property
    def wild(self) -> int:
        return wild_labels(self.model)

    def scores(self) -> list[Score]:
        return self.log.scores(self.wild)


def checkup(one: Monitored, targets: Sequence[str], now: float, live: bool) -> Facts:
    """Of one model at the computer's time `now`. If it is `live`, rows should be coming."""
    return _with_unlearned(_of_model(one, targets, now, live), [one.model])


def fleet_checkup(
    fleet: Mapping[str, Monitored],
    targets: Sequence[str],
    counts: Mapping[str, int],
    now: float,
    live: bool,
) -> Facts:
    """The devices together, with the worst one's verdict, and then each, from the worst."""
    each = {name: _of_model(one, targets, now, live) for name, one in fleet.items()}
    scores = {name: one.scores() for name, one in fleet.items()}
    ranked = sorted(each, key=lambda name: _badness(each[name], scores[name]), reverse=True)
    concerns = [
        f"{verdict.capitalize()}: {listed(names, 6)}."
        for verdict in VERDICTS[:0:-1]
        if (names := [name for name in ranked if each[name]["verdict"] == verdict])
    ]
    statuses = sum((one.log.statuses for one in fleet.values()), Counter[str]())
    models = [one.model for one in fleet.values()]
    classifying = any(model.classes is not None for model in models)
    facts = {
        "verdict": each[ranked[0]]["verdict"] if ranked else "untrained",
        "concerns": concerns if ranked else ["The fleet has no devices yet."],
        **{
            name: _latest(own[name] for own in each.values()) for name in ("last_row", "last_label")
        },
        "targets": {
            name: _figures(Score.pooled(classifying, (own[k] for own in scores.values())))
            for k, name in enumerate(targets)
        },
        "statuses": {name: statuses[name] for name in STATUSES},
        "counts": dict(counts),
        "devices": {name: each[name] for name in ranked},
    }
    # Devices that share a model have one ledger of labels, which must be counted only once.
    return _with_unlearned(facts, models[:1] if models and models[0].shares else models)


def _of_model(one: Monitored, targets: Sequence[str], now: float, live: bool) -> Facts:
    model, log, _ = one
    trace, scores = log.trace, dict(zip(targets, one.scores(), strict=True))
    status, reason = trace.flags[-1] if len(trace) else (None, None)
    last_row = _last(one, trace.times[-1] if len(trace) else None, log.row_came, now)
    spacing = model.model.spacing if live and model.timeline.dated else None
    found = [each for item in scores.items() for each in findings(RecentTarget(*item))]
    found += findings(LastRow(status, reason, last_row["age"], spacing))
    found.sort(key=lambda each: -LEVELS.index(each.level))
    return {
        "verdict": VERDICTS[LEVELS.index(found[0].level)] if found else "good",
        "concerns": [each.text for each in found],
        "status": status,
        "reason": reason,
        "last_row": last_row,
        "last_label": _last(one, log.last_label, log.label_came, now),
        "targets": {name: _figures(score) for name, score in scores.items()},
        "statuses": {name: log.statuses[name] for name in STATUSES},
        "counts": model.model.counts,
    }


def _with_unlearned(facts: Facts, models: Sequence[Handle]) -> Facts:
    missed = Counter[str]()
    for model in models:
        missed.update(model.missed)
    labels = Unlearned(dict(missed), sum(model.unplaced for model in models))
    concerns = [*facts["concerns"], *(each.text for each in findings(labels))]
    return facts | labels._asdict() | {"concerns": concerns}


def shown(one: Monitored, time: float) -> float | str:
    """One of a trace's times: a number, or a date in ISO 8601."""
    if not one.model.timeline.dated:
        return int(time) if time.is_integer() else time
    text = str(np.datetime64(round(time * 1e6), "us")).removesuffix(".000000")
    return text + "Z" * one.zoned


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
    base = "" if own["base"] is None else f", updated base {own['base']:.4g}"
    return (
        f"RMSE {own['model']:.4g} {over} (last label {own['last_label']:.4g}, running mean "
        f"{own['running_mean']:.4g}{base}), bias {own['bias']:+.3g}, "
        f"coverage {own['coverage']:.0%}."
    )


def _last(one: Monitored, time: float | None, came: float | None, now: float) -> Facts:
    if time is None:
        return {"time": None, "age": None}
    return {"time": shown(one, float(time)), "age": came and max(now - came, 0.0)}


def _latest(lasts: Iterable[Facts]) -> Facts:
    known = (last for last in lasts if last["age"] is not None)
    return min(known, key=lambda last: last["age"], default={"time": None, "age": None})


def _figures(score: Score) -> Facts:
    bias = None if score.classifying else score.biases.get("model")
    return score.figures() | {"bias": bias}


def _badness(facts: Facts, scores: Sequence[Score]) -> tuple[int, float]:
    """The verdict, and then the greatest error over that of the better baseline."""
    ratios = [score.ratio for score in scores if score.errors.get("model")]
    return VERDICTS.index(facts["verdict"]), max(ratios, default=0.0)
