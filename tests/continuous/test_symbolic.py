import importlib
import sys

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from sympy.calculus.euler import euler_equations
from sympy.core.function import AppliedUndef
from twins.continuous import smooth_signal
from twins.graphs import random_graph

import leastaction as la
from leastaction.errors import InputError
from leastaction.symbolic import System, Variables

NET = la.Network.layered([1, 1, 1], seed=1)
V = Variables(NET)
t, x, w, b = V.t, V.x, V.w, V.b
PLAIN = sympy.exp(t) * (V.kinetic(0.1, 1) - V.loss)
WAVE = la.Signal(lambda t: (np.sin(t + 1), np.cos(t + 1), -np.sin(t + 1)), np.cos)
TIMES = np.linspace(0, 3, 7)


def assert_same(found, expected, atol=1e-6):
    for name in "t", "weights", "neurons", "multipliers":
        assert_allclose(getattr(found, name), getattr(expected, name), atol=atol, rtol=0)
    assert_allclose(found.network.weights, expected.network.weights, atol=atol, rtol=0)
    assert np.abs(found.weights[-1] - found.weights[0]).max() > 0.01


@pytest.mark.parametrize(
    ("seed", "activation", "output"),
    [(0, "tanh", "tanh"), (1, "sigmoid", "linear"), (2, "softplus", "sigmoid")],
)
def test_the_compiled_constrained_law_equals_the_derivation(seed, activation, output):
    graph = random_graph(seed, activation, output, outputs=2, hidden=2)
    net, (inputs, target) = graph.network(), smooth_signal(graph, seed)

    def labels(t):
        return None if 1 <= t < 1.7 else target(t) * [1, 1 if t < 1 else np.nan]

    v, signal = Variables(net), la.Signal(inputs, labels, [1, 1.7])
    system = System(v, sympy.exp(0.7 * v.t) * (v.kinetic(0.2, 0.5) - v.loss))
    found = system.simulate(signal, 3, times=TIMES)
    law = la.Constrained(neuron_mass=0.2, weight_mass=0.5, damping=0.7)
    for options in {}, {"stabilise": False}, {"multipliers": "iterative"}:
        assert_same(found, la.simulate(net, law, signal, 3, times=TIMES, **options))


@pytest.mark.parametrize("operator", [[0.1, 1.0], [0.1, 0.8, 1.5]])
def test_the_compiled_dissipative_law_equals_the_derivation(operator):
    sign = (-1) ** (len(operator) - 1)
    kinetic = sum(sum(a * q.diff(t, k) for k, a in enumerate(operator)) ** 2 for q in V.weights)
    system = System(V, sympy.exp(t) * (2 * kinetic / 2 + sign * V.loss))
    found = system.simulate(WAVE, 3, times=TIMES)
    expected = la.simulate(NET, la.Dissipative(operator, 1.0, 2.0), WAVE, 3, times=TIMES)
    assert_allclose(found.weights, expected.weights, atol=1e-6, rtol=0)
    assert_allclose(found.multipliers, -sign * expected.multipliers, atol=1e-6, rtol=0)


def test_a_general_weighting_a_ramp_and_a_potential_equal_the_compiled_ones():
    potential = V.loss + 3 * sympy.Max(x[2] - 0.1, 0) ** 2 / 2
    F = (1 + t) ** 2 * (V.kinetic(0.1, 1) - (1 - sympy.exp(-2 * t)) * potential)
    expected = la.simulate(
        NET,
        la.Constrained(neuron_mass=0.1, weight_mass=1.0),
        WAVE,
        3,
        times=TIMES,
        weighting_rate=lambda t: 2 / (1 + t),
        ramp=2.0,
        potential=la.potentials.Bounds(upper=0.1, strength=3),
    )
    assert_same(System(V, F).simulate(WAVE, 3, times=TIMES), expected)


