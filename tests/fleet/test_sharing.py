"""Fleets whose devices share one relation. All the devices are simulated."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastaction as la
from leastaction.mixture.offsets import GUESSES, Offsets

RNG = np.random.default_rng(0)
DEVICE, T = np.tile(np.arange(10), 300), np.repeat(np.arange(300.0), 10)
X = RNG.normal(size=(3000, 2))
OFFSET = np.array([2.0, -2.0, 1.0, -1.0, 0.5, -0.5, 0.0, 0.0, 0.0, 0.0])
TRUTH = 2 * X[:, 0] - X[:, 1] + OFFSET[DEVICE]
Y = np.where((RNG.random(3000) < 0.15) & (DEVICE < 6), TRUTH + 0.1 * RNG.normal(size=3000), np.nan)


def sharing(kind=la.Regressor):
    return la.Fleet(kind(), share=True)


@pytest.fixture(scope="module")
def whole():
    fleet = sharing()
    return fleet, fleet.run(DEVICE, T, X, Y, return_interval=True, return_status=True)


def test_devices_learn_one_relation_and_their_own_offsets(whole):
    P, lower, upper, status, _ = (each[2000:] for each in whole[1])
    labelled = DEVICE[2000:] < 6
    assert np.std((P - TRUTH[2000:])[labelled]) < 0.2
    assert np.sqrt(np.mean((P - TRUTH[2000:])[~labelled] ** 2)) < 0.4
    assert np.mean((upper - lower)[~labelled]) > 2 * np.mean((upper - lower)[labelled])
    assert np.mean(status == "ok") > 0.95


def test_a_new_device_predicts_well_from_its_first_row(whole):
    fleet = copy.deepcopy(whole[0])
    assert fleet.step("new", 300.0, [1.0, -1.0]) == pytest.approx(3.0, abs=0.5)
    assert fleet["new"].counts["rows"] == 1
    assert fleet[0].predict([1.0, -1.0]) == pytest.approx(5.0, abs=0.4)
    assert fleet[0].explain()[0]["gain"] == pytest.approx(2.0, abs=0.2)
    assert fleet[0].explain()[0]["share"] == pytest.approx(4 / 5, abs=0.05)
    del fleet[0]
    assert fleet.step(0, 301.0, [1.0, -1.0]) == pytest.approx(3.0, abs=0.5)


def test_a_label_serves_only_later_rows(whole):
    row = 1500 + np.flatnonzero(~np.isnan(Y[1500:]))[0]
    P = sharing().run(DEVICE[:1600], T[:1600], X[:1600], np.where(T[row] == T, Y + 0.3, Y)[:1600])
    same = T[:1600] <= T[row]
    assert_array_equal(P[same], whole[1][0][:1600][same])
    assert (whole[1][0][:1600] != P)[~same].all()


def test_the_order_of_a_calls_rows_does_not_matter(whole):
    order = np.argsort(DEVICE, kind="stable")
    assert_array_equal(
        sharing().run(DEVICE[order], T[order], X[order], Y[order]), whole[1][0][order]
    )


@pytest.mark.parametrize("cut", [0, 3, 1504])
def test_steps_and_a_saved_fleet_go_on_exactly(whole, cut, tmp_path):
    fleet, rest = sharing(), slice(cut, cut + 200)
    fleet.run(DEVICE[:cut], T[:cut], X[:cut], Y[:cut])
    fleet.save(tmp_path / "fleet.npz")
    for twin in la.load(tmp_path / "fleet.npz"), pickle.loads(pickle.dumps(fleet)):
        found = list(map(twin.step, DEVICE[rest], T[rest], X[rest], Y[rest]))
        assert_array_equal(found, whole[1][0][rest])


def test_a_devices_label_is_corrected_and_no_others(whole):
    row = next(r for r in range(2500, 3000) if not np.isnan(Y[[r, r + 1]]).any() and r % 10 < 5)
    fleet = sharing()
    fleet.run(DEVICE, T, X, np.where(np.arange(3000) == row, Y + 1, Y))
    fleet[DEVICE[row]].label(T[row], Y[row])
    for device in 0, 9:
        assert fleet[device].predict([1, 1]) == whole[0][device].predict([1, 1])
    fleet[9].label(T[-1] - 2.5, 4.0, window=3.0)
    assert fleet[9].counts["labels"] == 1
    with pytest.raises(ValueError, match="holds no label"):
        fleet[8].retract(T[-1] - 2.5)


def test_each_device_has_its_own_past_and_clock():
    rng, t = np.random.default_rng(1), np.arange(1600) / 4
    x = rng.normal(size=1600)
    truth, fleet = np.append(np.zeros(4), x[:-4]), sharing()
    P = fleet.run(np.arange(1600) % 4, t, x, np.where(rng.random(1600) < 0.2, truth, np.nan))
    assert fleet[0].spacing == 1.0
    assert np.std((P - truth)[1200:]) < 0.3


def test_classes_are_shared_too():
    fleet, classes = sharing(la.Classifier), np.where(X[:800, 0] > 0, "up", "down")
    labels = np.where(DEVICE[:800] < 3, classes, None)
    found, chances = fleet.run(DEVICE[:800], T[:800], X[:800], labels, return_proba=True)
    assert np.mean((found == classes)[400:]) > 0.9
    assert chances.shape == (800, len(fleet.classes))


def test_a_devices_filter_is_gaussian_conditioning():
    """Its kernels are plain enough for Python to run."""
    rng, offsets = np.random.default_rng(2), Offsets.new()
    offsets.have_devices(1)
    offsets.gap, offsets.gaps = 2.0, 10**9
    t, u, residuals = 2.0 * np.arange(9), rng.normal(size=9), rng.normal(size=9)
    for k in range(8):
        offsets.predict(0, t[k], u[k])
        offsets.learn(0, residuals[k], u[k], 100.0, 0.5)
        offsets.count_label(0, t[k], 0.0)
    offsets.predict(0, t[8], u[8])
    apart, means = np.abs(np.subtract.outer(t, t)) / 2.0, []
    for lasting, drifting, gain, lifetime in GUESSES:
        K = (lasting + gain * np.outer(u, u)) * np.exp(-apart / 500)
        K += drifting * np.exp(-apart / lifetime)
        means.append(K[8, :8] @ np.linalg.solve(K[:8, :8] + 2.0 * np.eye(8), residuals[:8]))
    assert_allclose(offsets.shift, offsets.weights @ means)


def test_a_device_that_does_not_share_starts_from_a_copy():
    fleet = la.Fleet(la.Regressor(la.Gradient()))
    fleet.run(DEVICE[:500], T[:500], X[:500], Y[:500])
    fleet["new"] = fleet[0]
    assert fleet.step("new", 60.0, X[0], 9.0) == fleet[0].predict(X[0], t=60.0)
    assert fleet["new"].counts["rows"] == fleet[0].counts["rows"] + 1
    with pytest.raises(ValueError, match="takes a Regressor"):
        fleet["other"] = la.Classifier()


@pytest.mark.parametrize("share", [False, True])
def test_a_fleet_takes_terms_and_gives_statuses(share):
    fleet, valid = la.Fleet(la.Regressor(), share=share), DEVICE[:200] != 3
    rows = DEVICE[:200], T[:200], X[:200], Y[:200]
    P, status, reason = fleet.run(*rows, weight=0.5, valid=valid, return_status=True)
    assert_array_equal(np.isnan(P), ~valid)
    assert_array_equal(status == "stopped", ~valid)
    assert reason[0].startswith("fewer than 10 labels")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.run([1, 0], [400, 5], X[:2]), "row 1: time goes backwards.*one clock"),
        (lambda f: f.run([0], None, X[:1]), "need t"),
        (lambda f: f[0].save("device.npz"), "save the whole fleet"),
        (lambda f: f.__setitem__("new", f[0]), "have one model"),
        (lambda f: la.Fleet(f[0]), "Fleet takes a model"),
        (lambda f: la.Fleet(la.Regressor(), share="yes"), "True or False"),
        (lambda f: sharing(lambda: la.Learner(la.Network.layered([2, 1]), la.Gradient())), "share"),
    ],
)
def test_what_cannot_be_shared_is_named(whole, call, message):
    fleet = copy.deepcopy(whole[0])
    with pytest.raises(ValueError, match=message):
        call(fleet)
    assert fleet[1].counts == whole[0][1].counts


@pytest.mark.parametrize("value", [0.0, 1e10])
def test_one_devices_failed_sensor_does_not_harm_the_others(value):
    rng, number, t = np.random.default_rng(0), np.tile(np.arange(4), 900), np.arange(3600) // 4
    readings = 20 + rng.normal(size=(3600, 2))
    truth = 2 * readings[:, 0] - readings[:, 1]
    labels = np.where(t % 10, np.nan, truth + 0.1 * rng.normal(size=3600))
    failed = (number == 0) & (t >= 400) & (t < 700)
    readings[failed, 0] = value
    fleet = la.Fleet(la.Regressor(), share=True)
    P, status, _ = fleet.run(number, t, readings, labels, return_status=True)
    assert "ok" not in status[failed]
    assert np.std((P - truth)[(t >= 400) & ~failed]) < 0.1


@pytest.mark.parametrize("junk", [850.0, -40.0])
def test_one_devices_wrong_labels_do_not_spoil_the_others(junk):
    wrong = (DEVICE == 0) & (T >= 150) & (T < 200)
    P = sharing().run(DEVICE, T, X, np.where(wrong, junk, Y))
    for others in (DEVICE > 0) & (DEVICE < 6), DEVICE >= 6:
        assert np.sqrt(np.mean((P - TRUTH)[others & (T >= 150)] ** 2)) < 0.2 * TRUTH.std()
        assert np.sqrt(np.mean((P - TRUTH)[others & (T >= 250)] ** 2)) < 0.1 * TRUTH.std()


def test_a_jump_of_all_the_devices_reaches_those_with_no_label():
    jump = 40.0 * (T >= 100)
    P = sharing().run(DEVICE, T, X, Y + jump)
    assert np.abs(np.mean((P - TRUTH - jump)[(DEVICE >= 6) & (T >= 250)])) < 8


def test_a_noisy_linear_relation_is_learned_nearly_as_well_as_by_least_squares():
    device, t, errors = np.tile(np.arange(40), 200), np.repeat(np.arange(200), 40), []
    for rng in map(np.random.default_rng, range(3)):
        inputs = rng.normal(size=(8000, 5))
        truth = inputs @ [1, 0.5, -0.8, 0.6, 0]
        labels = np.where(rng.random(8000) < 0.04, truth + rng.normal(0, 0.5, 8000), np.nan)
        early, design = ~np.isnan(labels) & (t < 100), np.c_[inputs, np.ones(8000)]
        fitted = design @ np.linalg.lstsq(design[early], labels[early], rcond=None)[0]
        both = sharing().run(device, t, inputs, labels), fitted
        errors.append([np.sqrt(np.mean((each - truth)[4000:] ** 2)) for each in both])
    ours, theirs = np.mean(errors, axis=0)
    assert ours < 1.55 * theirs


def test_late_labels_do_not_leave_the_first_errors_of_the_fleet_in_its_offsets():
    rng, t, devices = np.random.default_rng(0), np.arange(480).repeat(100), np.arange(48_000) % 100
    X = np.sin(t[:, None] / [90, 130, 170] + rng.uniform(0, 7, (100, 3))[devices])
    y = X @ [4.0, -2.0, 1.0]
    Y = np.where((t + devices) % 120, np.nan, y + 0.1 * rng.normal(size=t.size))
    found = la.Fleet(la.Regressor(), share=True).run(devices, t, X, Y, t + 120)
    assert np.std((found - y)[36_000:]) < 0.1
