"""The peers' forecasts, kept on disk because the peers are slow."""

import ast
import inspect
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from joblib import Memory

from benchmarks.peers import Recipe
from benchmarks.protocol import LEVEL, Case, Forecast
from benchmarks.rivals.replay import Peer


def forecast(recipe: Recipe, case: Case, folder: Path, fresh: bool = False) -> Forecast:
    """The recipe's forecast. It is made again if the data, settings, code or library changed."""
    seen = case.stream.inputs, case.stream.classes, case.labels, case.delay
    key = recipe, _code(recipe.kind), version(recipe.kind.package), LEVEL, seen
    kept = Memory(folder, verbose=0).cache(_made, ignore=["make"])
    make = partial(recipe.forecast, case)
    return kept.call(key, make)[0] if fresh else kept(key, make)


def _made(key: object, make: Callable[[], Forecast]) -> Forecast:
    return make()


@cache
def _code(kind: type[Peer]) -> list[str]:
    """The modules that make a peer of this kind, less their comments and layout."""
    modules = inspect.getmodule(kind), inspect.getmodule(Peer)
    return [ast.dump(ast.parse(inspect.getsource(module))) for module in modules]
