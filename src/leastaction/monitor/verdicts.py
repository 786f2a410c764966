"""The report's answer to "can I trust this?", from the findings of the rules."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.rules import FEWEST_IN_RUN, Finding, RunTarget, findings
from leastaction.tables.place import listed

_MOST_NAMED = 6  # devices
_OF_DEVICES = {
    "good": "clearly beat both simple baselines",
    "unknown": "had too few labels to tell",
    "doubtful": "can be trusted only with care",
    "bad": "cannot be trusted",
}


class Verdict(NamedTuple):
    level: str
    subject: str
    answer: str
    findings: Sequence[Finding]


def verdict(evidence: RunEvidence, target: int) -> Verdict:
    name, count = evidence.targets[target], evidence.scored[target].rows
    if count < FEWEST_IN_RUN:
        text = f"A verdict needs {FEWEST_IN_RUN} labels that test a prediction"
        found = [Finding("unknown", f"{text}, and this run had {count}.")]
        return Verdict("unknown", name, "Too few labels to tell.", found)
    found = findings(RunTarget(evidence, target))
    lead, lead_lately = found[:2]
    if lead.level == "bad" and lead_lately.level != "good":
        return Verdict("bad", name, "No. A simple baseline does as well or better.", found)
    if doubts := [each.doubt for each in found if each.level in ("doubtful", "bad")]:
        return Verdict("doubtful", name, f"With care. {doubts[0]}", found)
    base = " and the base" * ("base" in evidence.score(target).errors)
    return Verdict("good", name, f"Yes. It clearly beats both simple baselines{base}.", found)


def fleet_verdict(target: str, levels: Mapping[str, str]) -> Verdict:
    """`levels` has that of each device's own verdict, with the worst device first."""
    counts, total, found = Counter(levels.values()), len(levels), []
    for level, count in counts.items():
        names = listed([name for name, own in levels.items() if own == level], _MOST_NAMED)
        text = f"{count:,} of {total:,} devices {_OF_DEVICES[level]}: {names}."
        found.append(Finding(level, text))
    if counts.keys() <= {"unknown"}:
        return Verdict("unknown", target, "Too few labels to tell.", found)
    if counts.keys() == {"good"}:
        answer = "Yes. Every device clearly beats both simple baselines."
        return Verdict("good", target, answer, found)
    if counts.keys() <= {"bad", "unknown"}:
        return Verdict("bad", target, "No. No device beats a simple baseline.", found)
    answer = f"With care. The answer is a clear yes for {counts['good']:,} of {total:,} devices."
    return Verdict("doubtful", target, answer, found)
