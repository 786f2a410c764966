"""Hindsight on rows whose labels were withheld, beside the live answers and a batch pipeline."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import gmean

import leastaction as la
from benchmarks.labs.cases import Lab
from benchmarks.labs.practice import HELD_OUT
from benchmarks.protocol import LEVEL, Floats
from benchmarks.report import Target, print_frame
from benchmarks.rivals import refits
from benchmarks.rivals.practitioner import MODELS

_FOLDS = 5
_GAINS = 0.0, 0.5, 1.0  # on the interpolated residuals


def errors(labs: Sequence[Lab], jobs: int) -> list[Target]:
    """Errors over those of the live answers, whose labels come at once unless they are late."""
    rows = Parallel(jobs)(delayed(_scores)(lab) for lab in labs)
    table = pd.DataFrame(rows, pd.Index([lab.stream.name for lab in labs], name="Stream"))
    held, shown = table.index.isin(HELD_OUT), table.copy()
    for name, part in {"chosen on": table[~held], "held out": table[held], "all": table}.items():
        if len(part):
            shown.loc[f"mean, {name}"] = [
                part[x].mean() if "coverage" in x else gmean(part[x]) for x in table
            ]
    print_frame("Hindsight on withheld labels", shown)
    ratios, coverage = table["Hindsight / live"], table[f"{LEVEL:.0%} coverage"]
    both = [*ratios, *table["With late labels"]]
    return [
        Target("hindsight / live, prompt labels: geometric mean", float(gmean(ratios)), 0.8),
        Target("hindsight / live, prompt and late: geometric mean", float(gmean(both)), 0.8),
        Target("hindsight / live: worst", float(max(both)), 1.0),
        Target("hindsight's coverage: mean", float(coverage.mean()), 0.94, least=0.87),
    ]


def _scores(lab: Lab) -> dict[str, float]:
    """A stream with no other targets than its labels has every second label withheld."""
    stream, labels = lab.stream, lab.labels.copy()
    if np.isnan(stream.targets[np.isnan(labels)]).all():
        labels[np.flatnonzero(~np.isnan(labels))[1::2]] = np.nan
    rows = np.flatnonzero(np.isnan(labels) & ~np.isnan(stream.targets))
    rows = rows[rows >= len(labels) // 10]
    frame = pd.DataFrame(stream.inputs).add_prefix("x").assign(time=stream.times, y=labels)
    said = la.learn(frame, time="time", target="y", hindsight=True).predictions.iloc[rows]
    frame["known"] = pd.Series(lab.known).where(~np.isnan(labels))
    late = la.learn(frame, time="time", target="y", label_time="known", hindsight=True)
    truth, late = stream.targets[rows], late.predictions.iloc[rows]

    def error(answers: Floats) -> float:
        return float(np.sqrt(np.mean((answers - truth) ** 2)))

    def coverage(prefix: str) -> float:
        return float(((said[f"{prefix}lower"] <= truth) & (truth <= said[f"{prefix}upper"])).mean())

    live = error(said["prediction"].to_numpy())
    peers = [error(each) for each in _pipelines(lab, labels, rows)]
    return {
        "Hindsight / live": error(said["hindsight"].to_numpy()) / live,
        "With late labels": error(late["hindsight"]) / error(late["prediction"]),
        "Ridge / live": peers[len(_GAINS) - 1] / live,
        "Best pipeline / live": min(peers) / live,
        f"{LEVEL:.0%} coverage": coverage("hindsight_"),
        "Live coverage": coverage(""),
    }


def _pipelines(lab: Lab, labels: Floats, rows: refits.Rows) -> list[Floats]:
    """Each of the practitioner's models, fitted on all labels, plus its interpolated residuals.

    Those are cross-validated, as a tree's own are next to nothing. Ridge comes first.
    """
    X, given = refits.features(lab.stream.inputs), np.flatnonzero(~np.isnan(labels))
    t, y, made = lab.stream.times.astype(float), labels[given], []
    for model in MODELS.values():
        residuals = y.copy()
        for fold in range(_FOLDS):
            out = np.arange(len(y)) % _FOLDS == fold
            residuals[out] -= model.answers(X[given[~out]], y[~out], X[given[out]])
        plain = model.answers(X[given], y, X[rows])
        made += [plain + gain * np.interp(t[rows], t[given], residuals) for gain in _GAINS]
    return made
