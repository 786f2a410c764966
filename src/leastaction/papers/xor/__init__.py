"""The XOR experiments of Betti, Gori, Marullo and Melacci (2020)."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from leastaction import checks
from leastaction.errors import DivergenceError
from leastaction.papers import output
from leastaction.papers.parallel import Progress, silent, spread
from leastaction.papers.xor import (
    decisions,
    diagrams,
    drift,
    dynamics,
    page,
    published,
    results,
    tables,
)
from leastaction.papers.xor.experiment import SPACING, Experiment
from leastaction.report.page import Picture

__all__ = ["Experiment", "reproduce"]


def reproduce(
    out: str | Path,
    runs: int | None = None,
    progress: Progress = silent,
    *,
    experiment: Experiment | None = None,
) -> Path:
    """Write Tables I and II, Figs. 1 to 9 and their page into `out`, and return the page's path.

    Each setting has `runs` seeds, by default 200. LSODA takes one in five, and at least 10.
    `progress(stage, done, total)` is called as the work goes on. Runs that diverge are counted in
    the tables.
    """
    runs = results.ENOUGH_RUNS if runs is None else checks.whole("runs", runs, 1)
    solved = max(runs // 5, min(runs, published.RUNS))
    experiment = experiment or Experiment()
    _check_solvable(experiment)
    output.prepare(Path(out))
    baselines = results.table_1(experiment, runs, progress)
    methods = {
        page.SAMPLED: results.table_2_sampled(experiment, runs, progress),
        page.LITERAL: results.table_2_solved(experiment, solved, progress, literal=True),
        page.STABILISED: results.table_2_solved(experiment, solved, progress, literal=False),
    }
    rival = baselines[list(published.TABLE_1).index(decisions.RATE)]
    figures = _figures(experiment, methods[page.STABILISED][decisions.FIFTH], rival, progress)
    drifts = drift.section(experiment, methods[page.LITERAL], progress)
    data = [tables.numbers("table-1", {"SGD": baselines}), tables.numbers("table-2", methods)]
    return output.write(page.page(experiment, baselines, methods, figures, drifts), Path(out), data)


def _check_solvable(experiment: Experiment) -> None:
    """Refuse now what `simulate` would refuse after the sampled tables."""
    with suppress(DivergenceError):
        experiment._solved(experiment.law(*published.TABLE_2[0].masses), 0, np.array([SPACING]))


def _figures(
    experiment: Experiment, second: results.TableRow, rival: results.TableRow, progress: Progress
) -> list[Picture | str]:
    drawings: list[Callable[[], Picture]] = [
        diagrams.constraint,
        diagrams.trajectory,
        partial(diagrams.architecture, experiment.network),
        partial(dynamics.first_order_and_baseline, experiment),
        partial(dynamics.second_and_first_order, experiment),
        partial(dynamics.ramp, experiment),
        partial(decisions.second_order, experiment, second),
        partial(decisions.first_order, experiment, rival),
        partial(dynamics.configurations, experiment),
    ]
    return spread(_draw, enumerate(drawings, 1), "Figures", progress)


def _draw(job: tuple[int, Callable[[], Picture]]) -> Picture | str:
    """A changed experiment may diverge in one figure, and the rest of its page still stands."""
    number, drawing = job
    try:
        return drawing()
    except DivergenceError as error:
        return f"Fig. {number} could not be drawn: {error}"
