"""A head's members that are fitted to the labels as they come: the Green law, a level, a line."""

import math

from leastaction.laws.green.labelled import KEPT, NEXT_EXTRA, VALUE, Label
from leastaction.laws.green.priors import NOISE
from leastaction.laws.green.process import Process
from leastaction.mixture.members.level import WINDOW, Level
from leastaction.mixture.members.line import Line
from leastaction.mixture.moments import DEVIATION, MEAN
from leastaction.mixture.reader import RowReader
from leastaction.mixture.recipe import Recipe
from leastaction.native.algebra import fill
from leastaction.native.compiler import kernel
from leastaction.native.state import Floats, Ints, Kept, State, inherit

# In a mixture, the networks serve labels that come on every row better and far more cheaply. So
# once the Green law has had so many labels, it takes one in so many of those, and keeps fewer.
_EAGER, _THINNED, _KEPT_DENSE = 128, 64, 200
_SOONER = 8  # it takes so many times more of those on far rows, or for a line that leads,
_UNTRIED = 0.1  # and all of those whose untried values leave this much of the variance in doubt
_FAINT = 50.0  # times the common noise
_DENSE = 1.4  # rows between labels
_EAGER_SHARED, _THINNED_SHARED = 2048, 16  # a fleet's labels lie close in time, but are not alike


class NoFits(State):
    """What a head has in their place if it has only networks, so that none of them is compiled."""

    size: int = 0

    def widen(self, recipe: Recipe, inputs: int) -> None:
        """Have more inputs."""

    def tell(self, roles: Ints) -> None:
        """Give the inputs these roles."""

    def make_room(self, labels: int) -> None:
        """Have room for so many more labels."""

    def let_go(self, start: float, end: float) -> None:
        """Have the Green law drop its labels from between two times."""

    def faint(self) -> int:
        """How many of the labels that the Green law holds are so far off that they hardly count."""
        return 0

    @kernel
    def is_cramped(self, labels: int) -> bool:
        """Whether so many more labels would need more room."""
        return False

    @kernel
    def known_part(self, lags: Floats, rest: Floats) -> float:
        """That of a row. If there is one, `rest` is given the moments of what it leaves."""
        return 0.0

    @kernel
    def knows(self) -> bool:
        """Whether there is a known part."""
        return False

    @kernel
    def has_base(self) -> bool:
        """Whether the labels that the Green law holds have had a base that is alive."""
        return False

    @kernel
    def base_move(self, lags: Floats) -> float:
        """How far a row's base is from the one value, if any, that those labels have had."""
        return 0.0

    @kernel
    def predict(self, out: Floats, lags: Floats, t: float, default: float, spacing: float) -> None:
        """Write each one's prediction of the rest, or the default if they have had no label."""

    @kernel
    def count(self) -> int:
        """How many labels the Green law holds."""
        return 0

    @kernel
    def posterior(self) -> float:
        """The Green law's deviation of a label on the row last predicted, or else 0."""
        return 0.0

    @kernel
    def doubt(self) -> float:
        """Its usual deviation of a label, given the others, or else 0."""
        return 0.0

    @kernel
    def learn(self, label: Label, reader: RowReader, spacing: float, linear: bool) -> bool:
        """Take in a label for the row last read, and keep the inputs' influences up to date.

        The target is `linear` if the line has much of the weight. True says that the earlier
        predictions came from a base that was far off.
        """
        return False

    @kernel
    def count_level(self, y: float) -> None:
        """Take a label into the level."""

    @kernel
    def drop(self, line: int, low: float, high: float) -> int:
        """Let go of the labels whose time or value is in a range, and count them."""
        return 0

    @kernel
    def forget_priors(self) -> None:
        """Have the Green law's priors at their medians again."""

    @kernel
    def blank(self, i: int, usual: tuple[float, float], refuted: bool) -> bool:
        """See `Labelled.blank`."""
        return refuted

    @kernel
    def move(self, by: float) -> None:
        """Add to every label so far."""

    @kernel
    def forget(self) -> None:
        """Have had no label."""


