import pickle
import sys
import threading
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import leastaction as la
from leastaction.fleet import workers


def run(fleet, table, **options):
    return fleet.run(table["device"], table["time"], table[["u", "v"]], table["y"], **options)


def alone(model, rows, **options):
    return model.run(rows["time"], rows[["u", "v"]], rows["y"], **options)


def test_each_device_predicts_as_it_would_alone(table):
    table["time"] = pd.to_datetime(table["time"], unit="h", utc=True)
    late = table["time"] + pd.Timedelta("9h")
    fleet = la.Fleet(la.Regressor(seed=4))
    together = np.array(run(fleet, table, known_at=late, return_interval=True, level=0.5))
    assert list(fleet) == table["device"].unique().tolist()
    for device, rows in table.groupby("device"):
        model = la.Regressor(seed=4)
        own = alone(model, rows, known_at=late[rows.index], return_interval=True, level=0.5)
        assert_array_equal(together[:, rows.index], own)
        assert fleet[device].counts == model.counts


def test_rows_may_come_one_by_one_or_in_any_container(table):
    table, fleet = table[:120], la.Fleet(la.Regressor())
    expected = run(la.Fleet(la.Regressor()), table)
    assert [fleet.step(d, t, [u, v], y) for d, t, u, v, y in table.values] == expected.tolist()
    devices, t, y = (table[name].tolist() for name in ("device", "time", "y"))
    inputs = table[["u", "v"]]
    for X in inputs.to_numpy(), inputs.to_dict("list"), inputs.to_dict("records"):
        assert_array_equal(la.Fleet(la.Regressor()).run(devices, t, X, y), expected)
    for column in pd.array, lambda values: pa.chunked_array([pa.array(values, from_pandas=True)]):
        other = la.Fleet(la.Regressor())
        assert_array_equal(other.run(column(devices), column(t), inputs, column(y)), expected)
        assert list(other) == list(fleet)
    with pytest.raises(ValueError, match="must be text, a number or a tuple"):
        fleet.step(["a"], 1e6, [0.0, 0.0])


def test_a_fleet_is_saved_in_one_file_and_goes_on_exactly(table, tmp_path):
    whole, fleet = la.Fleet(la.Regressor(hidden=[3])), la.Fleet(la.Regressor(hidden=[3]))
    table.loc[600:, "device"] = table["device"].replace("a", "new")
    expected = run(whole, table)
    run(fleet, table[:400])
    fleet.save(tmp_path / "fleet.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["fleet.npz"]
    assert len(zipfile.ZipFile(tmp_path / "fleet.npz").namelist()) == 4  # none is named by a device
    for resumed in la.load(tmp_path / "fleet.npz"), pickle.loads(pickle.dumps(fleet)):
        assert_array_equal(run(resumed, table[400:]), expected[400:])


def test_probabilities_have_the_fleets_classes_in_a_lasting_order(table, tmp_path):
    table["y"] = np.where(table["u"] > 0, "high", "low")
    table.loc[(table["device"] == "b") & (table["v"] > 0), "y"] = "odd"
    fleet = la.Fleet(la.Classifier())
    likeliest, probabilities = run(fleet, table, return_proba=True)
    for _, rows in table.groupby("device"):
        model = la.Classifier()
        classes, own = alone(model, rows, return_proba=True)
        expected = pd.DataFrame(own, columns=model.classes).reindex(columns=fleet.classes)
        assert_array_equal(likeliest[rows.index], classes)
        assert np.isnan(probabilities[rows.index[0]]).all()
        assert_array_equal(probabilities[rows.index[1:]], expected[1:].fillna(0.0))
    before = fleet.classes
    fleet.step(table["device"][0], 1e6, [0.0, 0.0], "new")
    fleet.save(tmp_path / "fleet.npz")
    assert la.load(tmp_path / "fleet.npz").classes == [*before, "new"]


def test_several_targets_and_a_device_that_has_had_none():
    fleet = la.Fleet(la.Regressor())
    fleet.run([1, 1], None, np.eye(2), [[1.0, 2.0], [1.0, 2.0]])
    assert_array_equal(fleet.run(np.array([2, 1]), None, np.eye(2)), [[0, 0], [1, 2]])
    assert fleet.run([], [], []).shape == (0,)


def test_targets_keep_their_columns_whatever_order_each_device_met_them_in():
    fleet, X = la.Fleet(la.Regressor()), np.ones((4, 1))
    fleet.run(list("abc"), None, X[:3], [{"p": 1, "q": 9}, {"q": 9, "p": 1}, {"q": 9}])
    fleet.run(["d"], None, X[:1], pd.DataFrame({"q": [9], "p": [1]}))
    found, lower, _ = fleet.run(list("dcba"), None, X, return_interval=True)
    assert_array_equal(found, [[1, 9], [np.nan, 9], [1, 9], [1, 9]])
    assert_array_equal(np.isnan(lower), np.isnan(found))
    found = la.Fleet(la.Regressor()).run(list("abab"), None, X, [[1, 2, 3], [4, 5]] * 2)
    assert_array_equal(found[2:], [[1, 2, 3], [4, 5, np.nan]])


def test_a_failing_device_is_reported_and_the_others_go_on(table):
    expected, fleet = run(la.Fleet(la.Regressor()), table), la.Fleet(la.Regressor())
    run(fleet, table[:300])
    rest, counts = table[300:].reset_index(drop=True), fleet["b"].counts
    broken = rest["device"] == "b"
    row = rest.index[broken][5]
    rest.loc[row, "time"] = 0
    with pytest.warns(RuntimeWarning, match=f"1 of 6 devices failed.*'b': row {row}: time goes b"):
        predictions = run(fleet, rest)
    assert_array_equal(predictions, np.where(broken, np.nan, expected[300:]))
    assert (list(fleet.failures), fleet["b"].counts) == (["b"], counts)
    run(fleet, rest[broken].drop(row))
    assert not fleet.failures


def test_a_null_time_fails_its_device():
    fleet = la.Fleet(la.Regressor())
    with pytest.warns(RuntimeWarning, match="'b': row 1: the time is missing"):
        fleet.run(["a", "b"], pd.array([1, None]), np.eye(2), [1.0, 2.0])
    assert list(fleet) == ["a"]


def test_a_diverging_device_fails_alone():
    net = la.Network.layered([1, 1], seed=0)
    fleet = la.Fleet(la.Learner(net, la.Gradient(friction=10.0), spacing=1.0))
    with pytest.warns(RuntimeWarning, match="'wild'.*diverged"):
        P = fleet.run(["calm", "wild"] * 200, None, [[1.0], [1e3]] * 200, np.ones(400))
    assert isinstance(fleet.failures["wild"], la.DivergenceError)
    assert P[-2, 0] == pytest.approx(1.0)
    del fleet["wild"]
    assert list(fleet) == ["calm"]


@pytest.mark.parametrize(
    ("devices", "options", "message"),
    [
        (["a", None], {}, "row 1: the device's name is missing"),
        (np.array([1.0, np.nan]), {}, "row 1: the device's name is missing"),
        ("ab", {}, "one device's name a row"),
        (["a"], {}, "X has 2 rows, but devices has 1"),
        ([["a"], ["b"]], {}, "must be text, a number or a tuple"),
        (["a", "b"], {"level": 90}, "level must be a probability"),
        (["a", "b"], {"scheduler": "8786"}, "looks like tcp://host:8786"),
    ],
)
def test_a_wrong_call_changes_nothing(devices, options, message):
    fleet = la.Fleet(la.Regressor())
    with pytest.raises(ValueError, match=message):
        fleet.run(devices, None, np.eye(2), [1.0, 2.0], **options)
    assert not fleet


def test_a_scheduler_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match=r"leastaction\[cluster\]"):
        la.Fleet(la.Regressor()).run(["a"], None, [[1.0]], scheduler="tcp://127.0.0.1:0")


