"""A model or a fleet that would be too large is refused before it is made."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import leastaction as la
from leastaction.models import sizes


@pytest.mark.parametrize(
    ("law", "hidden", "inputs"),
    [
        (None, None, 3),
        (None, None, 60),
        (None, [64, 64], 10),
        (la.Green(), None, 40),
        (la.Riccati(block=1000), [20, 20], 10),
        (la.Dissipative(), [100, 100], 10),
    ],
)
def test_the_estimate_is_near_what_a_model_grows_to(law, hidden, inputs):
    X = np.random.default_rng(0).normal(size=(18_000, inputs))
    Y = np.where(np.arange(len(X)) % 30, np.nan, X[:, 0])
    la.Regressor(law, hidden=hidden).run(None, X[:9], Y[:9])  # so that it is compiled
    tracemalloc.start()
    model = la.Regressor(law, hidden=hidden)
    model.run(None, X, Y)
    allocated = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert sizes.size_of(model._recipe, inputs, 1, None) == pytest.approx(allocated, 0.3)


@pytest.mark.parametrize(
    ("hidden", "message"),
    [
        ([10**12], "a layer of 1,000,000,000,000 units, and the limit is 65,536"),
        ([2] * 101, "101 layers, and the limit is 100"),
        ([60_000, 60_000], "GiB, and the limit is 8 GiB; give smaller hidden layers"),
    ],
)
def test_huge_hidden_layers(hidden, message):
    with pytest.raises(ValueError, match=message):
        la.Classifier(hidden=hidden)
    with pytest.raises(ValueError, match=message):
        la.learn({"a": [1, 2], "y": [1, 2]}, target="y", hidden=hidden)


def test_too_many_inputs_times_targets_or_classes():
    X = np.zeros((500, 1000))
    for model, Y in (la.Regressor(), X), (la.Classifier(), range(500)):
        with pytest.raises(ValueError, match="fewer inputs, targets or classes"):
            model.run(None, X, Y)
        assert model.counts["rows"] == 0


def test_a_model_that_would_grow_too_large_stays_as_it_was(monkeypatch):
    model = la.Regressor()
    model.step(0, {"a": 1.0})
    monkeypatch.setattr(sizes, "LARGEST_MODEL", sizes.size_of(model._recipe, 2, 1, None))
    for call in lambda: model.step(1, {"b": 1.0, "c": 1.0}), lambda: model.label(0, [1.0] * 3):
        with pytest.raises(ValueError, match="the model would grow"):
            call()
    model.step(1, {"b": 1.0}, 1.0)
    assert (model.counts["rows"], model.counts["labels"]) == (2, 1)


@pytest.mark.parametrize(
    ("devices", "inputs", "share", "message"),
    [
        (100_001, 1, True, "100,001 devices, and the limit is 100,000"),
        (2000, 1000, False, "fleet of 2,000 devices would grow to about .* the limit is 32 GiB"),
    ],
)
def test_too_large_a_fleet(devices, inputs, share, message):
    fleet = la.Fleet(la.Regressor(), share=share)
    with pytest.raises(ValueError, match=message):
        fleet.run(range(devices), np.zeros(devices), np.zeros((devices, inputs)))
    assert not fleet


def test_ten_thousand_devices_can_share():
    fleet, t = la.Fleet(la.Regressor(), share=True), np.arange(10_000)
    fleet.run(t, t, np.sin(t), np.where(t < 20, np.sin(t), np.nan))
    assert len(fleet) == 10_000


def test_every_way_into_a_fleet_counts_its_devices(monkeypatch, tmp_path):
    monkeypatch.setattr(sizes, "MOST_DEVICES", 1)
    fleet = la.Fleet(la.Regressor())
    fleet.step("p", 0, [1.0])
    fleet["p"] = fleet["p"]
    for call in lambda: fleet.step("q", 0, [1.0]), lambda: fleet.__setitem__("q", fleet["p"]):
        with pytest.raises(ValueError, match="2 devices, and the limit is 1"):
            call()
    table = pd.DataFrame({"unit": range(500), "a": 1.0, "y": 1.0})
    for model in None, tmp_path / "m.npz":
        with pytest.raises(ValueError, match="column 'unit': the fleet would have 500 devices"):
            la.learn(table, target="y", by="unit", model=model)