class Fits(NoFits):
    """The Green law's process. In a mixture, its neighbours, a level and a line answer too."""

    process: Process
    line: Line
    level: Level
    last_time: Kept[float] = -math.inf  # of the last label's row
    passed: Kept[int] = 0  # dense labels since the last that the process took
    eager: int
    thinned: int

    @classmethod
    def of(cls, recipe: Recipe, inputs: int, binary: bool) -> "Fits":
        """Fits that have seen no label."""
        assert recipe.beliefs is not None
        return cls(
            size=recipe.fits,
            process=Process.of(recipe.beliefs, inputs, binary),
            line=Line.of(inputs if recipe.fits > 1 and not binary else 0),
            level=Level.new(),
            eager=_EAGER_SHARED if recipe.shared else _EAGER,
            thinned=_THINNED_SHARED if recipe.shared else _THINNED,
        )

    def widen(self, recipe: Recipe, inputs: int) -> None:
        wide = Fits.of(recipe, inputs, self.process.binary)
        wide.process.inherit(self.process)
        self.process, self.line = wide.process, inherit(wide.line, self.line)

    def tell(self, roles: Ints) -> None:
        self.process.tell(roles)

    def make_room(self, labels: int) -> None:
        self.process.make_room(labels)

    def let_go(self, start: float, end: float) -> None:
        self.process.let_go(start, end)

    def faint(self) -> int:
        process = self.process
        noise = process.priors.medians[NOISE] * math.exp(process.priors.offsets[NOISE])
        return int((process.labels[NEXT_EXTRA, : process.count] > _FAINT * noise).sum())

    @kernel
    def is_cramped(self, labels: int) -> bool:
        return self.process.is_cramped(labels)

    @kernel
    def known_part(self, lags: Floats, rest: Floats) -> float:
        process, known = self.process, self.process.known
        if process.count and known.is_outdated():
            process.refit(process.spacing, KEPT)
            process.sum_time_terms()
            self.follow_refit(True)
        if not self.knows():
            return 0.0
        rest[MEAN], rest[DEVIATION] = known.mean, known.deviation
        return known.part(lags, 0, 1)

    @kernel
    def knows(self) -> bool:
        return self.process.known.acts and self.process.count > 0

    @kernel
    def has_base(self) -> bool:
        return self.process.known.has_base(self.process.lags, self.process.count)

    @kernel
    def base_move(self, lags: Floats) -> float:
        return self.process.known.base_move(lags, self.process.lags, self.process.count)

    @kernel
    def predict(self, out: Floats, lags: Floats, t: float, default: float, spacing: float) -> None:
        if not self.process.count:
            fill(out, default)
            return
        out[0] = self.process.predict(lags, t, spacing)
        if self.size > 1:
            out[1], out[2] = self.process.neighbours, self.level.predict(default)
            out[3] = self.line.predict(lags)

    @kernel
    def count(self) -> int:
        return self.process.count

    @kernel
    def posterior(self) -> float:
        return self.process.posterior if self.process.count else 0.0

    @kernel
    def doubt(self) -> float:
        return self.process.doubt * self.process.deviation

    @kernel
    def learn(self, label: Label, reader: RowReader, spacing: float, linear: bool) -> bool:
        keep, t = KEPT, label[0]
        if self.size > 1:
            dense = abs(t - self.last_time) < _DENSE * spacing
            self.last_time, self.passed = t, self.passed + 1
            wait = self.thinned // _SOONER if reader.far or linear else self.thinned
            wait = 1 if reader.untried > _UNTRIED else wait
            if dense and self.process.taken >= self.eager and self.passed < wait:
                return False
            if dense and self.passed >= _THINNED:
                keep = _KEPT_DENSE
            self.passed = 0
        if not self.process.learn(reader.lags, label, spacing, keep):
            return False
        self.process.follow(reader.watch.influences, reader.deviations)
        self.follow_refit(self.knows())
        return self.knows() and self.process.known.upset

    @kernel
    def follow_refit(self, changed: bool) -> None:
        """Fit the line, and if the known part has `changed`, the level, but for the last label."""
        self.line.fit(self.process)
        if changed:
            self.level.forget()
            for k in range(max(self.process.count - WINDOW, 0), self.process.count - 1):
                self.level.learn(self.process.labels[VALUE, k])

    @kernel
    def count_level(self, y: float) -> None:
        self.level.learn(y)

    @kernel
    def drop(self, line: int, low: float, high: float) -> int:
        dropped = self.process.drop_between(line, low, high)
        if dropped and self.process.count:
            self.process.solve()
            self.line.fit(self.process)
        return dropped

    @kernel
    def forget_priors(self) -> None:
        self.process.forget_priors()

    @kernel
    def blank(self, i: int, usual: tuple[float, float], refuted: bool) -> bool:
        return self.process.blank(i, usual, refuted)

    @kernel
    def move(self, by: float) -> None:
        self.process.move(by)
        self.level.move(by)
        self.line.level += by
        self.process.known.mean += by

    @kernel
    def forget(self) -> None:
        self.process.forget()
        self.level.forget()
