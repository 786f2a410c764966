"""The default model's errors beside a practitioner's best pipeline, on streams with rare labels."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from scipy.stats import gmean

from benchmarks import ours
from benchmarks.labs.trial import Trial
from benchmarks.protocol import LEVEL
from benchmarks.report import Target, print_frame
from benchmarks.speed.release import RELEASE, ROOT, sources
from benchmarks.streaming.accuracy import with_mean

HELD_OUT = (
    *("flotation_2017", "gold_tail", "kamyr_digester", "naphtha_vapour", "river_nitrate"),
    *("steam_boiler", "bike", "turbine_nox"),
)
_SCORE = """
import pickle, sys
from benchmarks import ours
pickle.dump(pickle.load(sys.stdin.buffer).scores(ours.default), sys.stdout.buffer)
"""


def errors(trial: Trial) -> list[Target]:
    """Our error and intervals, beside the best practice."""
    scores, best = trial.scores(ours.default), trial.peers.min(axis=1)
    ratios, coverage = scores["error"] / best, scores["coverage"]
    columns = {
        "Default": scores["error"],
        "Best practice": best,
        "Its name": trial.peers.idxmin(axis=1),
        "Default / best": ratios,
        f"{LEVEL:.0%} coverage": coverage,
        "Width": scores["width"],
    }
    table = with_mean(_by_case(pd.DataFrame(columns)))
    table.loc["geometric mean", f"{LEVEL:.0%} coverage"] = None  # its target is the plain mean
    print_frame("Error beside the best practice", table)
    name = f"coverage, {len(coverage)} cases"
    return [
        *_ratio_targets("best practice", ratios),
        Target(f"{name}: mean", float(coverage.mean(skipna=False)), 0.94, least=0.87),
        Target(f"{name}: lowest", float(coverage.min(skipna=False)), least=0.80),
    ]


def parts(trial: Trial) -> list[Target]:
    """The streams on which the defaults were chosen, and the others, beside the last release.

    It needs the project's git history.
    """
    scores, earlier = trial.scores(ours.default), _released(trial)
    ratios = pd.DataFrame(
        {
            "Error / best practice": scores["error"] / trial.peers.min(axis=1),
            f"Error / {RELEASE}": scores["error"] / earlier["error"],
            f"Interval score / {RELEASE}": scores["interval_score"] / earlier["interval_score"],
        }
    )
    held_out = ratios.index.get_level_values("Stream").isin(HELD_OUT)
    each = {"chosen on": ratios[~held_out], "held out": ratios[held_out], "all": ratios}
    table = pd.DataFrame({name: own.apply(gmean) for name, own in each.items() if len(own)})
    print_frame("Geometric means, by part of the streams", table.T.rename_axis("Streams"))
    return [Target(ratios.columns[-1], float(gmean(ratios.iloc[:, -1])), 0.92)]


def _released(trial: Trial) -> pd.DataFrame:
    with TemporaryDirectory() as name:
        folder = Path(name)
        variables = {"PYTHONPATH": sources(folder)[RELEASE], "NUMBA_CACHE_DIR": name}
        words, given = [sys.executable, "-c", _SCORE], pickle.dumps(replace(trial, known={}))
        printed = subprocess.check_output(words, input=given, env=os.environ | variables, cwd=ROOT)
    scores: pd.DataFrame = pickle.loads(printed)
    return scores


def peers(trial: Trial) -> list[Target]:
    """Every pipeline's errors."""
    for regime in trial.regimes:
        table = with_mean(trial.peers.xs(regime, level="Labels")).T.rename_axis("Peer")
        print_frame(f"Every pipeline's error with {regime} labels", table)
    return []


def published(trial: Trial) -> list[Target]:
    """The pipelines run here beside those of `peers.csv`, and our error over the best of those."""
    if (theirs := trial.their_peers).empty:
        return []
    here, best = trial.peers.loc[theirs.index], theirs.min(axis=1)
    ratios = trial.scores(ours.default)["error"].loc[theirs.index] / best
    columns = {
        "Best here": here.min(axis=1),
        "Its name": here.idxmin(axis=1),
        "Best in peers.csv": best,
        "Its name there": theirs.idxmin(axis=1),
        "Here / there": here.min(axis=1) / best,
        "Default / there": ratios,
    }
    print_frame(
        "The best practice, here and in peers.csv", with_mean(_by_case(pd.DataFrame(columns)))
    )
    shared = here.columns.intersection(theirs.columns, sort=False)
    spread = {
        name: (gmean(each := (here[name] / theirs[name]).dropna()), each.min(), each.max())
        for name in shared
    }
    table = pd.DataFrame(spread, ["Geometric mean", "Lowest", "Highest"]).T.rename_axis("Peer")
    print_frame("Each pipeline's error here, over its error in peers.csv", table)
    return _ratio_targets("best in peers.csv", ratios)


def ablation(trial: Trial) -> list[Target]:
    """What each part of the default model adds."""
    ratios = trial.errors(ours.ABLATIONS).div(trial.peers.min(axis=1), axis=0)
    print_frame("Ablation: error over the best practice's, by case", _by_case(ratios))
    means = {regime: ratios.xs(regime, level="Labels").apply(gmean) for regime in trial.regimes}
    table = pd.DataFrame(means | {"all": ratios.apply(gmean), "worst case": ratios.max()})
    title = "Ablation: error over the best practice's, geometric mean of the streams"
    print_frame(title, table.rename_axis("Model"))
    return []


def _ratio_targets(peer: str, ratios: pd.Series) -> list[Target]:
    name = f"default / {peer}, {len(ratios)} cases"
    return [
        Target(f"{name}: geometric mean", float(gmean(ratios)), 0.87),
        Target(f"{name}: worst", float(ratios.max(skipna=False)), 1.07),
    ]


def _by_case(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(pd.Index(map(", ".join, table.index), name="Case"))
