"""The benchmark's protocol, on streams small enough to score by hand."""

import numpy as np
import pytest

from benchmarks.peers import PEERS, Scaler, replay
from benchmarks.protocol import REGIMES, Stream


def counting_stream(categorical=False):
    rows = np.arange(100.0)
    return Stream("counting", rows, rows[:, None], rows, categorical)


@pytest.mark.parametrize(
    ("regime", "expected"),
    [("dense", [19, 20, 39, 40]), ("sparse", [0, 20, 20, 40]), ("late", [np.nan, 0, 0, 20])],
)
def test_a_label_reaches_a_peer_just_after_the_row_it_is_due_at(regime, expected):
    stream = counting_stream()
    predictions = replay(PEERS["persistence"](stream), stream, REGIMES[regime])
    np.testing.assert_array_equal(predictions[[20, 21, 40, 41]], expected)


def test_the_score_leaves_out_the_first_tenth_and_rows_without_a_target():
    stream = counting_stream()
    predictions = stream.targets + np.where(stream.targets < 10, 1e6, 2.0)
    stream.targets[99] = np.nan
    assert stream.score(predictions) == pytest.approx(2 / np.arange(10, 99).std())


def test_no_prediction_counts_as_a_wrong_class():
    stream = counting_stream(categorical=True)
    assert stream.score(np.where(stream.targets < 19, np.nan, stream.targets)) == 0.1


def test_a_peers_inputs_are_scaled_by_the_past_alone():
    inputs = np.array([[1.0], [3.0], [np.nan], [1e9]])
    scale = Scaler(inputs)
    np.testing.assert_allclose([scale(inputs[row], row)[0] for row in range(3)], [0, 1, 0])
