"""Sample files from a long stream open, and go on no worse than when they were written.

`layouts` has a small model for each way of storing one. For a new version, run this file as a
script with its number, under that version's release. Format 1 is 67d37c3, and format 2 is cc28ff2.

`full_size` has two default models. That of format 2 has a ring of rows that has wrapped, and that
of format 1 also serves `test_schema.py`. Later versions get none, as they are large.
"""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import leastaction as la

HERE = Path(__file__).parent
SAVED, ROWS = 600, 800


def plant(inputs):
    """Simulated rows with gaps and missing values. Labels are rare, and most come late."""
    i, k = np.arange(ROWS)[:, None], np.arange(inputs)
    X = np.sin(i * (0.02 + 0.013 * k) + k) + 0.3 * np.cos(i * (1.1 + 0.37 * k))
    y = 50 + 8 * X[:, 0] - 5 * np.roll(X[:, 1], 6) + 3 * X[:, 2] ** 2 + np.sin(1.7 * i[:, 0])
    i = i[:, 0]
    t = 60.0 * (i + 0.3 * np.sin(i) + 25 * (i > 300))
    return t, X, np.where(i % 5 == 0, y, np.nan), t + 600.0 * (i % 4)


def answers(model, inputs, part):
    """All that a model says of some rows. A few labels come by `label`, for earlier rows."""
    t, X, y, known_at = plant(inputs)
    if isinstance(model, la.Learner):
        Y = np.column_stack([y - 50, 50 - y]) / 10
        return model.run(t[part], X[part], Y[part], known_at[part])
    X[::7, 1] = np.nan
    rows = t[part], X[part], y[part], known_at[part]
    if isinstance(model, la.Fleet):
        return np.array(model.run(np.arange(ROWS)[part] % 3, *rows, return_interval=True))
    if isinstance(model, la.Classifier):
        grades = np.array(["low", "fair", "high", None])[np.digitize(rows[2], [48, 55, np.inf])]
        return model.run(*rows[:2], grades, rows[3], return_proba=True)[1]
    if part.start:
        model.label(t[SAVED - 42], 47.0)
    return np.array(model.run(*rows, return_interval=True))


def models(version):
    """Each sample's model, by a name that ends with its number of inputs."""
    small = {"hidden": [2], "buffer": 64}
    made = {"classifier_3": la.Classifier(**small), "fleet_3": la.Fleet(la.Regressor(**small))}
    if version == 1:  # a covariance of over 512 weights was in blocks, which the file did not say
        made["riccati_blocks_3"] = la.Regressor(la.Riccati(), hidden=[104], buffer=64)
    else:
        made["riccati_blocks_3"] = la.Regressor(la.Riccati(block=16), hidden=[8], buffer=64)
        made["green_3"] = la.Regressor(la.Green(), buffer=64)
        made["sharing_fleet_3"] = la.Fleet(la.Regressor(**small), share=True)
    for law in la.Gradient, la.Constrained, la.Dissipative, la.Riccati:
        name = law.__name__.lower()
        made[f"{name}_wide_3"] = la.Regressor(law(), hidden=[8], buffer=64)
        # Its layers are wider than their sources, a whole number of lanes, and neither.
        made[f"{name}_deep_3"] = la.Learner(la.Network.layered([3, 7, 8, 2]), law(), buffer=64)
    return made


