"""What a report needs to know of a run, gathered chunk by chunk in bounded memory."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.models.answers import STATUSES, Answers
from leastaction.monitor.gathering.ridge import Ridge, RidgeInputs
from leastaction.monitor.gathering.tolerance import Misses, Tolerance
from leastaction.monitor.keeping import Arrays, Bins, Spread, Thinned, joined, taken
from leastaction.monitor.scores import PREDICTORS, REDUCERS, Score, Slip, terms
from leastaction.monitor.statuses import OK, STOPPED, UNTRAINED, Statuses, numbered
from leastaction.monitor.trace import moments
from leastaction.native.state import Floats
from leastaction.tables.batches import Batch

_MODEL, _LAST_LABEL, _RUNNING_MEAN = range(3)  # places in `PREDICTORS`
_GATHERED = 2000  # rows, so that a pipe's single rows cost little
_LATEST = 300  # rows
_STRETCH = 61  # rows: longer than the model's memories, and no divisor of a day
_PAIRS, _WORST = 1000, 10  # labels
_FEWEST_LATE, _MOST_LATE = 30, 1000  # labels that count as the latest, and that are kept whole
_SHADES = 40


class RunEvidence:
    """Call `add` for each chunk and then `settle`. Classes are numbered as in `classes`.

    Errors are those of the model, the last label, the running mean, the ridge and any base, on the
    rows where the last label had something to say. A class's error is 1 if it is wrong.
    """

    def __init__(
        self,
        targets: Sequence[str],
        inputs: Sequence[str],
        classifying: bool,
        tolerances: Sequence[Tolerance | None] = (),
    ) -> None:
        self.tolerances = list(tolerances) or [None for _ in targets]
        self.targets, self.classifying = list(targets), classifying
        self.classes: list[Any] = []
        self.dated = False  # times are then seconds since 1970
        self.features: dict[str, int] = {}  # the columns of X
        self.inputs: dict[str, list[int]] = {name: [] for name in inputs}  # and their features
        self.course = Bins(400, t=np.minimum)
        self.latest: Arrays = {}
        self.stretches = Thinned(48, _STRETCH)
        self.scored = [Bins(400, t=np.maximum, **REDUCERS) for _ in targets]
        self.pairs = [Thinned(_PAIRS) for _ in targets]  # of a label and its prediction
        self.worst: list[Arrays] = [{} for _ in targets]
        self._latest_labels: list[Arrays] = [{} for _ in targets]
        self.misses = [Misses(len(PREDICTORS), x) for x in self.tolerances]
        self.slips: list[Slip] = []  # which were left out
        self.statuses = Statuses(len(targets), classifying)
        self.labels = np.zeros(len(targets), int)
        self.prompt = np.zeros(len(targets), int)  # labels that were known at once
        self.unlabelled = np.zeros(len(targets), int)  # running rows since the last label
        self.confusion: Counter[tuple[int, int]] = Counter()  # by label and prediction
        self.calibration = np.zeros((3, 10))  # as the function `calibration` gives it
        self.missing = np.zeros(len(self.inputs), int)
        self.steps = Spread()  # the positive ones, each at the row that ends it
        self.spreads: dict[str, Spread] = {}  # of the columns that hold numbers
        self._readings, self._ridges = RidgeInputs(), [Ridge(classifying) for _ in targets]
        self._waiting: list[Arrays] = []
        self._count, self._composites = 0, False

    @property
    def rows(self) -> int:
        return self.course.rows

    @property
    def running(self) -> int:
        """The rows that were not stopped."""
        return self.stretches.rows

    def add(
        self,
        batch: Batch,
        answers: Answers,
        sources: Mapping[str, str],
        classes: Sequence[Any] = (),
    ) -> None:
        """`sources` names the input behind each of the batch's names."""
        t = batch.t
        self.dated, self.classes = t.dtype.kind == "M", list(classes)
        for name in [name for name in batch.names if name not in self.features]:
            if sources[name] not in self.inputs:  # a tag that a pipe has brought late
                self.missing = np.append(self.missing, self.rows)
            self.inputs.setdefault(sources[name], []).append(len(self.features))
            self.features[name] = len(self.features)
        arranged = np.full((len(t), len(self.features)), np.nan)
        arranged[:, [self.features[name] for name in batch.names]] = batch.X
        part = {"t": moments(t), "line": np.array(batch.lines, float), "X": arranged}
        part["known"] = np.fmax(moments(batch.known_times), part["t"])
        part["weight"], part["window"] = batch.weights, batch.windows
        part["start"] = moments(batch.sample_times) - part["window"]
        self._composites |= batch.window is not None
        for name, usual in ("status", STATUSES[OK]), ("reason", ""):
            given = getattr(answers, name)
            part[name] = np.full(len(t), usual, object) if given is None else given
        self._waiting.append(part | self._outcomes(batch.Y, answers))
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
        rows["delay"] = rows["known"] - t
        rows["status"] = status = numbered(rows["status"])
        self.statuses.add(t, status, rows["reason"])
        self.labels += (~np.isnan(rows["Y"])).sum(axis=0)
        if (running := status != STOPPED).any():
            self._score(rows if running.all() else taken(rows, running))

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
        drawn["label"] = Y = np.where(running[:, None], rows["Y"], np.nan)
        if self.classifying:
            drawn["label"] = (np.arange(len(self.classes)) == Y) + 0 * Y
        for name in drawn.keys() - {"t", "label"}:
            drawn[f"labelled {name}"] = drawn[name] + 0 * drawn["label"]
        drawn["status"] = 1.0 * (status[:, None] == np.arange(len(STATUSES)))
        self.course.add(drawn | {"missing": missing.astype(float)})
        self.latest = taken(joined([self.latest, drawn]), slice(-_LATEST, None))

    def _outcomes(self, Y: NDArray[Any], answers: Answers) -> Arrays:
        """Labels and answers as floats. What was said before the first label is left out."""
        said = [answers.prediction, answers.last_label, answers.running_mean]
        if answers.probabilities is None:
            blank = 0 * answers.last_label
            bands = {"lower": answers.lower + blank, "upper": answers.upper + blank}
            bands["base"] = np.full(Y.shape, np.nan) if answers.base is None else answers.base
            return {"Y": Y, "said": np.stack(said, axis=2), "predicted": said[0] + blank} | bands
        numbers = {name: float(number) for number, name in enumerate(self.classes)}
        coded = np.array([[numbers.get(name, np.nan) for name in each] for each in (Y, *said)]).T
        return {"Y": coded[:, :1], "said": coded[:, None, 1:], "predicted": answers.probabilities}

    def _score(self, rows: Arrays) -> None:
        """Rows that were not stopped."""
        self.stretches.add({x: rows[x] for x in ("step", "X", "Y", "delay", "weight", "window")})
        starts = np.where(np.isnan(rows["Y"]).all(axis=1), np.nan, rows["start"])
        starts += 4 * np.spacing(np.abs(rows["t"]))  # a row at the very start is outside
        readings = self._readings.add(rows["t"], rows["X"], starts if self._composites else None)
        rows = rows | {"X": readings}
        for k, ridge in enumerate(self._ridges):
            labelled = np.flatnonzero(~np.isnan(rows["Y"][:, k]))
            self.unlabelled[k] += len(rows["t"])
            if not labelled.size:
                continue
            self.unlabelled[k] = len(rows["t"]) - 1 - labelled[-1]
            self.prompt[k] += (rows["delay"][labelled] == 0).sum()
            labels = {name: rows[name][labelled] for name in ("X", "weight", "known")}
            fitted = ridge.add(rows["t"][labelled], labels | {"y": rows["Y"][labelled, k]})
            said = rows["said"][labelled, k]
            fitted = np.where(np.isnan(fitted), said[:, _RUNNING_MEAN], fitted)
            base = [] if self.classifying else [rows["base"][labelled, k]]
            if (some := ~np.isnan(said[:, _LAST_LABEL])).any():
                self._tested(k, rows, labelled[some], np.column_stack([said, fitted, *base])[some])

    def _tested(self, target: int, rows: Arrays, some: NDArray[np.intp], said: Floats) -> None:
        """Some rows have labels that test what each predictor `said`."""
        y = rows["Y"][some, target]
        found = {name: rows[name][some] for name in ("t", "line", "status", "reason")}
        found |= {"label": y, "prediction": said[:, _MODEL]}
        if self.classifying:
            scores, sure = terms(y, said, None), np.nanmax(rows["predicted"][some], axis=1)
            self.confusion.update(zip(map(int, y), map(int, said[:, _MODEL]), strict=True))
            self.calibration += calibration(sure, scores["held"])
            found["miss"] = sure * (1 - scores["held"])
            latest = {"sure": sure, "held": scores["held"]}
        else:
            found |= {name: rows[name][some, target] for name in ("lower", "upper")}
            scores = terms(y, said, (found["lower"], found["upper"]))
            found["miss"] = scores["errors"][:, _MODEL]
            self.misses[target].add(scores["errors"], y)
            self.pairs[target].add({x: found[x] for x in ("label", "prediction", "status")})
            latest = {"label": y, "miss": found["miss"]}
        latest = joined([self._latest_labels[target], latest])
        self._latest_labels[target] = taken(latest, slice(-_MOST_LATE, None))
        self.scored[target].add(scores | {"t": found["t"]})
        self.statuses.add_labels(target, found["status"], scores)
        found = joined([self.worst[target], taken(found, found["status"] != UNTRAINED)])
        order = np.argsort(-found["miss"], kind="stable")[:_WORST]
        self.worst[target] = taken(found, order[found["miss"][order] > 0])

    def score(self, target: int, bins: slice = slice(None)) -> Score:
        """Over some of a target's bins, or all of them."""
        if not self.scored[target].rows:
            return Score(self.classifying)
        return Score(self.classifying, {x: self.scored[target][x][bins] for x in REDUCERS})

    def lately(self, target: int) -> slice:
        """The bins of the latest fifth of the scored labels, or of enough of them to judge by."""
        scored = self.scored[target]
        return slice(max(scored.rows - max(scored.rows // 5, _FEWEST_LATE), 0) // scored.size, None)

    def latest_labels(self, target: int) -> Arrays:
        """The labels of those bins one by one, as far back as they are kept whole."""
        count = self.scored[target].sizes[self.lately(target)].sum()
        return taken(self._latest_labels[target], slice(-count, None))

    def strips(self, name: str) -> Floats:
        """For each column that is "missing", or each "status", its share in parts of the run."""
        parts = np.array_split(self.course[name], min(len(self.course.sizes), _SHADES))
        return np.array([part.mean(axis=0) for part in parts]).T

    def moment(self, t: float) -> str:
        if not self.dated:
            return f"{t:.15g}"
        text = str(np.datetime64(round(t * 1e3), "ms"))
        return text.replace("T", " ").removesuffix(".000").removesuffix(":00")


def calibration(sure: Floats, right: Floats) -> Floats:
    """By tenth of confidence: how many labels there are, their summed confidence, and the hits."""
    tenths = np.minimum(10 * sure, 9).astype(int)
    return np.array([np.bincount(tenths, each, 10) for each in (None, sure, right)])
