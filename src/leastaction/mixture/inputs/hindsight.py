"""Features that are worked out afterwards, from those that the records hold."""

import numpy as np
from numpy.typing import NDArray

from leastaction.mixture import signs
from leastaction.mixture.recipe import Recipe
from leastaction.native.state import Floats


def mean_features(features: Floats, shares: Floats, recipe: Recipe) -> Floats:
    """The features of a composite, from those of its rows, which count by these shares.

    Among the signs, the value is the furthest from their mean, as the label covers that too.
    """
    known = ~np.isnan(features)
    totals = shares @ known
    sums = shares @ np.where(known, features, 0.0)
    mean: Floats = np.divide(sums, totals, np.full(sums.size, np.nan), where=totals > 0)
    places = np.arange(recipe.signs_at + signs.VALUE, mean.size, recipe.features_for(1))
    furthest = np.nan_to_num(np.abs(features[:, places] - mean[places])).argmax(axis=0)
    mean[places] = features[furthest, places]
    return mean


def mend_features(features: Floats, good: Floats, recipe: Recipe) -> NDArray[np.bool_]:
    """Take junk out of one input's features on its first rows, and say which rows had it.

    On the other rows, the input is taken to have been steady at the row's value.
    """
    at = recipe.signs_at
    values = features[:, at + signs.VALUE].copy()
    junk: NDArray[np.bool_] = (values < good.min()) | (values > good.max())
    values[junk] = np.nan
    features[:, :at] = ((values - good.mean()) / (good.std() or 1.0))[:, None]
    features[:, at + signs.VALUE], features[:, at + signs.SIGNS :] = values, values[:, None]
    return junk
