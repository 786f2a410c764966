"""Settings that are refused, and settings that diverge."""

import numpy as np
import pytest

import leastaction as la

NET = la.Network.layered([2, 3, 1], activation="linear")
RUNAWAY = [
    (la.Gradient(friction=0.01), "friction"),
    (la.Dissipative(operator=[0.0, 1.0], damping=1.0, mass=0.01), "mass|gain"),
    (la.Dissipative.from_roots([0.0, -0.6, -0.65, -0.75], gain=10.0), "gain"),
    (la.Constrained(neuron_mass=1.0, weight_mass=1e-3, damping=0.0), "damping|mass"),
]


@pytest.mark.parametrize("value", [-1.0, np.nan, np.inf])
@pytest.mark.parametrize(
    ("law", "setting"),
    [
        (la.Gradient, "friction"),
        (la.Constrained, "neuron_mass"),
        (la.Constrained, "weight_mass"),
        (la.Constrained, "damping"),
        (la.Dissipative, "mass"),
        (la.Dissipative, "damping"),
    ],
)
def test_a_negative_or_non_finite_setting_is_named(law, setting, value):
    with pytest.raises(ValueError, match=setting):
        law(**{setting: value})


@pytest.mark.parametrize("value", [0.0, [1.0, 2.0], [1.0] * 12 + [-1.0]], ids=str)
@pytest.mark.parametrize(
    ("law", "setting"),
    [(la.Gradient, "friction"), (la.Constrained, "weight_mass"), (la.Dissipative, "mass")],
)
def test_each_weight_needs_one_positive_mass(law, setting, value):
    with pytest.raises(ValueError, match=setting):
        la.Learner(NET, law(**{setting: value}), spacing=1.0)


@pytest.mark.parametrize(("law", "setting"), RUNAWAY)
def test_divergence_names_the_row_and_the_setting_and_keeps_the_last_good_state(law, setting):
    rng = np.random.default_rng(0)
    t, X, Y = np.arange(5000.0), rng.normal(size=(5000, 2)), rng.normal(size=(5000, 1))
    learner, before = la.Learner(NET, law, spacing=1.0), la.Learner(NET, law, spacing=1.0)
    with pytest.raises(la.DivergenceError, match=setting) as caught:
        learner.run(t, X, Y)
    row = caught.value.row
    assert str(row) in str(caught.value)
    assert np.isfinite(before.run(t[:row], X[:row], Y[:row])).all()
    assert np.isfinite(learner.network.weights).all()
    np.testing.assert_array_equal(learner.network.weights, before.network.weights)
    for model in (learner, before):
        with pytest.raises(la.DivergenceError) as again:
            model.step(t[row], X[row], Y[row])
        assert again.value.row == row


def test_saturated_units_are_not_divergence():
    learner = la.Learner(
        la.Network.layered([2, 2, 1], output="tanh"), la.Gradient(friction=1e-3), spacing=1.0
    )
    rng = np.random.default_rng(0)
    P = learner.run(np.arange(200.0), rng.normal(size=(200, 2)), rng.choice([-1.0, 1], (200, 1)))
    assert np.abs(P[-50:]).mean() > 0.99
