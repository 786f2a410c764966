"""Healthy files that look a little like held results or split tags. All are simulated."""

import numpy as np
import pandas as pd

import leastaction as la

T = np.arange(1500)
NOISE = np.random.default_rng(0).normal(size=T.size).round(2)


def labels_learned(rows, **options):
    return la.learn(pd.DataFrame(rows), target="y", **options).summary["counts"]["labels"]


def test_a_target_that_steps_with_its_setting_is_not_held():
    rng = np.random.default_rng(1)
    setting = rng.choice(np.arange(40, 101, 5), 50).repeat(rng.integers(30, 70, 50))[: T.size]
    assert labels_learned({"time": T, "setting": setting, "x": NOISE, "y": 2 * setting}) == T.size


def test_one_value_off_its_grid_does_not_make_a_coarse_sensor_held():
    y = np.round(20 + 6 * np.sin(T / 60)) + 0.5 * (T == 700)
    assert labels_learned({"time": T, "x": NOISE, "y": y}) == T.size


def test_a_comment_on_one_high_result_splits_nothing():
    lab = pd.DataFrame({"time": T[::15], "test": "y", "result": 3 + 0.3 * NOISE[::15], "note": ""})
    lab.loc[40, ["result", "note"]] = 9.5, "confirmed by retest"
    assert labels_learned({"time": T, "x": NOISE}, labels=lab, labels_long="test,result") == 100
