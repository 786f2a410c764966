"""Each loss as (prediction, gradient, curvature) in the outputs. NaN is a missing label."""

import numpy as np
from scipy import special


def squared(out, y):
    known = ~np.isnan(y)
    return out, np.where(known, out - y, 0.0), np.diag(known * 1.0)


def logistic(out, y):
    known, p = ~np.isnan(y), special.expit(out)
    return p, np.where(known, p - y, 0.0), np.diag(known * p * (1 - p))


def softmax(out, y):
    p = special.softmax(out)
    if np.isnan(y).all():
        return p, np.zeros_like(p), np.zeros((len(p), len(p)))
    return p, p - y, np.diag(p) - np.outer(p, p)


LOSSES = {"Squared": squared, "Logistic": logistic, "Softmax": softmax}
