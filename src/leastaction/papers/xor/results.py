"""Tables I and II, measured over seeds, and their distance from the paper's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from leastaction.errors import DivergenceError
from leastaction.laws.law import Law
from leastaction.native.state import Floats
from leastaction.papers.parallel import Progress, spread
from leastaction.papers.xor import published
from leastaction.papers.xor.experiment import Experiment, baseline, score
from leastaction.papers.xor.published import MEASURES, TABLE_1, TABLE_2, Cell

LIMIT = 2.5  # standard errors
ENOUGH_RUNS = 200


class RowComparison(NamedTuple):
    """One of our cells beside the paper's."""

    measure: str
    mean: float
    deviation: float
    paper: Cell

    @property
    def distance(self) -> float:
        """From the paper's mean, in standard errors: the larger deviation over √10."""
        error = max(self.paper[1], self.deviation) / math.sqrt(published.RUNS)
        return (self.mean - self.paper[0]) / error


@dataclass(frozen=True)
class TableRow:
    """One setting. `runs` has a line a seed, of NaN where the run diverged."""

    setting: tuple[float, ...]  # η, and in Table II also m_x, m_W and ϑ
    paper: Sequence[Cell]
    runs: Floats  # the four measures, and from LSODA also |g(T)|

    @property
    def finished(self) -> Floats:
        kept: Floats = self.runs[~np.isnan(self.runs[:, 0])]
        return kept

    def cell(self, column: int) -> Cell:
        """The mean and deviation. The paper's deviations divide by n too."""
        values = self.finished[:, column]
        return (float(values.mean()), float(values.std())) if values.size else (math.nan, math.nan)

    @property
    def comparisons(self) -> list[RowComparison]:
        return [
            RowComparison(name, *self.cell(i), self.paper[i]) for i, name in enumerate(MEASURES)
        ]

    @property
    def worst(self) -> float:
        """The greatest distance. A diverged run is never agreement."""
        if len(self.finished) < len(self.runs):
            return math.inf
        return max(abs(comparison.distance) for comparison in self.comparisons)


def table_1(experiment: Experiment, runs: int, progress: Progress) -> list[TableRow]:
    laws = [baseline(rate) for rate in TABLE_1]
    found = _over_seeds(partial(_sampled, experiment), laws, runs, "Table I", progress)
    return [
        TableRow((rate,), cells, ours)
        for (rate, cells), ours in zip(TABLE_1.items(), found, strict=True)
    ]


def table_2_sampled(experiment: Experiment, runs: int, progress: Progress) -> list[TableRow]:
    return _table_2(experiment, partial(_sampled, experiment), runs, "sampled", progress)


def table_2_solved(
    experiment: Experiment, runs: int, progress: Progress, *, literal: bool
) -> list[TableRow]:
    """By LSODA. The literal form starts at rest and lets the constraints drift, as the paper's."""
    options: dict[str, Any] = {"stabilise": False, "initial": "rest"} if literal else {}
    form = "LSODA, literal" if literal else "LSODA, stabilised"
    return _table_2(experiment, partial(_solved, experiment, options), runs, form, progress)


_Run = Callable[[Law, int], list[float]]


def _table_2(
    experiment: Experiment, run: _Run, runs: int, form: str, progress: Progress
) -> list[TableRow]:
    laws = [experiment.law(*row.masses) for row in TABLE_2]
    found = _over_seeds(run, laws, runs, f"Table II, {form}", progress)
    return [
        TableRow((row.rate, *row.masses), row.cells, ours)
        for row, ours in zip(TABLE_2, found, strict=True)
    ]


def _over_seeds(run: _Run, laws: list[Law], runs: int, stage: str, progress: Progress) -> Floats:
    """Every law starts from the same draws, those of the seeds 0 to `runs` − 1."""
    found = spread(lambda job: run(*job), product(laws, range(runs)), stage, progress)
    return np.reshape(found, (len(laws), runs, -1))


def _sampled(experiment: Experiment, law: Law, seed: int) -> list[float]:
    try:
        return score(experiment._sampled(law, seed))
    except DivergenceError:
        return [math.nan] * len(MEASURES)


def _solved(experiment: Experiment, options: dict[str, Any], law: Law, seed: int) -> list[float]:
    try:
        path = experiment._solved(law, seed, np.array([0.0, experiment.until]), **options)
    except DivergenceError:
        return [math.nan] * (len(MEASURES) + 1)
    return [*score(path.network), float(np.linalg.norm(path.violation[-1]))]
