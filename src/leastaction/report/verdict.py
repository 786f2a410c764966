"""Whether a target's predictions can be trusted, by rules that a reader can check."""

import math
from itertools import pairwise

import numpy as np

from leastaction.report.gathering.evidence import LAST_LABEL, MODEL, RIDGE, Evidence
from leastaction.report.gathering.statuses import FLAGS, OK
from leastaction.report.gathering.tolerance import Tolerance
from leastaction.report.page import Finding, Verdict

_FEWEST = 30  # scored labels
_MARGIN = 0.05  # of a baseline's error
_PARTS = 20
_RIDGE_MARGIN = 0.1  # of the model's error
_WITHIN = 0.9  # of the labels, for a tolerance


def predictors(evidence: Evidence) -> list[str]:
    mean = "majority class" if evidence.classifying else "running mean"
    return ["model", "last label", mean, "refitted ridge"]


def metric(evidence: Evidence) -> str:
    return "error rate" if evidence.classifying else "RMSE"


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
    unclear = "Its lead over the simple baselines is not clear."
    if whole.level == "bad":
        unclear = "It beats the simple baselines only lately."
    checks = {unclear: whole, "Lately it has no clear lead over the simple baselines.": late}
    if evidence.classifying:
        checks["Its probabilities are off."] = _calibration(evidence)
    else:
        checks["Its interval is too narrow."] = _coverage(evidence, target)
    if tolerance := evidence.tolerances[target]:
        checks["Too many errors exceed the tolerance."] = _within(evidence, target, tolerance)
    checks["A refitted ridge does better."] = _ridge(evidence, target)
    if (tail := evidence.unlabelled[target]) > evidence.running / 5:
        text = f"The last {tail:,} of {evidence.running:,} rows have no label."
        checks["No label checks the latest predictions."] = Finding("doubtful", text)
    said = [*checks.values(), *_flagged(evidence, target), *_remarks(evidence, target)]
    if whole.level == "bad" and late.level != "good":
        return Verdict("bad", name, "No. A simple baseline does as well or better.", said)
    if doubts := [text for text, x in checks.items() if x.level in ("doubtful", "bad")]:
        return Verdict("doubtful", name, f"With care. {doubts[0]}", said)
    return Verdict("good", name, "Yes. It clearly beats both simple baselines.", said)


def _compared(evidence: Evidence, target: int, bins: slice) -> tuple[Finding, int]:
    """The model against the better simple baseline, and which that is."""
    errors = evidence.errors(target, bins)
    best = LAST_LABEL + int(np.argmin(errors[LAST_LABEL:RIDGE]))
    ours, theirs = errors[0], errors[best]
    text = (
        f"its {metric(evidence)} is {error_text(evidence, ours)}, against "
        f"{error_text(evidence, theirs)} for the {predictors(evidence)[best]}"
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
    wins, losses = _record(evidence, target, best)
    steady = _steady(wins, losses)
    if level == ("bad" if steady else "good"):
        level = "doubtful"
    ties = _PARTS - wins - losses
    record = f"It leads in {wins} of {_PARTS} periods" + (f" and ties in {ties}." if ties else ".")
    return Finding(level, f"Over {scored.rows:,} labels {text} {record}")


def _record(evidence: Evidence, target: int, baseline: int) -> tuple[int, int]:
    """The parts of the run in which the model's error is lower than a baseline's, and higher."""
    edges = np.linspace(0, len(evidence.scored[target].sizes), _PARTS + 1).astype(int)
    parts = np.array([evidence.errors(target, slice(*ends)) for ends in pairwise(edges)])
    ours, theirs = parts[:, MODEL], parts[:, baseline]
    return int((ours < theirs).sum()), int((ours > theirs).sum())


def _steady(wins: int, losses: int) -> bool:
    return wins - losses >= max(2 * math.sqrt(wins + losses), 1)


def _ridge(evidence: Evidence, target: int) -> Finding:
    """Where the relation is linear and steady nothing beats a ridge, so a tie raises no doubt."""
    whole, late = (evidence.errors(target, x) for x in (slice(None), lately(evidence, target)))
    wins, losses = _record(evidence, target, RIDGE)
    text = (
        f"A refitted ridge's {metric(evidence)} is {error_text(evidence, whole[RIDGE])}, and "
        f"{error_text(evidence, late[RIDGE])} lately. The model leads it in {wins} of {_PARTS} "
        "periods."
    )
    behind = all(x[RIDGE] < (1 - _RIDGE_MARGIN) * x[MODEL] for x in (whole, late))
    if behind and _steady(losses, wins):
        return Finding("doubtful", text)
    ahead = whole[MODEL] < (1 - _MARGIN) * whole[RIDGE] and _steady(wins, losses)
    return Finding("good" if ahead else "unknown", text)


def _within(evidence: Evidence, target: int, tolerance: Tolerance) -> Finding:
    misses = evidence.misses[target]
    counted, shares = misses.counted(tolerance), misses.within(tolerance)
    text = f"{shares[MODEL]:.1%} of its errors are within the tolerance of {counted}"
    if str(counted) != str(tolerance):
        text += f" (rounded down from {tolerance})"
    if shares[MODEL] >= _WITHIN:
        return Finding("good", f"{text}.")
    return Finding("doubtful", f"{text}, and a yes needs {_WITHIN:.0%}.")


def _flagged(evidence: Evidence, target: int) -> list[Finding]:
    """The verdict is over all rows. This says what is gained by heeding the status."""
    found = evidence.statuses
    if not (rows := found.rows[FLAGS].sum()):
        return []
    text = f"It flagged {rows:,} of {evidence.rows:,} rows ({rows / evidence.rows:.1%})."
    if (labels := int(found.labels[target, FLAGS].sum())) and found.labels[target, OK]:
        flagged, fine = (
            error_text(evidence, found.error(target, statuses, evidence.classifying))
            for statuses in (FLAGS, [OK])
        )
        text += (
            f" Its {metric(evidence)} is {flagged} on their {labels:,} label{'s' * (labels != 1)}, "
            f"against {fine} where it said ok."
        )
    return [Finding("unknown", text)]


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
    if evidence.prompt[target] > 0.8 * evidence.running:
        texts.append(
            "Nearly every row had its label at once. If labels will be later or rarer in use, "
            "expect larger errors, and test that with --delay."
        )
    return [Finding("unknown", text) for text in texts]
