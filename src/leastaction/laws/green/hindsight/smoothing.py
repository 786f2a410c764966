"""Each row's best estimate: the fit to the labels around it, blended with the live answer."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from leastaction.codes import are_codes
from leastaction.laws.green.hindsight.fit import BlockPriors, Fit, Points
from leastaction.laws.green.hindsight.record import DeviceRecord, Shelf, Spans, chunks
from leastaction.native.state import Floats, Ints

BLOCK, MARGIN = 600, 150  # labels in one fit, and those at each end that only support the rest
_STEPS = 25, 5, 5, 5, 5, 5, 5, 5, 2  # of tuning, for each block in turn and then for all later ones
_SAMPLE = 2048  # rows, at least, from which the inputs' usual ranges are found
_WILD = 3.0  # times its usual range; an input further than that beyond it is missing
_WILD_LABEL = 5.0  # and a label is brought that near
_WINDOW_ROWS = 16  # that stand for a composite's window
_LEVEL, _NORMAL, _NORMAL_LABELS = 0.9, 1.645, 10  # a quantile, and its prior with its worth
_OPTIMISM = 1.2  # errors are 1 + this / √labels times those of labels that the priors were tuned on
_LEAST_LIVE, _LIVE_LABELS = 0.1, 3  # the live answer's weight, and the worth of a prior of 1
_CARRIED = 0.5  # the share of a live answer's miss of a label that is put down to the row
_UNUSUAL, _UNSEEN = 1.5, 0.7  # times the live intervals' usual width; the share of more that stays
_SETTLING = 3  # labels with no more than that width, after which a model is no longer young

_PLACE, _VALID, _WEIGHT, _WINDOW, _TARGETS = range(5)  # then each target's label and live answer


class DeviceRows(NamedTuple):
    """Some of a device's rows, in the order of time."""

    t: Floats
    X: Floats
    Y: Floats  # a column a target
    weight: Floats
    window: Floats  # NaN or 0 unless the label is a composite
    valid: Floats  # 0 if the row is stopped
    live: Floats  # by row and target: the prediction and its interval's ends, or NaN
    places: Floats  # by which the caller knows the rows


Device = Callable[[], Iterable[DeviceRows]]  # it gives its rows as often as it is called
Label = tuple[float, int, int]  # its row's time, device and number


