"""Every format version's sample files open, and go on no worse than when they were written.

The samples are never rewritten. For a new version, run this file as a script.
"""

from pathlib import Path

import numpy as np
import pytest

import leastaction as la
from leastaction.archive import file as archive

HERE = Path(__file__).parent
SPLIT = 60


def rows(part):
    """Simulated rows with gaps, missing labels and late ones."""
    i = np.arange(90)
    t, X = i + 0.3 * np.sin(i), np.column_stack([np.sin(i), np.cos(0.3 * i)])
    y = np.where(i % 4 == 3, np.nan, np.exp(X[:, 0]) - X[:, 1])
    return [column[part] for column in (t, X, y, t + 2.5 * (i % 3))]


def simulated(model, part):
    """The model's answers to some of those rows."""
    t, X, y, known_at = rows(part)
    if isinstance(model, la.Classifier):
        return model.run(t, X, np.minimum(np.round(y), 2).clip(0), known_at, return_proba=True)[1]
    if isinstance(model, la.Regressor):
        return np.array(model.run(t, X, y, known_at, return_interval=True))
    if isinstance(model, la.Fleet):
        return model.run(np.arange(90)[part] % 2, t, X, y, known_at)
    return model.run(t, X, y, known_at)


def write_samples(folder):
    small, net = {"hidden": [2], "buffer": 8}, la.Network.layered([2, 3, 1])
    models = {
        "regressor": la.Regressor(**small),
        "classifier": la.Classifier(**small),
        "green": la.Regressor(la.Green(), buffer=8),
        "constrained": la.Regressor(la.Constrained(), **small),
        "gradient": la.Regressor(la.Gradient(), **small),
        "riccati": la.Learner(net, la.Riccati(damping=0.01), buffer=8),
        "dissipative": la.Learner(net, la.Dissipative(), potential=la.potentials.Bounds(0, 2)),
        "fleet": la.Fleet(la.Regressor(la.Gradient(), **small)),
    }
    folder.mkdir()
    for name, model in models.items():
        simulated(model, slice(SPLIT))
        model.save(folder / f"{name}.npz")
        np.save(folder / f"{name}.npy", simulated(model, slice(SPLIT, None)))


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.npz")), ids=lambda p: "/".join(p.parts[-2:]))
def test_a_sample_goes_on_no_worse(path):
    model = la.load(path)
    found = simulated(model, slice(SPLIT, None))
    expected, truth = np.load(path.with_suffix(".npy")), rows(slice(SPLIT, None))[2]
    if isinstance(model, la.Learner):
        np.testing.assert_allclose(found, expected, atol=1e-8, equal_nan=False)
        return
    if isinstance(model, la.Classifier):
        truth = np.c_[np.minimum(np.round(truth), 2).clip(0)]
        truth = np.where(np.isnan(truth), np.nan, truth == model.classes)
    elif isinstance(model, la.Regressor):
        found, expected = found[0], expected[0]
    assert np.isfinite(found).all()
    assert np.nanmean((found - truth) ** 2) < 1.1**2 * np.nanmean((expected - truth) ** 2)


def test_every_version_has_samples():
    assert {path.parent.name for path in HERE.glob("*/*.npz")} == {
        f"version{version + 1}" for version in range(archive.VERSION)
    }


if __name__ == "__main__":
    write_samples(HERE / f"version{archive.VERSION}")
