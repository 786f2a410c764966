"""One HTML file of text, tables and pictures, which loads nothing from anywhere else."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real

import jinja2

from leastaction import __version__


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers, or None for nothing. `name` is its anchor and its file's stem."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __post_init__(self) -> None:
        if any(len(row) != len(self.header) for row in self.rows):
            raise ValueError(f"every row of table {self.name!r} needs {len(self.header)} cells")


@dataclass(frozen=True)
class Picture:
    """A finished figure, as made by `figures.picture`."""

    name: str
    caption: str
    png: bytes = field(repr=False)

    @property
    def uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode("ascii")


Block = str | Table | Picture  # a string is a paragraph of plain text


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    sections: Sequence[Section]

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("leastaction.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["shown"] = _shown
        environment.tests["table"] = lambda block: isinstance(block, Table)
        return environment.get_template("page.html").render(page=self, version=__version__)


def _shown(cell: object) -> str:
    if isinstance(cell, Real) and not isinstance(cell, Integral):
        return f"{float(cell):.4g}"
    return "" if cell is None else str(cell)
