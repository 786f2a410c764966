"""The page's text, around the measured tables and figures."""

from collections.abc import Sequence

from leastaction.papers.xor import tables
from leastaction.papers.xor.claims import CLAIMS
from leastaction.papers.xor.experiment import POINTS_A_DISC, SPACING, TOLERANCE, Experiment
from leastaction.papers.xor.results import ENOUGH_RUNS, LIMIT, TableRow
from leastaction.report.page import Listing, Page, PagePart, Picture, Section
from leastaction.tables.place import counted

SAMPLED, LITERAL, STABILISED = "sampled step", "LSODA, literal", "LSODA, stabilised"

_INFERRED = Listing(
    "inferred-settings",
    "Settings that the paper leaves open.",
    ["Setting", "Value", "Evidence"],
    [
        ["radius of the trajectory", "√2/2", "the paper's R = 0.2 would never reach a corner"],
        ["targets, and the reported loss", "±1, mean (x − y)²", "saturated rows: 4 (1 − Acc)"],
        ["potential", "½ (x − y)²", "Table I collapses between η = 1 and η = 2"],
        ["network", "2-2-1, all tanh", "best fit to Table I among 2, 3 and 4 hidden neurons"],
        ["duration T", "2000", "best fit to Table I among 500, 1000, 2000, 5000 and 10000"],
    ],
)


def page(
    experiment: Experiment,
    baselines: Sequence[TableRow],
    methods: tables.Methods,
    figures: Sequence[Picture | str],
    drift: Section,
) -> Page:
    """`figures` are Figs. 1 to 9, in order, or why one is missing."""
    lead = (
        "The experiments of Betti, Gori, Marullo and Melacci (2020), computed anew. A network "
        "learns XOR from one input that circles through the corners of the unit square, and that "
        "is labelled only near them. Above each figure is what the paper says of it, in our words, "
        "and below it is what ours shows."
    )
    if experiment != Experiment():
        lead += (
            f" This run changes the experiment, so the paper's values are only a reference. It has "
            f"{experiment.network!r}, laws such as {experiment.law(1.0, 1.0, 1.0)!r}, the "
            f"potential {experiment.potential or 'of the paper'} and T = {experiment.until:g}."
        )
    sections = [
        _agreement(baselines, methods),
        _settings(),
        Section("The task", _beside_claims(figures, 1, 2, 3)),
        _first_table(baselines),
        _second_table(baselines, methods),
        drift,
        Section("The limit of backpropagation", _beside_claims(figures, 4, 5, 6)),
        Section("Decision regions", _beside_claims(figures, 7, 8)),
        Section("Inertia and damping", _beside_claims(figures, 9)),
    ]
    return Page("Constrained neural units on XOR", lead, sections)


def _beside_claims(figures: Sequence[Picture | str], *numbers: int) -> list[PagePart]:
    pairs = [(f"In the paper's Fig. {n}, {CLAIMS[n]}", figures[n - 1]) for n in numbers]
    return [block for pair in pairs for block in pair]


def _agreement(baselines: Sequence[TableRow], methods: tables.Methods) -> Section:
    rows = [*baselines, *methods[SAMPLED]]
    runs, worst = len(rows[0].runs), max(row.worst for row in rows)
    near = sum(row.worst <= LIMIT for row in rows)
    verdict = (
        f"Over {counted(runs, 'seed')}, {near} of the {len(rows)} rows of Table I and the sampled "
        f"Table II have Acc, Loss, Acc2 and Loss2 within {LIMIT} standard errors of the paper's. "
        f"The worst distance is {worst:.2f}."
    )
    method = (
        "The paper's means are of 10 runs, from starting weights that we do not have. A standard "
        "error is the larger of its deviation and ours, over √10. That leaves out the noise of our "
        f"own mean, so a line with fewer than {ENOUGH_RUNS} seeds is only a rough guide."
    )
    named = {"I": baselines} | {f"II, {name}": found for name, found in methods.items()}
    return Section("Agreement with the paper", [verdict, method, tables.agreement(named)])


def _settings() -> Section:
    text = (
        "We inferred the settings below, and used Table I to infer them. So agreement with Table I "
        "is a fit, and Table II is the independent check. We also chose the time spans of the "
        f"figures, and {POINTS_A_DISC} random points in each disc for Acc2 and Loss2."
    )
    return Section("Inferred settings", [text, _INFERRED])


def _first_table(baselines: Sequence[TableRow]) -> Section:
    text = (
        f"The baseline is stochastic gradient descent on rows Δt = {SPACING} apart. Acc and Loss "
        "are taken at the four corners, and Acc2 and Loss2 over the discs around them. A cell is "
        "a mean ± its deviation. Worst is the row's greatest distance, in standard errors."
    )
    return Section("Table I", [text, tables.first(baselines)])


def _second_table(baselines: Sequence[TableRow], methods: tables.Methods) -> Section:
    text = (
        f"LSODA runs at the paper's tolerance, {TOLERANCE:g}. The literal form is the paper's: it "
        "starts at rest and holds only the constraints' second derivative at zero, so their "
        "violation |g| drifts, as the next section shows. The stabilised form computes the neurons "
        "from the weights, and cannot drift. Nor can the sampled step, which learns from the "
        "baseline's rows."
    )
    cost = (
        "LSODA is much the slower, so it takes only the first fifth of the seeds, but at least the "
        "paper's 10 where there are that many."
    )
    blocks = [tables.second(methods), tables.against_baseline(baselines, methods[SAMPLED])]
    return Section("Table II", [text, cost, *blocks])
