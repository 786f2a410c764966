import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import leastaction as la


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def learned(command, table, options="", status=0):
    """The predictions file as text, and the summary."""
    table.to_csv("in.csv", index=False)
    result = command(f"learn in.csv --target y --predictions out.csv --json {options}", status)
    return read("out.csv"), json.loads(result.stdout)


@pytest.mark.parametrize("options", ["", "--delay 9", "--ignore time", "--task classification"])
def test_each_device_gets_the_predictions_of_its_own_file(command, table, options):
    table["mode"] = np.random.default_rng(0).choice(["p", "q", "r"], len(table))
    if "task" in options:
        table["y"] = np.sign(table["y"])
    together, summary = learned(command, table, f"--by device {options}")
    assert together.pop("device").tolist() == table["device"].replace("=f", "'=f").tolist()
    for device, rows in table.groupby("device"):
        own, facts = learned(command, rows.drop(columns="device"), options)
        assert_frame_equal(together.loc[rows.index].reset_index(drop=True), own)
        assert summary["devices"][device]["counts"] == facts["counts"]
        error = summary["devices"][device]["targets"]["y"]["model"]
        assert error == pytest.approx(facts["targets"]["y"]["model"])
    assert {path.name for path in Path().iterdir()} == {"in.csv", "out.csv"}


