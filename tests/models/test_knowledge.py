"""What a model can be told: a base, signs, a ramp, and edits of those."""

import copy
from datetime import timedelta

import numpy as np
import pytest

import leastaction as la
from benchmarks.plants.knowledge import Mill
from leastaction.models.handle import Handle

NOISE = 0.15


def predicted(mill, base=None, **told):
    X = mill.inputs if base is None else np.c_[mill.inputs, base]
    model = la.Regressor(base=None if base is None else 30, **told)
    return model.run(np.arange(len(X)), X, mill.labels)


@pytest.mark.parametrize("seed", [40, 41, 42])
@pytest.mark.parametrize("unit", [1, 1000])
def test_a_good_base_is_within_the_labs_noise_almost_at_once(seed, unit):
    mill = Mill.of(seed, 30, 0.5, bent=True)
    first = 4 if unit == 1 else 8
    assert mill.error(predicted(mill, unit * mill.truth + 3), first, 30) < NOISE
    assert mill.error(predicted(mill), first, 30) > 2 * NOISE


def test_the_error_of_a_base_is_learned():
    mill = Mill.of(43, 80, 0.5)
    base = mill.truth - 0.5 * mill.inputs[:, 7]
    assert mill.error(predicted(mill, base), 60, 80) < 0.4 * np.std(mill.truth - base)


@pytest.mark.parametrize("fault", ["useless", "huge", "lost", "stuck", "unrelated", "never there"])
def test_a_base_that_is_useless_or_fails_leaves_the_labels(fault):
    mill, other = Mill.of(44, 80, 0.5), Mill.of(45, 80, 0.5).truth
    late = np.arange(other.size) > 1000
    base = {
        "useless": other,
        "huge": 1e4 * other,
        "lost": np.where(late, np.nan, mill.truth),
        "stuck": np.where(late, mill.truth[1000], mill.truth),
        "unrelated": np.where(late, other - other[1000] + mill.truth[1000], mill.truth),
        "never there": np.nan * other,
    }[fault]
    assert mill.error(predicted(mill, base), 60, 80) < 1.1 * mill.error(predicted(mill), 60, 80)


def test_a_lost_base_is_flagged_and_serves_again_when_it_is_back():
    mill, rows = Mill.of(46, 60, 0.5), np.arange(1201)
    X = np.c_[mill.inputs, np.where((rows > 600) & (rows < 700), np.nan, mill.truth)]
    said, status, reason = la.Regressor(base=30).run(rows, X, mill.labels, return_status=True)
    assert (status[650], reason[650]) == ("missing", "no value: input 30")
    assert mill.error(said, 38, 60) < NOISE


@pytest.mark.parametrize(
    ("first", "value"), [(0, np.nan), (0, 0.0), (0, -9999), (400, np.nan), (400, 0.0), (400, None)]
)
def test_a_base_that_begins_late_or_has_been_long_away_does_no_harm_and_soon_serves(first, value):
    mill, rows = Mill.of(52, 130, 0.5), np.arange(2601)
    base = mill.truth + 20
    base[first:2005] = base[first] if value is None else value
    model = Handle(la.Regressor(base=4))
    said = model.answer(rows, np.c_[mill.inputs[:, 1:5], base], mill.labels)
    alone = Handle(la.Regressor()).answer(rows, mill.inputs[:, 1:5], mill.labels)
    errors = [[mill.error(x.prediction[:, 0], k, k + 15) for k in (80, 100)] for x in (said, alone)]
    assert (np.divide(*errors) < 1.1).all()
    assert mill.error(said.prediction[:, 0], 115, 130) < NOISE < errors[1][1] / 2
    assert "untrained" not in said.status[300:]
    np.testing.assert_array_equal(said.last_label, alone.last_label)


