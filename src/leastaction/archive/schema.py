"""All that a model file of the present version holds. Every save and every load is checked by it.

Once a version is released its schema is fixed. A change then needs a new version, a migration
from the last one, and samples in the tests.

Times are on the model's clock. Whatever has one value a weight is in the order of
`Network.weights`: neuron by neuron, its arcs by ascending source and then its bias.
"""

from typing import Any

from leastaction.archive.shapes import Array, Either, check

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
    "memories": [float],  # the time constants of each input's integrators, in rows
    "members": [MEMBER],
    "beliefs": Either(None, BELIEFS),  # None where the Green law takes no part
    "trust": [float],  # in the Green law, the level and perhaps the line, over a network
    "ridge": float,
    "guarded": bool,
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

# A network as it moves, under each law.

_MOVING = {
    "layers": [{"width": int, "sources": INTS}],
    "time": float,  # of the last row that it learned from
}
MOTION = Either(
    _MOVING | {"weights": FLOATS},  # Gradient
    _MOVING | {"derivatives": MATRIX},  # Dissipative; row k is divided by χ's fastest rate^k
    # Constrained. The last four have one value a neuron, and then one for the biases. The last
    # step's δ is `multipliers` over `scales` and `coasted`.
    _MOVING
    | {"weights": FLOATS, "velocity": FLOATS, "started": bool, "coasted": float}
    | {"neurons": FLOATS, "neuron_velocity": FLOATS, "multipliers": FLOATS, "scales": FLOATS},
    _MOVING  # Riccati. A block lists its weights, and has its lower triangle row by row.
    | {"weights": FLOATS, "covariance": [{"weights": INTS, "lower": FLOATS}]},
)

# What a model has learned. `statistics` have a row for each column: its count, mean, deviation,
# peak and streak of wild values, the count, mean and deviation of its latest close run, and its
# last value and share of repeats.

OPENING = {"values": MATRIX, "counts": INTS, "verdicts": INTS}  # `mixture.opening` explains it
GREEN = {
    # Logarithms less their medians: the ten scales', each lag's, and then for each input its own
    # and each of its lags'. The next two are Adam's moments of them.
    "priors": {"offsets": FLOATS, "momentum": FLOATS, "power": FLOATS, "steps": int},
    "labels": MATRIX,  # a column a label: its time, value, extra noise, next extra noise and weight
    "lags": MATRIX,  # a column a label, input by input; NaN before an input's first value
    **dict.fromkeys(["count", "fitted", "taken"], int),
    **dict.fromkeys(["spacing", "warp", "doubt"], float),
}
FITS = {
    "green": GREEN,
    "level": {"count": int, "latest": FLOATS, "ascending": FLOATS},
    "line": {"count": int, "means": FLOATS, "sizes": FLOATS, "products": MATRIX, "slopes": FLOATS}
    | dict.fromkeys(["mass", "unexplained", "lead"], float),
    "last_time": float,
    "passed": int,
}
HEAD = {
    "networks": Either(
        {}, {"members": [MOTION], "skew": {"lowest": float, "highest": float, "bend": float}}
    ),
    "fits": Either({}, FITS),
    "blends": [  # for ordinary rows, and for those straight after a label
        {
            "count": int,
            "losses": FLOATS,
            "products": MATRIX,
            "correction": FLOATS,
            "weights": FLOATS,
        }
    ],
    "history": {
        "count": int,
        "mean": float,
        "time": float,
        "latest": FLOATS,
        "updates": int,
        "seen": int,
    },
    "statistics": MATRIX,
    "interval": {
        "errors": int,
        "size": float,
        "usual_age": float,
        "growth": float,
        "evidence": float,
        "peak": float,
        "histogram": FLOATS,
        "mass": float,
    },
    "wild_labels": int,
    "watch": {"influences": FLOATS, "lowest": FLOATS, "highest": FLOATS, "longest_age": float},
    "opening": OPENING,
    "junk": int,
    "largest_weight": float,
    "offsets": {  # `mixture.offsets` explains each
        **dict.fromkeys(["guesses", "devices"], MATRIX),
        **dict.fromkeys(["squares", "logarithms", "weights"], FLOATS),
        **dict.fromkeys(["mass", "unit", "gap", "certainty", "offset_sum", "gain_sum"], float),
        **dict.fromkeys(["gaps", "filtered", "far"], int),
    },
}
BARE = {
    "network": MOTION,
    "largest": float,
    "coherence_trace": FLOATS,
    "coherence_time": float,
    "previous": FLOATS,  # under a Region, the last row's time and then its neurons
}
REGRESSION = {"heads": [HEAD]}
CLASSIFICATION = REGRESSION | {
    "ranked": INTS,  # the classes' numbers, in the order in which they were first learned
    "tally": INTS,
    "known": int,
    "last_time": float,
    "last_class": float,
    "calibration": {"sharpness": FLOATS, "evidence": FLOATS, "counts": FLOATS},
}
FEATURES = {
    "statistics": MATRIX,
    "traces": MATRIX,  # for each input, its last trusted value and then its integrators
    "periods": MATRIX,  # for each input, the usual rows between values, and those since the last
    "wild_inputs": int,
    "health": MATRIX,  # these five are explained in `mixture.inputs`
    "shelves": MATRIX,
    "halt": {"home": MATRIX, "rows": int, "calm": int}
    | dict.fromkeys(["patience", "first_row", "left_at"], float),
    "pulses": {"sizes": FLOATS, "counts": INTS, "since": int},
    "opening": OPENING,
    # A column an input, if the recipe has beliefs; `laws.green.lags.Lags` explains each.
    "lags": {"values": FLOATS, "ages": FLOATS, "means": MATRIX, "bins": MATRIX, "phases": FLOATS},
}

