"""Constraints on velocities, under stationary action and under d'Alembert's principle."""

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy.integrate import quad_vec, simpson, solve_ivp
from scipy.optimize import minimize
from sympy.physics.mechanics import LagrangesMethod, dynamicsymbols

import leastaction as la
from leastaction.errors import InputError
from leastaction.symbolic import System, Variables

both = pytest.mark.parametrize("variational", [True, False], ids=["variational", "dAlembert"])
TIMES = np.linspace(0, 3, 7)

# Three weights that start at the origin stand for the coordinates of a body.
BODY = Variables(la.Network.layered([2, 1]).with_weights(np.zeros(3)))
t, (X, Y, Z) = BODY.t, BODY.weights
K = BODY.kinetic(0, 1)
EDGE = X.diff(t) * sympy.sin(Z) - Y.diff(t) * sympy.cos(Z)  # a skate whose heading is Z
STILL = la.Signal(lambda t: np.zeros((3, 2)))

# One tanh neuron, whose output may change only as fast as its arc times its bias.
NET = la.Network.layered([1, 1], output="tanh").with_weights([0.6, -0.4])
V = Variables(NET)
x, w, b = V.x, V.w[1, 0], V.b[1]
PLAIN = sympy.exp(t / 2) * (V.kinetic(0.3, 1) - V.loss)
RULE = x[1].diff(t) - w * b.diff(t) * 3
WAVE = la.Signal(lambda t: (np.sin(t + 1), np.cos(t + 1), -np.sin(t + 1)), np.cos)


def assert_near(found, expected, atol=1e-6):
    assert_allclose(found, expected, atol=atol, rtol=0)


def slide(F, constraints, variational, **options):
    system = System(BODY, F, constraints, variational=variational)
    return system.simulate(STILL, 3, times=TIMES, **options)


def test_a_spinning_skate_on_a_slope_draws_a_cycloid():
    path = slide(K + 3 * X, [EDGE], False, velocities=[0, 0, 2])
    turn = 2 * TIMES
    assert_near(path.weights[:, 0], 3 / 8 * np.sin(turn) ** 2)
    assert_near(path.weights[:, 1], 3 / 8 * (turn - np.sin(2 * turn) / 2))
    assert_near(path.weights[:, 2], turn)
    assert_near(path.multipliers[:, -1], 6 * np.sin(turn))


@both
def test_a_steered_skate_with_friction_follows_each_principles_own_solution(variational):
    """Its heading is 2t by a constraint on positions, and its friction is 1."""

    def speed(s):
        if variational:  # the part along the edge of the velocity that a free body would have
            return 3 * (1 - np.exp(-s)) * np.cos(2 * s)
        return 3 / 5 * (np.cos(2 * s) + 2 * np.sin(2 * s) - np.exp(-s))

    def velocity(s):
        return speed(s) * np.array([np.cos(2 * s), np.sin(2 * s)])

    path = slide(sympy.exp(t) * (K + 3 * X), [EDGE, Z - 2 * t], variational)
    assert_near(path.weights[:, :2], [quad_vec(velocity, 0, s)[0] for s in TIMES])
    sine = np.sin(2 * TIMES)
    delta = -3 * (1 - np.exp(-TIMES)) * sine if variational else 3 * sine + 2 * speed(TIMES)
    assert_near(path.multipliers[:, -2], delta)


@both
def test_a_body_that_falls_at_constant_speed_follows_each_principles_own_solution(variational):
    system = System(BODY, K + Y, [2 * K - 1], variational=variational)
    path = system.simulate(STILL, 3, times=TIMES, velocities=[5, 0, 0])
    if variational:
        expected = np.arcsinh(TIMES), np.hypot(1, TIMES) - 1
    else:
        expected = np.arctan(np.sinh(TIMES)), np.log(np.cosh(TIMES))
    assert_near(path.weights[:, :2].T, expected)
    with pytest.raises(InputError, match="at rest, give velocities"):
        system.simulate(STILL, 3)


