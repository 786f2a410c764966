"""What a model leans on: how far a copy's predictions move when inputs are scrambled.

A run keeps up to 48 evenly spaced stretches of 61 running rows. A copy of the final model predicts
them with no labels, and then again with one input's values swapped between the stretches. That
input's figure is the mean absolute change of the prediction, or the probability that moves from one
class to another. A text column counts as one input, and so does each period of `--calendar`. The
figure for labels is the change when the copy does get them, as late as they came.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leastaction.models.handle import Handle
from leastaction.monitor.gathering.evidence import RunEvidence
from leastaction.monitor.keeping import Arrays
from leastaction.native.state import Floats

MOST_INPUTS = 200  # each costs a copy of the model


class Reliance(NamedTuple):
    """Mean absolute changes, one a target: in its units, or in probability."""

    inputs: dict[str, Floats]
    labels: Floats | None  # None if most are composites that outlast the stretches
    rows: int


def reliance(model: Handle, evidence: RunEvidence, groups: Mapping[str, list[int]]) -> Reliance:
    """Replay the kept stretches of running rows on copies of the model, which is left as it is.

    Each group of features is scrambled by whole stretches, so that the model's memories change too.
    Those replays have no labels, or the model would make up for it by leaning on the last one.
    """
    kept = evidence.stretches.kept
    X, count = kept["X"], len(kept["X"])
    # In a lone network time would move the weights, and there are no memories that need it.
    steps = kept["step"] if model.law is None or model.can_explain else np.zeros(count)
    plain = _replay(model, evidence, steps, X)

    def change(other: Floats) -> Floats:
        moved: Floats = np.abs(other - plain).mean(axis=0)
        return moved.sum(keepdims=True) / 2 if evidence.classifying else moved

    stretches = np.split(np.arange(count), np.flatnonzero(np.diff(kept["stretch"])) + 1)
    order = np.random.default_rng(0).permutation(len(stretches))
    elsewhere = np.concatenate([stretches[k] for k in order])
    donors = np.empty(count, int)
    donors[elsewhere] = np.roll(elsewhere, count // 2)
    inputs = {}
    for name, features in list(groups.items())[:MOST_INPUTS]:
        scrambled = X.copy()
        scrambled[:, features] = X[:, features][donors]
        inputs[name] = change(_replay(model, evidence, steps, scrambled))

    whole, labelled = _whole(kept), ~np.isnan(kept["Y"]).all(axis=1)
    if 2 * whole[labelled].sum() < labelled.sum():
        return Reliance(inputs, None, count)
    Y = np.where(whole[:, None], kept["Y"], np.nan)
    if evidence.classifying:
        known = model.classes or ()
        names = np.array([*(x if x in known else None for x in evidence.classes), None], object)
        Y = names[np.nan_to_num(Y[:, 0], nan=-1).astype(int)]
    return Reliance(inputs, change(_replay(model, evidence, kept["step"], X, Y)), count)


def _whole(kept: Arrays) -> NDArray[np.bool_]:
    """For each row, whether all the rows of its label's window were kept, if it has one."""
    t = np.cumsum(kept["step"])
    cuts = np.diff(kept["stretch"], prepend=0) > 1
    began = np.maximum.accumulate(np.where(cuts, t - kept["step"], -np.inf))
    whole: NDArray[np.bool_] = t - kept["window"] >= began
    return whole


def _replay(
    model: Handle, evidence: RunEvidence, steps: Floats, X: Floats, Y: Any = None
) -> Floats:
    """What a copy of the model says if these rows come next, and their labels as late as before."""
    twin = model.copy_on_floats()
    t = twin.all_now + np.cumsum(steps)
    kept = evidence.stretches.kept
    terms = {} if Y is None else {"weight": kept["weight"], "window": kept["window"]}
    if evidence.classifying:
        terms.pop("window", None)
    said = twin.answer(t, X, Y, t + kept["delay"], names=list(evidence.features), **terms)
    return said.prediction if said.probabilities is None else np.nan_to_num(said.probabilities)
