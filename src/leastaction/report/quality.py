"""The report's account of the data itself: gaps, missing values and outliers."""

from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.keeping import Spread
from leastaction.monitor.words import length
from leastaction.report.charts import GAP
from leastaction.report.page import Listing, PagePart, Strip

_MOST_COLUMNS = 100


def gaps(evidence: RunEvidence) -> list[PagePart]:
    if not evidence.steps.count:
        return []
    usual = evidence.steps.quantile(0.5)
    found, more = evidence.steps.beyond(0.0, GAP * usual)
    text = f"Rows usually come {_length(evidence, usual)} apart. Gaps of over {GAP:g} times that: "
    if not (count := len(found["value"])):
        return [f"{text}none."]
    rows = [
        [_length(evidence, step), evidence.moment(t - step), evidence.moment(t), int(line)]
        for step, t, line in zip(found["value"][:5], found["t"], found["line"], strict=False)
    ]
    table = Listing("gaps", "The longest gaps.", ["Length", "From", "To", "Ends at line"], rows)
    return [f"{text}{count}{' or more' * more}.", table]


def columns(evidence: RunEvidence) -> Listing:
    """Each target and input of the file. Of very many, those with the most wrong with them."""
    names = [*evidence.inputs, *evidence.targets]
    missing = [*evidence.missing, *(evidence.rows - evidence.labels)]
    shares = evidence.strips("missing")
    rows: list[list[object]] = [
        [name, _share(count, evidence.rows), Strip(when), *_values(evidence.spreads.get(name))]
        for name, count, when in zip(names, missing, shares, strict=True)
    ]
    rows = rows[len(evidence.inputs) :] + rows[: len(evidence.inputs)]
    caption = (
        "The strip runs from the first row to the last, and is darker where more is missing. "
        "An outlier lies outside the middle 80% of its column by over three times that range; "
        "it may well be real. Medians and ranges are estimated from a sample."
    )
    if len(rows) > _MOST_COLUMNS:
        caption += f" Of {len(rows):,} columns, those with outliers or missing values come first."
        rows = sorted(rows, key=lambda row: (not row[-1], row[1] == "0"))[:_MOST_COLUMNS]
    header = ["Column", "Missing", "When", "Lowest", "Median", "Highest", "Outliers", "Furthest"]
    return Listing("columns", caption, header, rows)


def _values(spread: Spread | None) -> list[object]:
    if spread is None or not spread.count:
        return [None] * 5
    found, more = spread.beyond(*spread.fences())
    values, count = spread.ends["value"], len(found["value"])
    furthest = f"{found['value'][0]:.6g} at line {found['line'][0]:.0f}" if count else None
    usual = (f"{value:.6g}" for value in (values[0], spread.quantile(0.5), values[-1]))
    return [*usual, f"{count}{' or more' * more}", furthest]


def _share(count: int, rows: int) -> str:
    return f"{count:,} ({count / rows:.1%})" if count else "0"


def _length(evidence: RunEvidence, span: float) -> str:
    return length(span, "s" if evidence.dated else "")