@pytest.mark.parametrize(
    "F",
    [PLAIN, sympy.exp(t) * (w.diff(t, 2) ** 2 + b.diff(t, 2) ** 2 + V.loss)],
    ids=["second order", "fourth order"],
)
def test_an_integrable_constraint_acts_as_its_integral_does(F):
    G = w * b + 0.24 - sympy.sin(t) / 10
    fine = np.linspace(0, 2, 101)
    held, stationary, dalembert = (
        System(V, F, [constraint], variational=variational).simulate(
            WAVE, 2, times=fine, max_evaluations=3000
        )
        for constraint, variational in [(G, True), (G.diff(t), True), (G.diff(t), False)]
    )
    assert_near(stationary.weights, held.weights)
    assert_near(dalembert.weights, held.weights)
    assert_near(dalembert.multipliers, held.multipliers, atol=2e-5)
    assert_near(stationary.multipliers[:, :-1], held.multipliers[:, :-1])
    weighting = np.exp(fine / 2 if F is PLAIN else fine)
    impulse = simpson(weighting * held.multipliers[:, -1], x=fine)
    assert_near(stationary.multipliers[-1, -1], -impulse / weighting[-1])


def test_the_default_path_has_the_least_action_and_dalemberts_has_not():
    """A general optimiser minimises the action by the midpoint rule, between the path's ends."""
    nodes = np.linspace(0, 1.5, 31)
    h, middles = nodes[1], (nodes[1:] + nodes[:-1]) / 2

    def action_and_rule(inner, ends):
        weights = np.vstack([ends[0], inner.reshape(-1, 2), ends[1]])
        out = np.tanh(weights[:, 0] * np.sin(nodes + 1) + weights[:, 1])
        q = np.column_stack([weights, out])
        mean, rate = (q[1:] + q[:-1]) / 2, np.diff(q, axis=0) / h
        F = rate**2 @ [1, 1, 0.3] / 2 - (mean[:, 2] - np.cos(middles)) ** 2 / 2
        return np.exp(middles / 2) @ F, rate[:, 2] - 3 * mean[:, 0] * rate[:, 1]

    def distance_from_the_least(**options):
        path = System(V, PLAIN, [RULE], **options).simulate(WAVE, 1.5, times=nodes).weights
        ends = path[[0, -1]]
        least = minimize(
            lambda inner: action_and_rule(inner, ends)[0],
            np.linspace(*ends, len(nodes))[1:-1].ravel(),
            method="SLSQP",
            constraints={"type": "eq", "fun": lambda inner: action_and_rule(inner, ends)[1]},
            tol=1e-10,
        )
        assert least.success
        return np.abs(least.x - path[1:-1].ravel()).max()

    found = distance_from_the_least(), distance_from_the_least(variational=False)
    assert found[0] < 1e-3
    assert found[1] > 1e-2


def test_dalemberts_path_is_that_of_sympys_mechanics_with_the_neuron_eliminated():
    q = arc, bias = dynamicsymbols("arc bias")
    (s,) = arc.args
    rates = [each.diff(s) for each in q]
    out = sympy.tanh(arc * sympy.sin(s + 1) + bias)
    F = rates[0] ** 2 + rates[1] ** 2 + 0.3 * out.diff(s) ** 2 - (out - sympy.cos(s)) ** 2
    rule = out.diff(s) - 3 * arc * rates[1]
    method = LagrangesMethod(sympy.exp(s / 2) * F / 2, q, nonhol_coneqs=[rule])
    method.form_lagranges_equations()
    sides = sympy.lambdify([s, q + rates], [method.mass_matrix_full, method.forcing_full])
    error = sympy.lambdify([s, q + rates], rule)

    def slope(s, z):
        return np.linalg.solve(*sides(s, z))[:4, 0]

    offset = error(0, [*NET.weights, 0, 0])
    normal = np.array([error(0, [*NET.weights, *unit]) - offset for unit in np.eye(2)])
    start = [*NET.weights, *(-offset * normal / (normal @ normal))]
    expected = solve_ivp(slope, (0, 3), start, "DOP853", TIMES, rtol=1e-10, atol=1e-10)
    found = System(V, PLAIN, [RULE], variational=False).simulate(WAVE, 3, times=TIMES)
    assert_near(found.weights, expected.y[:2].T)


@both
def test_the_constraint_does_no_work_so_only_friction_takes_energy(variational):
    v = Variables(la.Network.layered([1, 1, 1], seed=1))
    F = sympy.exp(t / 2) * (v.kinetic(0.3, 1) - v.loss)
    rule = v.x[1].diff(t) - v.x[2] * v.b[2].diff(t)
    signal, fine = la.Signal(lambda t: (1, 0, 0), lambda t: 2), np.linspace(0, 3, 601)
    path = System(v, F, [rule], variational=variational).simulate(signal, 3, times=fine)
    rates = np.gradient(np.hstack([path.neurons, path.weights]), fine, axis=0, edge_order=2)
    kinetic = rates**2 @ np.repeat([0.3, 1], [3, 4]) / 2
    energy = kinetic + (path.neurons[:, 2] - 2) ** 2 / 2
    assert energy[0] - energy[-1] == pytest.approx(simpson(kinetic, x=fine), rel=3e-4)
    assert np.abs(path.multipliers[:, -1]).max() > 0.1


