"""Model files. All the data is simulated."""

import enum
import tracemalloc
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import leastaction as la
from leastaction.archive import file as archive


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def reloaded(model, path):
    model.save(path)
    return la.load(path)


def trained(rows=60):
    model, t = la.Classifier(hidden=[2]), np.arange(rows)
    model.run(t, np.sin(t), t % 3, known_at=t + 5)
    return model


def test_resuming_is_bit_identical_to_an_unbroken_run(subject, path):
    t, X, Y = subject.rows()
    known = t + 30 * np.random.default_rng(0).random(400) * (np.arange(400) % 2)
    expected, model = subject.run(subject.new(), t, X, Y, known), subject.new()
    for part in np.split(np.arange(400), [1, 2, 3, 50, 222]):
        model = reloaded(model, path)
        found = subject.run(model, t[part], X[part], Y[part], known[part])
        assert_array_equal(found, expected[part])


def test_names_dates_new_inputs_and_waiting_rows_are_kept(path):
    rng, t = np.random.default_rng(0), pd.date_range("2024-03-01", periods=90, freq="h", tz="UTC")
    X = pd.DataFrame(rng.normal(size=(90, 40))).rename(columns={0: "$array", 1: ("a", 2)})
    X.iloc[:20, 10:] = X.iloc[:60, 3] = np.nan
    Y = pd.DataFrame({"early": X.iloc[:, 0], "late": X.iloc[:, 1].where(np.arange(90) > 30)})
    model = la.Regressor(buffer=32)
    model.run(t[:50], X[:50], Y[:50])
    results = []
    for twin in reloaded(model, path), model:
        twin.label(t[25], {"late": 0.5})
        rest = X[50:].iloc[:, ::-1], Y[50:].iloc[:, ::-1]
        results.append(twin.run(t[50:], *rest, return_interval=True))
    assert_array_equal(*results)


def test_a_learner_keeps_its_graph_law_and_potential(path):
    W = np.tril(np.random.default_rng(0).normal(size=(6, 6)), -1)
    W[:2] = W[4, 2] = 0
    network = la.Network.from_matrix(W, inputs=2, outputs=2, activation="softplus")
    law = la.Dissipative.from_roots([-1e-3, -1 + 1j, -1 - 1j], np.full(network.weights.size, 0.01))
    p = la.potentials
    knowledge = p.Bounds([0, -np.inf]) + p.Balance(np.ones(2), 1.0) + p.Coherence(3.0)
    learner, X = la.Learner(network, law, potential=knowledge), np.sin(np.arange(80)).reshape(-1, 2)
    learner.run(range(20), X[:20], X[:20])
    twin = reloaded(learner, path)
    assert twin._law == law
    assert_array_equal(twin.run(range(20, 40), X[20:]), learner.run(range(20, 40), X[20:]))


def test_classes_come_back_as_they_were(path):
    classes = ["1", 1, 2.5, False, b"x", ("a", 1), date(2024, 1, 2), datetime(2024, 1, 2, 3), 2**70]
    model = la.Classifier(hidden=[])
    for t, label in enumerate(classes):
        model.step(t, [t], label)
    assert list(map(repr, reloaded(model, path).classes)) == list(map(repr, classes))


