"""What a model says of its inputs. All the data is simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import leastaction as la

ROWS, PERIOD, DEAD_TIME = 4000, 25, 12


@pytest.fixture(scope="module")
def plant():
    """Rows a minute apart. Flow acts after a dead time, and heat at once and the other way."""
    rng = np.random.default_rng(1)
    X = lfilter([0.2], [1, -0.98], rng.normal(size=(ROWS + DEAD_TIME, 5)), axis=0)
    truth = 90 + 3 * X[:ROWS, 0] - 2 * X[DEAD_TIME:, 1]
    y = np.where(np.arange(ROWS) % PERIOD == 0, truth + 0.2 * rng.normal(size=ROWS), np.nan)
    frame = pd.DataFrame(X[DEAD_TIME:] * [100, 0.01, 1, 1, 1] + 500, columns=list("fhabc"))
    return pd.date_range("2025-01-01", periods=ROWS, freq="min"), frame, y


def trained(model, t, X, y):
    model.run(t, X, y)
    return model


@pytest.mark.parametrize("law", [None, la.Green()])
def test_gains_and_delays_are_in_the_users_units(plant, law):
    said = trained(la.Regressor(law), *plant).explain()
    assert list(said) == list("fhabc")
    assert said["f"]["gain"] == pytest.approx(0.03, rel=0.1)
    assert said["h"]["gain"] == pytest.approx(-200, rel=0.1)
    assert said["f"]["low"] < 0.03 < said["f"]["high"]
    assert said["h"]["high"] < 0
    assert said["f"]["delay"] == pytest.approx(60 * DEAD_TIME, rel=0.25)
    assert said["h"]["delay"] < 120
    assert sum(each["share"] for each in said.values()) == pytest.approx(1)
    assert said["f"]["share"] > said["h"]["share"] > 20 * max(said[n]["share"] for n in "abc")
    assert sum(said[name]["low"] <= 0 <= said[name]["high"] for name in "abc") >= 2


def test_a_gain_is_what_a_lasting_change_does_to_the_predictions(plant):
    t, X, y = plant
    y = np.exp((y - 90) / 5)
    said = trained(la.Regressor(la.Green()), t, X, y).explain()
    slope = -200 / 5 * y[~np.isnan(y)][-100:].mean()
    assert said["h"]["gain"] == pytest.approx(slope, rel=0.15)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("period", [1, 9])
def test_the_long_lags_of_quick_inputs_do_not_spoil_their_gains(period, seed):
    rng, t = np.random.default_rng(seed), np.arange(2000)
    X = rng.normal(size=(2000, 4))
    y = np.where(t % period == 0, X @ [3, -2, 0, 0] + rng.normal(size=2000), np.nan)
    said = trained(la.Regressor(), t, X, y).explain()
    assert [said[i]["gain"] for i in range(4)] == pytest.approx([3, -2, 0, 0], abs=0.3)
    assert said[0]["delay"] < 1


def test_explaining_changes_nothing_and_is_the_same_after_a_save(plant, tmp_path):
    model = trained(la.Regressor(), *plant)
    model.save(tmp_path / "model.npz")
    assert model.explain() == la.load(tmp_path / "model.npz").explain()
    row = plant[1].iloc[0]
    assert model.predict(row) == la.load(tmp_path / "model.npz").predict(row)


def test_an_input_that_never_varied_or_never_came_has_an_unknown_gain(plant):
    t, X, y = plant
    said = trained(la.Regressor(), t, X.assign(a=0.1, b=np.nan).to_numpy(), y).explain()
    unknown = {"gain": 0, "low": -np.inf, "high": np.inf, "delay": 0, "share": 0}
    unknown |= {"dead_time": 0, "lag": 0}
    assert said[2] == said[3] == unknown
    assert said[4] != unknown


def test_an_input_that_came_late_keeps_its_name(plant):
    t, X, y = plant
    X = X.assign(f=X["f"].mask(np.arange(ROWS) < 500))
    assert trained(la.Regressor(), t, X, y).explain()["f"]["gain"] == pytest.approx(0.03, rel=0.15)


def test_each_target_is_explained_on_its_own(plant):
    t, X, y = plant
    said = trained(la.Regressor(), t, X, pd.DataFrame({"up": y, "down": -2 * y})).explain()
    assert said["down"]["h"]["gain"] == pytest.approx(-2 * said["up"]["h"]["gain"], rel=0.05)


@pytest.mark.parametrize("edges", [[90], [88, 92]])
def test_a_classes_gain_is_that_of_its_probability(plant, edges):
    t, X, y = plant
    names = np.array([*["low", "fair"][: len(edges)], "high", None])
    said = trained(la.Classifier(), t, X, names[np.digitize(y, [*edges, np.inf])]).explain()
    assert set(said) == set(names[:-1])
    assert said["high"]["f"]["low"] > 0 > said["low"]["f"]["high"]
    assert 0.1 < 100 * said["high"]["f"]["gain"] < 0.5  # for a standard deviation of the flow


def test_a_model_that_cannot_explain_itself_says_why():
    with pytest.raises(ValueError, match="until labels that differ"):
        la.Regressor().explain()
    with pytest.raises(ValueError, match="until labels that differ"):
        trained(la.Regressor(), range(3), np.eye(3), [1, 1, 1]).explain()
    with pytest.raises(ValueError, match="only a model with the Green law"):
        la.Regressor(la.Gradient()).explain()
