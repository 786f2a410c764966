"""The simulated video against its own flow, and the command at a tiny size."""

import csv
import sys

import joblib
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import ndimage
from sklearn.datasets import load_digits
from typer.testing import CliRunner

from leastaction.cli.app import app
from leastaction.papers import motion
from leastaction.papers.motion import trial, video
from leastaction.papers.motion.methods import METHODS, MotionMethod
from leastaction.papers.motion.network import stacked_flow
from leastaction.papers.motion.trial import watch
from leastaction.papers.motion.video import CLIP, SIDE, simulate

PIXELS = np.indices((SIDE, SIDE))


def test_the_flow_carries_each_frame_to_the_next():
    film = simulate(10, 0)
    steps = [t for t in range(len(film.frames)) if film.flow(t) is not None]
    assert steps == [t for t in range(10 * CLIP) if t % CLIP]

    def misfit(factor=1.0, offset=(0, 0)):
        sources = PIXELS - factor * film.flows - np.reshape(offset, (2, 1, 1))
        moved = [ndimage.map_coordinates(film.frames[t - 1, 0], sources[t]) for t in steps]
        return np.mean((moved - film.frames[steps, 0]) ** 2)

    assert misfit() < 0.03 * misfit(0.0)
    assert misfit() < min(misfit(0.95), misfit(1.05))
    assert misfit() < min(misfit(offset=o) for o in 0.1 * np.vstack([np.eye(2), -np.eye(2)]))


def test_the_digits_move_turn_and_change_scale():
    """With pixels as complex numbers, a frame's flow is the map p → a p + b."""
    flows = np.delete(simulate(10, 0).flows, np.s_[::CLIP], axis=0)
    here = (PIXELS[0] + 1j * PIXELS[1] - (1 + 1j) * (SIDE - 1) / 2).ravel()
    before = here - (flows[:, 0] + 1j * flows[:, 1]).reshape(len(flows), -1)
    a, b = np.linalg.lstsq(np.c_[here, np.ones(here.size)], before.T)[0]
    assert_allclose(a[:, None] * here + b[:, None], before, atol=1e-9)
    assert (video.TURN[0] <= abs(np.angle(a))).all()
    assert (abs(np.angle(a)) <= video.TURN[1]).all()
    assert abs(a).std() > 0.02
    assert abs(b).mean() > 0.1


def test_held_out_images_are_unseen_and_every_clip_has_its_images_class(monkeypatch):
    data, used = load_digits(), []
    digit_of = dict(zip(map(bytes, data.images / 16), data.target, strict=True))
    monkeypatch.setattr(video, "_clip", lambda image, _: used.append(bytes(image)) or ([0], [0]))
    classes = [simulate(300, 0, held_out=held).classes[::CLIP] for held in (False, True)]
    assert not set(used[:300]) & set(used[300:])
    assert [digit_of[image] for image in used] == list(np.take(video.DIGITS, classes).ravel())


def test_no_pixel_comes_from_another_screen():
    flows, side = simulate(1, 0).flows[1:], SIDE // 2
    pixels = np.indices((len(flows) * side, side))
    source = pixels - stacked_flow(flows)
    own = pixels[:, :side] - torch.nn.functional.avg_pool2d(torch.tensor(flows), 2).numpy() / 2
    own = np.hstack(list(own))
    inside = ((own >= 0) & (own <= side - 1)).all(axis=0)
    assert 0.5 < inside.mean() < 1
    assert (inside == ((source[1] >= 0) & (source[1] <= side - 1))).all()
    assert_allclose((source - pixels // side * side)[:, inside], own[:, inside], atol=1e-12)


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(motion, "_CLIPS", 1)
    for name, size in ("LABELS", 3), ("SCREENS", 2), ("HELD_OUT_CLIPS", 6):
        monkeypatch.setattr(trial, name, size)


def test_adam_gets_the_gradient_of_the_potential():
    def pull(weight):
        return (weight - 0.3).pow(4).sum()

    ours, plain = (torch.nn.Linear(2, 1, bias=False) for _ in range(2))
    ours.weight.data, plain.weight.data = torch.tensor([[[1.0, -0.5]]] * 2)
    method, optimizer = MotionMethod("Adam", 0.1), torch.optim.Adam(plain.parameters(), 0.1)
    potential = method.potential(lambda _: pull(ours.weight))
    step = trial._adam(trial.Learner(ours, method.law(), 1.0, potential), method.size)
    for t in range(5):
        step(t, torch.ones(2), None)
        optimizer.zero_grad()
        pull(plain.weight).backward()
        optimizer.step()
    assert_allclose(ours.weight.detach(), plain.weight.detach(), atol=1e-4)


def test_a_run_repeats_and_leaves_torch_as_it_was(tiny):
    def state():
        return torch.get_num_threads(), torch.get_rng_state().tolist()

    before = state()
    first, again, alone = (watch(1, (MotionMethod("Adam", 0.01, s), 0)) for s in (0.1, 0.1, 0.0))
    assert state() == before
    assert (first.maps == again.maps).all()
    assert (first.maps != alone.maps).any()


def test_the_command_writes_the_page_its_pictures_and_its_tables(tmp_path, tiny):
    with joblib.parallel_config("sequential"):
        result = CliRunner().invoke(app, f"reproduce motion --runs 1 --out {tmp_path}".split())
    assert result.exit_code == 0, result.output
    assert result.stdout.strip() == str(tmp_path / "index.html")
    assert "simulated" in (tmp_path / "index.html").read_text("utf-8")
    assert {p.stem for p in tmp_path.glob("*.png")} == {"video", "errors", "features"}
    runs, errors = (
        list(csv.DictReader((tmp_path / name).read_text("utf-8").splitlines()))
        for name in ("runs.csv", "errors.csv")
    )
    assert [(row["method"], row["terms"]) for row in runs] == [(m.name, m.terms) for m in METHODS]
    alone, helped = (float(row["held-out error"]) for row in runs[:2])
    assert float(errors[1]["change"]) == pytest.approx(helped / alone - 1)


@pytest.mark.parametrize("extra", ["sklearn", "torch"])
def test_a_missing_extra_is_named(extra, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    result = CliRunner().invoke(app, ["reproduce", "motion", "--out", str(tmp_path)])
    assert result.exit_code == 2
    assert f"pip install 'leastaction[{extra}]'" in result.stderr