@both
def test_a_long_run_through_switches_neither_drifts_nor_forgets_the_multiplier(variational):
    system = System(
        BODY, sympy.exp(20 * t) * (K + 3 * X), [EDGE, Z - t / 4], variational=variational
    )
    whole, cut = (
        system.simulate(signal, 60, times=np.arange(61), rtol=1e-7, atol=1e-7)
        for signal in (STILL, la.Signal(STILL.inputs, None, [0.99, 29.99]))
    )
    assert np.abs(whole.violation).max() < 1e-5
    assert_near(cut.weights, whole.weights, atol=1e-4)
    assert_near(cut.multipliers, whole.multipliers, atol=1e-4)


def test_the_start_takes_the_nearest_velocities_that_every_constraint_allows():
    constraints = [X.diff(t) + Y.diff(t) - 2, Z - 1 - X + Y]
    path = slide(K, constraints, True, velocities=[3, 0, 0])
    expected = np.array([-1, 1, 1]) / 3 + np.outer(TIMES, [1.5, 0.5, 1])
    assert_near(path.weights, expected)
    assert_near(slide(K, [], True, velocities=2).weights, np.outer(TIMES, [2, 2, 2]))


@both
def test_an_inputs_velocity_alone_makes_a_constraint_on_positions(variational):
    found, expected = (
        System(V, PLAIN, [b - w * rate], variational=variational).simulate(WAVE, 3, times=TIMES)
        for rate in (x[0].diff(t), sympy.cos(t + 1))
    )
    assert_near(found.weights, expected.weights)
    assert_near(found.multipliers, expected.multipliers)


def test_only_the_variational_equations_hold_the_multipliers_rate():
    F, rule = sympy.exp(2 * t) * K, Z.diff(t) - Y * X.diff(t)
    stationary, dalembert = (str(System(BODY, F, [rule], variational=v)) for v in (True, False))
    assert "b_2: 2*b_2' + b_2'' - delta_2 - 2*delta_3 - delta_3' = 0" in stationary.splitlines()
    assert "b_2: 2*b_2' + b_2'' - delta_2 + delta_3 = 0" in dalembert.splitlines()


FIRST_ORDER = X * Y.diff(t) + Z.diff(t) ** 2 - X**2 - Y**2


@both
@pytest.mark.parametrize(
    ("F", "constraints", "message"),
    [
        (K, [EDGE, X * EDGE], r"dependent: constraints\[1\]"),
        (K, [X * Y - 1, (X * Y).diff(t) + Z], r"dependent: constraints\[1\].* in the velocities"),
        (K, [X.diff(t) - 1, X - Y, Y.diff(t) - 2], r"dependent: constraints\[2\]"),
        (K, [BODY.x[0].diff(t)], r"dependent: constraints\[0\]"),
        (K, [X.diff(t, 2) - Y], "no accelerations"),
        (K, [BODY.labelled[0] * X.diff(t)], "no labels"),
        (FIRST_ORDER, [X.diff(t) - Z], "velocity of w_2_0, but the equations hold no acceleration"),
        (X.diff(t, 2) ** 2 + K, [X - BODY.x[0].diff(t)], "derivative of e_0 above the 4th"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_solved_is_refused(F, constraints, message, variational):
    with pytest.raises(InputError, match=message):
        System(BODY, F, constraints, variational=variational)


@pytest.mark.parametrize(
    ("F", "constraints", "velocities", "message"),
    [
        (K, [X.diff(t) ** 2 + 1], 0.3, "found no velocities"),
        (K, [X * Y.diff(t) - 1], 0, "at the start, .* no gradient in the velocities"),
        (K, [X.diff(t) / Y], 0, "not finite"),
        (K, [], [1, 2], "one for each of the 3 weights"),
        (K, [], np.nan, "velocities must be finite"),
        (FIRST_ORDER, [], 1, "must be 0 for w_2_0, w_2_1,"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_start_that_cannot_be_made_is_refused(F, constraints, velocities, message):
    with pytest.raises(InputError, match=message):
        slide(F, constraints, True, velocities=velocities)


def test_variational_must_be_a_boolean():
    with pytest.raises(InputError, match="True or False"):
        System(BODY, K, [EDGE], variational="d'Alembert")
