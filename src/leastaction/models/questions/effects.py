"""What each input does, found by stepping it in the whole model."""

from typing import NamedTuple

import numpy as np

from leastaction.engine.loop import Stream
from leastaction.laws.green.known import DROPPED, RISES
from leastaction.laws.green.labelled import TIME
from leastaction.laws.green.lags import LAGS, step_responses
from leastaction.laws.green.process import Process
from leastaction.laws.green.slopes import Slope, slopes
from leastaction.mixture.inputs.features import CheckedFeatures
from leastaction.mixture.inputs.signs import SIGNS
from leastaction.models.questions.asking import ask, spacing_of
from leastaction.native.state import Floats

_RECENT, _PLACES, _FEW = 100, 16, 4  # labelled rows: the latest, those stepped, and those followed
_STEP = 0.5  # of an input's deviation
_NINETY = 1.6448536269514722  # standard deviations that hold 90%
_DISPUTED = 2.0  # standard deviations
_SETTLED = 0.9  # the share of its gain at which a response has arrived
_ROWS = np.unique(np.append(0, np.round(2.0 ** np.arange(0, 17, 1 / 8))))


class Effect(NamedTuple):
    """How the target follows one input. Times are on the model's clock."""

    gain: float  # the lasting change of the target for a lasting change of 1
    low: float
    high: float
    delay: float
    dead_time: float
    lag: float
    share: float
    times: Floats  # since such a change
    response: Floats  # how far the target has followed by then
    sign: int = 0  # that the user has given it
    disputed: bool = False  # the labels say that the gain has the other sign

    def figures(self) -> dict[str, float]:
        """The plain numbers, by name."""
        return dict(zip(self._fields[: self._fields.index("times")], self, strict=False))  # type: ignore[arg-type]

    def scaled(self, factor: float) -> "Effect":
        """The effect on a multiple of the target."""
        low, high = sorted([factor * self.low, factor * self.high])
        gain, response = factor * self.gain, factor * self.response
        return self._replace(gain=gain, low=low, high=high, response=response)


NO_EFFECT = Effect(0.0, -np.inf, np.inf, 0.0, 0.0, 0.0, 0.0, np.zeros(1), np.zeros(1))


def effects(stream: Stream, head: int, process: Process, device: int) -> list[Effect] | None:
    """One for each input of a head, or None until its labels have differed."""
    if (found := slopes(process)) is None:
        return None
    trial = _Trial(stream, head, process, device)
    movements = np.array([trial.movement(i) for i in range(len(found))])
    shares = movements / (movements.sum() or 1.0)
    return [trial.effect(i, slope, float(shares[i])) for i, slope in enumerate(found)]


