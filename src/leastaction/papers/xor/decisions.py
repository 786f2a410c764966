"""Figs. 7 and 8: the decision regions of the best run, a typical one and the worst."""

from collections.abc import Callable

import numpy as np

from leastaction.errors import DivergenceError
from leastaction.network.network import Network
from leastaction.papers.xor import diagrams
from leastaction.papers.xor.experiment import Experiment, baseline
from leastaction.papers.xor.published import MEASURES, TABLE_2
from leastaction.papers.xor.results import TableRow
from leastaction.report.page import Picture
from leastaction.tables.place import counted

FIFTH = 4  # the row of Table II that both figures show
RATE = TABLE_2[FIFTH].rate


def second_order(experiment: Experiment, row: TableRow) -> Picture:
    masses, ends = TABLE_2[FIFTH].masses, np.array([0.0, experiment.until])
    law = experiment.law(*masses)
    subject = f"The second-order model at {masses}, by stabilised LSODA."
    return _figure(7, subject, row, lambda seed: experiment._solved(law, seed, ends).network)


def first_order(experiment: Experiment, row: TableRow) -> Picture:
    subject = f"The baseline at η = {RATE}."
    return _figure(8, subject, row, lambda seed: experiment._sampled(baseline(RATE), seed))


def ranked(row: TableRow) -> dict[str, int]:
    """The seeds of the best, median and worst finished runs, by Loss.

    Of two middle runs the median is the worse.
    """
    seeds = np.argsort(row.runs[:, MEASURES.index("Loss")], kind="stable")[: len(row.finished)]
    if not seeds.size:
        raise DivergenceError("every run diverged")
    return {"Best": int(seeds[0]), "Median": int(seeds[len(seeds) // 2]), "Worst": int(seeds[-1])}


def _figure(number: int, subject: str, row: TableRow, learn: Callable[[int], Network]) -> Picture:
    seeds = ranked(row)
    networks = {seed: learn(seed) for seed in set(seeds.values())}
    panels = {f"{rank}: seed {seed}": networks[seed] for rank, seed in seeds.items()}
    whole = int(np.sum(row.runs[:, MEASURES.index("Acc2")] == 1))
    caption = (
        f"{subject} These are the best, median and worst by Loss of "
        f"{counted(len(row.finished), 'finished run')}. Every test point of all four discs is "
        f"right in {whole} of them. The dashed circle is the input's path."
    )
    return diagrams.regions(number, panels, caption)
