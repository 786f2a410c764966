"""Each device's grid, which goes on from where the last run left it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from leastaction.tables.long.grid import Grid, Held

LONGEST_BRIDGE = 10_000  # steps between two runs that get their rows, as they would in one run


class Holding:
    """One device's. `saved` is the `state` of the last run, in which a quiet tag has its value.

    If `learning`, the rows go on where they ended, and one that the model has had is not given
    again with only a part of its step.
    """

    def __init__(
        self, step: Any, labels: Collection[str], saved: Mapping[str, Any] | None, learning: bool
    ) -> None:
        self.grid, self._saved, self._learning = Grid(step, labels), saved, learning
        self._first: Any = None  # the time of this table's first reading
        self._partial: Any = None  # the time of such a row
        self.line, self.stamp = 0, ""  # of the latest reading, and the first of its time

    @property
    def state(self) -> Mapping[str, Any]:
        """Plain data."""
        grid = self.grid
        own = {"first": self._first, "latest": grid.latest, "due": grid.due}
        return self._saved or own | {"values": {x: str(y) for x, y in grid.values.items() if x}}

    def add(self, t: Any, tag: str, cell: str) -> list[Held]:
        if self._saved is None and self._first is not None:
            rows = self.grid.add(t, tag, cell)
        else:
            rows = [*self._resumed(t), *self.grid.add(t, tag, cell)]
        return self._whole(rows) if rows else rows

    def end(self) -> list[Held]:
        """The row at the time of the latest reading, if there is one."""
        return self._whole(self.grid.until(self.grid.latest))

    def _resumed(self, t: Any) -> Iterator[Held]:
        grid, saved, begun = self.grid, self._saved, self._first is not None
        if not begun:
            self._first = t
        if saved is None:
            return
        if not begun and t > saved["latest"]:
            grid.values, grid.latest, grid.due = (
                dict(saved["values"]),
                saved["latest"],
                saved["due"],
            )
            self._saved = None
            if grid.step and not (self._learning and t - grid.due <= LONGEST_BRIDGE * grid.step):
                yield from grid.until(grid.due) if self._learning else ()  # a label may wait for it
                grid.due = None
            return
        if not begun and grid.step and self._learning and t != saved["first"]:
            grid.add(t, "", "")
            self._partial = grid.due if grid.due < saved["due"] else None
        if t >= saved["latest"]:  # the table has gone over old ground, and has now caught up
            yield from grid.add(saved["latest"], "", "")
            grid.values, self._saved = {**saved["values"], **grid.values}, None

    def _whole(self, rows: list[Held]) -> list[Held]:
        return rows[1:] if rows and rows[0][0] == self._partial else rows
