"""With --skip-bad-rows, a garbled time that lies ahead costs its own row and no other."""

import io
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leastaction.tables.batches import Batch
from leastaction.tables.reading import Reading
from leastaction.tables.table import Table


def text_of(times):
    return "t,y\n" + "".join(f"{t},1\n" for t in times)


def kept(path, growing=False):
    table = Table(Path(path), Reading(["y"], ["t"], skip_bad_rows=True), growing=growing)
    return [t for item in table.batches() if isinstance(item, Batch) for t in item.t]


@pytest.mark.parametrize("seed", range(6))
def test_a_file_loses_only_its_garbled_rows(read, seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.choice([1, 2, 10**6], 60, p=[0.5, 0.45, 0.05]))
    times = times + (np.datetime64("2024-01-01", "s") if seed % 2 else 0)
    garbled = np.isin(range(60), range(seed, 59, 7))
    cells = np.where(garbled, times + rng.choice([10**8, -(10**8)] if seed else [10**8], 60), times)
    found = read(text_of(cells), time=["t"], skip_bad_rows=True)
    assert_array_equal(found.good, ~garbled)
    assert_array_equal(found.t, times[~garbled])


@pytest.mark.parametrize("growing", [False, True])
def test_a_leap_on_the_last_row_is_kept_from_a_model_that_goes_on(tmp_path, growing):
    times = [*range(10), 5000]
    (tmp_path / "in.csv").write_text(text_of(times))
    assert kept(tmp_path / "in.csv", growing) == times[: 10 if growing else 11]


def test_a_pipe_takes_a_long_gap_once_a_second_row_bears_it_out(monkeypatch):
    class LineByLine(io.BytesIO):
        read1 = io.BytesIO.readline

    text = text_of([*range(10), 10**9, 10, 11, 90, 10**5, 10**5 + 1, 10**5 + 2])
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=LineByLine(text.encode())))
    assert kept("-") == [*range(12), 90, 10**5 + 1, 10**5 + 2]
