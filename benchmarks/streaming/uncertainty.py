"""The default model's intervals and probabilities, beside River's."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.protocol import LEVEL, REGIMES, TARGETED
from benchmarks.report import Target, print_frame
from benchmarks.rivals.peers import INTERVALS, PEERS
from benchmarks.streaming.accuracy import DEFAULT, with_mean
from benchmarks.streaming.contest import Contest

RIVERS = {name: recipe for name, recipe in PEERS.items() if recipe.kind.package == "river"}


def intervals(contest: Contest) -> list[Target]:
    """How often the intervals hold the target, and their mean width over its deviation."""
    contest = replace(contest, streams=[s for s in contest.streams if not s.categorical])
    learners, covered = DEFAULT | INTERVALS, []
    for regime in contest.regimes if contest.streams else []:
        columns = {
            f"{name}: {measure}": contest.table(learners, regime, measure)[name]
            for name in learners
            for measure in ("coverage", "width")
        }
        print_frame(f"{LEVEL:.0%} intervals with {REGIMES[regime].title}", pd.DataFrame(columns))
        if regime in TARGETED:
            covered += list(columns["Default: coverage"])
    return [
        Target(f"coverage, {len(covered)} cases: {name}", float(end(covered)), 0.96, least=0.85)
        for name, end in [("lowest", np.min), ("highest", np.max)]
        if covered
    ]


def probabilities(contest: Contest) -> list[Target]:
    """The log loss, beside the lowest of River's classifiers on each stream."""
    contest = replace(contest, streams=[s for s in contest.streams if s.categorical])
    for regime in contest.regimes if contest.streams else []:
        table, rivers = (contest.table(each, regime, "log_loss") for each in (DEFAULT, RIVERS))
        table["River's best"], table["Its name"] = rivers.min(axis=1), rivers.idxmin(axis=1)
        table["Default / best"] = table["Default"] / table["River's best"]
        print_frame(f"Log loss with {REGIMES[regime].title}", with_mean(table))
    return []
