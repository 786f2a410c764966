"""A reconstruction of the experiments of Gori, Maggini and Rossi (2016)."""

from pathlib import Path

from leastaction.papers import output
from leastaction.papers.dissipation import (
    classification,
    responses,
    sparse,
    spoken,
    stability,
    tracking,
)
from leastaction.papers.dissipation.digits import bundled_digits, mnist_digits
from leastaction.papers.dissipation.vowels import read_vowels
from leastaction.papers.parallel import Progress, silent
from leastaction.report.page import Page

_RUNS = 3
_LEAD = (
    "Gori, Maggini and Rossi (2016) let each label kick weights that otherwise move freely and "
    "lose energy at a rate ϑ. This page is a reconstruction: we lack that paper's tables, so "
    "nothing here is compared with its numbers. Time is counted in rows, and the step η is how "
    "far one label finally moves the weights, for each unit of gradient. The fourth-order law's "
    "roots, −0.6ϑ, −0.65ϑ and −0.75ϑ beside 0, are the defaults of Alessandro Rossi's MATLAB code "
    "for the paper (alered87/NN-Training-as-Dynamical-Process on GitHub)."
)


def reproduce(
    out: Path,
    runs: int | None = None,
    progress: Progress = silent,
    mnist: Path | None = None,
    vowels: Path | None = None,
) -> Path:
    """Run everything with `runs` seeds, write the files, and return the path of the page.

    `mnist` replaces the small digits, and `vowels` replaces the stream that is drawn from them.
    """
    speech = None if vowels is None else read_vowels(vowels)
    digits = bundled_digits() if mnist is None else mnist_digits(mnist)
    output.prepare(out)
    seeds = range(runs or _RUNS)
    sections = [
        responses.section(progress),
        stability.section(progress),
        tracking.section(digits, seeds, progress),
        classification.section(digits, seeds, progress),
        spoken.section(speech, seeds, progress)
        if speech
        else sparse.section(digits, seeds, progress),
    ]
    page = Page("Learning as a dissipative process: a reconstruction", _LEAD, sections)
    return output.write(page, out)