def test_only_a_few_calls_are_made_ahead_of_their_results(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    done, ahead = [], []

    def calls():
        for number in range(200):
            ahead.append(number - len(done))
            yield partial(done.append, number)

    with workers.workers(None) as spread:
        assert len(list(spread(calls()))) == 200
    assert max(ahead) < 8


def test_a_cluster_that_loses_a_worker_gives_the_local_results(table, doomed_cluster):
    local, remote = la.Fleet(la.Regressor()), la.Fleet(la.Regressor())
    for part in table[:450], table[450:]:
        assert_array_equal(run(remote, part, scheduler=doomed_cluster), run(local, part))
    assert [model.counts for model in remote.values()] == [m.counts for m in local.values()]


def test_labels_that_a_cluster_could_not_learn_are_warned_of(table, cluster):
    fleet, late = la.Fleet(la.Regressor(buffer=2)), table["time"] + 1000
    with pytest.warns(RuntimeWarning, match="not learned") as caught:
        run(fleet, table, known_at=late, scheduler=cluster.scheduler_address)
    assert f"{sum(m.counts['missed'] for m in fleet.values())} labels" in str(caught[0].message)


def test_a_cluster_with_no_worker_is_not_waited_for_in_silence(empty_cluster, caplog):
    with workers.workers(empty_cluster.scheduler_address):
        assert "waiting for a worker to join" in caplog.text


def test_a_cluster_takes_a_users_own_function(cluster):
    factor, lock = 3, threading.Lock()
    with workers.workers(cluster.scheduler_address) as spread:
        (made,) = spread([lambda: lambda x: factor * x])
        assert made(2) == 6
        with pytest.raises(ValueError, match=r"cannot be sent to a cluster.*lock"):
            list(spread([lambda: lock]))


def test_a_worker_with_another_release_is_refused(table, cluster, monkeypatch):
    fleet = la.Fleet(la.Regressor())
    monkeypatch.setattr(workers, "__version__", "99.0")
    with pytest.raises(ValueError, match=f"has leastaction {la.__version__}; install.* 99.0"):
        run(fleet, table[:20], scheduler=cluster.scheduler_address)
    assert not fleet