def estimates(devices: Sequence[Device]) -> Iterator[tuple[int, Ints, Floats]]:
    """For devices that share one relation: a target, some rows' places, and their three numbers.

    Those are the estimate and the ends of its interval. Stopped rows are left out.
    """
    X, steps = _sample(devices)
    if not len(X):
        return
    spacing = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1.0
    low, high = np.transpose([_usual(x[~np.isnan(x)], 0.01) for x in X.T]).reshape(2, -1)
    record, shelf = DeviceRecord(X.shape[1]), None
    for device in devices:
        record.begin_device()
        for rows in device():
            scaled = (_readings(rows) - low) / np.where(high > low, high - low, 1.0) - 0.5
            scaled = np.where((np.abs(scaled) > 0.5 + _WILD) & (high > low), np.nan, scaled)
            record.add(rows.t, np.where(high > low, scaled, np.sign(scaled + 0.5)))
            usable = (rows.valid * rows.weight > 0)[:, None] & ~are_codes(rows.Y)
            targets = np.dstack([np.where(usable, rows.Y, np.nan), rows.live])
            own = rows.places, rows.valid, rows.weight, rows.window
            table = np.column_stack([*own, targets.reshape(len(targets), -1)])
            shelf = shelf or Shelf(table.shape[1])
            shelf.add(table)
    assert shelf is not None
    for target in range((shelf.width - _TARGETS) // 4):
        for places, values in _Target(record, shelf, target, spacing).estimates():
            yield target, places, values


def _readings(rows: DeviceRows) -> Floats:
    usable = (rows.valid > 0)[:, None] & np.isfinite(rows.X) & ~are_codes(rows.X)
    return np.where(usable, rows.X, np.nan)


def _sample(devices: Sequence[Device]) -> tuple[Floats, Floats]:
    """The inputs of rows from all over the record, and the times since the rows before them."""
    kept, rng, share = None, np.random.default_rng(0), 1.0
    for device in devices:
        last = np.nan
        for rows in device():
            lots, steps, last = rng.random(len(rows.t)), np.diff(rows.t, prepend=last), rows.t[-1]
            drawn = np.column_stack([lots, steps, _readings(rows)])[lots < share]
            kept = drawn if kept is None else np.vstack([kept, drawn])
            while len(kept) > 2 * _SAMPLE:
                share /= 2
                kept = kept[kept[:, 0] < share]
    return (np.zeros((0, 0)), np.zeros(0)) if kept is None else (kept[:, 2:], kept[:, 1])


def _usual(values: Floats, tail: float) -> tuple[float, float]:
    """Their range without its tails, or with them if nothing else varies."""
    if not values.size:
        return 0.0, 0.0
    low = np.quantile(values, tail, method="higher")
    high = np.quantile(values, 1 - tail, method="lower")
    return (float(low), float(high)) if high > low else (values.min(), values.max())


class _Target:
    """Its labels go by in blocks that overlap, and each block answers the rows in its middle."""

    def __init__(self, record: DeviceRecord, shelf: Shelf, target: int, spacing: float) -> None:
        self._record, self._shelf, self._spacing = record, shelf, spacing
        self._label = _TARGETS + 4 * target
        self._live = slice(self._label + 1, self._label + 4)

    def estimates(self) -> Iterator[tuple[Ints, Floats]]:
        record, steps = self._record, iter(_STEPS)
        labels = heapq.merge(*map(self._labels, range(len(record.runs))))
        block, start = list(islice(labels, BLOCK)), -np.inf
        self._gap = max(_usual_gap(block), self._spacing)
        self._spans = Spans(self._gap / self._spacing)
        priors = BlockPriors(record.inputs, self._spans.relevances)
        while start < np.inf:
            following = list(islice(labels, BLOCK - 2 * MARGIN))
            stop = block[-MARGIN][0] if following else np.inf
            solved = _Block(self._samples(block), priors, next(steps, _STEPS[-1]))
            for device in range(len(record.runs)):
                for rows in chunks(*record.find(device, [start, stop], "left")):
                    own = self._shelf[rows]
                    running = own[:, _VALID] > 0
                    points, own = self._points(device, rows[running]), own[running]
                    yield own[:, _PLACE].astype(int), solved.answer(points, own[:, self._live])
            block, start = (block + following)[-BLOCK:], stop

    def _labels(self, device: int) -> Iterator[Label]:
        run = self._record.runs[device]
        for chunk in chunks(run.start, run.stop):
            rows = chunk[np.isfinite(self._shelf[chunk, self._label])]
            yield from ((t, device, k) for t, k in zip(self._record.times(rows), rows, strict=True))

    def _points(self, device: int, rows: Ints) -> Points:
        lags = self._record.lags(device, rows, self._spans, self._spacing)
        return Points(lags, self._record.times(rows) / self._gap, np.full(len(rows), device))

    def _samples(self, block: Sequence[Label]) -> "_Samples | None":
        """A composite has the means of the lags, times and live answers over its window."""
        parts = []
        for device in sorted({label[1] for label in block}):
            rows = np.array([label[2] for label in block if label[1] == device])
            own, t = self._shelf[rows], self._record.times(rows)
            firsts = self._record.find(device, t - np.nan_to_num(own[:, _WINDOW]), "right")
            counts = np.maximum(rows + 1 - firsts, 1)
            lags = times = live = np.zeros(1)
            size = min(counts.max(), _WINDOW_ROWS)
            for share in (np.arange(size) + 0.5) / size:
                points = self._points(device, within := rows - (share * counts).astype(int))
                lags, times = lags + points.lags / size, times + points.times / size
                live = live + self._shelf[within, self._live] / size
            parts.append((lags, times, points.devices, own[:, self._label], own[:, _WEIGHT], live))
        columns = list(map(np.concatenate, zip(*parts, strict=True)))
        return _Samples(Points(*columns[:3]), *columns[3:]) if parts else None


def _usual_gap(block: Sequence[Label]) -> float:
    """The mean time between a device's labels, in which an outage counts for a few usual gaps."""
    t, devices = np.array(sorted(block, key=lambda label: label[1])).reshape(-1, 3).T[:2]
    gaps = np.diff(t)[(np.diff(devices) == 0) & (np.diff(t) > 0)]
    return float(np.minimum(gaps, 4 * np.median(gaps)).mean()) if gaps.size else 0.0


class _Samples(NamedTuple):
    points: Points
    y: Floats
    weights: Floats
    live: Floats


class _Block:
    """A fit, with the width of its intervals and the live answer's weight.

    Both come from the labels, each set against the fit to all the others.
    """

    def __init__(self, samples: _Samples | None, priors: BlockPriors, steps: int) -> None:
        self._fit, self._level = None, np.nan if samples is None else samples.y[0]
        if samples is None or not np.ptp(samples.y):
            return
        self._points, y, weights, live = samples
        low, high = _usual(y, 0.05)
        y = np.clip(y, low - _WILD_LABEL * (high - low), high + _WILD_LABEL * (high - low))
        self._fit = fit = Fit(self._points, y, weights / np.median(weights), priors)
        fit.tune(steps)

        optimism = 1 + _OPTIMISM / np.sqrt(y.size)
        sizes = np.abs(fit.targets - fit.left_out) / fit.doubts
        found = np.quantile(sizes, _LEVEL)
        self._reach = optimism * np.average([found, _NORMAL], weights=[y.size, _NORMAL_LABELS])
        self._surprises = sizes / self._reach

        widths = live[:, 2] - live[:, 1]
        trained = np.isfinite(widths)
        self._width = np.median(widths[trained]) if trained.any() else np.inf
        settled = np.sort(self._points.times[widths <= self._width])
        self._settled, self._range = settled[:_SETTLING].max(initial=-np.inf), high - low
        trust = trained * fit.doubts**2 / (fit.doubts**2 + fit.extra) * np.fmin(fit.weights, 1)
        left_out = self._answers(fit.left_out, fit.doubts)
        unknown = self._answers(fit.left_out, np.hypot(fit.doubts, fit.offset))
        # For a device that has labels, and for one that has none.
        self._widths = [np.quantile(x[:, 2] - x[:, 1], _LEVEL) for x in (left_out, unknown)]
        ours = optimism * (y - left_out[:, 0])
        theirs = np.where(trained, y - live[:, 0], 0.0)
        self._misses = trust * theirs
        apart = trust**2 * (ours - theirs)
        best = np.clip(apart @ ours / (apart @ (ours - theirs) or 1.0), _LEAST_LIVE, 1.0)
        self._weight = np.average([best, 1.0], weights=[y.size, _LIVE_LABELS])

    def answer(self, points: Points, live: Floats) -> Floats:
        """The estimates of one device's rows, and their intervals' ends."""
        widths = live[:, 2] - live[:, 1]
        trained = np.isfinite(widths)
        if self._fit is None or not len(live):
            alone = np.array([self._level, -np.inf, np.inf]) + 0 * self._level
            return np.where(trained[:, None], live, alone)
        means, doubts, cut = self._fit.predict(points)
        answers = self._answers(means, doubts)
        # Each counts for less where it is unusually wide, and the fit also on far rows.
        sure = np.divide(self._width, widths, out=1.0 * trained, where=widths > self._width)
        theirs = self._weight * sure**2
        ours = (1 - self._weight) / (1 + (cut / doubts) ** 2)
        usual = self._widths[points.devices[0] not in self._points.devices]
        ours *= (usual / np.maximum(answers[:, 2] - answers[:, 1], usual)) ** 4
        share = (theirs / (theirs + ours + 1e-300))[:, None]
        carried = np.where(trained[:, None], live + self._carried(points)[:, None], 0.0)
        blended: Floats = (1 - share) * answers + share * carried
        halves = np.abs(blended[:, 1:] - blended[:, :1]) * self._stretches(points)[:, None]
        halves = np.maximum(halves, _UNSEEN * self._blindness(points, widths)[:, None] / 2)
        blended[:, 1:] = blended[:, :1] + np.array([-1, 1]) * halves
        return blended

    def _stretches(self, points: Points) -> Floats:
        """A factor on the intervals where the fit misses most labels, which it took for slips."""
        own = self._in_order(points)
        if not own.size:
            return np.ones(points.times.size)
        misses = np.pad(self._surprises[own], 1)
        usual = np.median([misses[:-2], misses[1:-1], misses[2:]], axis=0)
        return np.asarray(np.interp(points.times, self._points.times[own], np.maximum(usual, 1)))

    def _blindness(self, points: Points, widths: Floats) -> Floats:
        """The width that the live intervals have beyond their usual one, as when an input fails.

        The fit has no better inputs for those rows. It has for those of a model that was young.
        """
        beyond = (points.times > self._settled) & np.isfinite(widths)
        beyond &= widths > _UNUSUAL * self._width
        usual = np.divide(_UNUSUAL * self._width, widths, out=np.ones(widths.size), where=beyond)
        extra = np.where(beyond, widths, 0.0) * np.sqrt(1 - usual**2)
        return np.asarray(np.minimum(extra, self._range))

    def _in_order(self, points: Points) -> Ints:
        """The labels of these points' device."""
        own = np.flatnonzero(self._points.devices == points.devices[0])
        return own[np.argsort(self._points.times[own], kind="stable")]

    def _answers(self, means: Floats, doubts: Floats) -> Floats:
        assert self._fit is not None
        unwarped, reach = self._fit.warp.unwarped, self._reach * doubts
        middle = 0.5 * (unwarped(means - doubts) + unwarped(means + doubts))
        lower, upper = unwarped(means - reach), unwarped(means + reach)
        return np.column_stack([middle, np.minimum(lower, middle), np.maximum(upper, middle)])

    def _carried(self, points: Points) -> Floats:
        """The live answer has had the label before. Its miss of the next enters by degrees."""
        own = self._in_order(points)
        times = np.concatenate([[-np.inf], self._points.times[own], [np.inf]])
        following = times.searchsorted(points.times)
        end, start = times[following], times[following - 1]
        between = np.isfinite(end - start)
        done = np.divide(points.times - start, end - start, out=0.0 * between, where=between)
        carried: Floats = _CARRIED * done * np.pad(self._misses[own], 1)[following]
        return carried
