"""What a run prints when it ends, as text or as JSON."""

import json
import textwrap
from typing import Any

from numpy.typing import NDArray

from leastaction.stream.answers import Answers
from leastaction.stream.scores import BASELINES, ClassificationScore, RegressionScore, Score
from leastaction.tables.roles import Roles


class Summary:
    def __init__(self, file: str, roles: Roles, law: str) -> None:
        self.file = file
        self.roles = roles
        self.law = law
        self.rows = 0
        self.task = "regression" if roles.classes is None else "classification"
        self.scores: dict[str, Score] = {
            name: RegressionScore(position) if roles.classes is None else ClassificationScore()
            for position, name in enumerate(roles.targets)
        }

    def add(self, Y: NDArray[Any], answers: Answers) -> None:
        self.rows += len(Y)
        for score in self.scores.values():
            score.add(Y, answers)

    def as_json(self) -> str:
        facts = {
            "file": self.file,
            "rows": self.rows,
            "time": self.roles.time,
            "inputs": self.roles.inputs,
            "task": self.task,
            "classes": self.roles.classes,
            "law": self.law,
            "targets": {name: _facts(score) for name, score in self.scores.items()},
        }
        return json.dumps(facts, indent=2, allow_nan=False)

    def as_text(self) -> str:
        lines = [
            f"{self.file}: {_counted(self.rows, 'row')}, {self.task}, law {self.law}",
            f"  time    {self.roles.time or 'none: rows are one unit apart'}",
            f"  inputs  {_listed(self.roles.inputs)}",
        ]
        if self.roles.classes is not None:
            lines.append(f"  classes {_listed(self.roles.classes)}")
        for name, score in self.scores.items():
            lines += ["", *_paragraph(name, score)]
        return "\n".join(lines)


def _facts(score: Score) -> dict[str, object]:
    return {
        "labels": score.labels,
        "scored": score.scored,
        "metric": score.metric,
        **{name: score.errors.get(name) for name in ("model", *BASELINES)},
        "worse_than": score.worse_than,
        "coverage": score.coverage if isinstance(score, RegressionScore) else None,
    }


def _paragraph(target: str, score: Score) -> list[str]:
    if not score.scored:
        return [f"{target}: {_counted(score.labels, 'label')}, too few to score"]
    numeric = isinstance(score, RegressionScore)
    metric, form = ("RMSE", "#.4g") if numeric else ("error rate", ".2%")
    titles = {
        "model": "model",
        "last_label": "last label",
        "running_mean": "running mean" if numeric else "majority class",
    }
    labels = _counted(score.scored, "label")
    lines = [f"{target}: {metric} over {labels}, each predicted before it was seen"]
    for name, error in score.errors.items():
        lines.append(f"  {titles[name]:<16}{format(error, form).removesuffix('.')}")
    if isinstance(score, RegressionScore):
        lines.append(f"The 90% interval held {score.coverage:.1%} of them.")
    return [*lines, _verdict(score, titles)]


def _verdict(score: Score, titles: dict[str, str]) -> str:
    errors = score.errors
    level = [name for name in BASELINES if errors[name] == errors["model"]]
    for relation, names in (("WORSE than", score.worse_than), ("no better than", level)):
        if names:
            return f"The model is {relation} the {' and the '.join(titles[n] for n in names)}."
    return "The model beats both baselines."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
    lines = textwrap.wrap(", ".join(names[:20]) + more, 88) or ["none"]
    return ("\n" + " " * 10).join(lines)
