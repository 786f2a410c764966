"""What a report needs to know of a run, gathered chunk by chunk in bounded memory."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import Answers
from leastaction.native.state import Floats
from leastaction.report.gathering.keeping import Arrays, Bins, Spread, Thinned, joined, taken

_GATHERED = 2000  # rows, so that a pipe's single rows cost little
_LATEST = 300  # rows
_STRETCH = 61  # rows: longer than the model's memories, and no divisor of a day


class Evidence:
    """Call `add` for each chunk and then `settle`. Classes are numbered as in `classes`.

    Errors are those of the model, the last label and the running mean, on the rows where all three
    had something to say. A class's error is 1 if it is wrong.
    """

    def __init__(self, targets: Sequence[str], inputs: Sequence[str], classifying: bool) -> None:
        self.targets, self.classifying = list(targets), classifying
        self.classes: list[Any] = []
        self.dated = False  # times are then seconds since 1970
        self.features: dict[str, int] = {}  # the columns of X
        self.inputs: dict[str, list[int]] = {name: [] for name in inputs}  # and their features
        self.course = Bins(400, t=np.minimum)
        self.latest: Arrays = {}
        self.stretches = Thinned(48, _STRETCH)
        self.scored = [Bins(400, t=np.maximum, errors=np.hypot) for _ in targets]
        self.labels = np.zeros(len(targets), int)
        self.prompt = np.zeros(len(targets), int)  # labels that were known at once
        self.unlabelled = np.zeros(len(targets), int)  # rows since the last label
        self.confusion: Counter[tuple[int, int]] = Counter()  # by label and prediction
        self.calibration = np.zeros((3, 10))  # by tenth of confidence: rows, their confidence, hits
        self.missing = np.zeros(len(self.inputs), int)
        self.steps = Spread()  # the positive ones, each at the row that ends it
        self.spreads: dict[str, Spread] = {}  # of the columns that hold numbers
        self._waiting: list[Arrays] = []
        self._count = 0

    @property
    def rows(self) -> int:
        return self.course.rows

    def add(
        self,
        rows: tuple[NDArray[Any], Floats, NDArray[Any], NDArray[Any] | None],
        answers: Answers,
        lines: Sequence[int],
        sources: Mapping[str, str],
        classes: Sequence[Any] = (),
    ) -> None:
        """`rows` are t, X, Y and known_at. `sources` names the input behind each column of X."""
        t, X, Y, known_at = rows
        self.dated, self.classes = t.dtype.kind == "M", list(classes)
        for name in [name for name in sources if name not in self.features]:
            self.inputs[sources[name]].append(len(self.features))
            self.features[name] = len(self.features)
        arranged = np.full((len(t), len(self.features)), np.nan)
        arranged[:, [self.features[name] for name in sources]] = X
        part = {"t": _seconds(t), "line": np.array(lines, float), "X": arranged}
        part["delay"] = _seconds(t if known_at is None else known_at) - part["t"]
        self._waiting.append(part | self._outcomes(Y, answers))
        self._count += len(t)
        if self._count >= _GATHERED:
            self.settle()

    def settle(self) -> None:
        """Take in the rows that wait."""
        if not self._waiting:
            return
        rows, self._waiting, self._count = joined(self._waiting), [], 0
        t, lines = rows["t"], rows["line"]
        rows["step"] = np.diff(t, prepend=self.latest["t"][-1] if self.latest else t[0])
        self.steps.add(np.where(rows["step"] > 0, rows["step"], np.nan), lines, t)
        self.stretches.add({name: rows[name] for name in ("step", "X", "Y", "delay")})
        self._score(rows)

        columns = {x: rows["X"][:, self.features[x]] for x in self.inputs if x in self.features}
        if not self.classifying:
            columns |= dict(zip(self.targets, rows["Y"].T, strict=True))
        for name, values in columns.items():
            self.spreads.setdefault(name, Spread()).add(values, lines, t)
        absent = np.isnan(rows["X"])
        holes = [absent[:, features].all(axis=1) for features in self.inputs.values()]
        missing = np.column_stack([*holes, np.isnan(rows["Y"])])
        self.missing += missing[:, : len(holes)].sum(axis=0)

        drawn: Arrays = {x: rows[x] for x in ("t", "predicted", "lower", "upper") if x in rows}
        drawn["label"] = rows["Y"]
        if self.classifying:
            drawn["label"] = (rows["Y"] == np.arange(len(self.classes))) + 0 * rows["Y"]
        for name in drawn.keys() - {"t", "label"}:
            drawn[f"labelled {name}"] = drawn[name] + 0 * drawn["label"]
        self.course.add(drawn | {"missing": missing.astype(float)})
        self.latest = taken(joined([self.latest, drawn]), slice(-_LATEST, None))

    def _outcomes(self, Y: NDArray[Any], answers: Answers) -> Arrays:
        """Labels and answers as floats. What was said before the first label is left out."""
        said = [answers.prediction, answers.last_label, answers.running_mean]
        if answers.probabilities is None:
            blank = 0 * answers.last_label
            bands = {"lower": answers.lower + blank, "upper": answers.upper + blank}
            return {"Y": Y, "said": np.stack(said, axis=2), "predicted": said[0] + blank} | bands
        numbers = {name: float(number) for number, name in enumerate(self.classes)}
        coded = np.array([[numbers.get(name, np.nan) for name in each] for each in (Y, *said)]).T
        return {"Y": coded[:, :1], "said": coded[:, None, 1:], "predicted": answers.probabilities}

    def _score(self, rows: Arrays) -> None:
        for k, scored in enumerate(self.scored):
            y, said = rows["Y"][:, k], rows["said"][:, k]
            labelled = np.flatnonzero(~np.isnan(y))
            self.labels[k] += labelled.size
            self.prompt[k] += (rows["delay"][labelled] == 0).sum()
            self.unlabelled[k] += len(y)
            if labelled.size:
                self.unlabelled[k] = len(y) - 1 - labelled[-1]
            some = labelled[~np.isnan(said[labelled, 1])]
            if not some.size:
                continue
            y, said = y[some], said[some]
            errors = np.abs(said - y[:, None])
            if self.classifying:
                errors, held = np.sign(errors), said[:, 0] == y
                self.confusion.update(zip(map(int, y), map(int, said[:, 0]), strict=True))
                sure = np.nanmax(rows["predicted"][some], axis=1)
                tenths = np.minimum(10 * sure, 9).astype(int)
                self.calibration += [np.bincount(tenths, x, 10) for x in (None, sure, held)]
            else:
                held = (rows["lower"][some, k] <= y) & (y <= rows["upper"][some, k])
            scored.add({"t": rows["t"][some], "errors": errors, "held": 1.0 * held})

    def errors(self, target: int, bins: slice = slice(None)) -> Floats:
        """The three RMSEs, or error rates, over some of a target's bins."""
        scored = self.scored[target]
        root: Floats = np.hypot.reduce(scored["errors"][bins]) / np.sqrt(scored.sizes[bins].sum())
        return root**2 if self.classifying else root

    def moment(self, t: float) -> str:
        if not self.dated:
            return f"{t:.15g}"
        text = str(np.datetime64(round(t * 1e3), "ms"))
        return text.replace("T", " ").removesuffix(".000").removesuffix(":00")

    def coverage(self, target: int, bins: slice = slice(None)) -> float:
        scored = self.scored[target]
        return float(np.average(scored["held"][bins], weights=scored.sizes[bins]))


def _seconds(t: NDArray[Any]) -> Floats:
    if t.dtype.kind == "M":
        t = (t - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return t.astype(float)
