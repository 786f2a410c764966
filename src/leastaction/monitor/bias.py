"""A base as a plant would use it: with a bias that is updated from the lab's results."""

from collections.abc import Sequence

import numpy as np

from leastaction.native.state import Floats

_USED = 7  # results, whose median miss is the bias, so that a slip does not move it
_KEPT = 200
_TIME, _KNOWN, _MISS = range(3)


class Bias:
    """`based` says which targets have a base. Times are as `moments` has them."""

    def __init__(self, based: Sequence[bool], saved: Sequence[Floats] = ()) -> None:
        self.based = list(based)
        # For each target, its latest labels less their base, in the order in which they came.
        self.misses = [np.reshape(own, (-1, 3)) for own in saved or [np.zeros(0)] * len(based)]

    def updated(
        self, times: Floats, known: Floats, Y: Floats, base: Floats, last: Floats
    ) -> Floats:
        """For some samples, the base with the bias that was known then. It takes their labels in.

        The `last` label stands in for a base that has no value. A target with none gets NaN.
        """
        found = np.full(Y.shape, np.nan)
        known = np.fmax(known, np.nextafter(times, np.inf))
        for k in np.flatnonzero(self.based).tolist():
            new = np.column_stack([times, known, Y[:, k] - base[:, k]])
            self.remove(times[~np.isnan(Y[:, k])], k)
            own = np.concatenate([self.misses[k], new[~np.isnan(new[:, _MISS])]])
            own = own[np.argsort(own[:, _KNOWN], kind="stable")]
            places = own[:, _KNOWN].searchsorted(times, "right")[:, None] + np.arange(_USED)
            latest = np.append(np.full(_USED, np.nan), own[:, _MISS])[places]
            latest[np.isnan(latest[:, -1])] = 0.0
            estimate = base[:, k] + np.nanmedian(latest, axis=1)
            found[:, k] = np.where(np.isnan(estimate), last[:, k], estimate)
            self.misses[k] = own[-_KEPT:]
        return found

    def remove(self, times: Floats, target: int) -> None:
        """The labels of these samples."""
        own = self.misses[target]
        self.misses[target] = own[~np.isin(own[:, _TIME], times)]
