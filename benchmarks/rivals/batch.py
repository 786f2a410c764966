"""The batch models that a practitioner builds a soft sensor from."""

import warnings

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.svm import SVR

from benchmarks.protocol import Floats
from benchmarks.rivals.refits import Predictor


def ridge(X: Floats, y: Floats) -> Predictor:
    """The penalty is the best by leave-one-out cross-validation."""
    return RidgeCV(np.logspace(-2, 4, 13)).fit(X, y).predict


def pls(X: Floats, y: Floats) -> Predictor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "y residual is constant")  # fewer components were enough
        return PLSRegression(min(5, X.shape[1], len(y) // 4), scale=False).fit(X, y).predict


def svr(X: Floats, y: Floats) -> Predictor:
    return SVR(C=3.0, epsilon=0.1, gamma=0.2 / X.shape[1]).fit(X, y).predict


def lightgbm(X: Floats, y: Floats) -> Predictor:
    from lightgbm import Dataset, train

    settings = {
        "learning_rate": 0.08,
        "num_leaves": 15,
        "min_data_in_leaf": 5,
        "feature_fraction": 0.5,
        "max_bin": 63,
        "num_threads": 1,
        "force_col_wise": True,
        "verbosity": -1,
    }
    return train(settings, Dataset(X, y), num_boost_round=80).predict


def extra_trees(X: Floats, y: Floats) -> Predictor:
    trees = ExtraTreesRegressor(50, min_samples_leaf=2, max_features=0.5, random_state=0)
    return trees.fit(X, y).predict
