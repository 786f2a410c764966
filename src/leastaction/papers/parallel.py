"""Independent runs, spread over all cores."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import joblib

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

Progress = Callable[[str, int, int], None]  # a stage's name, its jobs done, and its jobs in all


def silent(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


def spread(
    function: Callable[[_Job], _Result],
    jobs: Iterable[_Job],
    stage: str,
    progress: Progress = silent,
) -> list[_Result]:
    """The function of each job, in order. A job's exception stops the rest and is raised here.

    SciPy's solvers hold the GIL, so the workers are processes, which are kept from one call to the
    next.
    """
    calls = [joblib.delayed(function)(job) for job in jobs]
    workers = joblib.Parallel(-1, return_as="generator")
    results: list[_Result] = []
    progress(stage, 0, len(calls))
    for result in workers(calls):
        results.append(result)
        progress(stage, len(results), len(calls))
    return results
