"""Whether the equations fix the motion, and a start that meets the constraints."""

import numpy as np
import sympy

from leastaction.continuous.symbolic.derivation import Derivation
from leastaction.continuous.symbolic.evaluation import Evaluation, Moment, movers
from leastaction.continuous.symbolic.jets import HIGHEST
from leastaction.errors import InputError
from leastaction.native.state import Floats

_SINGULAR = 1e-13  # the least singular value of a balanced matrix, relative to its largest
_NEWTON_STEPS = 30  # too few for a double root, on which Newton's method only halves the error
_UNSOLVABLE = "the action cannot be solved for its highest derivative"


def weight_orders(d: Derivation) -> list[int]:
    """Each weight's highest derivative in the equations, counting those that a neuron's imply."""
    orders = dict.fromkeys(d.weights, 0)
    for equation in d.motion:
        for jet, k in reversed(d.jets.within(equation)):
            lower = [w for w in movers(d, jet) if orders[w] < k]
            if lower and sympy.expand(equation.diff(jet[k])) != 0:
                orders |= dict.fromkeys(lower, k)
    if still := [w.name for w, order in orders.items() if not order]:
        raise InputError(
            f"{_UNSOLVABLE}: the equations hold no derivative of {', '.join(still)}; "
            "give every weight a kinetic energy"
        )
    return list(orders.values())


def check_anywhere(evaluation: Evaluation) -> None:
    """Refuse equations that are singular at every one of a few random points."""
    d, random = evaluation.derivation, np.random.default_rng(0)
    shapes = (
        (HIGHEST + 1, len(d.inputs)),
        len(d.labels),
        len(d.parameters),
        evaluation.is_state.shape,
    )
    faults = []
    for _ in range(3):
        inputs, labels, parameters, weights = (random.uniform(0.2, 0.8, shape) for shape in shapes)
        moment = Moment(random.uniform(0.2, 0.8), inputs, labels, parameters, 1.0)
        with np.errstate(all="ignore"):
            faults.append(fault(evaluation, moment, weights))
    if all(faults):
        raise InputError(faults[0])


def fault(evaluation: Evaluation, moment: Moment, weights: Floats) -> str:
    """Why the equations are singular at this point. Empty if they are not, or are not finite."""
    gradients = evaluation.gradients(moment, weights)
    for i in range(len(gradients)):
        if _null_vector(gradients[: i + 1]) is not None:
            return (
                f"the constraints are dependent: constraints[{i}] follows from the network's "
                "and the earlier ones, contradicts them, or has no gradient"
            )
    matrix, _ = evaluation.linear_system(moment, weights)
    free = _null_vector(matrix.T)
    if free is None:
        return ""
    d = evaluation.derivation
    tops = [w[order].name for w, order in zip(d.weights, evaluation.orders, strict=True)]
    names = np.array(tops + [delta.name for delta in d.multipliers])[np.abs(free) > 1e-6]
    return (
        f"{_UNSOLVABLE}: the equations do not fix {', '.join(names)}; "
        "give every weight a kinetic energy in that derivative"
    )


def consistent_start(evaluation: Evaluation, moment: Moment) -> Floats:
    """The network's weights at rest, changed by least-norm steps to meet further constraints."""
    weights = np.zeros(evaluation.is_state.shape)
    weights[0] = evaluation.derivation.network.weights
    for _ in range(_NEWTON_STEPS):
        gradients, error = (
            evaluation.gradients(moment, weights),
            evaluation.violations(moment, weights, 0),
        )
        if not np.isfinite(gradients).all() or not np.isfinite(error).all():
            raise InputError("the constraints are not finite at or near the network's weights")
        step = np.linalg.lstsq(gradients, error)[0]
        weights[0] -= step
        if np.abs(step).max() <= 1e-13 * (1 + np.abs(weights[0]).max()):
            break
    else:
        raise InputError(
            "found no weights near the network's that meet the constraints with independent "
            "gradients; start from weights that do, and write G = 0 rather than G² = 0"
        )
    for level in range(1, evaluation.depths.max(initial=0)):
        held = evaluation.depths > level
        error = evaluation.violations(moment, weights, level)
        weights[level] -= np.linalg.lstsq(gradients[held], error[held])[0]
    if cause := fault(evaluation, moment, weights):
        raise InputError(f"at the start, {cause}")
    return weights


def _null_vector(matrix: Floats) -> Floats | None:
    """A combination of the rows that vanishes, judged whatever the scale of rows and columns."""
    if not np.isfinite(matrix).all():
        return None
    matrix = _normalised(matrix, axis=1)
    if len(matrix) == matrix.shape[1]:
        matrix = _normalised(matrix, axis=0)
    left, values, _ = np.linalg.svd(matrix)
    is_singular = len(values) < len(matrix) or values[-1] <= _SINGULAR * values[0]
    return left[:, -1] if is_singular else None


def _normalised(matrix: Floats, axis: int) -> Floats:
    """Scaled so that the largest size along an axis is 1, unless it is 0."""
    sizes = np.abs(matrix).max(axis=axis, keepdims=True)
    return matrix / np.where(sizes > 0, sizes, 1.0)
