"""Steps are sized by the time that they take, here on a clock that the test moves."""

from types import SimpleNamespace

import pytest

import leastaction as la
from leastaction.models.handle import Handle
from leastaction.runs import pace


@pytest.mark.parametrize("by", [None, "unit"])
def test_a_slow_model_gets_short_steps_and_a_quick_one_long_ones(plant, monkeypatch, by):
    rows = plant.assign(unit="p") if by else plant
    expected, answer = la.learn(rows, target="y", by=by).predictions, Handle.answer
    sizes = {0.0: [], pace.AIM / 20.5: []}  # by the seconds that a row takes

    def counted(handle, t, *arguments, **options):
        sizes[cost].append(len(t))
        return answer(handle, t, *arguments, **options)

    monkeypatch.setattr(Handle, "answer", counted)
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: cost * sum(sizes[cost])))
    for cost in sizes:
        assert la.learn(rows, target="y", by=by, model=f"{cost}.npz").predictions.equals(expected)
    quick, slow = sizes.values()
    assert max(quick) > quick[0] == 32
    assert 20 <= max(slow[2:]) < 32
