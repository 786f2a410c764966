"""The report's account of the errors: beside the baselines, over time, and at their worst."""

import math
import re
from collections import Counter

import numpy as np

from leastaction.models.answers import STATUSES
from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.words import error_text, metric, titles
from leastaction.report import charts
from leastaction.report.figures import picture
from leastaction.report.page import Bar, Listing, PagePart

_MOST_CLASSES = 12

BASELINES = (
    "Each baseline had only the labels that were known before the row. The first two use no "
    "inputs. The ridge is a linear regression on the row's inputs, refitted as the labels come."
)
_BASE = (
    "The updated base is the base plus its bias, which is the median of its last seven known "
    "errors. Where the base has no value, the last label stands in."
)


def errors(evidence: RunEvidence, target: int) -> list[PagePart]:
    name, scored = evidence.targets[target], evidence.scored[target]
    if not scored.rows:
        return [f"{name}: no label has tested a prediction."]
    blocks: list[PagePart] = [_table(evidence, target)]
    if "base" in evidence.score(target).errors:
        blocks.append(_BASE)
    if scored.rows >= 10:
        if not evidence.classifying:
            blocks.append(_agreement(evidence, target))
        count = charts.window(evidence, target) * scored.size
        caption = f"{name}: each point is over the {count:,} labels up to it."
        if not evidence.classifying:
            caption += " A bias within the grey band may be chance."
        blocks.append(picture(f"rolling-{target + 1}", caption, charts.rolling(evidence, target)))
    if evidence.classifying:
        caption = "Calibration: true probabilities lie on the diagonal. The numbers count labels."
        figure = charts.calibration(evidence)
        blocks += [_confusion(evidence), picture("calibration", caption, figure)]
    return [*blocks, *_worst(evidence, target)]


def _table(evidence: RunEvidence, target: int) -> Listing:
    kind, tolerance = evidence.classifying, evidence.tolerances[target]
    whole, late = evidence.score(target), evidence.score(target, evidence.lately(target))
    name = metric(kind)[0].upper() + metric(kind)[1:]
    rows = [
        [title, f"{score.scored:,}", *(error_text(kind, x) for x in score.errors.values())]
        for title, score in ((name, whole), (f"{name} lately", late))
    ]
    caption = f"{evidence.targets[target]}: the share of labels that each predictor got wrong."
    if not evidence.classifying:
        caption = (
            f"{evidence.targets[target]}: RMSE is the root mean square of prediction − label, and "
            "the bias is its mean."
        )
        rows.append(["Bias", f"{whole.scored:,}", *(f"{x:+.3g}" for x in whole.biases.values())])
    if tolerance:
        misses = evidence.misses[target]
        counted, shares = misses.counted(tolerance), misses.within(tolerance)[: len(whole.errors)]
        rows.append([f"Within {counted}", f"{whole.scored:,}", *(f"{x:.1%}" for x in shares)])
    header = ["Figure", "Labels", *(titles(kind)[x].capitalize() for x in whole.errors)]
    return Listing(f"errors-{target + 1}", caption, header, rows)


def _agreement(evidence: RunEvidence, target: int) -> PagePart:
    caption = f"{evidence.targets[target]}: a perfect prediction lies on the diagonal."
    pairs = evidence.pairs[target]
    if (drawn := len(pairs.kept["label"])) < pairs.rows:
        caption += f" Of {pairs.rows:,} labels, {drawn:,} are drawn, and the ten worst."
    return picture(f"agreement-{target + 1}", caption, charts.agreement(evidence, target))


def _worst(evidence: RunEvidence, target: int) -> list[PagePart]:
    worst = evidence.worst[target]
    if not (count := len(worst["t"])):
        return []
    rows = []
    for k in range(count):
        label, said, miss = (worst[name][k] for name in ("label", "prediction", "miss"))
        if evidence.classifying:
            cells = [evidence.classes[int(label)], evidence.classes[int(said)], f"{miss:.1%}"]
        else:
            cells = _figures(label, said, worst["lower"][k], worst["upper"][k])
        place = evidence.moment(worst["t"][k]), int(worst["line"][k])
        rows.append([*place, *cells, STATUSES[worst["status"][k]], worst["reason"][k]])
    which, figures = "largest errors", ["Error", "90% interval"]
    if evidence.classifying:
        which, figures = "most confident mistakes", ["Its probability"]
    header = ["Time", "Line", "Label", "Prediction", *figures, "Status", "Reason"]
    caption = f"{evidence.targets[target]}: the {which}, other than on untrained rows."
    return [Listing(f"worst-{target + 1}", caption, header, rows)]


def _figures(label: float, said: float, lower: float, upper: float) -> list[str]:
    """With enough digits to show the error, which may be small beside the values."""
    ratio = max(abs(label), abs(said)) / abs(said - label)
    form = f".{min(max(math.ceil(math.log10(ratio + 1)) + 3, 4), 12)}g"
    interval = f"{lower:{form}} to {upper:{form}}" if upper < math.inf else "none yet"
    return [f"{label:{form}}", f"{said:{form}}", f"{said - label:+.3g}", interval]


def _confusion(evidence: RunEvidence) -> Listing:
    totals: Counter[int] = Counter()
    for (label, said), count in evidence.confusion.items():
        totals.update({said: 0} | {label: count})
    commonest = [k for k, _ in totals.most_common(_MOST_CLASSES)]
    commonest.sort(key=lambda k: re.sub(r"\d+", lambda x: x[0].zfill(20), evidence.classes[k]))
    places = {k: place for place, k in enumerate(commonest)}
    names = [str(evidence.classes[k]) for k in places]
    if len(totals) > len(places):
        names.append(f"({len(totals) - len(places):,} more)")
    matrix = np.zeros((len(names), len(names)), int)
    for (label, said), count in evidence.confusion.items():
        matrix[places.get(label, -1), places.get(said, -1)] += count
    rows = [
        [name, *(Bar(f"{count:,}", count / max(row.sum(), 1)) for count in row)]
        for name, row in zip(names, matrix, strict=True)
    ]
    caption = "Confusion: a row for each label, and a column for what was predicted."
    return Listing("confusion", caption, ["Label ↓ predicted →", *names], rows)
