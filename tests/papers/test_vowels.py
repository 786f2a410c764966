import csv

import joblib
import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_matrix
from typer.testing import CliRunner

from leastaction.cli.app import app
from leastaction.papers import dissipation
from leastaction.papers.dissipation import spoken
from leastaction.papers.dissipation.vowels import read_vowels
from leastaction.papers.parallel import silent
from leastaction.report.page import Section


def stream(frames, every, seed):
    """Three simulated sounds in turn, in the authors' layout. One frame in `every` is labelled."""
    sounds = 3 * np.arange(frames) // frames
    X = np.eye(6)[:, sounds] + 0.1 * np.random.default_rng(seed).normal(size=(6, frames))
    return X, np.where(np.arange(frames) % every == 0, np.eye(3)[:, sounds], np.inf)


X, Y = stream(600, 50, 0)
TEST_X, TEST_Y = stream(60, 2, 1)


def saved(folder, **changes):
    fields = {"X": X, "Y": Y, "Xtest": TEST_X, "Ytest": TEST_Y} | changes
    data = {name: value for name, value in fields.items() if value is not None}
    savemat(folder / "vowels.mat", {"Data": data}, do_compression=True)
    return folder / "vowels.mat"


def changed(matrix, at, value):
    copy = matrix.copy()
    copy[at] = value
    return copy


def reproduce(file, paper="dissipation"):
    words = ["reproduce", paper, "--vowels", file, "--runs", 1, "--out", file.parent / "out"]
    with joblib.parallel_config("sequential"):
        return CliRunner().invoke(app, list(map(str, words)))


def assert_refused(file, message):
    result = reproduce(file)
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert file.name in result.stderr


@pytest.mark.parametrize("unlabelled", [np.inf, np.nan])
def test_columns_become_rows_and_only_labelled_test_frames_are_kept(tmp_path, unlabelled):
    labels = np.where(np.isinf(Y), unlabelled, Y)
    vowels = read_vowels(saved(tmp_path, Y=labels, Xtest=X[:, :60]))
    assert (vowels.sizes, vowels.labels) == ([6, 100, 3], 12)
    np.testing.assert_array_equal(vowels.Y, np.where(np.isinf(Y), np.nan, Y).T)
    np.testing.assert_array_equal(vowels.test_X, vowels.X[:60:2])
    np.testing.assert_array_equal(vowels.test_Y, TEST_Y.T[::2])


def test_the_command_learns_the_vowels_in_place_of_the_digit_stream(tmp_path, monkeypatch):
    for name in "responses", "stability", "tracking", "classification":
        monkeypatch.setattr(getattr(dissipation, name), "section", lambda *_: Section("Other", []))
    result = reproduce(saved(tmp_path))
    assert result.exit_code == 0, result.output
    html = (tmp_path / "out" / "index.html").read_text("utf-8")
    assert "600 frames, 12 of them labelled" in html
    assert "Alessandro Rossi" in html
    assert "simulated order" not in html
    with (tmp_path / "out" / "stream.csv").open(encoding="utf-8") as file:
        accuracy = [float(row["after 30 passes"]) for row in csv.DictReader(file)]
    assert len(accuracy) == 7
    assert min(accuracy) > 0.9


def test_runs_that_diverge_on_dense_labels_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(spoken, "_DAMPINGS", (0.01,))
    vowels = read_vowels(saved(tmp_path, Y=stream(600, 1, 0)[1]))
    with joblib.parallel_config("sequential"):
        *_, picture, table = spoken.section(vowels, range(1), silent).blocks
    assert [row[-1] for row in table.rows[1:]] == [1, 0]
    assert "diverges" in picture.caption


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Xtest": None, "Ytest": None}, "lacks Xtest, Ytest"),
        ({"X": "text"}, "Data.X must be a full, real matrix"),
        ({"X": X + 1j}, "Data.X must be a full, real matrix"),
        ({"X": csc_matrix(X)}, "Data.X must be a full, real matrix"),
        ({"Ytest": np.zeros((3, 0))}, "Data.Ytest must be a full, real matrix"),
        ({"X": X.T}, "Data.X has 6 columns and Data.Y has 600"),
        ({"Xtest": TEST_X[:5]}, "Data.X has 6 rows, but Data.Xtest has 5"),
        ({"Ytest": np.eye(4)[:, np.arange(60) % 4]}, "Data.Y has 3 rows, but Data.Ytest has 4"),
        ({"X": changed(X, (2, 7), np.nan)}, "column 8 of Data.X is not finite"),
        ({"X": np.full_like(X, 0.1)}, "all alike"),
        ({"Y": Y[:1]}, "two classes or more"),
        ({"Y": np.full_like(Y, np.inf)}, "no frame of Data.Y has a label"),
        ({"Y": changed(Y, (1, 50), np.inf)}, "column 51 of Data.Y must be one 1 among zeros"),
        ({"Ytest": 2 * TEST_Y - 1}, "column 1 of Data.Ytest must be one 1 among zeros"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_matrices_are_refused(tmp_path, changes, message):
    assert_refused(saved(tmp_path, **changes), message)


def test_wrong_files_are_refused(tmp_path):
    file = saved(tmp_path)
    whole = file.read_bytes()
    for content in b"", b"<html>" * 50, whole[: len(whole) // 2]:
        file.write_bytes(content)
        assert_refused(file, "not a MATLAB .mat file")
    file.write_bytes(whole[:124] + b"\0\2IM")
    assert_refused(file, "save it with -v7")
    for variables in {"X": X}, {"Data": X}:
        savemat(file, variables)
        assert_refused(file, "one struct named Data")
    file.unlink()
    assert_refused(file, "needs a file to read")
    file.mkdir()
    assert_refused(file, "needs a file to read")


def test_only_dissipation_takes_vowels(tmp_path):
    result = reproduce(saved(tmp_path), "xor")
    assert (result.exit_code, "only dissipation" in result.stderr) == (2, True)
