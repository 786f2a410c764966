"""What a model can be asked: what lies ahead, what if, why, and the chance of off specification."""

import copy
import pickle
from datetime import timedelta

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import leastaction as la
from leastaction.models.handle import Handle

DEAD, LAG, NOISE = 24, 6, 0.1


def plant(rows=6000, seed=0):
    """The target is twice the feed, late, less the steam at once."""
    rng, t = np.random.default_rng(seed), np.arange(rows)
    X = lfilter([0.25], [1, -0.97], rng.normal(size=(rows, 3)), axis=0)
    kept = np.exp(-1 / LAG)
    truth = 2 * lfilter([0] * DEAD + [1 - kept], [1, -kept], X[:, 0]) - X[:, 1]
    inputs = dict(zip(["feed", "steam", "idle"], X.T, strict=True))
    return t, inputs, truth, np.where(t % 15, np.nan, truth + rng.normal(0, NOISE, rows))


def part(inputs, rows):
    return {name: values[rows] for name, values in inputs.items()}


@pytest.fixture(scope="module")
def trained():
    t, X, _, Y = plant()
    model = la.Regressor()
    return model, model.run(t, X, Y), part(X, -1)


def test_a_forecast_is_what_the_model_says_if_the_inputs_stay_for_a_while(trained):
    model, _, last = trained
    for changes in {}, {"feed": last["feed"] + 0.2}:
        twin = copy.deepcopy(model)
        said = [twin.step(6000 + k, last | changes) for k in range(10)]
        assert model.forecast(10, changes).prediction == pytest.approx(said[-1], abs=1e-4)


def test_a_forecast_shows_the_dead_time_and_held_inputs_raise_no_flag(trained):
    model, _, last = trained
    soon, late = (
        model.forecast(h, {"feed": last["feed"] - 0.5})[0] - model.forecast(h)[0] for h in (8, 200)
    )
    assert (soon, late) == pytest.approx((0, -1), abs=0.12)
    assert {model.forecast(h).status for h in (0, 50, timedelta(days=9))} == {"ok"}
    assert model.forecast(50, {"feed": 40})[3:] == ("novel", "unlike the labelled rows: feed")


def test_a_what_if_may_choose_a_category():
    t, model = np.arange(600), la.Regressor()
    second = t // 50 % 2 * 1.0
    Y = np.where(t % 5, np.nan, 3 * second + 0.3 * np.sin(t))
    model.run(t, {"grade=A": 1 - second, "grade=B": second}, Y)
    assert [model.forecast(30, {"grade": x})[0] for x in "AB"] == pytest.approx([0, 3], abs=0.2)
    with pytest.raises(ValueError, match="'grade' has never been 'C'"):
        model.forecast(30, {"grade": "C"})


def test_questions_change_nothing(trained, tmp_path):
    model, _, last = copy.deepcopy(trained)
    model.save(tmp_path / "before.npz")
    first = model.forecast(30, {"steam": 0})
    model.contributions(5000), model.explain(), model.assess(last, spec=(0, 1))
    model.save(tmp_path / "after.npz")
    before, after = (np.load(tmp_path / f"{name}.npz")["sha256"] for name in ("before", "after"))
    assert before == after
    assert model.forecast(30, {"steam": 0}) == first
    assert model.assess(last).p_off_spec is None


@pytest.mark.parametrize("horizon", [5, 20, 80])
def test_the_forecast_of_every_row_is_calibrated_for_its_horizon(horizon):
    t, X, truth, Y = plant(9000)
    model = Handle(la.Regressor())
    model.tell(ahead=horizon)
    said, rows = model.answer(t, X, Y), t[2000:-horizon]
    results = truth[rows + horizon] + np.random.default_rng(1).normal(0, NOISE, rows.size)
    within = (said.ahead_lower[rows, 0] < results) & (results < said.ahead_upper[rows, 0])
    assert 0.85 < within.mean() < 0.95
    asked = model.model.forecast(horizon)
    assert said.ahead[-1, 0] == asked.prediction
    assert said.ahead_upper[-1, 0] - asked[0] == pytest.approx(asked.upper - asked[0], rel=0.3)
    np.testing.assert_array_equal(said.prediction[:, 0], la.Regressor().run(t, X, Y))


def test_those_forecasts_do_not_depend_on_where_a_run_was_split(tmp_path):
    t, X, _, Y = plant(900)
    whole, model = Handle(la.Regressor()), Handle(la.Regressor())
    whole.tell(ahead=12, spec=(None, 1))
    model.tell(ahead=12, spec=(None, 1))
    wanted = whole.answer(t, X, Y)
    for rows in np.split(t, [1, 64, 333]):
        said = model.answer(rows, part(X, rows), Y[rows])
        np.testing.assert_array_equal(said[-5:-1], wanted.part(rows)[-5:-1])
        model.model.save(tmp_path / "m.npz")
        model = Handle(la.load(tmp_path / "m.npz"))