@pytest.mark.parametrize("seed", [54, 55, 56])
def test_a_base_that_rests_with_its_target_serves_as_soon_as_they_move(seed):
    mill, rows = Mill.of(seed, 40, 0.5), np.arange(801)
    truth = np.where(rows < 400, mill.truth[400] + 1, mill.truth)
    X, Y = np.c_[mill.inputs[:, 1:5], truth + 3], mill.labels + truth - mill.truth
    assert mill.error(la.Regressor(base=4).run(rows, X, Y), 22, 32) < NOISE


def test_a_base_with_a_value_for_each_grade_is_no_worse_than_an_input():
    mill, rows = Mill.of(57, 100, 0.5), np.arange(2001)
    base = np.array([0.0, 3, -2, 1, -3, 2, 4])[rows // 300]
    X, Y = np.c_[mill.inputs[:, 1:5], base], mill.labels + base
    errors = [mill.error(la.Regressor(base=k).run(rows, X, Y) - base, 40, 100) for k in (4, None)]
    assert errors[0] < 1.1 * errors[1]


def test_a_base_that_misses_a_row_now_and_then_still_serves():
    mill, rows = Mill.of(58, 40, 0.5), np.arange(801)
    X = np.c_[mill.inputs[:, 1:5], np.where(rows % 7 == 3, np.nan, mill.truth)]
    assert mill.error(la.Regressor(base=4).run(rows, X, mill.labels), 10, 40) < NOISE


def test_a_model_is_explained_by_its_spare_until_a_new_base_has_had_labels():
    mill, rows = Mill.of(53, 61, 0.5), np.arange(1221)
    model = la.Regressor(base=4)
    X = np.c_[mill.inputs[:, :4], np.where(rows > 1210, mill.truth, np.nan)]
    model.run(rows, X, mill.labels)
    assert model.explain()[0]["low"] * model.explain()[0]["high"] > 0


@pytest.mark.parametrize("law", [None, la.Green()])
@pytest.mark.parametrize("flipped", [1, -1])
def test_no_step_goes_against_a_sign_even_if_the_labels_do(law, flipped):
    mill, rng = Mill.of(47, 60, 0.95, bent=True), np.random.default_rng(0)
    signs = {k: flipped * sign for k, sign in mill.signs.items()}
    model = la.Regressor(law, signs=signs)
    for part in np.split(np.arange(1201), [30, 90, 200, 600]):
        model.run(part, mill.inputs[part], mill.labels[part])
        for k, sign in signs.items():
            horizon, values = rng.choice([0, 3, 500]), np.sort(rng.normal(0, 3, 4))
            said = [model.forecast(horizon, {k: value}).prediction for value in values]
            assert (sign * np.diff(said) >= -1e-12).all()
    effects = Handle(model).effects()[None]
    assert all(min(sign * effects[k].low, sign * effects[k].high) >= 0 for k, sign in signs.items())
    assert any(effects[k].disputed for k in signs) == (flipped < 0)


def test_right_signs_help_with_the_first_labels():
    mills = [Mill.of(seed, 30, 0.95) for seed in range(50, 55)]
    errors = [[x.error(predicted(x, signs=s), 2, 30) for s in (x.signs, None)] for x in mills]
    assert np.divide(*np.mean(errors, axis=0)) < 0.85


def test_a_signed_input_may_act_late_and_through_a_curve():
    rng, t = np.random.default_rng(1), np.arange(6000)
    x = np.sin(t / 37) + np.sin(t / 11.3) + rng.normal(0, 0.02, t.size)
    truth = np.tanh(1.5 * np.roll(x, 6))
    labels = np.where(t % 20, np.nan, truth + rng.normal(0, 0.03, t.size))
    said = la.Regressor(signs={0: 1}).run(t, x[:, None], labels)
    line = np.polyval(np.polyfit(np.roll(x, 6), truth, 1), np.roll(x, 6))
    assert np.std((said - truth)[3000:]) < 0.5 * np.std(line - truth)


def stepping(rows=600):
    """A target whose offset jumps, so that some labels move the estimate far."""
    t = np.arange(rows)
    x = np.sin(t / 9.0)
    return t, x[:, None], np.where(t % 20, np.nan, x + 2.0 * (t > 390))


def test_a_ramp_spreads_a_labels_effect_evenly_and_holds_back_nothing_else():
    t, X, Y = stepping()
    plain, ramped = (la.Regressor(ramp=ramp).run(t, X, Y) for ramp in (None, timedelta(seconds=10)))
    held = (ramped - plain)[421:440]
    assert abs(held[0]) > 0.3
    np.testing.assert_allclose(held[:10], held[0] * np.arange(9, -1, -1) / 9, atol=1e-9)
    np.testing.assert_array_equal((ramped - plain)[t % 20 >= 10], 0)
    assert ramped[1] == plain[1]  # the first label is no change of an estimate


def test_a_forecast_is_ramped_too():
    t, X, Y = stepping()
    jumps = []
    for ramp in 0, 15:
        model = Handle(la.Regressor(ramp=ramp))
        model.tell(ahead=5)
        jumps.append(np.abs(np.diff((model.answer(t, X, Y).ahead - X)[395:, 0])).max())
    assert jumps[1] < 0.25 * jumps[0]
    model.model.label(590, X[590, 0] + 3)
    assert model.model.forecast(0)[0] == pytest.approx(model.model.predict(X[-1]), abs=1e-3)


def test_a_correction_is_ramped_too_and_the_interval_spans_both_answers():
    t, X, Y = stepping(415)
    models = la.Regressor(), la.Regressor(ramp=50)
    for model in models:
        model.run(t, X, np.where(t > 390, np.nan, Y))
        model.step(415, X[-1])
    before = models[1].predict(X[-1])
    for model in models:
        model.label(380, 0.5 + Y[380])
        model.label(400, 0.5 + X[400, 0])
    plain, ramped = (model.assess(X[-1]) for model in models)
    assert abs(plain.prediction - before) > 0.1
    assert ramped.prediction == pytest.approx(before, abs=1e-3)
    assert ramped.lower <= ramped.prediction <= ramped.upper >= plain.upper - 0.1
    assert models[1].predict(X[-1], t=466) == pytest.approx(models[0].predict(X[-1], t=466))


@pytest.mark.parametrize("late", [0, 7])
def test_all_of_it_gives_the_same_bits_by_row_by_table_and_through_a_file(tmp_path, late):
    mill, t = Mill.of(48, 25, 0.9), np.arange(501)
    X = np.c_[mill.inputs[:, :5], mill.truth + 1]
    X[:100, 1] = X[200:230, 5] = np.nan
    told = {"signs": mill.signs, "base": 5, "ramp": 30}
    whole, model = la.Regressor(**told).run(t, X, mill.labels, t + late), la.Regressor(**told)
    for part in np.split(t, [3, 105, 222, 405]):
        early = model.predict(X[part[0]], t=part[0])
        said = model.run(part, X[part], mill.labels[part], part + late)
        np.testing.assert_array_equal([early, *said], whole[[part[0], *part]])
        model.save(tmp_path / "m.npz")
        model = la.load(tmp_path / "m.npz")


def test_each_target_has_its_own_base_signs_and_bounds():
    mill, t = Mill.of(49, 12, 0.5), np.arange(241)
    X = {"a": mill.inputs[:, 0], "b": mill.inputs[:, 9], "old": mill.truth}
    Y = {"y": mill.labels, "z": -mill.labels}
    model = la.Regressor(base={"y": "old"}, signs={"z": {"b": 1}}, bounds={"z": (0, None)})
    said = model.run(t, X, Y)
    assert mill.error(said[:, 0], 4, 12) < NOISE
    assert said[:, 1].min() == 0 > said[:, 0].min()
    assert [own["b"].sign for own in Handle(model).effects().values()] == [0, 1]


def test_devices_that_share_have_a_ramp_each():
    t, X, Y = stepping()
    names, twice = np.tile(["a", "b"], t.size), np.repeat(t, 2)
    labels = np.c_[Y, np.full(t.size, np.nan)].ravel()
    said = [
        la.Fleet(la.Regressor(ramp=ramp), share=True).run(names, twice, X[twice], labels)[1::2]
        for ramp in (None, 15)
    ]
    plain, ramped = (np.abs(np.diff(each - X[:, 0]))[395:].max() for each in said)
    assert ramped < 0.25 * plain


def test_a_model_that_is_told_later_is_one_that_was_told_at_first():
    mill, t = Mill.of(50, 40, 0.95), np.arange(801)
    told, model = la.Regressor(signs=mill.signs), la.Regressor()
    for each in told, model:
        each.run(t[:600], mill.inputs[:600], mill.labels[:600])
    Handle(model).tell(signs=mill.signs)
    rest = t[600:], mill.inputs[600:], mill.labels[600:]
    np.testing.assert_array_equal(model.run(*rest), told.run(*rest))


def test_a_base_can_be_given_and_taken_back_later(tmp_path):
    mill, t = Mill.of(51, 30, 0.5), np.arange(601)
    X, model = np.c_[mill.inputs, mill.truth], la.Regressor()
    model.run(t[:200], X[:200], mill.labels[:200])
    Handle(model).tell(base=30)
    assert np.std(model.run(t[200:400], X[200:400]) - mill.truth[200:400]) < 0.1
    Handle(model).tell(base=None)
    model.save(tmp_path / "m.npz")
    said = la.load(tmp_path / "m.npz").run(t[400:], X[400:])
    np.testing.assert_array_equal(said, model.run(t[400:], X[400:]))
    assert np.std(said - mill.truth[400:]) > 0.1


def test_a_tag_can_be_renamed_or_dropped_and_its_twin_takes_over():
    rng, t = np.random.default_rng(2), np.arange(1400)
    a = np.sin(t / 23) + np.sin(t / 7.7)
    twin, Y = a + rng.normal(0, 0.05, t.size), np.where(t % 20, np.nan, a)
    model = la.Regressor(signs={"a": 1})
    model.run(t[:1200], {"a": a[:1200], "twin": twin[:1200]}, Y[:1200])
    renamed, dropped = Handle(copy.deepcopy(model)), Handle(copy.deepcopy(model))
    renamed.rename({"a": "b"})
    np.testing.assert_array_equal(
        renamed.model.run(t[1200:], {"twin": twin[1200:], "b": a[1200:]}),
        model.run(t[1200:], {"twin": twin[1200:], "a": a[1200:]}),
    )
    with pytest.raises(ValueError, match="cannot be dropped while it"):
        dropped.tell(dropped=["a"])
    dropped.tell(dropped=["a"], signs=None)
    said, status, _ = dropped.model.run(t[1200:], {"twin": twin[1200:]}, return_status=True)
    assert np.std(said - a[1200:]) < 0.1
    assert set(status[:10]) == {"ok"}


@pytest.mark.parametrize(
    ("told", "cause"),
    [
        ({"signs": {"stem": -1}}, "signed input 'stem' is no input; did you mean 'steam'"),
        ({"base": {"a": "nothing"}}, "the base 'nothing' is no input"),
        ({"signs": {"steam": 2}}, "must be 1 or -1, not 2"),
        ({"signs": ["steam"]}, "signs must map inputs"),
        ({"signs": {"steam": 1}, "base": "steam"}, "cannot have a sign too"),
        ({"base": "steam"}, "say which target"),
        ({"bounds": {"c": (0, 1)}}, "'c', which is no target"),
        ({"ramp": -1}, "ramp must be zero or positive"),
        ({"law": la.Gradient(), "base": "steam"}, "need the Green law"),
    ],
)
def test_what_cannot_be_meant_is_refused(told, cause):
    with pytest.raises(ValueError, match=cause):
        la.Regressor(**told).step(0, {"steam": 1.0}, {"a": 1.0, "b": 2.0})
