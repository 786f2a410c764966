"""The page that answers "can I trust this?" for one run of a model."""

from collections.abc import Sequence

import numpy as np

from leastaction.errors import DivergenceError, InputError
from leastaction.models.handle import Handle
from leastaction.monitor import explanation
from leastaction.monitor.explanation import Explanation
from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.gathering.reliance import MOST_INPUTS, Reliance, reliance
from leastaction.monitor.statuses import OK
from leastaction.monitor.verdicts import verdict
from leastaction.report import accuracy, charts, flags, quality
from leastaction.report.figures import picture
from leastaction.report.page import Bar, Listing, Page, PagePart, Section

_MOST_TARGETS, _MOST_CURVES, _MOST_BARS = 8, 4, 25
_MOST_RESPONSES = 6


def trust_page(
    evidence: RunEvidence, model: Handle, file: str, about: str, reading: Sequence[PagePart]
) -> Page:
    """`about` says what ran, and `reading` how the file was read."""
    evidence.settle()
    verdicts = [verdict(evidence, k) for k in range(len(evidence.targets))]
    lead, sections, data = f"{about}. There were no new rows.", [], []
    if evidence.rows:
        ends = evidence.course["t"][0], evidence.latest["t"][-1]
        first, last = (evidence.moment(t) for t in ends)
        lead = f"{about}, from {first} to {last}. Each row was predicted before its label was seen."
        if len(verdicts) > _MOST_TARGETS:
            lead += f" Only the first {_MOST_TARGETS} targets are drawn."
        sections = model_sections(evidence, model)
        data = [*quality.gaps(evidence), quality.columns(evidence)]
    sections.append(Section("How the file was read", [*reading, *data]))
    return Page(f"Can I trust the predictions for {file}?", lead, sections, verdicts)


def drawn_targets(evidence: RunEvidence) -> range:
    return range(min(len(evidence.targets), _MOST_TARGETS))


def model_sections(evidence: RunEvidence, model: Handle) -> list[Section]:
    """The predictions of a model that had some rows, their errors, and the inputs that matter."""
    targets = drawn_targets(evidence)
    curves = [x for k in targets for x in _predictions(evidence, k)]
    if evidence.course.size > 1:
        text = "A mean is over the labelled rows, if any. Errors can cancel out in it."
        if evidence.statuses.rows[OK] < evidence.rows:
            text += " The height of a status's shading is its share of those rows."
        curves.append(text)
    errors = [x for k in targets for x in accuracy.errors(evidence, k)]
    return [
        Section("Predictions", curves),
        Section("Errors", [accuracy.BASELINES, *errors]),
        Section("Statuses", flags.statuses([evidence], targets)),
        Section("Which inputs matter", _inputs(evidence, model, targets)),
    ]


def _predictions(evidence: RunEvidence, target: int) -> list[PagePart]:
    name = evidence.targets[target]
    if not evidence.classifying:
        captions = {target: f"{name}: predictions, their interval and the labels."}
    else:
        captions = {
            k: f"{name} = {evidence.classes[k]}: its probability, and its share of the labels."
            for k in _drawn_classes(evidence)
        }
    close_up = len(captions) == 1
    return [
        picture(f"predictions-{k + 1}", caption, charts.course(evidence, k, close_up))
        for k, caption in captions.items()
    ] or [f"{name}: the model has met no class yet."]


def _drawn_classes(evidence: RunEvidence) -> list[int]:
    """The commonest. Of two, the rarer tells all."""
    shares = np.nansum(evidence.course["label"], axis=0)
    commonest: list[int] = np.argsort(-shares, kind="stable").tolist()
    return commonest[1:] if len(commonest) == 2 else commonest[:_MOST_CURVES]


def _inputs(evidence: RunEvidence, model: Handle, targets: range) -> list[PagePart]:
    if not evidence.inputs or not model.model.counts["labels"] or evidence.running < 30:
        return ["This needs inputs, 30 rows, and a model that has learned from a label."]
    if not model.can_explain:
        return _scrambled(evidence, model, targets)
    return [*_explained(evidence, model, targets), *_scrambled(evidence, model, targets)]


