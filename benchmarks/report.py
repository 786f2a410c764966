"""Markdown tables, and targets that pass or fail."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Target:
    """A figure, most often a ratio to a peer in the same run, and the most and least it may be."""

    name: str
    ratio: float
    limit: float = math.inf
    strict: bool = False
    least: float = -math.inf

    @property
    def met(self) -> bool:
        below = self.ratio < self.limit if self.strict else self.ratio <= self.limit
        return below and self.ratio >= self.least

    @property
    def bounds(self) -> str:
        ends = {"≥": self.least, "<" if self.strict else "≤": self.limit}
        return ", ".join(f"{sign} {end:g}" for sign, end in ends.items() if math.isfinite(end))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.MARKDOWN, header_style=None)
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(width=10_000, highlight=False, markup=False)  # never wrap a cell
    with console.capture() as drawn:
        console.print(table)
    print(f"### {title}\n\n{drawn.get().strip()}\n", flush=True)


def print_frame(title: str, frame: "DataFrame") -> None:
    print_table(title, [frame.index.name, *frame.columns], frame.itertuples())


def print_targets(targets: Sequence[Target]) -> None:
    rows = [(t.name, t.ratio, t.bounds, "pass" if t.met else "FAIL") for t in targets]
    if rows:
        print_table("Targets", ["Figure", "Measured", "Target", "Result"], rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "–" if math.isnan(value) else f"{value:.4g}"
    return str(value)
