"""Settings in order of their error, as a table and as a picture."""

from typing import NamedTuple

from leastaction.monitor.words import metric, titles
from leastaction.report.figures import BLUE, GREEN, GREY, INK, RED, canvas, picture

_MOST = 40  # settings in the picture


class Standing(NamedTuple):
    options: str
    error: float | None  # the mean over the seeds, unless one of them failed
    errors: list[float]
    failure: str | None


class Ranking(NamedTuple):
    target: str
    metric: str
    scored: int
    entries: list[Standing]
    baselines: dict[str, float]

    def lines(self) -> list[str]:
        """The table, with the baselines in their places."""
        ranked = [entry for entry in self.entries if entry.error is not None]
        rows = [
            (entry.error or 0, str(rank), self._range(entry.errors), entry.options)
            for rank, entry in enumerate(ranked, 1)
        ]
        rows += [(error, "", "", f"({name})") for name, error in self._baselines.items()]
        rows.sort(key=lambda row: row[0])
        ranges = any(row[2] for row in rows)
        cells = [("rank", self._unit, "over the seeds" * ranges, "options")]
        cells += [(rank, self._shown(error), span, text) for error, rank, span, text in rows]
        cells += [("", "failed", "", entry.options) for entry in self.entries[len(ranked) :]]
        a, b, c = (max(len(row[i]) for row in cells) for i in range(3))
        table = [f"{w:>{a}}  {x:>{b}}  {y:<{c + 2 * ranges}}{z}" for w, x, y, z in cells]
        failures = [f"{x.options}: {x.failure}" for x in self.entries[len(ranked) :]]
        return [self._title, "", *table, *([""] if failures else []), *failures]

    def png(self) -> bytes:
        entries = self.entries[:_MOST]
        figure, (axes,) = canvas(height=1.5 + 0.28 * len(entries))
        errors = [error for entry in entries for error in entry.errors]
        errors += self.baselines.values()
        if 0 < 20 * min(errors) < max(errors):
            axes.set_xscale("log")
        for row, entry in enumerate(entries):
            if entry.error is None:
                place = axes.get_yaxis_transform()
                axes.text(0.01, row, "failed", color=GREY, size=9, va="center", transform=place)
                continue
            if len(entry.errors) > 1:
                seeds = [row] * len(entry.errors)
                axes.plot(entry.errors, seeds, "|-", color=INK, lw=0.7, label="_" * row + "seeds")
            axes.plot(entry.error, row, "o", color=BLUE)
        for (name, error), colour in zip(self._baselines.items(), (RED, GREEN), strict=True):
            axes.axvline(error, color=colour, linestyle="--", linewidth=1.2, label=name)
        axes.set_yticks(range(len(entries)), [entry.options for entry in entries])
        more = f"; the best {_MOST} of {len(self.entries):,}" * (len(self.entries) > _MOST)
        axes.set(ylim=(len(entries) - 0.5, -0.5), xlabel=f"{self._unit}, lower is better{more}")
        # Matplotlib would quote a control character in a warning, on the terminal.
        title = "".join(x if x.isprintable() else " " for x in self._title)
        figure.suptitle(title, fontsize=10.5)
        figure.legend(loc="outside lower right", ncols=3)
        return picture("sweep", self._title, figure).png

    @property
    def _unit(self) -> str:
        return metric(self.metric != "rmse")

    @property
    def _title(self) -> str:
        labels = f"{self.scored:,} labels, each predicted before it was seen"
        return f"{self.target}: {self._unit} over {labels}"

    @property
    def _baselines(self) -> dict[str, float]:
        named = titles(self.metric != "rmse")
        return {named[name]: error for name, error in self.baselines.items()}

    def _shown(self, error: float) -> str:
        return format(error, "#.4g" if self.metric == "rmse" else ".2%").removesuffix(".")

    def _range(self, errors: list[float]) -> str:
        return f"{self._shown(min(errors))} to {self._shown(max(errors))}" * (len(errors) > 1)
