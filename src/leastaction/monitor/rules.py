"""The table of rules by which a model is judged, each in a form that a reader can check.

A rule looks at one subject, and gives a finding or nothing. `RULES`, at the end, lists them all.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from leastaction.models.handle import missed_in_words
from leastaction.monitor.gathering.evidence import RunEvidence, calibration
from leastaction.monitor.log import RECENT
from leastaction.monitor.scores import Score, Slip
from leastaction.monitor.statuses import FLAGS, OK
from leastaction.monitor.words import error_text, length, metric, titles
from leastaction.tables.place import counted, listed

LEVELS = "good", "unknown", "doubtful", "bad"  # from the best to the worst

# A report is asked for a clear yes, so its limits are strict.
FEWEST_IN_RUN = 30  # scored labels
_MARGIN = 0.05  # of a baseline's error
_PERIODS = 20
_RIDGE_MARGIN = 0.1  # of the model's error
_NAMED = 10  # slips
_WITHIN = 0.9  # of the labels, for a tolerance

# Health raises alarms, and is looked at all day, so its limits leave more room for chance.
FEWEST_RECENT = 20  # scored labels
_BIASED = 0.7  # of the RMSE, at which the bias is half of the squared error
_NARROW = 0.75  # coverage of a 90% interval
_MANY_SLIPS = 5  # among the recent labels
_SILENT = 10  # spacings with no row
_LEAST_SILENCE = 60.0  # seconds


class Finding(NamedTuple):
    level: str  # one of `LEVELS`
    text: str
    doubt: str = ""  # what a report's verdict says if this is the first check that fails


class RunTarget(NamedTuple):
    """One target over a whole run, which has enough labels to be judged."""

    evidence: RunEvidence
    place: int

    @property
    def whole(self) -> Score:
        return self.evidence.score(self.place)

    @property
    def late(self) -> Score:
        return self.evidence.score(self.place, self.evidence.lately(self.place))


class RecentTarget(NamedTuple):
    """One target over the latest labels in a model's log."""

    name: str
    score: Score


class LastRow(NamedTuple):
    status: str | None
    reason: str | None
    age: float | None  # in seconds
    spacing: float | None  # in seconds, or None if no rows are awaited


class Unlearned(NamedTuple):
    """The labels that some models were given and have not learned."""

    missed: dict[str, int]  # by cause
    unplaced: int


def findings(subject: Score | RunTarget | RecentTarget | LastRow | Unlearned) -> list[Finding]:
    """What the rules for this kind of subject find, in the order of the table."""
    return [found for rule in RULES[type(subject)] if (found := rule(subject))]


def longest_silence(spacing: float) -> float:
    """The seconds after which a row is overdue."""
    return max(_LEAST_SILENCE, _SILENT * spacing)


def missed_lines(missed: dict[str, int]) -> list[str]:
    """A sentence for each cause for which labels were missed."""
    return [f"{text[0].upper()}{text[1:]}." for text in missed_in_words(missed, "--buffer")]


def slips_in_words(slips: Sequence[Slip]) -> str:
    """Empty if there are none."""
    each = [f"{x.label:.6g} at {x.stamp} (predicted {x.prediction:.4g})" for x in slips]
    text = f"The errors leave out {counted(len(slips), 'wild label')} that the model passed over"
    return f"{text}: {listed(each, _NAMED)}." if slips else ""


def _standing(score: Score) -> Finding:
    errors, named = score.errors, titles(score.classifying)
    ties = [name for name in score.baselines if errors[name] <= errors["model"]]
    for relation, names in ("WORSE than", score.worse_than), ("no better than", ties):
        if names:
            baselines = " and the ".join(named[name] for name in names)
            return Finding("bad", f"The model is {relation} the {baselines}.")
    return Finding(
        "good", f"The model beats {'all three' if 'base' in errors else 'both'} baselines."
    )


def _compared(score: Score) -> tuple[str, str]:
    """The level of the model's lead over the better simple baseline, and that lead in words."""
    kind, best = score.classifying, score.best_baseline
    ours, theirs = (error_text(kind, score.errors[name]) for name in ("model", best))
    text = f"its {metric(kind)} is {ours}, against {theirs} for the {titles(kind)[best]}"
    if (gain := 1 - score.ratio) <= 0:
        return "bad", f"{text}."
    level = "good" if gain >= _MARGIN else "doubtful"
    return level, f"{text}: {math.floor(100 * gain) or 'under 1'}% lower."


def _record(target: RunTarget, baseline: str) -> tuple[int, int]:
    """In how many periods of the run the model's error is lower than a baseline's, and higher."""
    evidence, place = target
    edges = np.linspace(0, len(evidence.scored[place].sizes), _PERIODS + 1).astype(int)
    periods = [evidence.score(place, slice(*ends)).errors for ends in pairwise(edges)]
    leads = np.array([errors[baseline] - errors["model"] for errors in periods])
    return int((leads > 0).sum()), int((leads < 0).sum())


