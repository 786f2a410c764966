"""The page that answers "can I trust this?" for a fleet: each device's verdict, and the worst."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from leastaction.models.handle import Handle
from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.rules import LEVELS
from leastaction.monitor.statuses import FLAGS
from leastaction.monitor.verdicts import fleet_verdict, verdict
from leastaction.monitor.words import error_text, metric, titles
from leastaction.report import flags, quality
from leastaction.report.page import Bar, Listing, Page, PagePart, Section
from leastaction.report.trust import drawn_targets, model_sections

_MOST_ROWS, _MOST_DRAWN = 200, 3


class Device(NamedTuple):
    name: str
    evidence: RunEvidence
    model: Handle
    error: Exception | None


class _Judged(NamedTuple):
    """A device, for one target."""

    device: Device
    level: str
    answer: str
    ratio: float  # of its error to the better simple baseline's; NaN if nothing was scored

    @property
    def rank(self) -> tuple[int, float]:
        return -LEVELS.index(self.level), 0.0 if math.isnan(self.ratio) else -self.ratio


def fleet_page(
    devices: Sequence[Device],
    targets: Sequence[str],
    file: str,
    about: str,
    reading: list[PagePart],
) -> Page:
    """`about` says what ran, and `reading` how the file was read."""
    judged = [
        sorted((_judged(device, k) for device in devices), key=lambda each: each.rank)
        for k in range(len(targets))
    ]
    verdicts = [
        fleet_verdict(name, {x.device.name: x.level for x in own})
        for name, own in zip(targets, judged, strict=True)
    ]
    tables = [_table(targets[k], k, own) for k, own in enumerate(judged) if own]
    worst = sorted(
        (x for own in judged for x in own if x.device.evidence.rows), key=lambda x: x.rank
    )
    drawn = list({each.device.name: each.device for each in worst}.values())[:_MOST_DRAWN]
    models = "a model for each device"
    if any(device.model.shares for device in devices):
        models = "one model that the devices share"
    lead = (
        f"{about}, with {models} ({len(devices):,} in all). Each row was predicted "
        "before its label was seen, and each device is judged on its own."
    )
    if drawn and len(drawn) < len(devices):
        lead += f" Only the worst devices are drawn: {', '.join(each.name for each in drawn)}."
    sections = [_section(device, number) for number, device in enumerate(drawn, 1)]
    if len(ran := [device.evidence for device in devices if device.evidence.rows]) > 1:
        sections.insert(0, Section("Statuses", flags.statuses(ran, drawn_targets(ran[0]))))
    sections = [Section("Devices", tables), *sections, Section("How the file was read", reading)]
    return Page(f"Can I trust the predictions for {file}?", lead, sections, verdicts)


def _judged(device: Device, target: int) -> _Judged:
    level, _, answer, _ = verdict(device.evidence, target)
    if device.error:
        level, answer = "bad", f"No. It failed: {device.error}"
    score = device.evidence.score(target)
    return _Judged(device, level, answer, score.ratio if score.scored else math.nan)


def _table(name: str, target: int, judged: Sequence[_Judged]) -> Listing:
    first = judged[0].device.evidence
    kind = first.classifying
    based = any("base" in each.device.evidence.score(target).errors for each in judged)
    named = {x: title for x, title in titles(kind).items() if based or x != "base"}
    header = ["Device", "Labels", *map(str.capitalize, named.values()), "Model ÷ baseline"]
    tolerance = first.tolerances[target]
    if tolerance:
        tolerance = first.misses[target].counted(tolerance)
        header.append(f"Within {tolerance}")
    rows = []
    for device, _, answer, ratio in judged[:_MOST_ROWS]:
        evidence, cells = device.evidence, list[object]([None] * (len(header) - 2))
        if count := evidence.scored[target].rows:
            errors = evidence.score(target).errors
            cells = [error_text(kind, errors[x]) if x in errors else None for x in named]
            cells.append(Bar(f"{ratio:.2f}", min(ratio, 1.0)))
            if tolerance:
                cells.append(f"{evidence.misses[target].within(tolerance)[0]:.1%}")
        flagged = evidence.statuses.rows[FLAGS].sum() / max(evidence.rows, 1)
        rows.append([device.name, f"{count:,}", *cells, f"{flagged:.1%}", answer])
    header += ["Rows flagged", "Can it be trusted?"]
    caption = (
        f"{name}: each device's {metric(kind)}, worst first. The ratio is to the best baseline "
        "other than the ridge, so the model leads where it is under 1."
    )
    if len(judged) > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS} of {len(judged):,} devices."
    return Listing(f"devices-{target + 1}", caption, header, rows)


def _section(device: Device, number: int) -> Section:
    """All that one model's page would show, with anchors of its own."""
    evidence, blocks = device.evidence, list[PagePart]()
    for k in range(len(evidence.targets)):
        _, name, answer, findings = verdict(evidence, k)
        blocks.append(" ".join([f"{name}: {answer}", *(finding.text for finding in findings)]))
    blocks += [x for section in model_sections(evidence, device.model) for x in section.blocks]
    blocks += [*quality.gaps(evidence), quality.columns(evidence)]
    named = [x if isinstance(x, str) else replace(x, name=f"{x.name}-of-{number}") for x in blocks]
    return Section(f"Device {device.name}", named)
