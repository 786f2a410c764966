"""Plant behaviour that looks unusual is learned, and faults are flagged. All is simulated."""

import numpy as np
import pytest
from models.test_histories import error, plant
from numpy.testing import assert_array_equal

import leastaction as la
from benchmarks.situations import faults, healthy
from benchmarks.situations.scene import NOISE
from benchmarks.situations.tables import Marks, marks


def typical(make):
    return Marks(*np.median([marks(make, seed) for seed in range(3)], axis=0))


@pytest.mark.parametrize("name", healthy.SITUATIONS)
def test_what_has_been_seen_twice_is_known(name):
    found = typical(healthy.SITUATIONS[name])
    assert found.error < 2 * NOISE
    assert found.held > 0.8
    assert found.ok > 0.5


@pytest.mark.parametrize("name", faults.FAULTS)
def test_a_fault_is_flagged_for_as_long_as_it_lasts_and_leaves_no_harm(name):
    found = typical(faults.FAULTS[name])
    assert found.ok < 0.2
    assert found.held > 0.8 or name.startswith("stop")
    assert found.error_after < NOISE


def test_a_linear_plant_is_followed_beyond_its_labels_but_is_not_ok_there():
    found = typical(healthy.higher_rate)
    assert found.error < 0.5
    assert found.ok < 0.2


def test_the_floods_of_a_power_law_are_not_capped():
    assert typical(healthy.floods).total == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("size", [8, 40, 1000])
def test_a_classifier_learns_a_rare_fault_that_recurs(size):
    t, X, _, _ = plant(12_000)
    failing = t % 400 >= 390
    X[failing, 0] += size
    labels = np.where(t % 3, None, np.where(failing, "fault", "normal"))
    found = la.Classifier().run(t, X, labels)[6000:] == "fault"
    assert found[failing[6000:]].mean() > 0.9
    assert found[~failing[6000:]].mean() < 0.005


def test_a_category_never_seen_is_novel_and_wide_until_labels_have_tested_it():
    t, X, Y, truth = plant(4400, 20, 20.0)
    grade = np.where(t < 4000, t // 300 % 2, 2)
    named = np.equal.outer(grade, range(3)) * 1.0
    named[t < 4000, 2] = np.nan
    Y, truth = Y + 3 * (grade == 2), truth + 3 * (grade == 2)
    answers = la.Regressor().run(t, np.c_[X, named], Y, return_interval=True, return_status=True)
    P, lower, upper, status, _ = answers
    assert set(status[4000:4040]) == {"novel"}
    assert np.mean(((lower < truth) & (truth < upper))[4000:4040]) > 0.8
    assert error(P, truth, 4200) < 0.3


def test_each_tail_of_a_skewed_error_has_its_own_end():
    t, X, _, truth = plant(6000)
    y = truth + np.random.default_rng(0).exponential(1.0, t.size) ** 2
    _, lower, upper = la.Regressor().run(t, X, np.where(t % 3, np.nan, y), return_interval=True)
    assert [np.mean(x[2000:]) for x in (y < lower, y > upper)] == pytest.approx(
        [0.05] * 2, abs=0.02
    )


def test_a_correction_after_an_idle_beginning_gives_the_model_of_the_right_label():
    t, X, Y, _ = plant(700, 10, 20.0)
    X[:400], Y[:400] = 0.0, 0 * Y[:400]
    for row in 200, 400, 420:
        corrected, direct = la.Regressor(), la.Regressor()
        corrected.run(t[:500], X[:500], np.where(t == row, 17.0, Y)[:500])
        corrected.label(row, Y[row])
        direct.run(t[:500], X[:500], Y[:500])
        assert_array_equal(*(each.run(t[500:], X[500:], Y[500:]) for each in (corrected, direct)))


def test_a_slow_clock_among_the_inputs_is_never_astray():
    t, X, Y, _ = plant(30_000, 100)
    season = 2 * np.pi * t / 20_000
    X[:, 2], X[:, 3] = np.sin(season), np.cos(season)
    assert "it follows" not in " ".join(la.Regressor().run(t, X, Y, return_status=True)[2])


def answers(t, X, Y):
    P, _, _, status, _ = la.Regressor().run(t, X, Y, return_interval=True, return_status=True)
    return P, status


def test_live_rows_are_believed_after_a_smooth_archive():
    rng, t = np.random.default_rng(0), np.arange(4000)
    X = np.column_stack([np.sin(t / period) for period in (90, 130, 210)])
    truth = X @ [2.0, -1.0, 1.0]
    X[3000:] += 0.05 * rng.normal(size=(1000, 3))
    P, status = answers(t, X, np.where(t % 12, np.nan, truth + 0.1 * rng.normal(size=t.size)))
    assert error(P, truth, 3200) < 0.2
    assert np.mean(status[3200:] == "ok") > 0.8


def test_a_quiet_turndown_that_recurs_is_learned():
    t, X, Y, truth = plant(6000, 12, 20.0)
    quiet = t % 1000 > 720
    X[quiet] = 14 + 0.03 * (X[quiet] - 20)
    Y, truth = np.where(quiet, Y - truth + 86, Y), np.where(quiet, 86, truth)
    P, status = answers(t, X, Y)
    late = quiet & (t > 3000)
    assert np.sqrt(np.mean((P - truth)[late] ** 2)) < 0.3
    assert np.mean(status[late] == "ok") > 0.8


def test_a_grade_between_two_known_ones_is_novel_until_labels_have_tested_it():
    t, X, Y, _ = plant(4400, 12)
    grade = np.where(t < 4000, t // 300 % 2, 0.5)
    X[:, 3] += 40 * grade
    status = answers(t, X, Y + 4 * grade)[1]
    assert np.mean(status[3000:4000] == "ok") > 0.9
    assert not (status[4000:4020] == "ok").any()
    assert np.mean(status[4300:] == "ok") > 0.9


def test_junk_is_not_taken_for_the_second_level_of_its_tag():
    t, X, Y, truth = plant(5400, 12, 20.0)
    grade = t // 144 % 5 == 4
    X[grade, 0] += 12
    X[junk := (t > 5100) & (t % 12 == 5), 0] = 90
    P, status = answers(t, X, Y + 9 * grade)
    assert np.abs(P - truth - 9 * grade)[junk & ~grade].mean() < 1.5
    assert not (status[junk] == "ok").any()


def test_a_sensor_that_dies_is_not_believed_while_the_first_label_is_awaited():
    t, X, Y, truth = plant(4010, 20, 10.0)
    X[4001:, 0] = 0.0
    P, status = answers(t, X, Y)
    assert error(P, truth, 4001) < 6
    assert set(status[4001:]) == {"suspect"}
