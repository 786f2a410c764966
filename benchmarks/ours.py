"""Our own contestants: the default model, each law alone, and the default with parts off."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import leastaction as la
from benchmarks.protocol import LEVEL, Case, Forecast
from leastaction.laws.green.priors import Beliefs
from leastaction.laws.law import Law

Builder = Callable[[Any], Any]
"""Makes a fresh model, given `la.Regressor` or `la.Classifier`."""


def default(kind: Any) -> Any:
    return kind()


def _alone(law: type[Law], kind: Any) -> Any:
    return kind(law())


def ablated(kind: Any, *, networks: int | None = None, green: bool, past: bool = True) -> Any:
    """A default model that lacks some parts, to measure their worth."""
    model, beliefs = kind(), Beliefs()
    if not past:
        beliefs = beliefs._replace(favours=(beliefs.favours[0], -np.inf, -np.inf))
    members = model._recipe.members[:networks]
    model._recipe = model._recipe._replace(members=members, beliefs=beliefs if green else None)
    return model


LAWS: dict[str, Builder] = {
    name: partial(_alone, law)
    for name in la.__all__
    if isinstance(law := getattr(la, name), type) and issubclass(law, Law)
}

ABLATIONS: dict[str, Builder] = {
    "the first network alone": partial(ablated, networks=1, green=False),
    "all the networks": partial(ablated, green=False),
    "Green alone": LAWS["Green"],
    "the default, with no lags in Green": partial(ablated, green=True, past=False),
    "the default": default,
}


def forecast(build: Builder, case: Case) -> Forecast:
    """A model that diverges predicts nothing, which is the worst score."""
    stream = case.stream
    model = build(la.Classifier if stream.categorical else la.Regressor)
    rows = stream.times, stream.inputs, case.labels, case.known_at if case.late else None
    try:
        if not stream.categorical:
            predictions, *ends = model.run(*rows, return_interval=True, level=LEVEL)
            return Forecast(predictions, intervals=np.column_stack(ends))
        predictions, by_appearance = model.run(*rows, return_proba=True)
    except la.DivergenceError as error:
        print(f"{model!r} on {stream.name}: {error}", file=sys.stderr)
        return Forecast(np.full(len(case.labels), np.nan))
    probabilities = np.zeros((len(case.labels), stream.classes))
    probabilities[:, np.array(model.classes, dtype=int)] = by_appearance
    return Forecast(np.asarray(predictions, dtype=np.float64), probabilities=probabilities)
