import csv
import gzip
import sys
from itertools import product

import joblib
import numpy as np
import pytest
from typer.testing import CliRunner

import leastaction as la
from leastaction.cli.app import app
from leastaction.errors import InputError
from leastaction.papers.dissipation import classification, descent, tracking
from leastaction.papers.dissipation.digits import bundled_digits, loss, mnist_digits


def reproduce(*words):
    return CliRunner().invoke(app, ["reproduce", *map(str, words)])


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dissipation")
    with joblib.parallel_config("sequential"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracking, "DAMPINGS", tracking.DAMPINGS[::7])  # the two extremes
        patch.setitem(classification._PASSES, "low", 40)
        result = reproduce("dissipation", "--runs", 1, "--out", folder)
    assert result.exit_code == 0, result.output
    assert result.stdout.strip() == str(folder / "index.html")
    assert "tracking: 4 of 4" in result.stderr
    return folder


def table(out, name):
    with (out / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


def test_the_page_is_called_a_reconstruction_and_has_its_figures(out):
    assert "a reconstruction" in (out / "index.html").read_text("utf-8")
    names = {"responses", "stability-free", "stability-labelled", "tracking", "digits", "stream"}
    assert {file.stem for file in out.glob("*.png")} == names | {"tracking-losses"}


def test_responses_and_stability_are_as_linear_theory_predicts(out):
    assert column(table(out, "responses"), "largest difference from SciPy").max() < 1e-10
    for row in table(out, "stability"):
        assert 0 < int(row["settled"]) < int(row["runs"]) == int(row["as predicted"])


@pytest.mark.parametrize("law", ["second order", "fourth order"])
def test_the_extremes_track_sgd_and_batch_descent(out, law):
    rows = [row for row in table(out, "tracking") if row["law"] == law]
    sgd, batch = column(rows, "to SGD"), column(rows, "to batch descent behind the filter")
    assert sgd[0] < 1e-9 < 0.01 < batch[0]
    assert batch[-1] < 0.01 < 0.1 < sgd[-1]
    plain, control = column(rows, "to batch descent"), column(rows, "from SGD to batch descent")
    assert plain[-1] > 5 * max(plain[0], control[-1])


def test_the_second_order_law_nears_filtered_batch_descent_with_no_help_from_its_step(out):
    high, low = table(out, "tracking")[:2]
    assert high["η"] == low["η"]
    near, control = (float(low[name]) for name in list(low)[-2:])
    assert near < control / 3


def test_digits_are_learned_at_both_extremes_as_by_the_rivals(out):
    rows, digits = table(out, "digits"), bundled_digits()
    losses = column(rows, "training loss")
    assert column(rows, "test accuracy")[:5].min() > 0.85
    assert losses[5] < 0.95 * loss(digits.network(0), digits.X, digits.Y)  # the slow fourth order
    np.testing.assert_allclose(losses[[0, 1, 3, 5]], losses[[2, 2, 4, 6]], rtol=0.01)


def test_one_label_in_a_hundred_is_enough(out):
    rows = table(out, "stream")
    np.testing.assert_allclose(column(rows, "share labelled"), 0.01, rtol=0.1)
    assert column(rows, "on the last 5,000 rows").min() > 0.75


def test_the_shaded_free_motion_is_what_the_library_accepts():
    for a0, a1 in product([-0.2, 0.3, 0.7, 1.6], [-0.3, 0.4, 1.5, 1.9, 2.2]):
        if 0 < a1 < min(2, 1 + a0) and a0 > 0:
            la.Dissipative([a0, a1, 1.0], damping=1.0, mass=1.0)
        else:
            with pytest.raises(InputError):
                la.Dissipative([a0, a1, 1.0], damping=1.0, mass=1.0)


def test_the_batch_gradient_is_that_of_the_loss():
    digits = bundled_digits()
    net, X, Y = digits.network(0), digits.X[:20], digits.Y[:20]
    step = 1e-7 * np.random.default_rng(0).normal(size=net.weights.size)
    up, down = (20 * loss(net.with_weights(net.weights + s * step), X, Y) for s in (1, -1))
    assert descent.gradient(net, X, Y) @ step == pytest.approx((up - down) / 2, rel=1e-6)


def idx(array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return header + array.astype(np.uint8).tobytes()


@pytest.fixture
def mnist(tmp_path):
    """Simulated files in MNIST's format, of which the test pair is gzipped."""
    images, labels = np.random.default_rng(0).integers(256, size=(30, 4, 4)), np.arange(30) % 10
    (tmp_path / "train-images-idx3-ubyte").write_bytes(idx(images))
    (tmp_path / "train-labels.idx1-ubyte").write_bytes(idx(labels))
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images[5:12])))
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(labels[5:12])))
    return tmp_path


def test_idx_files_are_read_plain_or_gzipped_and_scaled_alike(mnist):
    digits = mnist_digits(mnist)
    assert digits.X.shape == (30, 16)
    np.testing.assert_array_equal(digits.test_X, digits.X[5:12])
    np.testing.assert_array_equal(digits.test_Y.argmax(axis=1), [5, 6, 7, 8, 9, 0, 1])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train-images-idx3-ubyte", None, "needs train-images-idx3-ubyte or"),
        ("train-images-idx3-ubyte", b"<html>", "not an IDX file"),
        ("train-images-idx3-ubyte", idx(np.ones((30, 4, 4)))[:-1], "holds 479 values"),
        ("train-images-idx3-ubyte", idx(np.ones((30, 4, 4))), "all alike"),
        ("train-images-idx3-ubyte", idx(np.ones((30, 5, 5))), "differ in size"),
        ("train-labels.idx1-ubyte", idx(np.ones(29)), "30 images but 29 labels"),
        ("train-labels.idx1-ubyte", idx(np.arange(30)), "which is no digit"),
        ("t10k-labels-idx1-ubyte.gz", b"plain", "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_idx_files_are_refused(mnist, name, content, message):
    (mnist / name).unlink()
    if content:
        (mnist / name).write_bytes(content)
    result = reproduce("dissipation", "--mnist", mnist, "--out", mnist / "out")
    assert (result.exit_code, message in result.stderr) == (2, True), result.output


def test_only_dissipation_takes_digits(mnist):
    assert reproduce("xor", "--mnist", mnist).exit_code == 2


def test_a_missing_scikit_learn_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    result = reproduce("dissipation", "--out", tmp_path)
    assert result.exit_code == 2
    assert "leastaction[sklearn]" in result.stderr
