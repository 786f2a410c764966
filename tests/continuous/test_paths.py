"""What a path must satisfy: constraints, energy, and the options of the 2020 paper."""

import numpy as np
import pytest
from scipy.integrate import cumulative_simpson, solve_ivp
from twins.continuous import smooth_signal
from twins.graphs import layered_graph, random_graph

import leastaction as la
from leastaction.potentials import Balance, Bounds, Coherence, Custom

XOR_NET = layered_graph([2, 2, 1], output="tanh").network()
FIRST_ROW = la.Constrained(1e-4, 1e-2, 33.3)  # of Table II
BIAS = la.Network.from_matrix([[0.0]], inputs=0, outputs=1)  # x = w, so all is in closed form
KNOWLEDGE = Bounds(-0.1, 0.1) + Balance([1, 2], 0.5) + Coherence(0.7)


def shown(target=None, switches=()):
    """A signal for a network with no inputs."""
    return la.Signal(lambda t: np.zeros((3, 0)), target, switches)


def test_the_constraints_hold_over_the_papers_whole_run():
    signal = la.signals.xor()
    path = la.simulate(XOR_NET, FIRST_ROW, signal, 2000)
    assert np.linalg.norm(path.violation, axis=1).max() < 1e-7
    for t, weights, x in zip(path.t, path.weights, path.neurons, strict=True):
        W, bias = XOR_NET.with_weights(weights).to_matrix()
        image = np.append(signal.inputs(t)[0], np.tanh(W @ x + bias)[2:])
        assert np.linalg.norm(x - image) < 1e-7


def test_the_literal_form_from_rest_drifts_at_the_inputs_first_speed():
    signal = la.signals.xor()
    path = la.simulate(
        XOR_NET, FIRST_ROW, signal, 100, stabilise=False, initial="rest", rtol=1e-11, atol=1e-11
    )
    np.testing.assert_allclose(path.violation[-1, :2], -100 * signal.inputs(0)[1], rtol=0.02)


@pytest.mark.parametrize(
    ("law", "options"),
    [
        (la.Constrained(0.3, 0.5, 1.0), {}),
        (la.Constrained(0.3, 0.5, 0.0), {"multipliers": "iterative"}),
        (la.Constrained(0.3, 0.5, 1.0), {"stabilise": False, "initial": "rest"}),
        (la.Constrained(0.3, 0.5, 1.0), {"potential": KNOWLEDGE, "ramp": True}),
        (la.Constrained(0.3, 0.5), {"weighting_rate": lambda t: 3 / (1 + t)}),
        (la.Constrained(0.0, 0.5, 1.0), {}),
        (la.Gradient(2.0), {"potential": KNOWLEDGE}),
        (la.Dissipative([0.2, 1.0], 1.0, 2.0), {}),
        (la.Dissipative([0.5, 1.5, 1.0], 2.0, 2.0), {}),
        (la.Dissipative.from_roots([0, -1, -2], 0.5), {}),
    ],
)
def test_the_energy_balance_closes(law, options):
    graph = random_graph(1, outputs=2)
    inputs, target = smooth_signal(graph)
    signal = la.Signal(lambda t: inputs(t + 1), lambda t: target(t) if t < 2 else None, [2])
    path = la.simulate(graph.network(), law, signal, 4, times=np.linspace(0, 4, 41), **options)
    kinetic, potential, dissipated, work = path.energy
    assert np.ptp(kinetic + potential + dissipated - work) < 1e-6
    assert np.ptp(work) > 0.05


def test_each_energy_is_what_its_name_says():
    graph, t = random_graph(2), np.linspace(0, 2, 2001)
    inputs, target = smooth_signal(graph)
    law = la.Constrained(0.3, 0.5, 1.5)
    path = la.simulate(graph.network(), law, la.Signal(inputs, target), 2, times=t)
    x_dot, w_dot = (np.gradient(z, t, axis=0, edge_order=2) for z in (path.neurons, path.weights))
    kinetic = (0.3 * np.sum(x_dot**2, axis=1) + 0.5 * np.sum(w_dot**2, axis=1)) / 2
    labels = np.array([target(s) for s in t])
    error = path.neurons[:, -graph.outputs :] - labels
    power = -np.sum(path.multipliers[:, : graph.inputs] * x_dot[:, : graph.inputs], axis=1)
    power -= np.sum(error * np.gradient(labels, t, axis=0, edge_order=2), axis=1)
    dissipated, work = cumulative_simpson([2 * 1.5 * kinetic, power], x=t, initial=0)
    expected = kinetic, np.sum(error**2, axis=1) / 2, dissipated, work
    np.testing.assert_allclose(path.energy, expected, 0, 1e-4)


