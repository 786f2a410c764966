"""The 2016 paper's stream experiment, on the authors' spoken vowels."""

from contextlib import suppress
from functools import partial
from itertools import islice, product

import numpy as np

from leastaction.errors import DivergenceError
from leastaction.laws.law import Law
from leastaction.native.state import Floats
from leastaction.papers.dissipation import descent, streams
from leastaction.papers.dissipation.classification import HIGH_DAMPING, SGD_STEP
from leastaction.papers.dissipation.digits import hits
from leastaction.papers.dissipation.vowels import Vowels
from leastaction.papers.parallel import Progress, spread
from leastaction.report.page import Listing, Section
from leastaction.tables.place import counted

_PASSES = 30
_AUTHORS_DAMPING = 0.01  # their code's ϑ = 1, with frames 0.01 apart
_DAMPINGS = (HIGH_DAMPING, _AUTHORS_DAMPING, 0.002)


def scores(vowels: Vowels, job: tuple[Law, int]) -> Floats:
    """The test accuracy at the start and after each pass, or NaN once the run has diverged."""
    law, seed = job
    start, found = vowels.network(seed), np.full(_PASSES + 1, np.nan)
    found[0] = hits(start(vowels.test_X), vowels.test_Y).mean()
    later = islice(descent.online(start, law, vowels.X, vowels.Y), _PASSES)
    with suppress(DivergenceError):
        for done, network in enumerate(later, 1):
            found[done] = hits(network(vowels.test_X), vowels.test_Y).mean()
    return found


def section(vowels: Vowels, seeds: range, progress: Progress) -> Section:
    laws = streams.laws(_DAMPINGS)
    results = spread(partial(scores, vowels), product(laws.values(), seeds), "vowels", progress)
    accuracy = np.reshape(results, (len(laws), len(seeds), -1))
    rows = [_row(name, runs) for name, runs in zip(laws, accuracy, strict=True)]
    header = ["method", "after 1 pass", f"after {_PASSES} passes", "its deviation over seeds"]
    passes = np.arange(_PASSES + 1.0)
    commonest = vowels.test_Y.mean(axis=0).max()
    return Section(
        "The stream of spoken vowels",
        [
            (
                "The data are the file given as the vowels of Gori, Maggini and Rossi (2016). Its "
                f"stream has {counted(len(vowels.X), 'frame')}, {vowels.labels:,} of them "
                f"labelled. A {'-'.join(map(str, vowels.sizes))} network of ReLU units and linear "
                f"outputs hears it {_PASSES} times in order, and its weights go on moving between "
                f"labels. After each pass it is tested on the {len(vowels.test_X):,} labelled "
                f"frames of the test stream, of which the commonest class has {commonest:.0%}."
            ),
            (
                "The network, and the fourth-order law's roots at "
                f"ϑ = {_AUTHORS_DAMPING:g} a frame, are the defaults of the authors' code. That "
                "code also starts from far smaller weights, and divides each layer's gradient by "
                "its largest entry. We keep the plain gradient, scale the inputs as we do the "
                f"digits, and give every method η = {SGD_STEP:g}."
            ),
            streams.picture(_DAMPINGS, passes, accuracy, xlabel="passes", ylabel="test accuracy"),
            Listing("stream", "Accuracy on the test frames.", [*header, "diverged runs"], rows),
        ],
    )


def _row(name: str, runs: Floats) -> list[object]:
    """Only the runs that finished are scored."""
    finished = runs[np.isfinite(runs[:, -1])]
    if not finished.size:
        return [name, None, None, None, len(runs)]
    first, last = finished[:, 1], finished[:, -1]
    return [name, first.mean(), last.mean(), last.std(), len(runs) - len(finished)]
