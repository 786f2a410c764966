"""The benchmark of the torch learner, at a tiny size."""

import pytest
import torch

from benchmarks.papers import torch_learner


def test_riccati_is_set_against_adams_best_rate(monkeypatch, capsys):
    monkeypatch.setattr(torch_learner, "RATES", (1e-9, 0.01))
    monkeypatch.setattr(torch_learner, "NETWORKS", {"small": torch_learner.unpadded})
    [target] = torch_learner.accuracy([0], rows=40)
    lines = capsys.readouterr().out.splitlines()
    idle, tuned, ours, _ = (int(line.split("|")[2]) for line in lines if line[:3] in ("| A", "| R"))
    assert tuned < idle
    assert target.ratio == pytest.approx(ours / tuned)


def test_the_peak_counts_tensors_that_live_at_once():
    def work():
        kept = torch.zeros(250_000)
        for _ in range(3):
            torch.zeros(500_000)
        return kept

    assert torch_learner.peak_megabytes(work) == pytest.approx(3.0, rel=0.01)