def test_what_a_file_cannot_hold_is_refused_and_the_old_file_stays(path):
    trained().save(path)
    before, coloured = path.read_bytes(), la.Classifier()
    coloured.step(0, [1], enum.Enum("Colour", "RED").RED)
    custom = la.potentials.Custom(lambda t, x: 0.0)
    learner = la.Learner(la.Network.layered([1, 1]), la.Gradient(), potential=custom)
    for model, message in (coloured, "cannot hold <Colour.RED"), (learner, "no Custom, Penalty"):
        with pytest.raises(ValueError, match=message):
            model.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_damage_is_refused_or_harmless(path):
    model, rng = trained(), np.random.default_rng(0)
    model.save(path)
    whole, refused = path.read_bytes(), 0
    places = [*rng.integers(len(whole), size=40), *rng.integers(-400, 400, 120) % len(whole)]
    for i, at in enumerate(places):
        flipped = whole[:at] + bytes([whole[at] ^ (1 << i % 8)]) + whole[at + 1 :]
        path.write_bytes(flipped if i % 4 else whole[:at])
        try:
            found = la.load(path).predict_proba([0.3], t=70)
        except ValueError as error:
            refused += str(error).startswith(str(path))
        else:
            assert_array_equal(found, model.predict_proba([0.3], t=70))
    assert refused > 80


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda e: e | {"leastaction_format": 99}, "version 99, which is newer.*upgrade"),
        (lambda e: {"weights": np.ones(3)}, "not a leastaction model file"),
        (lambda e: e | {"numbers": e["numbers"] * 2}, "checksum"),
        (lambda e: e | {"header": np.array([print], object)}, "damaged"),
    ],
)
def test_a_foreign_edited_or_newer_file_is_refused(path, edit, message):
    trained().save(path)
    with np.load(path, allow_pickle=False) as file:
        entries = edit(dict(file))
    np.savez(path, **entries)
    with pytest.raises(ValueError, match=message):
        la.load(path)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("clock.rows", 1000),
        ("clock.rows", -1),
        ("clock.ascending", np.zeros(31)),
        ("ledger.records.first", 7),
        ("ledger.records.count", 10**12),
        ("ledger.records.rows", np.zeros((60, 2))),
        ("ledger.records.older", np.zeros((1, 2))),
        ("ledger.count", 10**6),
        ("ledger.turns", 10**6),
        ("ledger.mean_count", 3),
        ("marks", []),
        ("marks.0.inputs", 99),
        ("marks.0.clock.rows", 5),
        ("blocks", np.zeros((1, 2))),
        ("agent.known", 4),
        ("agent.ranked", np.array([0, 1, 7])),
        ("agent.ranked", np.array([0.0, 1.0, 2.0])),
        ("agent.heads.0.networks.members.0.weights", np.zeros(1)),
        ("agent.heads.0.networks.members.0.layers.0.width", 3),
        ("agent.heads.0.fits.process.fitted", 400),
        ("agent.heads.0.fits.process.count", 10**6),
        ("agent.heads.0.fits.level.count", -1),
        ("agent.heads.0.networks.members.0.covariance.0.weights", np.zeros(3, int)),
        ("agent.heads.0.networks.members.0.covariance.0.lower", np.zeros(3)),
        ("snapshots", []),
    ],
)
def test_a_state_that_would_lead_a_kernel_astray_is_refused(path, field, value):
    trained().save(path)
    record = archive.read(path)
    *owners, name = field.split(".")
    part = record["state"]
    for owner in owners:
        part = part[int(owner) if owner.isdigit() else owner]
    assert name in part
    part[name] = value
    archive.write_unchecked(path, {"model": record})
    with pytest.raises(ValueError, match="damaged"):
        la.load(path)


def test_saving_does_not_hold_all_the_numbers_twice(path):
    arrays = [np.full(2**17, float(k)) for k in range(32)]  # a mebibyte each
    tracemalloc.start()
    archive.write_unchecked(path, arrays)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22
    with np.load(path) as entries:
        assert np.array_equal(entries["numbers"], np.concatenate(arrays))


def test_the_limit_on_size_holds_both_ways(path, monkeypatch):
    trained().save(path)
    monkeypatch.setattr(archive, "LARGEST", 10_000)
    for call in la.load, trained().save:
        with pytest.raises(ValueError, match="unpacked, and the limit is"):
            call(path)


@pytest.mark.parametrize(
    "description",
    [
        "{'descr': '<f8', 'fortran_order': False, 'shape': (3,",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (3,), }\n  1\n 2",
        "{'descr': '<f8,(', 'fortran_order': False, 'shape': (3,)}",
        f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({10**30},)}}",
    ],
)
def test_a_garbled_description_of_an_array_is_damage(path, description):
    with zipfile.ZipFile(path, "w") as file:
        length = len(description).to_bytes(2, "little")
        file.writestr("leastaction_format.npy", b"\x93NUMPY\1\0" + length + description.encode())
    with pytest.raises(ValueError, match="is a damaged model file"):
        la.load(path)


def test_a_file_that_asks_for_a_huge_model_is_refused_before_that_is_made(path):
    trained().save(path)
    record = archive.read(path)
    record["recipe"]["hidden"] = [10**6, 10**6]
    archive.write_unchecked(path, {"model": record})
    with pytest.raises(ValueError, match="GiB, and the limit is 8 GiB"):
        la.load(path)