def _steady(wins: int, losses: int) -> bool:
    return wins - losses >= max(2 * math.sqrt(wins + losses), 1)


def _lead(target: RunTarget) -> Finding:
    """A lead must also pass a sign test on periods of the run, as neighbouring errors are alike."""
    score = target.whole
    level, text = _compared(score)
    wins, losses = _record(target, score.best_baseline)
    if level == ("bad" if _steady(wins, losses) else "good"):
        level = "doubtful"
    ties = _PERIODS - wins - losses
    record = f"It leads in {wins} of {_PERIODS} periods" + f" and ties in {ties}" * (ties > 0)
    doubt = "Its lead over the simple baselines is not clear."
    if level == "bad":
        doubt = "It beats the simple baselines only lately."
    return Finding(level, f"Over {score.scored:,} labels {text} {record}.", doubt)


def _lead_lately(target: RunTarget) -> Finding:
    score = target.late
    level, text = _compared(score)
    if not score.errors["model"]:  # in a quiet spell nobody could do better
        level = _lead(target).level
    doubt = "Lately it has no clear lead over the simple baselines."
    return Finding(level, f"Over the latest {score.scored:,} {text}", doubt)


def _interval(target: RunTarget) -> Finding | None:
    if target.evidence.classifying:
        return None
    whole, late = target.whole, target.late
    narrow = any(x.held < 0.9 - max(0.05, 2 * math.sqrt(0.09 / x.scored)) for x in (whole, late))
    text = (
        f"Its 90% interval held {whole.held:.1%} of the labels, and {late.held:.1%} of the latest."
    )
    return Finding("doubtful" if narrow else "good", text, "Its interval is too narrow.")


def _probabilities(target: RunTarget) -> Finding | None:
    evidence, place = target
    if not evidence.classifying:
        return None
    latest, gaps, level = evidence.latest_labels(place), [], "good"
    for rows, said, hits in evidence.calibration, calibration(latest["sure"], latest["held"]):
        gaps.append(np.abs(said - hits).sum() / rows.sum())
        if gaps[-1] > max(0.05, 1.5 / math.sqrt(rows.sum())):
            level = "doubtful"
    text = (
        f"Its confidence is {100 * gaps[0]:.1f} points, on average, from how often it is right, "
        f"and {100 * gaps[1]:.1f} over the latest {len(latest['sure']):,} labels."
    )
    return Finding(level, text, "Its probabilities are off.")


def _tolerance(target: RunTarget) -> Finding | None:
    evidence, place = target
    if not (asked := evidence.tolerances[place]):
        return None
    misses, latest = evidence.misses[place], evidence.latest_labels(place)
    tolerance, whole = misses.counted(asked), misses.within(asked)[0]
    late = tolerance.holds(latest["miss"], latest["label"]).mean()
    text = f"{whole:.1%} of its errors are within the tolerance of {tolerance}"
    if str(tolerance) != str(asked):
        text += f" (rounded down from {asked})"
    text += f", and {late:.1%} of the latest {len(latest['miss']):,}."
    if min(whole, late) >= _WITHIN:
        return Finding("good", text)
    doubt = f"{'Lately too' if whole >= _WITHIN else 'Too'} many errors exceed the tolerance."
    return Finding("doubtful", f"{text} A yes needs {_WITHIN:.0%} of both.", doubt)


def _ridge(target: RunTarget) -> Finding:
    """Where the relation is linear and steady nothing beats a ridge, so a tie raises no doubt."""
    kind, whole, late = target.evidence.classifying, target.whole.errors, target.late.errors
    wins, losses = _record(target, "ridge")
    text = (
        f"A refitted ridge's {metric(kind)} is {error_text(kind, whole['ridge'])}, and "
        f"{error_text(kind, late['ridge'])} lately. The model leads it in {wins} of {_PERIODS} "
        "periods."
    )
    behind = all(x["ridge"] < (1 - _RIDGE_MARGIN) * x["model"] for x in (whole, late))
    if behind and _steady(losses, wins):
        return Finding("doubtful", text, "A refitted ridge does better.")
    ahead = whole["model"] < (1 - _MARGIN) * whole["ridge"] and _steady(wins, losses)
    return Finding("good" if ahead else "unknown", text)


def _unchecked_end(target: RunTarget) -> Finding | None:
    rows, tail = target.evidence.running, target.evidence.unlabelled[target.place]
    if tail <= rows / 5:
        return None
    text = f"The last {tail:,} of {rows:,} rows have no label."
    return Finding("doubtful", text, "No label checks the latest predictions.")