class _Trial:
    """Steps are taken from recent labelled rows, and from the last row once it has been held."""

    def __init__(self, stream: Stream, head: int, process: Process, device: int) -> None:
        assert isinstance(stream.features, CheckedFeatures)
        self.stream, self.features, self.head, self.device = stream, stream.features, head, device
        self.roles, self.binary = process.known.wanted, process.binary
        recent = np.argsort(process.labels[TIME, : process.count], kind="stable")[-_RECENT:]
        lags = process.lags[:, recent].T.reshape(recent.size, -1, LAGS)
        self.spreads = np.ma.masked_invalid(lags[..., 0]).std(axis=0).filled(0.0)
        self.spreads = np.where(self.spreads > 0, self.spreads, self.features.deviations)
        self.lags = lags[:: -max(recent.size // (2 * _PLACES), 1)]
        self.rows = self.features.of_lags(self.lags)
        self.plain = self.ask(self.rows)
        now = np.repeat(self.features.last_values(device)[None, :, None], LAGS, axis=2)
        self.held = self.features.of_lags(now)

    def ask(self, rows: Floats) -> Floats:
        return ask(self.stream, rows, self.device)[:, self.head]

    def moved(self, rows: Floats, i: int, by: Floats) -> Floats:
        """The predictions once something has been added to an input's lags on each row."""
        each = rows.reshape(len(rows), -1, SIGNS + 2 * LAGS).copy()
        each[:, i, SIGNS:] += np.tile(by, 2)
        return self.ask(each.reshape(rows.shape))

    def movement(self, i: int) -> float:
        """The variance, over the recent rows, of what holding an input at its mean would change."""
        own = np.ma.masked_invalid(self.lags[:, i])
        held = self.moved(self.rows, i, (own.mean(axis=0) - own).filled(0.0))
        return float(np.var(self.plain - held))

    def gains(self, rows: Floats, i: int, followed: Floats) -> Floats:
        """For a step up and one down, by row, and by how far the lags have followed it."""
        step, many = _STEP * self.spreads[i], np.repeat(rows, len(followed), axis=0)
        by, plain = np.tile(followed, (len(rows), 1)), np.repeat(self.ask(rows), len(followed))
        found = [(self.moved(many, i, way * by) - plain) / way for way in (step, -step)]
        return np.reshape(found, (2, len(rows), len(followed)))

    def effect(self, i: int, slope: Slope | None, share: float) -> Effect:
        if slope is None or not self.spreads[i] or self.roles[i] == DROPPED:
            return NO_EFFECT
        lasting = self.gains(self.rows[::2], i, np.ones((1, LAGS))).ravel()
        now, gain = self.gains(self.held, i, np.ones((1, LAGS))).ravel(), float(lasting.mean())
        by_lag = self.gains(self.rows[:: max(len(self.rows) // _FEW, 1)], i, np.eye(LAGS))
        by_lag = by_lag.mean(axis=(0, 1))
        by_lag += (gain - by_lag.sum()) * (np.abs(by_lag) / (np.abs(by_lag).sum() or 1.0))
        response = by_lag @ step_responses(_ROWS)
        sign = int(self.roles[i]) if abs(self.roles[i]) == RISES else 0
        # It spans what the labels leave open, and the gains in most states of the plant. A class's
        # probability is level in most states, so only its mean gain says anything.
        centres = [gain] if self.roles[i] else [gain, slope.mean]
        doubt = np.add.outer(centres, _NINETY * slope.deviation * np.array([-1, 1]))
        states = [] if self.binary else [*np.quantile(lasting, [0.05, 0.95]), *now]
        ends = [*doubt.flat, *states]
        low, high = float(min(ends)), float(max(ends))
        disputed = sign * (gain + slope.mean) < -_DISPUTED * slope.deviation
        low, high = max(low, 0.0) if sign > 0 else low, min(high, 0.0) if sign < 0 else high
        spacing = spacing_of(self.stream)
        delay, dead_time, lag = (spacing * rows for rows in _timing(response, gain))
        times = spacing * _ROWS
        return Effect(
            gain, low, high, delay, dead_time, lag, share, times, response, sign, bool(disputed)
        )


def _timing(response: Floats, gain: float) -> tuple[float, float, float]:
    """A response's mean time, and the dead time and first-order lag that it is like, in rows.

    It is taken up to twice the time at which it first arrives, as the longest lags are the least
    certain. The dead time and the lag pass through it at 28% and 63% of the way (Smith 1972).
    """
    arrived = _ROWS[np.argmax(response / gain >= _SETTLED)] if gain else 0
    rows = _ROWS[: min(int(np.searchsorted(_ROWS, 2 * arrived)), _ROWS.size - 1) + 1]
    done = np.clip(np.maximum.accumulate(response[: rows.size] / (gain or 1.0)), 0, None)
    if not (gain and done[-1]):
        return 0.0, 0.0, 0.0
    early, late = np.interp(-np.expm1([-1 / 3, -1]), done / done[-1], rows)
    lag = min(1.5 * (late - early), late)
    return float((1 - done[:-1] / done[-1]) @ np.diff(rows)), float(late - lag), float(lag)
