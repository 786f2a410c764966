"""The measured tables, for reading on the page and for computing with as CSV."""

from collections.abc import Mapping, Sequence

from leastaction.papers.xor.published import MEASURES, TABLE_1, TABLE_2, Cell
from leastaction.papers.xor.results import LIMIT, TableRow
from leastaction.report.page import Listing
from leastaction.tables.place import counted

_SETTING = ("η", "m_x", "m_W", "ϑ")
_SETTING_COLUMNS = ("eta", "m_x", "m_W", "theta")
_VIOLATION = len(MEASURES)

Methods = Mapping[str, Sequence[TableRow]]  # the same table, by each method


def first(rows: Sequence[TableRow]) -> Listing:
    header = ["η", *(f"{name}{whose}" for name in MEASURES for whose in ("", ", paper")), "Worst"]
    lines = [[*row.setting, *_interleaved(row), _worst(row)] for row in rows]
    seeds = counted(len(rows[0].runs), "seed")
    caption = f"Table I. The baseline, by its learning rate, over {seeds}."
    return Listing("table-1", caption, header, lines)


def second(methods: Methods) -> Listing:
    header = [*_SETTING, "Source", "|g(T)|", *MEASURES, "Worst"]
    lines: list[list[object]] = []
    for i, paper in enumerate(TABLE_2):
        cells = map(_shown, [paper.violation, *paper.cells])
        lines.append([paper.rate, *paper.masses, "paper", *cells, None])
        for method, rows in methods.items():
            row = rows[i]
            ours = [_shown(row.cell(column)) for column in range(len(MEASURES))]
            lines.append([*[None] * 4, method, _violation(row), *ours, _worst(row)])
    seeds = "; ".join(f"{method}, {len(rows[0].runs)}" for method, rows in methods.items())
    return Listing("table-2", f"Table II. The second-order model. Seeds: {seeds}.", header, lines)


def against_baseline(baselines: Sequence[TableRow], rows: Sequence[TableRow]) -> Listing:
    """Table II's last two columns."""
    by_rate = dict(zip(TABLE_1, baselines, strict=True))
    header = [*_SETTING, "Acc", "Loss", "Baseline Acc", "Baseline Loss"]
    lines = [
        [*row.setting, *(_shown(r.cell(i)) for r in (row, by_rate[row.setting[0]]) for i in (0, 1))]
        for row in rows
    ]
    caption = "The sampled second-order model beside the baseline at the same η, on the same seeds."
    return Listing("table-2-baseline", caption, header, lines)


def agreement(tables: Methods) -> Listing:
    header = ["Table", "Seeds", "Means", f"Within {LIMIT}", "Worst", "Diverged runs"]
    lines = [
        [
            name,
            len(rows[0].runs),
            len(rows) * len(MEASURES),
            sum(abs(cell.distance) <= LIMIT for row in rows for cell in row.comparisons),
            round(max(row.worst for row in rows), 2),
            sum(len(row.runs) - len(row.finished) for row in rows),
        ]
        for name, rows in tables.items()
    ]
    return Listing(
        "agreement", "Distances from the paper's means, in standard errors.", header, lines
    )


def numbers(name: str, methods: Methods) -> Listing:
    """A line for each method and setting, in full precision."""
    lines = [
        _numbers(method, row, i) for method, rows in methods.items() for i, row in enumerate(rows)
    ]
    header = list({column: None for line in lines for column in line})
    return Listing(name, "", header, [[line.get(column) for column in header] for line in lines])


def _numbers(method: str, row: TableRow, position: int) -> dict[str, object]:
    line: dict[str, object] = dict(zip(_SETTING_COLUMNS, row.setting, strict=False))
    line |= {"method": method, "runs": len(row.runs), "finished": len(row.finished)}
    suffixes = ("", "_sd", "_paper", "_paper_sd", "_distance")
    for cell in row.comparisons:
        values = (cell.mean, cell.deviation, *cell.paper, cell.distance)
        line |= {cell.measure + end: value for end, value in zip(suffixes, values, strict=True)}
    if row.runs.shape[1] > _VIOLATION:
        violation = (*row.cell(_VIOLATION), *TABLE_2[position].violation)
        line |= {"g" + end: value for end, value in zip(suffixes, violation, strict=False)}
    return line


def _interleaved(row: TableRow) -> list[str]:
    pairs = [((cell.mean, cell.deviation), cell.paper) for cell in row.comparisons]
    return [_shown(cell) for pair in pairs for cell in pair]


def _shown(cell: Cell) -> str:
    return f"{cell[0]:.3f}±{cell[1]:.3f}"


def _violation(row: TableRow) -> str:
    if row.runs.shape[1] == _VIOLATION:
        return "exact"
    mean, _ = cell = row.cell(_VIOLATION)
    return _shown(cell) if mean >= 1e-3 else f"{mean:.1g}"


def _worst(row: TableRow) -> str:
    if diverged := len(row.runs) - len(row.finished):
        return f"{diverged} diverged"
    return f"{row.worst:.2f}" + (" ✗" if row.worst > LIMIT else "")
