"""One method watches one video, and is tested on another."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from leastaction.native.state import Floats
from leastaction.papers.motion.methods import ADAM, MotionMethod
from leastaction.papers.motion.network import NEURONS, Watcher, stacked_flow
from leastaction.papers.motion.video import CLIP, DIGITS, SIDE, Video, simulate
from leastaction.torch import Learner

LABELS, SCREENS = 30, 16
TESTS = 10  # at even steps through the video, each of the mean weights since the one before
HELD_OUT_CLIPS, HELD_OUT_STEP = 200, 5  # and every fifth frame of them is tested
SHOWN = 8  # frames of each class, whose maps are kept


class Outcome(NamedTuple):
    curve: Floats  # the share of held-out frames that are wrong, at each test
    maps: Floats  # at the end, for the frames of `shown`


def held_out_video(seed: int) -> Video:
    return simulate(HELD_OUT_CLIPS, seed, held_out=True)


def shown(video: Video) -> Floats:
    """The start of the first clip of each class, of shape (classes, SHOWN, 1, height, width)."""
    starts = [np.argmax(video.classes == k) for k in range(len(DIGITS))]
    return np.array([video.frames[start : start + SHOWN] for start in starts])


def watch(clips: int, job: tuple[MotionMethod, int]) -> Outcome:
    """Each screen shows `clips` clips, after the labelled ones, which no screen shows.

    A seed gives every method the same videos, labels and first weights.
    """
    method, seed = job
    video, held_out = simulate(LABELS + clips * SCREENS, seed), held_out_video(seed)
    frames = torch.tensor(video.frames).float()
    labelled = frames[: LABELS * CLIP].view(LABELS, CLIP, 1, SIDE, SIDE)
    labels = torch.tensor(video.classes[: LABELS * CLIP : CLIP])
    unseen = torch.tensor(held_out.frames[::HELD_OUT_STEP]).float()
    truth, curve = held_out.classes[::HELD_OUT_STEP], []

    def replay(instant: Any) -> Tensor:
        place = int(instant.t) % CLIP if method.copied else CLIP // 2
        return cross_entropy(network.logits(labelled[:, place]), labels)

    with _one_thread(seed):
        network = Watcher()
        tested = copy.deepcopy(network).requires_grad_(False)
        learner = Learner(network, method.law(), 1.0, method.potential(replay), NEURONS)
        step = _adam(learner, method.size) if method.name == ADAM else learner.step
        for stretch in np.array_split(np.arange(clips * CLIP), TESTS):
            total = 0.0
            for t in stretch.tolist():
                now = (LABELS + t // CLIP * SCREENS + np.arange(SCREENS)) * CLIP + t % CLIP
                step(t, frames[now], flow=stacked_flow(video.flows[now]) if t % CLIP else None)
                total += _weights(network)
            vector_to_parameters(total / len(stretch), tested.parameters())
            curve.append(np.mean(tested.logits(unseen).argmax(dim=1).numpy() != truth))
        maps = [tested.maps(clip).numpy() for clip in torch.tensor(shown(held_out)).float()]
    return Outcome(np.array(curve), np.array(maps))


def _adam(descent: Learner, rate: float) -> Callable[..., None]:
    """A step of `descent` is minus the gradient, so Adam gets the very terms that a law gets."""
    weights = _weights(descent.module)
    optimizer = torch.optim.Adam([weights], rate)

    def step(t: int, frames: Tensor, flow: Floats | None) -> None:
        descent.step(t, frames, flow=flow)
        weights.grad = weights - _weights(descent.module)
        optimizer.step()
        vector_to_parameters(weights.clone(), descent.module.parameters())

    return step


def _weights(network: Watcher) -> Tensor:
    return parameters_to_vector(network.parameters()).detach()


@contextmanager
def _one_thread(seed: int) -> Iterator[None]:
    """On tiny frames, threads cost more than they save. Torch is left as it was."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
