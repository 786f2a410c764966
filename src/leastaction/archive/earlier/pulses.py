"""In format 2, a column with recurring spikes had a second input for them. This joins the two."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction.archive.schema import Record

_LAGS, _SCALES, _LEADING = 23, 10, 7
_BY_NEURON = "neurons", "neuron_velocity", "multipliers", "scales"


def joined(old: Record) -> Record:
    """A format 2 model in which each column is one input. Parts of the old record are changed."""
    columns = old["shape"]["columns"].tolist()
    for pulse in reversed(range(len(columns))):
        if (base := columns.index(columns[pulse])) != pulse:
            _join(old, base, pulse, len(columns))
            del columns[pulse]
    return old | {"shape": old["shape"] | {"columns": np.array(columns, int)}}


def _join(old: Record, base: int, pulse: int, inputs: int) -> None:
    state, seen = old["state"], 1 + len(old["recipe"]["memories"])
    features = state["features"]
    for name in "statistics", "traces", "periods", "health":
        features[name] = np.delete(features[name], pulse, axis=0)
    features["halt"]["home"] = np.delete(features["halt"]["home"], pulse, axis=0)
    features["opening"] = {k: np.delete(v, pulse, axis=0) for k, v in features["opening"].items()}
    phases, rest = np.split(features["shelves"], [15], axis=1)
    features["shelves"] = np.hstack([phases, _summed(rest, inputs, base, pulse, None)])
    for name in ("values", "ages", "means", "bins") if old["recipe"]["beliefs"] else ():
        features["lags"][name] = np.delete(features["lags"][name], pulse, axis=-1)
    for table, name in (state["rows"], "features"), (state["labels"], "means"):
        table[name] = _summed(table[name], inputs, base, pulse, slice(seen, None))
    first = (0 if old["law"] else _LEADING) + pulse * seen
    for agent in state["agent"], *(each["agent"] for each in state["snapshots"] if each["agent"]):
        for head in agent["heads"]:
            _join_head(head, inputs, base, pulse)
            for motion in head["networks"].get("members", ()):
                _remove_neurons(motion, np.arange(first, first + seen))


def _summed(table: Any, inputs: int, base: int, pulse: int, part: slice | None) -> NDArray[Any]:
    """Rows that have some numbers for each input, with a part of the pulses' added to the base."""
    each = table.reshape(len(table), inputs, table.shape[1] // inputs).copy()
    if part is not None:
        each[:, base, part] += np.nan_to_num(each[:, pulse, part])
    rest: NDArray[Any] = np.delete(each, pulse, axis=1)
    return rest.reshape(len(table), (inputs - 1) * each.shape[2])


def _join_head(head: Record, inputs: int, base: int, pulse: int) -> None:
    watch = head["watch"]
    stronger = max(base, pulse, key=lambda i: watch["influences"][i])
    watch["influences"][base] = watch["influences"][stronger]
    watch["lowest"][base] += min(watch["lowest"][pulse], 0.0)
    watch["highest"][base] += max(watch["highest"][pulse], 0.0)
    for name in "influences", "lowest", "highest":
        watch[name] = np.delete(watch[name], pulse)
    if not head["fits"]:
        return
    green, line = head["fits"]["green"], head["fits"]["line"]
    green["lags"] = _summed(green["lags"].T, inputs, base, pulse, slice(None)).T
    for name in "offsets", "momentum", "power":
        common, own = np.split(green["priors"][name], [_SCALES + _LAGS])
        own = own.reshape(inputs, 1 + _LAGS)
        own[base] = own[stronger]
        green["priors"][name] = np.append(common, np.delete(own, pulse, axis=0))
    if pulse < line["slopes"].size:
        line["slopes"][base], line["sizes"][1 + base] = (
            line["slopes"][stronger],
            line["sizes"][1 + stronger],
        )
        line["means"][1 + base] += line["means"][1 + pulse]
        line["slopes"] = np.delete(line["slopes"], pulse)
        line["means"], line["sizes"] = (np.delete(line[k], 1 + pulse) for k in ("means", "sizes"))


def _remove_neurons(motion: Record, neurons: NDArray[Any]) -> None:
    """Take some input neurons, which follow one another, out of a network with their arcs."""
    parts = []
    for layer in motion["layers"]:
        stays = ~np.isin(layer["sources"], neurons)
        parts.append(np.tile(np.append(stays, True), layer["width"]))
        sources = layer["sources"][stays]
        layer["sources"] = sources - neurons.size * (sources > neurons[-1])
    stays = np.concatenate(parts)
    for name in {"weights", "velocity", "derivatives"} & motion.keys():
        motion[name] = motion[name][..., stays]
    for name in motion.keys() & set(_BY_NEURON):
        motion[name] = np.delete(motion[name], neurons)
    if "covariance" in motion:
        motion["covariance"] = _covariance(motion["covariance"], stays)


def _covariance(blocks: list[Record], stays: NDArray[np.bool_]) -> list[Record]:
    """The blocks are kept as large as they were, so they are cut afresh, from the last weight."""
    order = np.concatenate([block["weights"] for block in blocks])
    whole, at = np.zeros((order.size, order.size)), 0
    for block in blocks:
        rows, columns = np.tril_indices(block["weights"].size)
        whole[at + rows, at + columns] = block["lower"]
        at += block["weights"].size
    whole, order = whole[np.ix_(stays[order], stays[order])], order[stays[order]]
    size, places = max(block["weights"].size for block in blocks), np.cumsum(stays) - 1
    parts = [slice(max(stop - size, 0), stop) for stop in range(order.size, 0, -size)]
    return [
        {"weights": places[order[k]], "lower": whole[k, k][np.tril_indices(k.stop - k.start)]}
        for k in reversed(parts)
    ]
