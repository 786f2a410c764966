"""All that a model file of the present version holds. Every save and every load is checked by it.

Once a version is released its schema is fixed. A change then needs a new version, a migration
from the last one, and samples in the tests.

Times are on the model's clock. Whatever has one value a weight is in the order of
`Network.weights`: neuron by neuron, its arcs by ascending source and then its bias. So a file does
not depend on how a release stores its arrays.

Beside the names that are explained where they stand, a model has these:

- `law`: None for the default model. `spacing` and `buffer` are as they were given.
- `timeline`: whether times are dates and have a zone, and the `origin` that is subtracted from
  them, in nanoseconds since 1970 for dates.
- `source`: how a run read the table, its bookmark in the rows, the latest answers and scores as
  `health`, and a service's notes as `served`.
- `recipe`: the settings from which it is built, and the constants that give the state its meaning.
- `targets`, `target_names` and `classes`: the targets' number and names, or the classes in order of
  appearance.
- `state`: all that the stream has changed, or None before the first row.

These are the main parts of the state:

- `clock`: the last time, the number of rows, and the measured spacing.
- `features`: the inputs' lags, and what the check has learned of them.
- `agent`: each network's layers and weights, with their motion or covariance; the Green law's
  labels and relevances; the blends and intervals.
- `ledger`: the labels; and as `records`, the latest rows with their raw inputs, and the features of
  the few older ones that a correction needs.
- `marks`: copies of `clock` and `features` from before some of those rows, from which their
  features are worked out again.
- `blocks`: the older rows, as means over blocks of time.
- `snapshots`: up to two earlier copies of `agent`, from which a corrected label is learned again.

A fleet's `devices` pairs each name with a model. If they share one, `numbered` counts the numbers
that have been given out to them.
"""

from typing import Any

from leastaction.archive.shapes import Array, Either, Some, check

__all__ = ["MODEL_OR_FLEET", "Record", "check"]

Record = dict[str, Any]

FLOATS, MATRIX, INTS = Array("f", 1), Array("f", 2), Array("i", 1)

# What a model was made with.

NAMED = {"name": str, "settings": dict}  # a law or a potential, and its constructor's arguments
NETWORK = {
    "inputs": int,
    "outputs": int,
    "layers": [{"width": int, "sources": INTS, "activation": str}],
    "weights": FLOATS,  # the first ones
}
MEMBER = {  # of the default model; `mixture.recipe.Member` explains each
    "drift": float,
    "noise": float,
    "quick": (float, float),
    "slow": (float, float),
    "units": float,
    "memory": int,
    "follows": bool,
    "prior": float,
    "hidden_prior": float,
    "hidden_drift": float,
    "bias_drift": float,
    "bend": float,
    "reach": float,
    "margin": bool,
}
BELIEFS = {  # `laws.green.priors.Beliefs` explains each
    "medians": (float,) * 10,
    "favours": (float,) * 3,
    "falls": (float,) * 2,
    "deviations": (float,) * 4,
}
RECIPE = {
    "hidden": Either(None, [int]),
    "seed": int,
    "members": [MEMBER],
    "beliefs": Either(None, BELIEFS),  # None where the Green law takes no part
    "shared": bool,
    "constants": {
        "windows": int,  # an input's lags: its value, so many windows, and then exponential means
        "lag_memories": [float],
        "offsets": int,  # a member's first inputs, which are always 1
        "last_labels": int,  # its next inputs: so many labels, and then their leaky means
        "label_memories": [float],
        "error_bins": [float],  # of log(error / spread): the lowest edge, the width, the count
    },
}

_RANGES = [(object, (Either(None, float), Either(None, float)))]
KNOWLEDGE = {  # `models.arguments.knowledge` explains each; a list pairs a target with its value
    "bounds": _RANGES,
    "spec": _RANGES,
    "base": [(object, object)],
    "signs": [(object, [(object, int)])],
    "dropped": tuple,
    "derived": [(object, tuple)],
    "excluded": [(float, float, int)],
    "ramp": float,
    "ahead": float,
}

# What a run has noted in a model. An earlier release wrote fewer of these names.

_NAMES, _WHEN = Either(None, list), Either(None, float)
_TIME = Either(None, str, float)  # a date is text
BOOKMARK = Some(
    time=_TIME,
    stamp=str,
    ties=int,
    keys=tuple,
    position=int,
    files=tuple,
    clock=tuple,
    unfinished=Either(None, dict),
)
LAB = dict.fromkeys(["first", "second", "last", "since"], _TIME)  # a lab table's sample times
HEALTH = {
    "trace": {"targets": int, "classes": _NAMES, "table": MATRIX, "flags": list},
    "statuses": dict,
    "labels": [MATRIX],
    "row_came": _WHEN,
    "label_came": _WHEN,
}
_NOTES = Some(
    rows=int,
    reading=dict,  # `tables.reading.Reading` declares it, and a run checks it by that
    bookmark=BOOKMARK,
    lab=Either(None, LAB),
    health=Either(HEALTH, HEALTH | {"bias": [MATRIX]}),  # the second if the model has a base
    served=Some(model=str, entry=int, marks=list, retracted=list, tags=dict, clients=dict),
)
SOURCE = Either(None, _NOTES)


def _model(kind: str, **own: Any) -> Record:
    # The first eight are the stream's. Its states declare their own fields, by marking them `Kept`.
    state = {
        **dict.fromkeys(["clock", "features", "agent", "ledger"], dict),
        "ramp": Either(None, dict),
        "turns_seen": int,
        "exact_from": int,
        "awaited": float,
        "marks": [{"clock": dict, "features": dict, "inputs": int}],
        "blocks": MATRIX,
        # With no agent, the first had learned nothing, and the second is found by a replay.
        "snapshots": [{"rows": int, "turns": int, "agent": Either(None, dict)}],
        "outdated": bool,  # a migration has changed the rows, so they are to be learned again
    }
    return {
        "kind": kind,
        "law": Either(None, NAMED),
        "spacing": Either(None, float),
        "buffer": Either(None, int),
        "names": Either(None, tuple),  # of the inputs
        "timeline": Either(None, {"dated": bool, "origin": int, "zoned": Either(None, bool)}),
        "source": SOURCE,
        "state": Either(None, state),
        **own,
    }


_ESTIMATOR = {
    "recipe": RECIPE,
    "room": int,  # for devices that share it
    "knowledge": KNOWLEDGE,
    # A row's width, each input's column, and each head's usual number of units.
    "shape": Either(None, {"width": int, "columns": INTS, "units": [int]}),
}
MODEL = Either(
    _model("Learner", network=NETWORK, potential=[NAMED]),
    _model("Classifier", **_ESTIMATOR, classes=list),
    _model(
        "Regressor",
        **_ESTIMATOR,
        targets=Either(None, int),
        target_names=Either(None, tuple),
        flat=bool,  # whether a label is one number, and not an array of one
        misses=[float],  # by target, how far the inputs' moves take it from a forecast
    ),
)
FLEET = {"kind": "Fleet", "template": MODEL, "classes": list, "devices": [(object, MODEL)]}
# The template is the model that the devices share. Each has its name, its number and its `source`.
SHARING_FLEET = FLEET | {"numbered": int, "devices": [(object, int, SOURCE)]}
MODEL_OR_FLEET = Either(FLEET, SHARING_FLEET, *MODEL.shapes)
