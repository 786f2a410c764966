import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import leastaction as la
from leastaction.runs.options.grid import grid_of


@pytest.fixture
def sweep(command, table):
    table["time"], table["y"] = range(len(table)), table["y"] * 0 + table["u"] - table["v"]
    table.drop(columns="device").to_csv("in.csv", index=False)
    return lambda options, status=0: command(f"sweep in.csv --target y {options}", status)


def test_each_law_takes_every_combination_of_its_own_parameters():
    given = {"friction": ["1,2"], "damping": ["3"], "hidden": ["4,4", "0"], "seed": ["0,1", "1"]}
    grid = grid_of({"law": ["gradient,auto", "dissipative"]} | given)
    assert [point.options.removeprefix("--law ") for point in grid] == [
        *(f"gradient --friction {f} --hidden {h}" for f in "12" for h in ("4,4", "0")),
        *(f"auto --hidden {h}" for h in ("4,4", "0")),
        *(f"dissipative --damping 3 --hidden {h}" for h in ("4,4", "0")),
    ]
    assert [(each.hidden, each.seed) for each in grid[0].seeds] == [([4, 4], 0), ([4, 4], 1)]
    assert len(grid_of({})) == 6


def test_green_is_tried_once_in_a_sweep_over_hidden_layers():
    options = [point.options for point in grid_of({"hidden": ["4", "0"]})]
    assert [each for each in options if "green" in each] == ["--law green"]
    assert len(options) == 11
    (point,) = grid_of({"law": [la.Green(), "auto"], "hidden": ["4"]})[:1]
    assert point.seeds[0].hidden is None


def test_the_ranking_has_the_errors_that_learn_gives(sweep, command):
    options = "--law gradient,green,auto --friction 1e-3,1e4,30 --seed 0,1"
    result = json.loads(sweep(f"{options} --delay 3 --json").stdout)
    *ranked, failed = result["ranking"]
    assert (failed["options"], failed["error"]) == ("--law gradient --friction 1e-3", None)
    assert "diverged" in failed["failure"]
    assert [entry["error"] for entry in ranked] == sorted(np.mean(x["errors"]) for x in ranked)
    for entry in ranked:
        line = f"learn in.csv --target y --delay 3 --json --seed 1 {entry['options']}"
        alone = json.loads(command(line).stdout)["targets"]["y"]
        assert (entry["errors"][1], result["last_label"]) == (alone["model"], alone["last_label"])
    assert imread("sweep.png").std() > 0
    table = sweep(f"{options} --task regression").stdout.splitlines()
    assert table[3].split()[0] == "1"
    assert any(line.endswith("(last label)") for line in table)


def test_labels_that_a_setting_lost_are_counted(sweep, command):
    line = "learn in.csv --target y --delay 50 --buffer 4 --json"
    missed = json.loads(command(line).stdout)["counts"]["missed"]
    assert f"lost most, {missed} labels" in sweep("--law auto --delay 50 --buffer 4,999").stdout
    assert "not learned" not in sweep("--law auto --delay 50").stdout


def test_a_sweep_on_a_cluster_that_loses_a_worker_is_the_local_one(sweep, doomed_cluster):
    options = "--law auto --seed 0,1,2 --json"
    assert sweep(f"{options} --scheduler {doomed_cluster}").stdout == sweep(options).stdout


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--law gradent", 2, "did you mean 'gradient'?"),
        ("--law auto --friction 1", 2, "--friction does not go with the laws"),
        ("--law green --hidden 4", 2, "--hidden does not go with the laws"),
        ("--friction 1,x", 2, "--friction takes numbers, not 'x'"),
        ("--friction -1", 2, "friction must be"),
        ("--target u", 2, "one --target"),
        ("--by u", 2, "no --by"),
        ("--plot in.csv", 2, "PNG"),
        ("--law gradient --friction 1e-3", 1, "every setting diverged"),
    ],
)
def test_failures_are_named_and_draw_nothing(sweep, options, status, message):
    assert message in sweep(options, status).stderr
    assert not Path("sweep.png").exists()