def test_the_summary_pools_all_labels(command, table):
    predictions, summary = learned(command, table, "--by device")
    errors = (predictions["prediction"].astype(float) - table["y"]).dropna()
    errors = errors[table["device"][errors.index].duplicated()]  # a first label is not scored
    assert summary["targets"]["y"]["model"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert (summary["rows"], summary["counts"]["labels"]) == (900, table["y"].count())
    text = command("learn in.csv --target y --by device").stdout
    assert "6 of 6 devices scored, and 0 worse than a baseline." in text


@pytest.mark.parametrize("start", [0, 400], ids=["grown file", "new file"])
def test_a_saved_fleet_goes_on_exactly(command, table, start):
    table["mode"] = np.random.default_rng(0).choice(["p", "q", "r"], len(table))
    table.loc[600:, "device"] = table["device"].replace("a", "new")
    whole, _ = learned(command, table, "--by device")
    table[:400].to_csv("first.csv", index=False)
    Path("first.csv").write_text(Path("first.csv").read_text("utf-8").rstrip(), "utf-8")
    command("learn first.csv --target y --by device --model m.npz")
    assert sum(model.counts["rows"] for model in la.load("m.npz").values()) == 399
    rest, summary = learned(command, table[start:], "--model m.npz")
    assert_array_equal(rest, whole)  # the file keeps the answers that it had
    assert (summary["seen"], summary["counts"]["rows"]) == (0 if start else 399, 900)
    assert "Fleet of 7 devices" in command("inspect m.npz").stdout
    devices = json.loads(command("inspect m.npz --json").stdout)["devices"]
    assert devices["b"]["last_time"] == table["time"][table["device"] == "b"].max()


@pytest.mark.parametrize(
    "files",
    [
        [(0, 400), (0, 400), (0, 900), (0, 900)],
        [(0, 20), (0, 20), (0, 30), (0, 900)],
        [(0, 400), (400, 600), (0, 400), (400, 900)],
        [(0, 400), (200, 700), (500, 900)],
        [(0, 400), (400, 406), (406, 900)],
    ],
    ids=["same and grown", "few rows", "an older file", "windows", "new files"],
)
@pytest.mark.parametrize("ended", [True, False], ids=["", "no line end"])
def test_with_no_time_column_each_row_is_learned_once(command, table, files, ended):
    table = table.drop(columns="time")
    table["mode"] = np.random.default_rng(0).choice(["p", "q", "r"], len(table))
    table.loc[600:, "device"] = table["device"].replace("a", "new")
    whole, _ = learned(command, table, "--by device")
    Path("out.csv").unlink()
    for start, end in files:
        text = table[start:end].to_csv(index=False)
        Path("log.csv").write_text(text if ended or end == 900 else text.rstrip(), "utf-8")
        command("learn log.csv --target y --by device --model m.npz --predictions out.csv")
    assert sum(model.counts["rows"] for model in la.load("m.npz").values()) == 900
    assert sorted(map(tuple, read("out.csv").values)) == sorted(map(tuple, whole.values))


@pytest.mark.parametrize("rows", [1, 30])
def test_with_no_time_column_an_idle_device_may_repeat_its_rows(command, table, rows):
    table = table.drop(columns="time").assign(device=["idle", "busy"] * 450)
    table.loc[::2, ["u", "v", "y"]] = 0.0
    table.loc[1, "y"] = 1.0
    for start, seen in (0, 0), (100, 0), (100, 2 * rows), (200, 0):
        _, summary = learned(command, table[start : start + 2 * rows], "--by device --model m.npz")
        assert summary["seen"] == seen
    assert la.load("m.npz")["idle"].counts["rows"] == 3 * rows


def test_with_no_time_column_a_failed_device_goes_on_and_an_edited_file_is_refused(command, table):
    table = table.drop(columns="time")
    whole, _ = learned(command, table, "--by device")
    broken = table.astype({"u": object})
    broken.loc[table.index[table["device"] == "b"][40], "u"] = "1.2.3"
    for _ in range(2):
        learned(command, broken, "--by device --model m.npz", 1)
    assert_frame_equal(learned(command, table, "--model m.npz")[0], whole)
    saved = Path("m.npz").read_bytes()
    table[:500].to_csv("short.csv", index=False)
    assert "changed or cut short" in command("learn short.csv --model m.npz", 2).stderr
    assert Path("m.npz").read_bytes() == saved
    command("predict short.csv --model m.npz --predictions short-out.csv")
    assert "" not in set(read("short-out.csv")["prediction"])


@pytest.mark.parametrize("classify", [False, True])
def test_predict_answers_known_devices_and_reports_the_rest(command, table, classify):
    if classify:
        table["y"] = np.where(table["u"] > 0, "up", "down")
    learned(command, table[:600], "--by device --model m.npz")
    later = table[600:].drop(columns="y").replace("a", "stranger")
    later.to_csv("later.csv", index=False)
    result = command("predict later.csv --model m.npz --predictions out.csv", 1)
    assert "device 'stranger' failed" in result.stderr
    found, fleet = read("out.csv").set_index(later.index), la.load("m.npz")
    assert ("p_up" in found) == classify
    assert set(found["prediction"][later["device"] == "stranger"]) == {""}
    rows = later[later["device"] == "b"]
    expected = fleet["b"].run(rows["time"], rows[["u", "v"]])
    assert found["prediction"][rows.index].tolist() == list(map(str, expected))


def test_a_fleet_from_python_goes_on_under_the_command(command, table):
    table["device"] = table["device"].factorize()[0]
    whole, _ = learned(command, table, "--by device")
    fleet, first = la.Fleet(la.Regressor()), table[:400]
    fleet.run(first["device"], first["time"], first[["u", "v"]], first["y"])
    fleet.save("m.npz")
    assert "give --by" in command("learn in.csv --target y --model m.npz", 2).stderr
    rest, _ = learned(command, table, "--by device --model m.npz")
    assert_frame_equal(rest[400:], whole[400:])
    assert list(la.load("m.npz")) == list(range(6))


def test_a_failing_device_keeps_its_last_good_row_and_the_others_go_on(command, table):
    whole, _ = learned(command, table, "--by device")
    own = table.index[table["device"] == "b"]
    broken = table.astype({"u": object})
    broken.loc[own[40], "u"] = "1.2.3"
    found, summary = learned(command, broken, "--by device --model m.npz", 1)
    assert f"line {own[40] + 2}, column 'u'" in summary["devices"]["b"]["failure"]
    assert_frame_equal(found.drop(own[40:]), whole.drop(own[40:]))
    assert_frame_equal(found[["time", "device"]], whole[["time", "device"]])
    assert set(found["prediction"][own[40:]]) == {""}
    mended, _ = learned(command, table, "--model m.npz")
    assert_frame_equal(mended.loc[own[40:]], whole.loc[own[40:]])


def test_bad_rows_can_be_skipped_even_with_no_device(command, table):
    whole, _ = learned(command, table.drop([7, 300]), "--by device")
    table = table.astype({"u": object})
    table.loc[7, "device"], table.loc[300, "u"] = " ", "1.2.3"
    found, summary = learned(command, table, "--by device --skip-bad-rows")
    assert_array_equal(found.drop([7, 300]), whole)
    assert summary["skipped"] == 2
    message = command("learn in.csv --target y --by device", 2).stderr
    assert "line 9, column 'device': the device's name is missing" in message


def test_a_null_in_parquet_is_no_device(command, table):
    table.assign(device=table["device"].mask(table.index == 7)).to_parquet("in.parquet")
    message = command("learn in.parquet --target y --by device", 2).stderr
    assert "line 9, column 'device': the device's name is missing" in message


def test_new_devices_and_those_with_no_label_are_named(command, table):
    table.loc[table["device"] == "b", "y"] = np.nan
    (note,) = learned(command, table[:100], "--by device --model m.npz")[1]["notes"]
    assert note.endswith("no label, so their predictions say nothing: b.")
    _, summary = learned(command, table[100:200].replace("a", "A"), "--model m.npz")
    assert summary["notes"] == ["New devices, which started afresh: A.", note]


def test_a_pipe_and_a_file_out_of_order_give_the_same(command, table):
    table = table.sort_values(["time", "device"])
    whole, _ = learned(command, table, "--by device")
    line = "learn - --target y --by device --predictions piped.csv"
    command(line, input=table.to_csv(index=False))
    assert_frame_equal(read("piped.csv"), whole)
    assert_frame_equal(learned(command, table[::-1], "--by device --sort")[0], whole)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--by devise", "no column 'devise' for --by; did you mean 'device'?"),
        ("--by device,v", "--by takes the one column"),
        ("--by y", "named twice"),
        ("--scheduler tcp://127.0.0.1:0", "give --by too"),
        ("--by device --model one.npz", "one model, not a fleet"),
        ("--by v --model m.npz", "made with --by device"),
        ("--seed 5 --model m.npz", "cannot go on with --seed 5"),
    ],
)
def test_wrong_usage_is_named(command, table, options, message):
    la.Regressor().save("one.npz")
    learned(command, table[:20], "--by device --model m.npz")
    assert message in command(f"learn in.csv --target y {options}", 2).stderr


