"""What the heads of format 2 had learned, as those of format 3."""

import math

import numpy as np

from leastaction.archive.earlier.inputs2 import Array, Inputs, moments
from leastaction.archive.schema import Record

_MEMBERS_AT, _KIND = 11, 4  # in a head's notes
_DISCOUNT, _MOST_TERMS = 0.985, 128
_NEW_NOTES = 6  # the place of two: the labels by then, which is not known, and what was added


def agent(old: Record, model: Record, inputs: Inputs) -> Record:
    """The agent of a `Regressor` or a `Classifier`."""
    spares = {"spares": None} if model["kind"] == "Regressor" else {}
    return old | spares | {"heads": [_head(head, model, inputs) for head in old["heads"]]}


def motion(old: Record) -> Record:
    """A network as it moves."""
    if "multipliers" not in old:
        return old
    names = {"multipliers": "u", "scales": "R", "coasted": "phi"}
    own = {name: value for name, value in old.items() if name not in names}
    return own | {"implicit": {new: old[name] for name, new in names.items()}}


def notes(old: Array, model: Record) -> Array:
    """The heads' notes of rows. A new member is taken to have said what an old one did."""
    heads = model["state"]["agent"]["heads"]
    each = old.reshape(len(old), len(heads), old.shape[1] // len(heads))
    members = _members(heads[0], model)[0]
    new = np.concatenate([each[..., :_MEMBERS_AT], each[..., _MEMBERS_AT + members]], axis=2)
    new[..., _KIND] = 0.0  # now the posterior deviation, of which there is none
    new = np.insert(new, [_NEW_NOTES] * 2, [np.nan, 0.0], axis=2)
    return new.reshape(len(old), len(heads) * new.shape[2])


def _members(head: Record, model: Record) -> tuple[Array, Array]:
    """For each member of format 3, the old one that it takes after, and whether it is new."""
    count = head["blends"][0]["weights"].size
    if model["law"]:
        return np.arange(count), np.zeros(count, bool)
    if not head["fits"]:
        return np.r_[:count, 0, 0, 0, 0], np.arange(count + 4) >= count
    return np.r_[: count - 2, count - 2, count - 2, count - 1], np.arange(count + 1) == count - 2


def _head(old: Record, model: Record, inputs: Inputs) -> Record:
    same = {name: old[name] for name in ("history", "offsets", "largest_weight")}
    interval = {k: v for k, v in old["interval"].items() if k not in ("peak", "histogram")}
    interval["usual"], interval["posterior"] = interval.pop("usual_age"), None
    interval["caution"] = None
    interval["histograms"] = np.tile(old["interval"]["histogram"] / 2, (2, 1))
    new: Record = same | {
        "shaken": None,
        "rests": old["history"],
        "target": moments(old["statistics"], old["opening"])[0],
        "wild": old["wild_labels"],
        "reader": {"eras": None, "trials": None, "watch": _watch(old, inputs)},
        "blends": [_blend(each, old, model) for each in old["blends"]],
        "interval": interval,
        "surprise": None,
    }
    if networks := old["networks"]:
        skew = {name: networks["skew"][name] for name in ("lowest", "highest")}
        new["networks"] = {"skew": skew | {"s": networks["skew"]["bend"]}, "forces": None}
        new["networks"]["members"] = list(map(motion, networks["members"]))
    if old["fits"] or not model["law"]:
        new["fits"] = _fits(old["fits"], inputs.count) if old["fits"] else None
    return new


def _watch(head: Record, inputs: Inputs) -> Record:
    """Where the labels' range was not kept, it is taken to be that of the usual values."""
    old, labels = head["watch"], head["history"]["count"]
    means, deviations = inputs.statistics[:, 1], inputs.statistics[:, 2]
    known = old["lowest"] <= old["highest"]
    low = np.where(known, old["lowest"], means - 2.5 * deviations)
    high = np.where(known, old["highest"], means + 2.5 * deviations)
    tested = [low - deviations, high + deviations, np.full(low.size, labels), np.zeros(low.size)]
    covers = np.column_stack([*tested, low, low, low, high, high, high, np.zeros((low.size, 5))])
    return {"influences": old["influences"], "covers": covers, "longest_age": old["longest_age"]}


def _blend(old: Record, head: Record, model: Record) -> Record:
    members, new = _members(head, model)
    losses = np.where(new, 2 * old["losses"].max(), old["losses"][members])
    weights, correction = (np.where(new, 0.0, old[k][members]) for k in ("weights", "correction"))
    products = old["products"][np.ix_(members, members)]
    products = products + np.diag(new * products.diagonal().max())
    line = head["fits"].get("line")
    if line and line["unexplained"] < 0.01 and line["lead"] > 0.35:  # it overruled the blend
        losses[-1] = losses.min() * math.exp(-line["lead"])
        weights, correction, products = np.eye(members.size)[-1], 0 * correction, 0 * products
    recent = np.sqrt(losses * max(1 - _DISCOUNT, 1 / max(old["count"], 1)))
    own = {"losses": losses, "recent": recent, "products": products, "correction": correction}
    return own | {"count": old["count"], "weights": weights}


def _fits(old: Record, inputs: int) -> Record:
    green = dict(old["green"])
    green["warp"], green["fitted_doubt"] = {"bend": _bend(green)}, green["doubt"]
    green["labels"], green["known"] = green["labels"][[0, 1, 2, 3, 4, 1]], None
    same = {name: old[name] for name in ("level", "last_time", "passed")}
    return same | {"process": green, "line": _line(old["line"], inputs)}


def _bend(green: Record) -> float:
    """The warp was log(1 + s y). Its bend is how far that falls at the second lowest label."""
    values, s = green["labels"][1, : green["fitted"]], green["warp"]
    if not s or np.unique(values).size < 3:
        return 0.0
    standards = (values - values.mean()) / np.abs(values - values.mean()).max()
    edge = np.unique(s * standards / standards.std())[1]
    return math.copysign(-math.log(max(1 + min(edge, 0.0), 0.1)), s)


def _line(old: Record, inputs: int) -> Record:
    """A line of more inputs than it had terms for is level until it is next fitted."""
    ridge = min(max(old["unexplained"] * inputs, 1e-11), 1e4)
    new = {"ridge": ridge, "level": float(np.nan_to_num(old["means"][0]))}
    if old["slopes"].size != inputs or inputs > _MOST_TERMS:
        return new | {"slopes": None, "frames": None}
    units = np.divide(1.0, old["sizes"][1:], out=np.zeros(inputs), where=old["sizes"][1:] > 0)
    ends = np.tile([-1e100, 1e100], (inputs, 1))
    frames = np.column_stack([np.nan_to_num(old["means"][1:]), units, ends])
    return new | {"slopes": old["slopes"] * old["sizes"][0], "frames": frames}
