"""Whether the equations fix the motion, and a start that meets the constraints."""

import numpy as np
import sympy

from leastaction.continuous.symbolic.derivation import Derivation
from leastaction.continuous.symbolic.evaluation import Evaluation, Moment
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
            lower = [w for w in d.movers(jet) if orders[w] < k]
            if lower and sympy.expand(equation.diff(jet[k])) != 0:
                orders |= dict.fromkeys(lower, k)
    if still := [w.name for w, order in orders.items() if not order]:
        raise InputError(
            f"{_UNSOLVABLE}: the equations hold no derivative of {', '.join(still)}; "
            "give every weight a kinetic energy"
        )
    for i, G in enumerate(d.further):
        moved = {w for jet, k in d.jets.within(G) if k for w in d.movers(jet)}
        if light := [w.name for w, order in orders.items() if w in moved and order < 2]:
            raise InputError(
                f"constraints[{i}] restricts the velocity of {', '.join(light)}, but the equations "
                "hold no acceleration to keep it so; give every weight a kinetic energy"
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
        inputs, labels, parameters, table = (random.uniform(0.2, 0.8, shape) for shape in shapes)
        moment = Moment(random.uniform(0.2, 0.8), inputs, labels, parameters, 1.0)
        with np.errstate(all="ignore"):
            faults.append(fault(evaluation, moment, table))
    if all(faults):
        raise InputError(faults[0])


def fault(evaluation: Evaluation, moment: Moment, table: Floats) -> str:
    """Why the equations are singular at this point. Empty if they are not, or are not finite."""
    gradients = evaluation.gradients(moment, table)
    for i in range(len(gradients)):
        if _null_vector(gradients[: i + 1]) is not None:
            where = " in the velocities" if evaluation.constraint_orders[i] else ""
            return (
                f"the constraints are dependent: constraints[{i}] follows from the network's "
                f"and the earlier ones, contradicts them, or has no gradient{where}"
            )
    matrix, _ = evaluation.linear_system(moment, table)
    free = _null_vector(matrix.T)
    if free is None:
        return ""
    tops = [q[k].name for q, k in zip(evaluation.columns, evaluation.orders, strict=True)]
    names = np.array(tops)[np.abs(free) > 1e-6]
    return (
        f"{_UNSOLVABLE}: the equations do not fix {', '.join(names)}; "
        "give every weight a kinetic energy in that derivative"
    )


def consistent_start(evaluation: Evaluation, moment: Moment, velocities: Floats) -> Floats:
    """The network's weights and their velocities, changed by least-norm steps to meet constraints.

    Higher derivatives are as near to 0 as the constraints allow, and the multipliers are 0.
    """
    weights = evaluation.derivation.network.weights
    table = np.zeros(evaluation.is_state.shape)
    table[:2, : weights.size] = weights, velocities
    if fixed := np.flatnonzero((table[1] != 0) & ~evaluation.is_state[1]).tolist():
        names = ", ".join(evaluation.columns[i].name for i in fixed)
        raise InputError(
            f"velocities must be 0 for {names}, since the equations set their velocity"
        )
    for level in np.flatnonzero(evaluation.binds.any(axis=1)).tolist():
        _project(evaluation, moment, table, level)
    if cause := fault(evaluation, moment, table):
        slopes = evaluation.gradients(moment, table)[evaluation.constraint_orders > 0]
        is_stuck = not velocities.any() and not slopes.any(axis=1).all()
        advice = "; if that is because the weights are at rest, give velocities" if is_stuck else ""
        raise InputError(f"at the start, {cause}{advice}")
    return table


def _project(evaluation: Evaluation, moment: Moment, table: Floats, level: int) -> None:
    """Move one derivative of the weights onto the constraints, by Newton's method."""
    row, binds = table[level, : len(evaluation.derivation.weights)], evaluation.binds[level]
    what, start = ("velocities", "the starting ones") if level else ("weights", "the network's")
    is_affine = (evaluation.constraint_orders[binds] < level).all()
    for _ in range(_NEWTON_STEPS):
        gradients = evaluation.gradients(moment, table)[binds]
        error = evaluation.violations(moment, table, level)
        if not np.isfinite(gradients).all() or not np.isfinite(error).all():
            raise InputError(f"the constraints are not finite at or near the starting {what}")
        step = np.linalg.lstsq(gradients, error)[0]
        row -= step
        if is_affine or np.abs(step).max() <= 1e-13 * (1 + np.abs(row).max()):
            return
    raise InputError(
        f"found no {what} near {start} that meet the constraints with independent "
        f"gradients; start from {what} that do, and write G = 0 rather than G² = 0"
    )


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
