"""How the default model's members are read and weighed. All the data is simulated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import leastaction as la
from leastaction.mixture.blend import Blend
from leastaction.mixture.link import Link, Skew
from leastaction.mixture.recipe import Member
from leastaction.native.compiler import Entry


@Entry
def score_all(mixture, errors):
    for i in range(len(errors)):
        mixture.score(errors[i], 1.0, True)


def weights_after(errors, serves=(True, True, True)):
    mixture = Blend.of(np.array(serves, float), np.array(serves, float))
    score_all(mixture, np.ascontiguousarray(errors))
    return mixture.weights


@pytest.mark.parametrize("seed", range(5))
def test_weights_are_the_ridge_solution_about_the_ranking(seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(3000, 3)) @ (np.eye(3) + 0.3 * rng.normal(size=(3, 3)))
    age = np.arange(3000)[::-1, None]
    ranking = (0.985**age * errors**2).sum(axis=0) ** -8.0
    C = (0.998**age * errors).T @ errors
    ridge = 50 * 0.002 * C.diagonal()
    system = np.block([[C + np.diag(ridge), np.ones((3, 1))], [np.ones(3), 0]])
    expected = np.linalg.solve(system, [*ridge * ranking / ranking.sum(), 1])[:3]
    assert_allclose(weights_after(errors), expected, atol=0.03)


def test_errors_cancel_by_a_bounded_negative_weight_and_absent_members_get_none():
    shared = np.random.default_rng(0).normal(size=(3000, 1))
    assert_allclose(weights_after(shared * [1, 2, 0], [True, True, False]), [1.5, -0.5, 0])


@pytest.mark.parametrize("s", [-1.0, -0.2, 0.0, 0.6])
def test_a_links_label_is_a_newton_step_to_the_target(s):
    link, skew, output = Link(bend=1.0), Skew(s=s), 0.1
    for _ in range(6):
        output = link.label_for(output, 0.7, skew)
    assert link.target_of(output, skew) == pytest.approx(0.7)
    assert output == pytest.approx(np.log1p(0.7 * s) / s if s else 0.7)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_link_helps_a_target_that_its_inputs_multiply(sign):
    t, X = np.arange(4000), np.random.default_rng(0).normal(size=(4000, 3))
    y = sign * np.exp(0.4 * X.sum(axis=1))

    def error(bend):
        model = la.Regressor()
        line = Member(1e-6, 0.1, (1e-3, 2), (1e-3, 100), bend=bend)
        model._recipe = model._recipe._replace(members=[line], beliefs=None)
        return np.std((model.run(t, X, y) - y)[2000:])

    assert error(1.0) < 0.5 * error(0.0)


def test_a_curve_learned_from_dense_labels_is_kept_when_they_stop():
    t, X = np.arange(3300), np.random.default_rng(0).normal(size=(3300, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
    errors = la.Regressor().run(t, X, np.where(t < 3000, y, np.nan)) - y
    assert errors[3000:].std() < 1.5 * errors[2700:3000].std() < 0.5 * y.std()


@pytest.mark.parametrize(("inputs", "period", "noise"), [(3, 1, 1e-2), (20, 1, 1e-5), (8, 9, 1e-3)])
def test_an_exactly_linear_stream_is_learned_down_to_its_noise(inputs, period, noise):
    rng, t = np.random.default_rng(0), np.arange(400 * period)
    X = 1e3 + rng.normal(size=(t.size, inputs))
    y = X @ rng.normal(size=inputs) + noise * rng.normal(size=t.size)
    errors = la.Regressor().run(t, X, np.where(t % period == 0, y, np.nan)) - y
    assert np.sqrt(np.mean(errors[t.size // 3 :] ** 2)) < 1.2 * noise


def test_the_line_gives_way_when_an_exact_relation_changes():
    t, X = np.arange(1500), np.random.default_rng(0).normal(size=(1500, 3))
    y = X.sum(axis=1) + np.where(t < 1000, 0, 0.1 * X[:, 0] + 0.1)
    errors = la.Regressor().run(t, X, y) - y
    assert np.abs(errors[500:1000]).max() < 1e-4
    assert errors[1200:].std() < 0.04


def test_the_level_is_the_median_of_the_latest_labels():
    y, model = np.random.default_rng(0).lognormal(size=150).round(1), la.Regressor()
    for t, label in enumerate(y):
        model.step(t, [0.0], label)
        assert model._agent.heads[0].fits.level.predict(0.0) == np.median(y[: t + 1][-64:])