def _explained(evidence: RunEvidence, model: Handle, targets: range) -> list[PagePart]:
    try:
        found = explanation.explanations(model, evidence.targets)
    except InputError:
        return ["Gains and delays need labels that differ, and the model has learned none."]
    if evidence.classifying:
        named = {each.name: each for each in found}
        drawn = [str(evidence.classes[k]) for k in _drawn_classes(evidence)]
        found = [named[name] for name in drawn if name in named]
    else:
        found = found[: len(targets)]
    blocks = (x for k, each in enumerate(found, 1) for x in _effects(evidence, each, k))
    return [explanation.MEANING, *blocks]


def _effects(evidence: RunEvidence, found: Explanation, number: int) -> list[PagePart]:
    listed, dated = dict(list(found.mattering.items())[:_MOST_BARS]), evidence.dated
    rows: list[list[object]] = []
    for name, effect in listed.items():
        *figures, share = explanation.cells(effect, "s" if dated else "")
        rows.append([name, *figures, Bar(share, effect.share)])
    caption = f"{found.title}: what the model has found each input to do, as it stands at the end."
    if len(found.mattering) > _MOST_BARS:
        caption += f" These are the first {_MOST_BARS} of {len(found.mattering):,} inputs."
    if not dated:
        caption += " Times are in the time column's unit, or in rows if there is none."
    categories = any("=" in name and name not in evidence.inputs for name in listed)
    caption = " ".join([caption, *explanation.footnotes(list(listed.values()), categories)])
    table = Listing(f"effects-{number}", caption, explanation.HEADER, rows)
    important = [(name, x) for name, x in listed.items() if x.share >= explanation.LEAST_SHARE]
    if not (drawn := dict(important[:_MOST_RESPONSES])):
        return [table, *found.remarks()]
    names = "; ".join(f"{k}. {name}" for k, name in enumerate(drawn, 1))
    caption = f"{found.title}: how it follows a lasting rise of 1 in an input ({names})."
    return [
        table,
        *found.remarks(),
        picture(f"responses-{number}", caption, charts.responses(drawn, dated)),
    ]


def _scrambled(evidence: RunEvidence, model: Handle, targets: range) -> list[PagePart]:
    """Shares sum to 1 even if no input matters, so a model with them has all scrambled at once."""
    groups, which = evidence.inputs, "one input at a time was swapped for its"
    if model.can_explain:
        groups = {"(all inputs)": list(evidence.features.values())}
        which = "all the inputs together were swapped for their"
    try:
        found = reliance(model, evidence, groups)
    except DivergenceError:
        return ["This could not be measured, as the weights diverged when rows were replayed."]
    method = (
        f"A copy of the model, as it stands at the end, predicted {found.rows:,} rows from across "
        f"the run with no labels. Then {which} own values from another part of the run, long "
        "enough for a short memory to change too."
    )
    if found.labels is not None:
        method += (
            " The last line keeps the inputs and gives the copy those rows' labels, as late as "
            "they came: it is large if the relation drifts, or if the model leans on a label that "
            "has only just come."
        )
    blocks: list[PagePart] = [*(_bars(evidence, found, k) for k in targets), method]
    if model.can_explain:
        return blocks
    caution = (
        "This shows what the model uses, not what causes the target or what it could do without. "
        "Inputs that move together may all look large, as a swap makes rows that never occur."
    )
    if len(evidence.inputs) > MOST_INPUTS:
        caution += f" Only the first {MOST_INPUTS} of {len(evidence.inputs):,} inputs were tried."
    return [*blocks, caution]


def _bars(evidence: RunEvidence, found: Reliance, target: int) -> Listing:
    ranked = sorted(found.inputs, key=lambda name: -found.inputs[name][target])
    changes = [(name, found.inputs[name][target]) for name in ranked[:_MOST_BARS]]
    if found.labels is not None:
        changes.append(("(new labels)", found.labels[target]))
    largest = max(change for _, change in changes) or 1.0
    form, unit = (".1%", "probability") if evidence.classifying else (".3g", "its own units")
    rows = [[name, Bar(format(change, form), change / largest)] for name, change in changes]
    caption = f"{evidence.targets[target]}: how far the prediction moves on average, in {unit}."
    if len(ranked) > _MOST_BARS:
        caption += f" These are the first {_MOST_BARS} of {len(ranked):,} inputs."
    return Listing(f"inputs-{target + 1}", caption, ["Input", "Change in the prediction"], rows)
