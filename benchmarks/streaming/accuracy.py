"""The errors of the default model and of each law, beside the peers, on real streams."""

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks import ours
from benchmarks.protocol import REGIMES, TARGETED
from benchmarks.report import Target, print_frame
from benchmarks.rivals.peers import GRIDS, PEERS
from benchmarks.streaming.contest import Contest

DEFAULT = {"Default": ours.default}


def with_mean(table: pd.DataFrame) -> pd.DataFrame:
    """Add a last row, of the geometric means of the columns that have a number in every row."""
    numbers = table.select_dtypes("number")
    means = pd.DataFrame([gmean(numbers.to_numpy())], ["geometric mean"], numbers.columns)
    return pd.concat([table, means]).rename_axis(table.index.name)


def errors(contest: Contest) -> list[Target]:
    """Our errors beside the best peer's."""
    ratios, targets = [], []
    for regime in contest.regimes:
        table, others = contest.table(DEFAULT | ours.LAWS, regime), contest.table(PEERS, regime)
        table["Best peer"], table["Its name"] = others.min(axis=1), others.idxmin(axis=1)
        table["Default / best"] = table["Default"] / table["Best peer"]
        print_frame(f"Error with {REGIMES[regime].title}", with_mean(table))
        if regime in TARGETED:
            ratios += list(table["Default / best"])
        if regime == "dense":
            targets = _dense_targets(table.join(others))
    if not ratios:
        return []
    name = f"default / best peer, {len(ratios)} cases"
    return [
        Target(f"{name}: geometric mean", float(gmean(ratios)), 0.74),
        Target(f"{name}: worst", float(np.max(ratios)), 1.08),
        *targets,
    ]


def _dense_targets(table: pd.DataFrame) -> list[Target]:
    against_vw = float(gmean(table["Constrained"] / table["vw_nn16"]))
    worst = {law: float(np.max(table[law] / table["mean_majority"])) for law in ours.LAWS}
    return [
        Target("dense: Constrained / vw_nn16, geometric mean", against_vw, 0.9),
        *(
            Target(f"dense: {law} / mean_majority, worst stream", ratio, 1.0, strict=True)
            for law, ratio in worst.items()
        ),
    ]


def peers(contest: Contest) -> list[Target]:
    """Every peer's errors."""
    for regime in contest.regimes:
        table = with_mean(contest.table(PEERS, regime)).T.rename_axis("Peer")
        print_frame(f"Every peer's error with {REGIMES[regime].title}", table)
    return []


def tuned(contest: Contest) -> list[Target]:
    """The strongest peers at their best setting for each stream, the untuned one included."""
    for regime in contest.targeted:
        table, best = contest.table(DEFAULT, regime), {}
        for name, grid in GRIDS.items():
            settings = contest.table({"untuned": PEERS[name], **grid}, regime)
            table[f"{name}, tuned"] = best[name] = settings.min(axis=1)
            table[f"{name}'s setting"] = settings.idxmin(axis=1)
        table["Default / better"] = table["Default"] / pd.DataFrame(best).min(axis=1)
        print_frame(f"Error of tuned peers with {REGIMES[regime].title}", with_mean(table))
    return []


def ablation(contest: Contest) -> list[Target]:
    """What each part of the default model adds."""
    ratios = {
        regime: contest.table(ours.ABLATIONS, regime).div(
            contest.table(PEERS, regime).min(axis=1), axis=0
        )
        for regime in contest.targeted
    }
    if ratios:
        cases = pd.concat(ratios)
        means = {regime: table.apply(gmean) for regime, table in ratios.items()}
        table = pd.DataFrame(means | {"all": cases.apply(gmean), "worst case": cases.max()})
        title = "Ablation: error over the best peer's, geometric mean of the streams"
        print_frame(title, table.rename_axis("Model"))
    return []