# What it has seen.

CLOCK = {
    "spacing": float,
    "last_time": float,
    "rows": int,
    "gap_count": int,
    "gaps": FLOATS,  # a ring of the latest positive ones
    "sorted_gaps": FLOATS,
    "devices": MATRIX,  # for each: its last row's time, that of its last running row, and its rows
}
ROWS = {  # those still held, by ascending number
    **dict.fromkeys(["number", "time", "gap", "spacing", "kind", "labelled", "needed"], FLOATS),
    **dict.fromkeys(["stopped", "device"], FLOATS),
    "features": MATRIX,  # input by input: the scaled ones, the three signs, and the lags
    # Head by head: its prediction, spread, age, news flag, kind of row and widening, its history's
    # latest labels, and each member's prediction.
    "notes": MATRIX,
    "ring": int,  # how many of the latest rows there is room for now
    "limit": int,
}
LABELS = {  # the ledger's entries, in order of arrival; `engine.ledger` explains each column
    **dict.fromkeys(["row", "row_time", "sampled", "known_at", "manner", "by_call"], FLOATS),
    **dict.fromkeys(["turn", "learned_at", "learned_spacing"], FLOATS),
    **dict.fromkeys(["device", "weight", "window", "mean"], FLOATS),
    "values": MATRIX,
    "means": MATRIX,  # the features of the composites
    **dict.fromkeys(["limit", "turns", "turns_seen", "learned", "missed"], int),
}


def _model(kind: str, features: Any, agent: Any, **own: Any) -> Record:
    state = {
        "clock": CLOCK,
        "features": features,
        "agent": agent,
        "rows": ROWS,
        "labels": LABELS,
        # A snapshot with no agent is of one that had learned nothing.
        "snapshots": [{"rows": int, "turns": int, "agent": Either(None, agent)}],
    }
    return {
        "kind": kind,
        "law": Either(None, NAMED),
        "spacing": Either(None, float),
        "buffer": Either(None, int),
        "names": Either(None, tuple),  # of the inputs
        "timeline": Either(None, {"dated": bool, "origin": int, "zoned": Either(None, bool)}),
        "source": Either(None, dict),  # what a run has noted of its table
        "state": Either(None, state),
        **own,
    }


_ESTIMATOR = {
    "recipe": RECIPE,
    "room": int,  # for devices that share it
    # A row's width, each input's column, and each head's usual number of units.
    "shape": Either(None, {"width": int, "columns": INTS, "units": [int]}),
}
MODEL = Either(
    _model("Learner", {}, BARE, network=NETWORK, potential=[NAMED]),
    _model("Classifier", FEATURES, CLASSIFICATION, **_ESTIMATOR, classes=list),
    _model(
        "Regressor",
        FEATURES,
        REGRESSION,
        **_ESTIMATOR,
        targets=Either(None, int),
        target_names=Either(None, tuple),
        flat=bool,  # whether a label is one number, and not an array of one
        bounds=Either(None, (Either(None, float), Either(None, float))),
    ),
)
FLEET = {"kind": "Fleet", "template": MODEL, "classes": list, "devices": [(object, MODEL)]}
# The template is the model that the devices share. Each has its name, its number and its `source`.
SHARING_FLEET = FLEET | {"numbered": int, "devices": [(object, int, Either(None, dict))]}
MODEL_OR_FLEET = Either(FLEET, SHARING_FLEET, *MODEL.shapes)
