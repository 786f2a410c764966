"""A stream in which about one row in a hundred has a label."""

from functools import partial
from itertools import product

import numpy as np

from leastaction.laws.law import Law
from leastaction.models.learner import Learner
from leastaction.native.state import Floats
from leastaction.papers.dissipation import streams
from leastaction.papers.dissipation.classification import HIGH_DAMPING, SGD_STEP
from leastaction.papers.dissipation.digits import Digits, hits
from leastaction.papers.parallel import Progress, spread
from leastaction.report.page import Listing, Section

_SHARE = 0.01
_STRETCHES, _STRETCH = 20, 5000  # rows are fed and scored a stretch at a time
_DAMPINGS = (HIGH_DAMPING, 0.002)  # a label acts at once, or over several later labels


def scores(digits: Digits, job: tuple[Law, int]) -> Floats:
    """For each stretch, the share of rows with a label and the accuracy on the others."""
    law, seed = job
    learner, random = Learner(digits.network(seed), law, spacing=1.0), np.random.default_rng(seed)
    found = []
    for start in range(0, _STRETCHES * _STRETCH, _STRETCH):
        labelled = random.random(_STRETCH) < _SHARE
        unseen = random.integers(len(digits.test_X), size=_STRETCH)
        drawn = random.integers(len(digits.X), size=labelled.sum())
        X, truth = digits.test_X[unseen], digits.test_Y[unseen]
        Y = np.full_like(truth, np.nan)
        X[labelled], Y[labelled] = digits.X[drawn], digits.Y[drawn]
        outputs = learner.run(start + np.arange(float(_STRETCH)), X, Y)
        found.append([labelled.mean(), hits(outputs, truth)[~labelled].mean()])
    return np.array(found)


def section(digits: Digits, seeds: range, progress: Progress) -> Section:
    laws = streams.laws(_DAMPINGS)
    results = spread(
        partial(scores, digits), product(laws.values(), seeds), "rare labels", progress
    )
    shares, accuracy = np.moveaxis(np.reshape(results, (len(laws), len(seeds), -1, 2)), -1, 0)
    rows = [
        [name, share.mean(), runs.mean(), runs[:, -1].mean(), runs[:, -1].std()]
        for name, share, runs in zip(laws, shares, accuracy, strict=True)
    ]
    middles = (np.arange(_STRETCHES) + 0.5) * _STRETCH
    header = ["method", "share labelled", "accuracy", f"on the last {_STRETCH:,} rows"]
    return Section(
        f"A stream with {_SHARE:.0%} of rows labelled",
        [
            (
                f"The stream has {_STRETCHES * _STRETCH:,} rows of real digits in a simulated "
                f"order. A row is a training digit with its label with probability {_SHARE:g}, and "
                f"otherwise a test digit with none. Every method has η = {SGD_STEP:g}. The weights "
                "go on moving between labels, and each row is predicted as it comes. The authors' "
                "stream was of spoken vowels, and --vowels runs it from your copy of their file."
            ),
            streams.picture(
                _DAMPINGS, middles, accuracy, xlabel="rows", ylabel="accuracy on unlabelled rows"
            ),
            Listing(
                "stream",
                "Accuracy on the rows with no label.",
                [*header, "its deviation over seeds"],
                rows,
            ),
        ],
    )