def _flagged_rows(target: RunTarget) -> Finding | None:
    """The verdict is over all rows. This says what is gained by heeding the status."""
    evidence, place = target
    if not (rows := evidence.statuses.rows[FLAGS].sum()):
        return None
    text = f"It flagged {rows:,} of {evidence.rows:,} rows ({rows / evidence.rows:.1%})."
    flagged, fine = (evidence.statuses.score(place, statuses) for statuses in (FLAGS, [OK]))
    if flagged.scored and fine.scored:
        kind = evidence.classifying
        errors = [error_text(kind, score.errors["model"]) for score in (flagged, fine)]
        text += (
            f" Its {metric(kind)} is {errors[0]} on their {counted(flagged.scored, 'label')}, "
            f"against {errors[1]} where it said ok."
        )
    return Finding("unknown", text)


def _left_out(target: RunTarget) -> Finding | None:
    evidence, place = target
    if not (own := [slip for slip in evidence.slips if slip.target == place]):
        return None
    level = "doubtful" if len(own) * RECENT > _MANY_SLIPS * target.whole.scored else "unknown"
    return Finding(level, slips_in_words(own), "It passed over many labels.")


def _one_large_error(target: RunTarget) -> Finding | None:
    evidence, scored = target.evidence, target.evidence.scored[target.place]
    errors = scored["errors"][:, 0]
    if evidence.classifying or errors.max() <= np.hypot.reduce(errors) / math.sqrt(2):
        return None
    when = evidence.moment(scored["t"][errors.argmax()])
    text = f"Most of its squared error comes at or just before {when}: a bad label?"
    return Finding("unknown", text)


def _prompt_labels(target: RunTarget) -> Finding | None:
    if target.evidence.prompt[target.place] <= 0.8 * target.evidence.running:
        return None
    text = (
        "Nearly every row had its label at once. If labels will be later or rarer in use, "
        "expect larger errors, and test that with --delay."
    )
    return Finding("unknown", text)


def _too_early(target: RecentTarget) -> Finding | None:
    name, score = target
    if score.scored >= FEWEST_RECENT:
        return None
    count = counted(score.scored, "scored label")
    text = f"With {count}, it is too early to judge {name}; that takes {FEWEST_RECENT}."
    return Finding("unknown", text)


def _worse(target: RecentTarget) -> Finding | None:
    name, score = target
    if _too_early(target) or not score.worse_than:
        return None
    baselines = " or the ".join(titles(score.classifying)[x] for x in score.worse_than)
    return Finding("bad", f"Of late, {name} is predicted worse than by the {baselines}.")


def _biased(target: RecentTarget) -> Finding | None:
    name, score = target
    if _too_early(target) or score.classifying:
        return None
    if abs(bias := score.biases["model"]) <= _BIASED * score.errors["model"]:
        return None
    side = "high" if bias > 0 else "low"
    return Finding("doubtful", f"The predictions of {name} have been {abs(bias):.3g} too {side}.")


def _narrow(target: RecentTarget) -> Finding | None:
    name, score = target
    if _too_early(target) or score.classifying or score.held >= _NARROW:
        return None
    text = f"The 90% interval of {name} has held {score.held:.0%} of its labels."
    return Finding("doubtful", text)


def _slips(target: RecentTarget) -> Finding | None:
    name, score = target
    if not (count := score.passed_over):
        return None
    labels = counted(count, "wild label")
    text = f"The errors of {name} leave out {labels} that the model passed over."
    return Finding("doubtful" if count > _MANY_SLIPS else "good", text)


def _flagged_row(row: LastRow) -> Finding | None:
    if row.status in (None, "ok", "stopped", "untrained"):
        return None
    return Finding("doubtful", f"The last row is flagged as {row.status} ({row.reason}).")


def _silence(row: LastRow) -> Finding | None:
    if row.age and row.spacing and row.age > longest_silence(row.spacing):
        return Finding("doubtful", f"No row has come for {length(row.age, 's')}.")
    return None


def _missed(labels: Unlearned) -> Finding | None:
    lines = missed_lines(labels.missed)
    return Finding("good", " ".join(lines)) if lines else None


def _waiting(labels: Unlearned) -> Finding | None:
    text = f"Waiting for rows near the sample time: {counted(labels.unplaced, 'label')}."
    return Finding("good", text) if labels.unplaced else None


RULES: dict[type, tuple[Callable[[Any], Finding | None], ...]] = {
    # A run's summary ends with this.
    Score: (_standing,),
    # The report lists these. The last three help to read the figures, and never raise a doubt.
    RunTarget: (
        _lead,
        _lead_lately,
        _interval,
        _probabilities,
        _tolerance,
        _ridge,
        _unchecked_end,
        _left_out,
        _flagged_rows,
        _one_large_error,
        _prompt_labels,
    ),
    # These are the concerns of health, which `inspect`, the service and its page show.
    RecentTarget: (_too_early, _worse, _biased, _narrow, _slips),
    LastRow: (_flagged_row, _silence),
    Unlearned: (_missed, _waiting),
}