def learn_by_command(folder, model, rows):
    """The command's predictions for a plant's file and its lab table, cut at this many rows."""
    t, X, y, _ = plant(3)
    stamps = np.datetime64("2025-03-01T00:00:00") + t.astype("timedelta64[s]")
    lines = [",".join(["time", "grade", *(f"tag{k}" for k in range(3))])]
    lines += [
        ",".join([str(stamps[i]), "ab"[i // 90 % 2], *(f"{x:.4f}" for x in X[i])])
        for i in range(rows)
    ]
    results = [f"{stamps[i] + 10},{y[i]:.3f}" for i in range(0, rows, 5)]
    (folder / "plant.csv").write_text("\n".join(lines) + "\n")
    (folder / "lab.csv").write_text("\n".join(["time,purity", *results]) + "\n")
    options = "--target purity --labels lab.csv --delay 20min --predictions out.csv"
    options += " --hidden 2 --buffer 64"
    command = [sys.executable, "-m", "leastaction", "learn", "plant.csv", *options.split()]
    subprocess.run([*command, "--model", model], cwd=folder, check=True, capture_output=True)
    table = np.genfromtxt(folder / "out.csv", delimiter=",", skip_header=1 + SAVED * (rows > SAVED))
    return table[:, 1:]


def deflate(path):
    """Compress an archive's entries, whose bytes stay as they were written."""
    with zipfile.ZipFile(path) as plain:
        entries = {entry: plain.read(entry) for entry in plain.infolist()}
    with zipfile.ZipFile(path, "w") as packed:
        for entry, content in entries.items():
            packed.writestr(entry, content, zipfile.ZIP_DEFLATED, 9)


def write_sample(folder, name, model):
    inputs = int(name.rpartition("_")[2])
    answers(model, inputs, slice(0, SAVED))
    model.save(folder / f"{name}.npz")
    deflate(folder / f"{name}.npz")
    np.save(folder / f"{name}.npy", answers(model, inputs, slice(SAVED, None)))


def write_samples(version, scratch):
    folder = HERE / f"version{version}" / "layouts"
    folder.mkdir()
    for name, model in models(version).items():
        write_sample(folder, name, model)
    learn_by_command(scratch, "model.npz", SAVED)
    shutil.copy(scratch / "model.npz", folder / "command.npz")
    np.save(folder / "command.npy", learn_by_command(scratch, "model.npz", ROWS))
    deflate(folder / "command.npz")
    if version == 2:
        write_sample(folder.with_name("full_size"), "default_16", la.Regressor(buffer=250))


def assert_goes_on(found, path):
    """A `Learner` goes on exactly as it did. The others may only become better."""
    expected = np.load(path.with_suffix(".npy"))
    if "deep" in path.stem:
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-7, equal_nan=False)
        return
    truth = plant(3 if path.stem == "command" else int(path.stem.rpartition("_")[2]))[2][SAVED:]
    if "classifier" in path.stem:  # by Brier's score
        ranks = [la.load(path).classes.index(name) for name in ("low", "fair", "high")]
        known = ~np.isnan(truth)
        truth = np.eye(3)[np.array(ranks)[np.digitize(truth[known], [48, 55])]]
        found, expected = found[known], expected[known]
    else:
        found, expected = (each.T if path.stem == "command" else each for each in (found, expected))
        assert np.mean(((found[1] < truth) & (truth < found[2]))[~np.isnan(truth)]) > 0.7
        found, expected = found[0], expected[0]
    assert np.isfinite(found).all()
    assert np.nanmean((found - truth) ** 2) < 1.1**2 * np.nanmean((expected - truth) ** 2)


def samples(pattern):
    paths = sorted(
        path
        for folder in ("layouts", "full_size")
        for path in HERE.glob(f"version*/{folder}/{pattern}.npz")
    )
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parts[-3]}/{p.stem}")


@samples("*_*")
def test_a_sample_goes_on_no_worse(path):
    model = la.load(path)
    assert_goes_on(answers(model, int(path.stem.rpartition("_")[2]), slice(SAVED, None)), path)


@samples("*_*")
def test_a_sample_goes_on_no_worse_after_this_release_has_saved_it(path, tmp_path):
    la.load(path).save(tmp_path / "again.npz")
    model = la.load(tmp_path / "again.npz")
    assert_goes_on(answers(model, int(path.stem.rpartition("_")[2]), slice(SAVED, None)), path)


@samples("default_*")
def test_a_sample_has_labels_that_wait(path):
    assert la.load(path).counts["waiting"] > 0


@samples("command")
def test_the_command_goes_on_with_a_sample_that_it_saved(path, tmp_path):
    shutil.copy(path, tmp_path / "model.npz")
    assert_goes_on(learn_by_command(tmp_path, "model.npz", ROWS), path)


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as scratch:
        write_samples(int(sys.argv[1]), Path(scratch))
