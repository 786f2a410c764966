"""The schema declares all that is saved, and a file does not lean on how this release stores it."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastaction as la
from leastaction.archive import file
from leastaction.archive.shapes import SchemaError
from leastaction.mixture import history, recipe
from leastaction.mixture.members import networks
from leastaction.network import passes

HERE = Path(__file__).parent


def test_saving_anything_that_the_schema_lacks_fails(monkeypatch, tmp_path):
    model = la.Regressor()
    record = model._record() | {"colour": "red"}
    monkeypatch.setattr(la.Regressor, "_record", lambda self: record)
    with pytest.raises(SchemaError, match=r"model is not as .* at \['colour'\]"):
        model.save(tmp_path / "model.npz")


def test_the_weights_are_in_the_order_of_the_public_network(tmp_path):
    learner = la.Learner(la.Network.layered([3, 8, 2]), la.Gradient())
    learner.run(range(5), np.eye(5, 3), np.ones((5, 2)))
    learner.save(tmp_path / "model.npz")
    weights = file.read(tmp_path / "model.npz")["state"]["agent"]["motion"]["weights"]
    assert_array_equal(weights, learner.network.weights)


def next_answers(path, inputs):
    rng = np.random.default_rng(0)
    t, X, y = 1e5 + 60 * np.arange(30), rng.normal(size=(30, inputs)), rng.normal(50, 1, 30)
    return la.load(path).run(t, X, y)


def test_a_file_is_read_alike_when_layers_are_stored_another_way(monkeypatch):
    path = HERE / "version1/full_size/default_4.npz"
    expected, order = (
        next_answers(path, 4),
        la.load(path)._agent.heads[0].networks.members[0].net.order,
    )
    monkeypatch.setattr(passes, "_is_stored_by_source", lambda width, fan_in: False)
    monkeypatch.setattr(networks, "_remembered", networks.Networks._built)
    assert not np.array_equal(la.load(path)._agent.heads[0].networks.members[0].net.order, order)
    assert_allclose(next_answers(path, 4), expected, rtol=1e-9)


def test_a_file_brings_its_own_recipe(monkeypatch):
    path = HERE / "version1/full_size/default_4.npz"
    expected = next_answers(path, 4)
    other = recipe.Recipe(None, None, 0, recipe.Recipe(None, None, 0).members[:2])
    monkeypatch.setattr(recipe.Recipe, "of", lambda *settings: other)
    assert_array_equal(next_answers(path, 4), expected)


def test_a_file_with_other_constants_is_refused(monkeypatch):
    monkeypatch.setattr(history, "MEMORIES", (4.0, 30.0))
    with pytest.raises(ValueError, match="its constants are"):
        la.load(HERE / "version1/regressor.npz")
