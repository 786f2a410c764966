"""The report's account of the statuses: how many rows had each, their errors, and why."""

from collections.abc import Sequence

import numpy as np

from leastaction.models.answers import STATUSES
from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.scores import Score
from leastaction.monitor.statuses import MEANINGS, OK, Statuses
from leastaction.monitor.words import error_text
from leastaction.report.page import Listing, PagePart, Strip

_MOST_REASONS = 8


def statuses(devices: Sequence[RunEvidence], targets: range) -> list[PagePart]:
    """Of one model, or of a fleet's devices together. Each has had some rows."""
    evidence = devices[0]
    found = Statuses(len(evidence.targets), evidence.classifying)
    for each in devices:
        found.include(each.statuses)
    if found.rows[OK] == found.rows.sum():
        return ["Every row had the status ok."]
    when = evidence.strips("status") if len(devices) == 1 else None
    rows: list[list[object]] = []
    for status in np.flatnonzero(found.rows).tolist():
        name, count = STATUSES[status], found.rows[status]
        row: list[object] = [name, MEANINGS[name], f"{count:,} ({count / found.rows.sum():.1%})"]
        row += [] if when is None else [None if status == OK else Strip(when[status])]
        rows.append(row + [x for k in targets for x in _cells(found.score(k, [status]))])
    header = ["Status", "Meaning", "Rows", *([] if when is None else ["When"])]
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


def _cells(score: Score) -> list[object]:
    cells: list[object] = [f"{score.scored:,}", None, None]
    if score.scored:
        cells[1:] = error_text(score.classifying, score.errors["model"]), f"{score.held:.1%}"
    return cells[:2] if score.classifying else cells


def _reasons(evidence: RunEvidence, found: Statuses) -> Listing:
    rows = [
        [text, STATUSES[status], f"{count:,}", evidence.moment(first), evidence.moment(last)]
        for (status, text), (count, first, last) in found.commonest(_MOST_REASONS).items()
    ]
    caption = "The commonest reasons."
    if found.forgot:
        caption += " There were too many to keep, so these may have had more rows."
    return Listing("reasons", caption, ["Reason", "Status", "Rows", "First", "Last"], rows)
