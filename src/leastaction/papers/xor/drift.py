"""Why the literal form's constraints drift, and how far that is from the paper's |g(T)|."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from leastaction import signals
from leastaction.errors import DivergenceError
from leastaction.native.state import Floats
from leastaction.papers.parallel import Progress, spread
from leastaction.papers.xor.experiment import SPACING, TOLERANCE, Experiment
from leastaction.papers.xor.published import RUNS, TABLE_2
from leastaction.papers.xor.results import TableRow
from leastaction.report.figures import BLUE, GREEN, INK, RED, canvas, picture
from leastaction.report.page import Listing, Picture, Section
from leastaction.tables.place import counted

_ROW = TABLE_2[-1]  # its |g(T)| varies the least in the paper
_TIGHT = 1e-11
_MOST_SEEDS, _POINTS = 5, 101


class Trial(NamedTuple):
    """One way to integrate the literal form."""

    name: str
    until: float
    tolerance: float = TOLERANCE
    initial: str = "rest"
    restarts: bool = False


def first_speed() -> float:
    """‖ė(0)‖, which is |ġ(0)| when the neurons start at rest."""
    return float(np.linalg.norm(signals.xor().inputs(0.0)[1]))


def trials(until: float, slow: bool) -> list[Trial]:
    """Three that take our drift apart, and two slow guesses at the paper's."""
    listed = [
        Trial("as in Table II", until),
        Trial(f"tolerance {_TIGHT:g}", until, _TIGHT),
        Trial(f"tolerance {_TIGHT:g}, consistent start", until, _TIGHT, "consistent"),
    ]
    guesses = [
        Trial("a longer run", _needed_duration()),
        Trial("LSODA started anew every Δt", until, restarts=True),
    ]
    return listed + guesses if slow else listed


def violation(experiment: Experiment, job: tuple[Trial, int]) -> Floats:
    """|g| at even times from 0 to the trial's end, or NaN if the run diverges."""
    trial, seed = job
    try:
        path = experiment._solved(
            experiment.law(*_ROW.masses),
            seed,
            np.linspace(0, trial.until, _POINTS),
            tolerance=trial.tolerance,
            restarts=np.arange(0, trial.until, SPACING) if trial.restarts else (),
            stabilise=False,
            initial=trial.initial,
        )
    except DivergenceError:
        return np.full(_POINTS, np.nan)
    return np.asarray(np.linalg.norm(path.violation, axis=1))


def section(experiment: Experiment, literal: Sequence[TableRow], progress: Progress) -> Section:
    """`literal` is Table II in the literal form."""
    runs, until = len(literal[0].runs), experiment.until
    tried, seeds = trials(until, slow=runs >= RUNS), range(min(runs, _MOST_SEEDS))
    found = spread(partial(violation, experiment), product(tried, seeds), "Drift", progress)
    curves = np.reshape(found, (len(tried), len(seeds), -1))
    rows: list[list[object]] = [["the paper", None, *_ROW.violation]]
    rows += [
        [trial.name, round(trial.until), ends.mean(), ends.std()]
        for trial, ends in zip(tried, curves[..., -1], strict=True)
    ]
    ours = [row.cell(-1)[0] for row in literal]
    theirs = [row.violation[0] for row in TABLE_2]
    difference = (
        f"This is a difference from the paper. Its mean |g(T)| is {min(theirs):.3f} to "
        f"{max(theirs):.3f} over the six rows of Table II, and ours is {np.min(ours):.3f} to "
        f"{np.max(ours):.3f}. Both are the Euclidean norm over all neurons, the inputs included."
    )
    cause = (
        "The literal form holds g̈ at zero, so exact arithmetic would give g(T) = T ġ(0). The "
        f"neurons start at rest while the inputs already move at ‖ė(0)‖ = {first_speed():.3g}, "
        f"which makes |g(T)| = {first_speed() * until:.2g} for every setting and seed. The rest of "
        "our drift is the solver's error, and a tighter tolerance removes it."
    )
    guess = (
        "The paper's drift hardly varies with the setting or the seed, which points to the ramp. "
        f"The ramp's share would reach {_ROW.violation[0]:.3f} at T = {_needed_duration():.0f}. "
        "The paper does not give T, nor say whether LSODA was started anew at every Δt, which adds "
        f"to its error. With {RUNS} seeds or more the table tries both; compare its deviations "
        "with the paper's as well as its means."
    )
    caption = f"|g(T)| at {_ROW.masses}, over {counted(len(seeds), 'seed')}."
    table = Listing("drift", caption, ["Run", "T", "Mean", "Deviation"], rows)
    figure = _picture(until, literal, tried, curves)
    return Section("The drift of the constraints", [difference, cause, figure, guess, table])


def _needed_duration() -> float:
    return round(_ROW.violation[0] / first_speed(), -2)


def _picture(
    until: float, literal: Sequence[TableRow], tried: Sequence[Trial], curves: Floats
) -> Picture:
    figure, (ends, growth) = canvas(1, 2, height=3.9, sharey=True)
    numbers = np.arange(1, len(TABLE_2) + 1)
    theirs = np.array([row.violation for row in TABLE_2]).T
    ours = np.array([row.cell(-1) for row in literal]).T
    ends.errorbar(
        numbers - 0.1, theirs[0], theirs[1], fmt="s", color=RED, capsize=3, label="the paper"
    )
    ends.errorbar(numbers + 0.1, ours[0], ours[1], fmt="o", color=BLUE, capsize=3, label="ours")
    ends.axhline(first_speed() * until, color=INK, linestyle=":", label="‖ė(0)‖ t")
    ends.set(title="At the end of a run", xlabel="row of Table II", ylabel="|g|")
    t = np.linspace(0, until, _POINTS)
    for trial, runs, colour in zip(tried, curves, (BLUE, "#e69f00", GREEN), strict=False):
        growth.plot(t, runs.mean(axis=0), color=colour, linewidth=2.5, label=trial.name)
    growth.plot(t, first_speed() * t, ":", color=INK)
    growth.set(title=f"During a run of row {len(TABLE_2)}", xlabel="t")
    growth.legend(loc="upper left")
    figure.legend(*ends.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    caption = (
        "The drift, as means ± deviations on the left and as means on the right. At a tight "
        "tolerance it follows the dotted line of the ramp, and with a consistent start it vanishes."
    )
    return picture("drift", caption, figure)