def at_random(expression):
    unknowns = sorted(expression.atoms(sympy.Derivative, AppliedUndef, sympy.Symbol), key=str)
    values = map(sympy.Float, np.random.default_rng(0).uniform(0.5, 1, len(unknowns)))
    return float(expression.xreplace(dict(zip(unknowns, values, strict=True))))


def test_the_equations_are_sympys_own_for_an_undefined_weighting():
    varpi = sympy.Function("varpi", positive=True)(t)
    bending = sum(q.diff(t, 2) ** 2 for q in V.weights) + x[1].diff(t, 2) ** 2 * w[1, 0] ** 2
    F = varpi * (bending + V.kinetic(1, 2) + V.loss)
    system = System(V, F, [w[1, 0] * x[2] - t])
    assert system.weighting == varpi
    ties = sum(delta * G for delta, G in system.constraints.items())
    for q, equation in system.equations.items():
        (expected,) = euler_equations(F - varpi * ties, q, t)
        assert at_random(equation + expected.lhs / varpi) == pytest.approx(0, abs=1e-10)
    with pytest.raises(InputError, match="in place of the function varpi"):
        system.simulate(WAVE, 1)


def test_a_neurons_acceleration_acts_as_it_does_with_the_neuron_eliminated():
    net = la.Network.layered([1, 1], seed=0)
    v = Variables(net)
    bending = sum(q.diff(t, 2) ** 2 for q in v.weights)
    paths = [
        System(v, bending + out.diff(t, 2) ** 2 + v.loss).simulate(WAVE, 3, times=TIMES)
        for out in (v.x[1], v.w[1, 0] * sympy.sin(t + 1) + v.b[1])
    ]
    assert_allclose(paths[0].weights, paths[1].weights, atol=1e-6, rtol=0)
    assert np.ptp(paths[0].weights, axis=0).min() > 0.01


def test_a_frozen_weight_moves_the_rest_as_an_endless_mass_does():
    found = System(V, PLAIN, [sympy.Eq(b[1], 0)]).simulate(WAVE, 3, times=TIMES)
    law = la.Constrained(neuron_mass=0.1, weight_mass=[1, 1e12, 1, 1], damping=1.0)
    expected = la.simulate(NET, law, WAVE, 3, times=TIMES)
    assert_allclose(found.weights, expected.weights, atol=1e-6, rtol=0)


def test_constraints_that_move_hold_from_a_start_that_breaks_them():
    further = [x[2] - sympy.sin(t) / 2, w[1, 0] ** 2 + w[2, 1] ** 2 - 1]
    path = System(V, PLAIN, further).simulate(WAVE, 20, times=np.arange(21))
    assert_allclose(path.neurons[:, 2], np.sin(path.t) / 2, atol=1e-7)
    assert_allclose(np.hypot(*path.weights[:, [0, 2]].T), 1, atol=1e-7)
    assert path.multipliers.shape == path.violation.shape == (21, 5)
    assert np.abs(path.violation).max() < 1e-7


def test_a_short_late_window_is_met_and_the_weighting_does_not_overflow():
    m, theta = sympy.symbols("m theta", positive=True)
    system = System(V, sympy.exp(theta * t) * (V.kinetic(0, m) - V.loss))
    signal = la.Signal(
        lambda t: (1, 0, 0), lambda t: 2 if 1e3 <= t < 1000.01 else None, [1e3, 1000.01]
    )
    found = system.simulate(signal, 1001, parameters={m: 1e-4, "theta": 1e3}, times=[0, 1001])
    law = la.Constrained(neuron_mass=0, weight_mass=1e-4, damping=1e3)
    assert_same(found, la.simulate(NET, law, signal, 1001, times=[0, 1001]))
    for parameters, message in [
        ({m: 1}, "needs a number for theta"),
        ({m: 1, "thetta": 1}, "did you mean 'theta'"),
        ({m: 0, theta: 1}, "at the start, the action cannot be solved"),
    ]:
        with pytest.raises(InputError, match=message):
            system.simulate(signal, 1, parameters=parameters)


