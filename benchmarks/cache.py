"""The peers' forecasts, kept on disk because the peers are slow."""

import ast
import inspect
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from joblib import Memory

from benchmarks.protocol import LEVEL, Case, Forecast
from benchmarks.rivals.peers import Recipe
from benchmarks.rivals.replay import Peer

Result = TypeVar("Result")


def forecast(recipe: Recipe, case: Case, folder: Path, fresh: bool = False) -> Forecast:
    """The recipe's forecast. It is made again if the data, settings, code or library changed."""
    seen = case.stream.inputs, case.stream.classes, case.labels, case.delay
    key = recipe, _code(recipe.kind), version(recipe.kind.package), LEVEL, seen
    return kept(key, partial(recipe.forecast, case), folder, fresh)


def kept(key: object, make: Callable[[], Result], folder: Path, fresh: bool = False) -> Result:
    """What `make` returned when it was last called with this key."""
    made = Memory(folder, verbose=0).cache(_made, ignore=["make"])
    return made.call(key, make)[0] if fresh else made(key, make)


def source(code: Any) -> str:
    """A module's or a function's code, less its comments and layout."""
    return ast.dump(ast.parse(inspect.getsource(code)))


def _made(key: object, make: Callable[[], Result]) -> Result:
    return make()


@cache
def _code(kind: type[Peer]) -> list[str]:
    """The modules that make a peer of this kind."""
    return [source(inspect.getmodule(each)) for each in (kind, Peer)]
