"""Composites are set against the means over their windows, however the rows are batched."""

import numpy as np
import pytest

from leastaction.models.answers import Answers
from leastaction.runs.seats import Answered
from leastaction.runs.sinks import judging
from leastaction.runs.sinks.sink import Sink
from leastaction.tables.batches import Batch


class Kept(Sink):
    def __init__(self):
        self.said = []

    def answered(self, name, rows):
        self.said += np.hstack([rows.answers.prediction, rows.answers.last_label]).tolist()


def judged(t, said, window, size, earlier=None):
    """Each row's prediction and last label as a judge gets them, and the remarks."""
    kept, count = Kept(), len(t)
    sink = judging.Judging([kept], lambda name: earlier)
    rows = Batch(t, np.zeros((count, 0)), [], np.ones((count, 1)), None, t, t, window=window)
    flags = {"status": np.full(count, "ok"), "reason": np.full(count, "")}
    answers = Answers(*[said[:, None]] * 5, **flags)
    for start in range(0, count, size):
        part = slice(start, start + size)
        sink.answered("", Answered(rows.part(part), answers.part(part), ()))
    return np.array(kept.said), " ".join(sink.notes())


@pytest.mark.parametrize("size", [1, 7, 500])
def test_the_means_are_those_of_a_plain_loop(size, monkeypatch):
    monkeypatch.setattr(judging, "_KEPT", 0)
    monkeypatch.setattr(judging, "_FEWEST", 0)
    rng = np.random.default_rng(0)
    t, said = rng.integers(0, 4, 300).cumsum(), rng.normal(size=300)
    window = np.append(30, rng.choice([np.nan, 0, 3, 30], 299))
    said[[5, 100, 101]] = np.nan
    expected = said.copy()
    for row in np.flatnonzero(window > 0):
        inside = said[: row + 1][t[: row + 1] > t[row] - window[row]]
        expected[row] = np.nan if np.isnan(inside).all() else np.nanmean(inside)
    got, notes = judged(t, said, window, size)
    np.testing.assert_allclose(got[:, 0], expected)
    assert not notes


def test_rounding_does_not_bring_in_the_row_at_the_start():
    got, _ = judged(np.arange(100) / 10, np.arange(100.0), np.full(100, 0.3), 100)
    np.testing.assert_allclose(got[2:, 0], np.arange(1, 99))


def test_a_window_that_reaches_into_an_earlier_run_is_not_scored():
    got, notes = judged(np.arange(10, 20), np.ones(10), np.full(10, 3.0), 4, earlier=9)
    assert np.isnan(got[:, 1]).tolist() == [True] * 2 + [False] * 8
    assert "Did not score 2 composites" in notes


def test_windows_too_short_to_hold_two_rows_are_pointed_out():
    assert "write 8h" in judged(600 * np.arange(9), np.ones(9), np.full(9, 8.0), 9)[1]