@pytest.mark.parametrize("method", ["LSODA", "Radau", "RK45"])
def test_a_short_window_after_a_long_quiet_is_not_missed(method):
    signal = shown(lambda t: 1.0 if 1000 <= t < 1000.01 else None, [1000, 1000.01])
    path = la.simulate(BIAS, la.Gradient(0.1), signal, 2000, method=method)
    assert path.network.weights == pytest.approx(-np.expm1(-0.1), abs=1e-7)
    assert not path.weights[path.t <= 1000].any()


def test_a_run_stays_finite_where_the_weighting_would_overflow():
    law = la.Constrained(1e-9, 1e-3, 1000.0)
    path = la.simulate(XOR_NET, law, la.signals.xor(), 1000)  # ϑt = 1e6
    assert np.isfinite(path.multipliers).all()
    assert np.isfinite(path.energy).all()
    descent = la.simulate(XOR_NET, la.Gradient(1.0), la.signals.xor(), 1000)
    np.testing.assert_allclose(path.weights, descent.weights, 0, 0.1)


def test_a_weighting_sets_the_damping_at_each_time():
    """With ϖ = (1 + t)², the product (1 + t)(w − y) is a plain oscillation."""
    law, signal = la.Constrained(0.25, 0.75), shown(lambda t: 1.0)
    path = la.simulate(BIAS, law, signal, 9, weighting_rate=lambda t: 2 / (1 + t))
    expected = 1 - (np.cos(path.t) + np.sin(path.t)) / (1 + path.t)
    np.testing.assert_allclose(path.weights[:, 0], expected, 0, 1e-7)


def test_the_ramp_lets_the_potential_in_gradually():
    signal = shown(lambda t: 1.0)
    path = la.simulate(BIAS, la.Gradient(1.0), signal, 3, ramp=2.0)
    exposure = path.t + np.expm1(-2 * path.t) / 2
    np.testing.assert_allclose(path.weights[:, 0], -np.expm1(-exposure), 0, 1e-7)
    law = la.Constrained(0.1, 1.0, 2.0)
    by_law, by_rate = (la.simulate(BIAS, law, signal, 3, ramp=ramp) for ramp in (True, 2.0))
    np.testing.assert_array_equal(by_law.weights, by_rate.weights)


def test_potentials_act_without_a_label():
    graph = random_graph(1, outputs=2)
    inputs, _ = smooth_signal(graph)

    def slope(t, z):
        now, trace, e = graph.with_weights(z[:-2]), z[-2:], inputs(t)[0]
        x, c = now(e), np.array([1, 2])
        pull = x - np.clip(x, -0.1, 0.1) + c * (c @ x - 0.5) + (x - trace) + [t * x[0], 0]
        return np.append(-now.backpropagate(e, pull) / 2, (x - trace) / 0.7)

    start = np.append(graph.weights, graph(inputs(0)[0]))
    expected = solve_ivp(slope, (0, 3), start, rtol=1e-9, atol=1e-9).y[:-2, -1]
    potential = KNOWLEDGE + Custom(lambda t, x: t * x[0] ** 2 / 2)
    path = la.simulate(graph.network(), la.Gradient(2.0), la.Signal(inputs), 3, potential=potential)
    np.testing.assert_allclose(path.network.weights, expected, 0, 1e-6)


def test_the_reported_times_do_not_change_the_run():
    run = XOR_NET, FIRST_ROW, la.signals.xor(), 30
    switch = run[2].switches[2]
    whole, few = la.simulate(*run), la.simulate(*run, times=[3, 3, np.nextafter(switch, 99), 15])
    np.testing.assert_allclose(few.weights[[0, 1, 3]], whole.weights[[100, 100, 500]], 0, 1e-6)
    np.testing.assert_allclose(few.network.weights, whole.weights[-1], 0, 1e-6)
