"""Markdown tables, and targets that pass or fail."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table


@dataclass(frozen=True)
class Target:
    """A ratio to a peer measured in the same run, and the most that it may be."""

    name: str
    ratio: float
    limit: float
    strict: bool = False

    @property
    def met(self) -> bool:
        return self.ratio < self.limit if self.strict else self.ratio <= self.limit


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.MARKDOWN, header_style=None)
    for row in rows:
        table.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(width=10_000, highlight=False).print(f"### {title}", table)  # never wrap a cell


def print_targets(targets: Sequence[Target]) -> None:
    rows = [
        (t.name, t.ratio, f"{'<' if t.strict else '≤'} {t.limit:g}", "pass" if t.met else "FAIL")
        for t in targets
    ]
    if rows:
        print_table("Targets", ["Ratio", "Measured", "Target", "Result"], rows)
