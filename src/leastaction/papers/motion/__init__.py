"""Coherence under motion, which the 2020 paper names as its next step, on a simulated video."""

from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path

from leastaction import extras
from leastaction.errors import InputError
from leastaction.papers import output
from leastaction.papers.parallel import Progress, silent, spread

_RUNS, _CLIPS = 3, 50  # seeds, and clips on each screen


def reproduce(out: Path, runs: int | None = None, progress: Progress = silent) -> Path:
    """Run every method with `runs` seeds, write the files, and return the path of the page."""
    for extra in "sklearn", "torch":
        try:
            import_module(extra)
        except ModuleNotFoundError:
            raise InputError(extras.advice(extra, "reproduce motion")) from None
    from leastaction.papers.motion.methods import METHODS
    from leastaction.papers.motion.page import each_run, page
    from leastaction.papers.motion.trial import watch

    output.prepare(out)
    seeds = range(runs or _RUNS)
    found = spread(partial(watch, _CLIPS), product(METHODS, seeds), "videos watched", progress)
    results = {m: found[i * len(seeds) : (i + 1) * len(seeds)] for i, m in enumerate(METHODS)}
    return output.write(page(results, _CLIPS), out, [each_run(results)])
