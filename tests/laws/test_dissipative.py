import numpy as np
import pytest
from numpy.polynomial import Polynomial
from twins.graphs import ACTIVATIONS, LAYERS, layered_graph, random_graph
from twins.losses import LOSSES
from twins.rows import Rows, assert_follows, random_rows
from twins.sampled import characteristic, dissipative, sgd

import leastaction as la

OPERATORS = {
    "perfect memory": ([0.0, 1.0], 1.0),
    "forgetting": ([0.1, 2.0], 1.5),
    "double root": ([0.5, 1.0], 1.0),
    "fourth order": ([0.0, 0.8, 2.0], 1.0),
    "quadruple root": ([1.0, 2.0, 1.0], 2.0),
    "complex roots": ([2.0, 0.6, 1.0], 1.0),
    "repeated complex roots": ([1.25, 1.0, 1.0], 1.0),
    "sixth order": ([0.0, 1.0, 1.0, 1.0], 2.0),
}
ROOTS = {
    "the authors' choice": [-1e-8, -0.6, -0.65, -0.75],
    "repeated": [0.0, -1.0, -1.0, -1.0],
    "nearly repeated": [0.0, -1.0, -1.0 - 1e-9],
    "complex": [0.0, -0.5 + 2j, -0.5 - 2j],
    "stiff": [-1e-3, -200.0],
}


def assert_is_expm(graph, operator=(0.0, 1.0), damping=1.0, mass=50.0, loss="Squared", rows=None):
    rows = rows or random_rows(graph, loss=loss)
    gain = 1 / (mass * operator[-1] ** 2)
    twin = dissipative(graph, rows, characteristic(operator, damping), gain, loss)
    law = la.Dissipative(operator=operator, damping=damping, mass=mass)
    assert_follows(twin, graph, law, rows, 1e-8, loss=loss)


@pytest.mark.parametrize(("seed", "activation"), list(enumerate(ACTIVATIONS)))
@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_equals_expm_over_irregular_gaps(name, seed, activation):
    assert_is_expm(random_graph(seed, activation), *OPERATORS[name])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ROOTS)
def test_free_roots_equal_expm_over_irregular_gaps(name, seed):
    graph = random_graph(seed)
    rows = random_rows(graph, seed)
    chi = Polynomial(Polynomial.fromroots(ROOTS[name]).coef.real)
    law = la.Dissipative.from_roots(ROOTS[name], gain=0.01)
    assert_follows(dissipative(graph, rows, chi, 0.01), graph, law, rows, 1e-8)


@pytest.mark.parametrize("sizes", LAYERS, ids=str)
def test_equals_expm_on_dense_layers(sizes):
    assert_is_expm(layered_graph(sizes, skip=True), *OPERATORS["fourth order"])


@pytest.mark.parametrize("loss", LOSSES)
def test_equals_expm_under_each_loss(loss):
    assert_is_expm(random_graph(0, outputs=3), loss=loss)


@pytest.mark.parametrize("gap", [0.0, 1e-12, 1e3, 1e6])
@pytest.mark.parametrize("name", OPERATORS)
def test_equals_expm_across_an_extreme_gap(name, gap):
    graph = random_graph(1)
    _, X, Y = random_rows(graph, count=10)
    t = np.cumsum([0, 1, 1, 1, 1, gap, 1, 1, 1, 1.0])
    assert_is_expm(graph, *OPERATORS[name], rows=Rows(t, X, Y))


@pytest.mark.parametrize("graph", [random_graph(3), layered_graph([5, 9, 3], skip=True)])
def test_mass_and_gain_may_differ_by_weight(graph):
    mass = np.random.default_rng(0).uniform(20, 200, len(graph.weights))
    assert_is_expm(graph, mass=mass)
    rows = random_rows(graph)
    twin = dissipative(graph, rows, Polynomial.fromroots([0, -1]), 1 / mass)
    assert_follows(twin, graph, la.Dissipative.from_roots([0, -1], gain=1 / mass), rows, 1e-8)


@pytest.mark.parametrize("gap", [100.0, 1e12])
def test_high_dissipation_is_sgd(gap):
    graph, roots = random_graph(2), [0.0, -0.6, -0.65, -0.75]
    _, X, Y = random_rows(graph)
    Y[-1] = np.nan
    rows = Rows(gap * np.arange(len(X)), X, Y)
    twin = sgd(graph, rows, 0.01 / (0.6 * 0.65 * 0.75))
    assert_follows(twin, graph, la.Dissipative.from_roots(roots, gain=0.01), rows, 1e-8)


@pytest.mark.parametrize("unit", [1e-3, 3600.0])
def test_a_fourth_order_law_is_the_same_in_any_unit_of_time(unit):
    graph, roots = random_graph(2), np.array(ROOTS["the authors' choice"])
    rows = random_rows(graph)
    twin = dissipative(graph, rows, Polynomial.fromroots(roots), 0.01)
    law = la.Dissipative.from_roots(roots / unit, gain=0.01 / unit**3)
    assert_follows(twin, graph, law, rows._replace(t=rows.t * unit), 1e-8, spacing=unit)


@pytest.mark.parametrize(
    ("operator", "damping"),
    [([-0.1, 1.0], 1.0), ([2.0, 1.0], 1.0), ([0.0, 0.0, 1.0], 1.0), ([1.0, -0.2, 1.0], 1.0)],
    ids=["positive root", "root beyond the damping", "double root at 0", "growing oscillation"],
)
def test_an_unstable_operator_is_refused(operator, damping):
    with pytest.raises(ValueError, match=r"stable.*root|root.*stable"):
        la.Dissipative(operator=operator, damping=damping, mass=1.0)


@pytest.mark.parametrize("roots", [[0.1, -1.0], [0.0, 0.0, -1.0], [-1 + 1j, -1.0], [np.nan, -1]])
def test_roots_without_a_stable_real_motion_are_refused(roots):
    with pytest.raises(ValueError, match="root"):
        la.Dissipative.from_roots(roots, gain=0.01)