def test_a_parquet_data_set_is_read_in_the_order_of_its_files(command, table):
    whole, _ = learned(command, table, "--by device")
    table.assign(day=table.index // 75).to_parquet("set", partition_cols=["day"], index=False)
    Path("set/_temporary").mkdir()
    Path("set/_temporary/half.parquet").touch()
    command("learn set --target y --by device --ignore day --predictions out.csv")
    assert_frame_equal(read("out.csv"), whole)
    table.to_parquet("by", partition_cols=["device"], index=False)
    summary = json.loads(command("learn by --target y --by device --json").stdout)
    assert summary["devices"].keys() == set(table["device"])
    table[["time", "y"]].to_parquet("set/z.parquet")
    assert "z.parquet does not have the same" in command("learn set --target y --by u", 2).stderr


def test_a_cluster_that_loses_a_worker_gets_small_tasks_and_the_local_results(
    command, table, doomed_cluster, monkeypatch
):
    sizes, submit = [], Client.submit

    def measured(client, function, call, **options):
        sizes.append(sum(len(batch.lines) for batch in pickle.loads(call).args[0]))
        return submit(client, function, call, **options)

    monkeypatch.setattr(Client, "submit", measured)
    table.assign(day=table.index // 300).to_parquet("set", partition_cols=["day"], index=False)
    for name, options in ("local", ""), ("remote", f"--scheduler {doomed_cluster}"):
        outputs = f"--model {name}.npz --predictions {name}.csv"
        command(f"learn set --target y --by device --ignore day {outputs} {options}")
    assert Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()
    local, remote = (la.load(f"{name}.npz") for name in ("local", "remote"))
    for device, model in local.items():
        assert remote[device].step(1e4, [1.0, 1.0]) == model.step(1e4, [1.0, 1.0])
    assert sum(sizes) == 900  # each row travelled once
    assert max(sizes) < table["device"].value_counts().min() / 2