def test_printing():
    system = System(V, sympy.exp(2 * t) * (V.kinetic(0, 3) - V.loss))
    assert "b_2: 6*b_2' + 3*b_2'' - delta_2 = 0" in str(system).splitlines()
    assert "x_2: delta_2 + labelled_0*(x_2 - y_0) = 0" in str(system).splitlines()
    assert r"3 \ddot{b}_{2}" in system.latex()


def accelerating(weights):
    return sum(q.diff(t, 2) for q in weights) ** 2


@pytest.mark.parametrize(
    ("F", "further", "message"),
    [
        (PLAIN, [b[1] - b[2], 2 * b[2] - 2 * b[1]], r"dependent: constraints\[1\]"),
        (PLAIN, [x[2] - w[2, 1] * x[1] - b[2]], r"dependent: constraints\[0\]"),
        (PLAIN, [x[0] - 1], r"dependent: constraints\[0\]"),
        (PLAIN, [*V.weights, x[2] - 1], "dependent"),
        (V.loss, [], "highest derivative: the equations hold no derivative of w_1_0"),
        (V.kinetic(1, 0) - V.loss, [], "cannot be solved for its highest derivative"),
        (accelerating(V.weights), [], "highest derivative: the equations do not fix"),
        (PLAIN + b[1].diff(t, 3) ** 2, [], "derivatives up to the second"),
        (PLAIN, [b[1].diff(t, 2)], "no accelerations"),
        (PLAIN, [x[2] - V.y[0]], "no labels"),
        (PLAIN + V.y[0] * x[2].diff(t), [], "labels jump"),
        (PLAIN + sympy.Symbol("t") * b[1], [], "symbol t of its own"),
        (PLAIN + sympy.Abs(b[1].diff(t)), [], "must be smooth"),
        (PLAIN + sympy.floor(b[1]), [], "must be smooth"),
        (PLAIN + sympy.I * b[1], [], "must be real"),
        (PLAIN + Variables(la.Network.layered([1, 3, 1])).x[4], [], "not among these Variables"),
        (PLAIN + sympy.Integral(b[1], t), [], "no integral"),
        (PLAIN, [b[1] == 1], "in place of a == b"),
        ("x**2", [], "one SymPy expression"),
        (PLAIN, b[1], "must be a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ill_posed_actions_are_refused(F, further, message):
    with pytest.raises(InputError, match=message):
        System(V, F, further)


def test_what_cannot_start_is_refused():
    with pytest.raises(InputError, match="relu is not"):
        Variables(la.Network.layered([1, 1, 1], activation="relu"))
    with pytest.raises(InputError, match="found no weights"):
        System(V, PLAIN, [w[1, 0] ** 2 + 1]).simulate(WAVE, 1)
    with pytest.raises(InputError, match="not the derivative"):
        System(V, PLAIN).simulate(la.Signal(lambda t: (t, 0, 0)), 1)
    v = Variables(la.Network.layered([1, 1]))
    deep = System(v, sum(q.diff(t, 2) ** 2 for q in (*v.weights, v.x[1])))
    with pytest.raises(InputError, match="cubic spline"):
        deep.simulate(la.Signal.from_samples(TIMES, TIMES), 1)
    with pytest.raises(InputError, match="inputs at t = "):
        deep.simulate(la.Signal(lambda t: (np.nan, 0, 0)), 1)


def test_a_runaway_is_an_error():
    system = System(V, V.kinetic(0, 1) + w[1, 0] ** 4)
    with pytest.raises(la.DivergenceError, match="at t = "):
        system.simulate(WAVE, 100, max_evaluations=5000)


def test_a_missing_sympy_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sympy", None)
    monkeypatch.delitem(sys.modules, "leastaction.symbolic")
    with pytest.raises(ModuleNotFoundError, match=r"leastaction\[symbolic\]"):
        importlib.import_module("leastaction.symbolic")
