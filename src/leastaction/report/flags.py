"""The report's account of the statuses: how many rows had each, their errors, and why."""

from collections.abc import Sequence

import numpy as np

from leastaction.models.answers import STATUSES
from leastaction.report.gathering.evidence import Evidence
from leastaction.report.gathering.statuses import OK, Statuses
from leastaction.report.page import Block, Listing, Strip
from leastaction.report.verdict import error_text

_MOST_REASONS = 8
_MEANINGS = {
    "ok": "is like those that the model was tested on",
    "untrained": "came before enough labels",
    "stopped": "is not valid, so it is neither predicted nor scored",
    "missing": "lacks an input that matters",
    "frozen": "has an input that matters stuck",
    "suspect": "has an input that behaves unlike itself, or unlike those that it follows",
    "novel": "lies outside what the labels have covered",
    "stale": "came unusually long after the last label",
}


def statuses(devices: Sequence[Evidence], targets: range) -> list[Block]:
    """Of one model, or of a fleet's devices together. Each has had some rows."""
    evidence, found = devices[0], Statuses(len(devices[0].targets))
    for each in devices:
        found.include(each.statuses)
    if found.rows[OK] == found.rows.sum():
        return ["Every row had the status ok."]
    when = evidence.strips("status") if len(devices) == 1 else None
    rows: list[list[object]] = []
    for status in np.flatnonzero(found.rows).tolist():
        name, count = STATUSES[status], found.rows[status]
        row: list[object] = [name, _MEANINGS[name], f"{count:,} ({count / found.rows.sum():.1%})"]
        row += [] if when is None else [None if status == OK else Strip(when[status])]
        rows.append(row + [x for k in targets for x in _scores(evidence, found, k, status)])
    header = ["Status", "The row", "Rows", *([] if when is None else ["When"])]
    figures = ["labels", *(["error rate"] if evidence.classifying else ["RMSE", "in the interval"])]
    for k in targets:
        header += [
            f"{evidence.targets[k]}: {x}" if len(targets) > 1 else x[0].upper() + x[1:]
            for x in figures
        ]
    caption = "The rows of each status, and how the model did on their labels."
    if when is not None:
        caption += " The strip runs from the first row to the last."
    return [Listing("statuses", caption, header, rows), _reasons(evidence, found)]


def _scores(evidence: Evidence, found: Statuses, target: int, status: int) -> list[object]:
    count = found.labels[target, status]
    cells: list[object] = [f"{count:,}", None, None]
    if count:
        error = found.error(target, [status], evidence.classifying)
        cells[1:] = error_text(evidence, error), f"{found.held[target, status] / count:.1%}"
    return cells[:2] if evidence.classifying else cells


def _reasons(evidence: Evidence, found: Statuses) -> Listing:
    rows = [
        [text, STATUSES[status], f"{count:,}", evidence.moment(first), evidence.moment(last)]
        for (status, text), (count, first, last) in found.commonest(_MOST_REASONS).items()
    ]
    caption = "The commonest reasons."
    if found.forgot:
        caption += " There were too many to keep, so these may have had more rows."
    return Listing("reasons", caption, ["Reason", "Status", "Rows", "First", "Last"], rows)
