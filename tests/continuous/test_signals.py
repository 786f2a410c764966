"""Each way to make a signal, and the compiled form of each."""

import pickle

import numpy as np
import pytest

import leastaction as la

NET, LAW = la.Network.layered([2, 3, 1]), la.Constrained(0.1, 1.0, 2.0)


def circle(t):
    return np.array([np.sin(t), np.cos(t)])


EXACT = la.Signal(lambda t: (circle(t), circle(t + np.pi / 2), -circle(t)), np.sin)


def sparse_samples():
    t = np.cumsum(np.random.default_rng(0).uniform(0.1, 0.5, 30))
    return la.Signal.from_samples(t, circle(t).T, np.where(t % 2 < 1, np.sin(t), np.nan))


def test_a_function_and_its_samples_give_the_path_of_the_exact_signal():
    t = np.linspace(0, 5, 501)
    expected = la.simulate(NET, LAW, EXACT, 5).weights
    for signal, error in [
        (la.Signal.from_function(circle, np.sin), 1e-7),
        (la.Signal.from_samples(t, circle(t).T, np.sin(t)), 1e-5),
    ]:
        np.testing.assert_allclose(la.simulate(NET, LAW, signal, 5).weights, expected, 0, error)


@pytest.mark.parametrize(("make", "until"), [(la.signals.xor, 40), (sparse_samples, 7)])
def test_a_compiled_signal_equals_its_own_functions(make, until):
    signal = pickle.loads(pickle.dumps(make()))
    compiled = la.simulate(NET, LAW, signal, until)
    start = compiled.t[0]
    written = la.Signal(
        lambda t: signal.inputs(start + t),
        lambda t: signal.target(start + t),
        signal.switches - start,
    )
    path = la.simulate(NET, LAW, written, until - start)
    np.testing.assert_allclose(compiled.weights, path.weights, 0, 1e-6)


def test_xor_labels_each_corner_between_its_switches():
    signal, t = la.signals.xor(), np.arange(0.005, 80, 0.02)
    e, rate, bend = np.moveaxis([signal.inputs(s) for s in t], 1, 0)
    np.testing.assert_allclose(np.gradient(e, t, axis=0, edge_order=2), rate, 0, 1e-3)
    np.testing.assert_allclose(np.gradient(rate, t, axis=0, edge_order=2), bend, 0, 1e-3)
    corner = e.round()
    near = np.linalg.norm(e - corner, axis=1) <= 0.2
    labels = [0 if (y := signal.target(s)) is None else y[0] for s in t]
    np.testing.assert_array_equal(labels, near * np.where(corner.sum(axis=1) == 1, 1, -1))
    np.testing.assert_array_equal(np.searchsorted(signal.switches, t) % 2 == 0, near)


def test_a_lone_label_holds_halfway_to_its_neighbours():
    signal = la.Signal.from_samples([0, 2, 3, 4, 6], np.arange(5), [None, 7, None, 0, 1])
    np.testing.assert_array_equal(signal.switches, [1, 2.5, 3.5])
    assert signal.target(0.9) is signal.target(2.6) is None
    assert [signal.target(t)[0] for t in (1.1, 2.4, 3.6, 5, 6)] == pytest.approx([7, 7, 0, 0.5, 1])


def test_sampled_shares_still_sum_to_one_between_samples():
    """Only then is a softmax blind to a common shift, so that its biases keep their sum."""
    Y = np.random.default_rng(0).dirichlet([1, 1, 1], 6)
    signal, net = la.Signal.from_samples(range(6), np.ones(6), Y), la.Network.layered([1, 3])
    path = la.simulate(net, la.Gradient(1.0), signal, 5, potential=la.potentials.Softmax())
    np.testing.assert_allclose(path.weights[:, 1::2].sum(axis=1), 0, atol=1e-9)


def test_samples_may_start_at_a_unix_time():
    t = np.arange(0, 8, 0.25)
    early, late = (
        la.simulate(NET, LAW, la.Signal.from_samples(s, circle(t).T, np.sin(t)), s[-1])
        for s in (t, t + 1.7e9)
    )
    np.testing.assert_allclose(late.weights, early.weights, 0, 1e-5)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (lambda t: (np.sin(t), 0, 0), "ė is not the derivative of its e"),
        (lambda t: (np.sin(3 * t), np.cos(3 * t), -3 * np.sin(3 * t)), "ė is not"),
        (lambda t: (np.sin(t), np.cos(t), np.sin(t)), "ë is not the derivative of its ė"),
        (lambda t: (t, 1, 2), "it is 2, but the slope is about 0;"),
    ],
)
def test_wrong_derivatives_are_refused_where_they_move_the_weights(inputs, message):
    net, signal = la.Network.layered([1, 2, 1]), la.Signal(inputs, np.cos)
    with pytest.raises(ValueError, match=message):
        la.simulate(net, la.Constrained(0.1, 1.0, 2.0), signal, 5)
    assert la.simulate(net, la.Constrained(0.0, 1.0, 2.0), signal, 5).energy.dissipated[-1] > 0


def test_too_coarse_a_step_is_refused():
    run = la.Network.layered([1, 2, 1]), la.Constrained(1e-6, 1.0, 2.0)

    def fast(t):
        return np.sin(200 * t)

    with pytest.raises(ValueError, match="a smaller step"):
        la.simulate(*run, la.Signal.from_function(fast), 0.1)
    la.simulate(*run, la.Signal.from_function(fast, step=5e-4), 0.1)


def test_a_function_with_no_past_is_blamed_on_its_derivatives():
    signal = la.Signal.from_function(lambda t: t if t >= 0 else np.nan)
    with pytest.raises(ValueError, match="before the start too"):
        la.simulate(la.Network.layered([1, 2, 1]), la.Constrained(0.1, 1.0, 2.0), signal, 1)


def test_right_derivatives_pass_at_any_scale():
    rng = np.random.default_rng(0)
    for size, offset, rate, cycles in 10 ** rng.uniform([-6, -3, -6, -2], [6, 4, 6, 6], (300, 4)):

        def wave(t, a=size, b=offset * size, r=rate):
            return b + a * np.sin(r * t), a * r * np.cos(r * t), -a * r**2 * np.sin(r * t)

        la.Signal(wave)._check_derivatives(1, cycles / rate)
        numerical = la.Signal.from_function(lambda t, f=wave: f(t)[0], step=0.1 / rate)
        numerical._check_derivatives(1, cycles / rate)
    la.Signal(lambda t: (np.floor(t), 0, 0))._check_derivatives(1, 1e4)
    la.Signal(lambda t: (np.float32(np.sin(t)), np.cos(t), -np.sin(t)))._check_derivatives(1, 50)
    la.Signal(la.signals.xor().inputs)._check_derivatives(2, 2000)


def test_a_step_and_a_duration_must_be_numbers():
    with pytest.raises(ValueError, match="step must be finite"):
        la.Signal.from_function(np.sin, step=None)
    with pytest.raises(ValueError, match="duration must be finite"):
        la.signals.xor(None)
