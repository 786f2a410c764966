"""The two-sided Green law, one pair of rows at a time."""

import math

import numpy as np


def mean_over(t, x, start, end):
    """An input's mean, where a value holds since the row before, and the ends go on for ever."""
    edges = [-math.inf, *t[:-1], math.inf]
    parts = (max(min(edges[k + 1], end) - max(edges[k], start), 0) * x[k] for k in range(len(t)))
    return sum(parts) / (end - start)


def green(scales, relevances, one, other):
    """Each row is its standardised lags, its time and its device."""
    a, b, c, d, t_d, s_1, t_1, s_2, t_2, _, own = scales
    apart = abs(one[1] - other[1])
    distance = math.sqrt(3 * c * np.sum(relevances * (one[0] - other[0]) ** 2))
    space = a * np.sum(relevances * one[0] * other[0]) + b * (1 + distance) * math.exp(-distance)
    offsets = s_1 * math.exp(-apart / t_1) + s_2 * math.exp(-apart / t_2) + own
    return space * (1 + d * math.exp(-apart / t_d)) + offsets * (one[2] == other[2]) + 1


def covariance(scales, relevances, rows, noises):
    return np.array([[green(scales, relevances, p, q) for q in rows] for p in rows]) + np.diag(
        noises
    )


def posterior(scales, relevances, rows, z, noises, asked):
    """The mean and the variance of f at one row."""
    K = covariance(scales, relevances, rows, noises)
    g = np.array([green(scales, relevances, asked, row) for row in rows])
    prior = green(scales, relevances, asked, asked)
    return g @ np.linalg.solve(K, z), prior - g @ np.linalg.solve(K, g)


def log_evidence(scales, relevances, rows, z, noises):
    K = covariance(scales, relevances, rows, noises)
    return -0.5 * (z @ np.linalg.solve(K, z) + np.linalg.slogdet(K)[1])
