"""One HTML file of text, tables and pictures, which loads nothing from anywhere else."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import NamedTuple

import jinja2

from leastaction import __version__
from leastaction.monitor.verdicts import Verdict

_PAPER = 86  # digits that fit across a printed page


class Bar(NamedTuple):
    """A cell with a bar behind its text, which fills a share of it."""

    text: str
    share: float


class Strip(NamedTuple):
    """A cell of shades from left to right, each between 0 and 1."""

    shades: Iterable[float]


@dataclass(frozen=True)
class Listing:
    """Cells are text, numbers, a `Bar`, a `Strip` or None. `name` is its anchor and file's stem."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __post_init__(self) -> None:
        if any(len(row) != len(self.header) for row in self.rows):
            raise ValueError(f"every row of table {self.name!r} needs {len(self.header)} cells")

    @property
    def is_wide(self) -> bool:
        """Whether its columns would run off the paper, so that each row is printed as a block."""
        columns = zip(self.header, *self.rows, strict=True)
        return sum(max(map(_least_width, own)) + 1.5 for own in columns) > _PAPER


@dataclass(frozen=True)
class Picture:
    """A finished figure, as made by `figures.picture`."""

    name: str
    caption: str
    png: bytes = field(repr=False)

    @property
    def uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode("ascii")


PagePart = str | Listing | Picture  # a string is a paragraph of plain text


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[PagePart]


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    sections: Sequence[Section]
    verdicts: Sequence[Verdict] = ()

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("leastaction.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["shown"] = _shown
        for kind in Listing, Bar, Strip:
            environment.tests[kind.__name__] = lambda part, kind=kind: isinstance(part, kind)
        return environment.get_template("page.html").render(page=self, version=__version__)


def _least_width(cell: object) -> int:
    """In characters, if its lines are broken between words."""
    if isinstance(cell, Bar | Strip):
        return 11 if isinstance(cell, Strip) else max(len(cell.text), 7)
    return max(map(len, _shown(cell).split()), default=0)


def _shown(cell: object) -> str:
    if isinstance(cell, Real) and not isinstance(cell, Integral):
        return f"{float(cell):.4g}"
    return "" if cell is None else str(cell)