def test_a_stopped_plant_has_no_forecast_and_a_classifier_has_one():
    t, X, truth, _ = plant(1500)
    model = la.Classifier()
    model.run(t, X, np.where(t % 5, None, truth > 0))
    assert [model.forecast(100, {"feed": x, "steam": 0}).prediction for x in (-1, 1)] == [0, 1]
    model.run([1500], part(X, [0]), valid=False)
    assert model.forecast(5)[:4] == (None, None, None, "stopped")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((-1,), "horizon must be zero or positive"),
        ((5, {"fed": 1}), "did you mean 'feed'"),
        ((5, {"feed": None}), "must be a reading"),
        ((5, [1, 2, 3]), "changes must map"),
    ],
)
def test_a_forecast_that_cannot_be_meant_is_refused(trained, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        trained[0].forecast(*arguments)
    with pytest.raises(ValueError, match="a row to start from"):
        la.Regressor().forecast(1)


def test_explain_gives_the_dead_time_and_the_lag_and_holds_the_models_own_steps(trained):
    model, _, last = trained
    said = model.explain()
    assert said["feed"]["dead_time"] == pytest.approx(DEAD, rel=0.3)
    assert 0.5 * LAG < said["feed"]["lag"] < 3 * LAG
    assert said["steam"]["dead_time"] + said["steam"]["lag"] < 1
    for name in "feed", "steam":
        gain = (model.forecast(1e5, {name: last[name] + 0.5})[0] - model.forecast(1e5)[0]) / 0.5
        assert said[name]["low"] - 0.01 <= gain <= said[name]["high"] + 0.01
        assert said[name]["high"] - said[name]["low"] < 0.3 * abs(gain)


def test_contributions_sum_to_the_change_and_name_its_causes(trained):
    model, said, last = trained
    parts, steam = model.contributions(5800.5), plant()[1]["steam"]
    assert sum(parts.values()) == pytest.approx(said[-1] - said[5800])
    assert parts["steam"] == pytest.approx(steam[5800] - last["steam"], abs=0.08)
    assert max(abs(parts["idle"]), abs(parts["labels"])) < 0.1
    with pytest.raises(ValueError, match="before the rows that the model keeps"):
        model.contributions(-1)


@pytest.mark.parametrize("told", [{}, {"ramp": 40}, {"bounds": (None, 0)}, {"base": "idle"}])
def test_a_change_of_level_is_put_down_to_the_labels(told):
    t, X, _, Y = plant(1500)
    model = la.Regressor(**told)
    said = model.run(t, X, Y - 1.5 * (t > 1300))
    parts = model.contributions(1290)
    assert sum(parts.values()) == pytest.approx(said[-1] - said[1290])
    assert "bounds" in told or parts["labels"] == pytest.approx(-1.5, abs=0.5)


def test_the_chance_of_off_specification_agrees_with_the_interval_and_the_truth(trained):
    model, _, last = trained
    said = model.assess(last, level=0.8)
    assert model.assess(last, spec=(said.lower, said.upper)).p_off_spec == pytest.approx(0.2)
    assert model.assess(last, spec=(None, said.lower)).p_off_spec == pytest.approx(0.9)
    assert pickle.loads(pickle.dumps(model.assess(last, spec=(99, None)))).p_off_spec > 0.999
    chances, true = np.hstack([chances_of(*plant(seed=seed)) for seed in range(5)])
    for low in 0, 0.25, 0.5, 0.75:
        own = (chances >= low) & (chances <= low + 0.25)
        assert chances[own].mean() == pytest.approx(true[own].mean(), abs=0.05)


def chances_of(t, X, truth, Y):
    model = Handle(la.Regressor())
    model.tell(spec=(-2, 1))
    chances = model.answer(t, X, Y).p_off_spec[:, 0]
    assert np.isnan(chances[0])
    return np.array([chances, norm.cdf(-2, truth, NOISE) + norm.sf(1, truth, NOISE)])[:, 1000:]


def test_a_limit_that_the_bounds_rule_out_cannot_be_passed():
    model = la.Regressor(bounds=(0, None))
    model.run(np.arange(50), np.ones((50, 1)), np.arange(50) % 3 * 0.1)
    assert model.assess([1], spec=(0, 50)).p_off_spec < 0.001
