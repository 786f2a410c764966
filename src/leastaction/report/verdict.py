"""Whether a target's predictions can be trusted, by rules that a reader can check."""

import math
from itertools import pairwise

import numpy as np

from leastaction.report.gathering.evidence import Evidence
from leastaction.report.page import Finding, Verdict

_FEWEST = 30  # scored labels
_MARGIN = 0.05  # of a baseline's error
_PARTS = 20


def predictors(evidence: Evidence) -> list[str]:
    return ["model", "last label", "majority class" if evidence.classifying else "running mean"]


def lately(evidence: Evidence, target: int) -> slice:
    """The bins of the latest fifth of the scored labels, or of enough of them to judge by."""
    scored = evidence.scored[target]
    return slice(max(scored.rows - max(scored.rows // 5, _FEWEST), 0) // scored.size, None)


def error_text(evidence: Evidence, error: float) -> str:
    return format(error, ".2%" if evidence.classifying else ",.0f" if 1e3 < error < 1e9 else ".4g")


def verdict(evidence: Evidence, target: int) -> Verdict:
    name, count = evidence.targets[target], evidence.scored[target].rows
    if count < _FEWEST:
        text = f"A verdict needs {_FEWEST} labels that test a prediction, and this run had {count}."
        return Verdict("unknown", name, "Too few labels to tell.", [Finding("unknown", text)])
    whole = _overall(evidence, target)
    late = _latest(evidence, target, whole.level)
    honesty = _calibration(evidence) if evidence.classifying else _coverage(evidence, target)
    findings = [whole, late, honesty, *_unchecked(evidence, target)]
    said = [*findings, *_remarks(evidence, target)]
    if whole.level == "bad" and late.level != "good":
        return Verdict("bad", name, "No. A simple baseline does as well or better.", said)
    if all(finding.level == "good" for finding in findings):
        return Verdict("good", name, "Yes. It clearly beats both baselines.", said)
    doubts = [
        "It beats the baselines only lately."
        if whole.level == "bad"
        else "Its lead over the baselines is not clear.",
        "Lately it has no clear lead over the baselines.",
        "Its probabilities are off." if evidence.classifying else "Its interval is too narrow.",
        "No label checks the latest predictions.",
    ]
    doubt = next(text for text, x in zip(doubts, findings, strict=False) if x.level != "good")
    return Verdict("doubtful", name, f"With care. {doubt}", said)


def _compared(evidence: Evidence, target: int, bins: slice) -> tuple[Finding, int]:
    """The model against the better baseline, and which that is."""
    errors = evidence.errors(target, bins)
    best = 1 + int(np.argmin(errors[1:]))
    ours, theirs = errors[0], errors[best]
    metric = "error rate" if evidence.classifying else "RMSE"
    text = (
        f"its {metric} is {error_text(evidence, ours)}, against {error_text(evidence, theirs)} "
        f"for the {predictors(evidence)[best]}"
    )
    if ours >= theirs:
        return Finding("bad", f"{text}."), best
    gain = 1 - ours / theirs
    level = "good" if gain >= _MARGIN else "doubtful"
    return Finding(level, f"{text}: {math.floor(100 * gain) or 'under 1'}% lower."), best


def _overall(evidence: Evidence, target: int) -> Finding:
    """A lead must also pass a sign test on parts of the run, as neighbouring errors are alike."""
    scored = evidence.scored[target]
    (level, text), best = _compared(evidence, target, slice(None))
    edges = np.linspace(0, len(scored.sizes), _PARTS + 1).astype(int)
    parts = np.array([evidence.errors(target, slice(*ends)) for ends in pairwise(edges)])
    wins, losses = (parts[:, 0] < parts[:, best]).sum(), (parts[:, 0] > parts[:, best]).sum()
    steady = wins - losses >= max(2 * math.sqrt(wins + losses), 1)
    if level == ("bad" if steady else "good"):
        level = "doubtful"
    ties = _PARTS - wins - losses
    record = f"It leads in {wins} of {_PARTS} periods" + (f" and ties in {ties}." if ties else ".")
    return Finding(level, f"Over {scored.rows:,} labels {text} {record}")


def _latest(evidence: Evidence, target: int, overall: str) -> Finding:
    bins = lately(evidence, target)
    (level, text), _ = _compared(evidence, target, bins)
    if not evidence.errors(target, bins)[0]:  # a quiet spell, in which nobody could do better
        level = overall
    count = evidence.scored[target].sizes[bins].sum()
    return Finding(level, f"Over the latest {count:,} {text}")


def _coverage(evidence: Evidence, target: int) -> Finding:
    spans = slice(None), lately(evidence, target)
    held = [evidence.coverage(target, bins) for bins in spans]
    chance = [2 * math.sqrt(0.09 / evidence.scored[target].sizes[bins].sum()) for bins in spans]
    narrow = any(share < 0.9 - max(0.05, room) for share, room in zip(held, chance, strict=True))
    text = f"Its 90% interval held {held[0]:.1%} of the labels, and {held[1]:.1%} of the latest."
    return Finding("doubtful" if narrow else "good", text)


def _calibration(evidence: Evidence) -> Finding:
    rows, said, hits = evidence.calibration
    off, count = np.abs(said - hits).sum() / rows.sum(), rows.sum()
    text = f"Its confidence is {100 * off:.1f} points, on average, from how often it is right."
    return Finding("good" if off <= max(0.05, 1.5 / math.sqrt(count)) else "doubtful", text)


def _remarks(evidence: Evidence, target: int) -> list[Finding]:
    """What helps to read the figures, and does not count towards the verdict."""
    scored, texts = evidence.scored[target], []
    errors = scored["errors"][:, 0]
    if not evidence.classifying and errors.max() > np.hypot.reduce(errors) / math.sqrt(2):
        when = evidence.moment(scored["t"][errors.argmax()])
        texts.append(f"Most of its squared error comes at or just before {when}: a bad label?")
    if evidence.prompt[target] > 0.8 * evidence.rows:
        texts.append(
            "Nearly every row had its label at once. If labels will be later or rarer in use, "
            "expect larger errors, and test that with --delay."
        )
    return [Finding("unknown", text) for text in texts]


def _unchecked(evidence: Evidence, target: int) -> list[Finding]:
    tail = evidence.unlabelled[target]
    if tail <= evidence.rows / 5:
        return []
    return [Finding("doubtful", f"The last {tail:,} of {evidence.rows:,} rows have no label.")]
