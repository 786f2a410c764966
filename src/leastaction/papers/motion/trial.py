"""One method watches one video, and is tested on another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from leastaction.native.state import Floats
from leastaction.papers.motion.methods import ADAM, NEURONS, MotionMethod
from leastaction.papers.motion.network import Watcher
from leastaction.papers.motion.video import CLIP, DIGITS, Video, simulate
from leastaction.torch import Learner

PERIOD = 100  # frames to a label
TESTS = 12  # at even steps through the video; those in its second half make the score
HELD_OUT_CLIPS, HELD_OUT_STEP = 200, 5  # and every fifth frame of them is tested
SHOWN = 8  # frames of each class, whose maps are kept

_Step = Callable[[int, Tensor, Tensor | None, Floats | None], Tensor]


class Outcome(NamedTuple):
    """Errors are shares of frames."""

    curve: Floats  # the held-out error at each test
    live: float  # the error on the video's second half, each frame predicted before it is learned
    kernels: Floats  # of the first convolution, at the end
    maps: Floats  # at the end, for the frames of `shown`

    @property
    def held_out(self) -> float:
        return float(self.curve[TESTS // 2 :].mean())


def held_out_video(seed: int) -> Video:
    return simulate(HELD_OUT_CLIPS, seed, held_out=True)


def shown(video: Video) -> Floats:
    """The start of the first clip of each class, of shape (classes, SHOWN, 1, height, width)."""
    starts = [np.argmax(video.classes == k) for k in range(len(DIGITS))]
    return np.array([video.frames[start : start + SHOWN] for start in starts])


def watch(clips: int, job: tuple[MotionMethod, int]) -> Outcome:
    """A seed gives every method the same videos, labels and first weights."""
    method, seed = job
    video, held_out = simulate(clips, seed), held_out_video(seed)
    frames, labels = torch.tensor(video.frames).float(), torch.eye(len(DIGITS))[video.classes]
    unseen = torch.tensor(held_out.frames[::HELD_OUT_STEP]).float()
    truth, guesses, curve = held_out.classes[::HELD_OUT_STEP], [], []
    with _set_for_small_work(seed):
        network = Watcher(video.frames.mean(axis=0))
        step = _adam(network, method.size) if method.name == ADAM else _law(network, method)
        for stretch in np.array_split(np.arange(len(frames)), TESTS):
            for t in stretch.tolist():
                label = labels[t] if t % PERIOD == CLIP // 2 else None
                guesses.append(int(step(t, frames[t], label, video.flow(t)).argmax()))
            with torch.no_grad():
                curve.append(np.mean(network(unseen).argmax(dim=1).numpy() != truth))
    maps = [
        network.features(clip).detach().numpy() for clip in torch.tensor(shown(held_out)).float()
    ]
    live = np.mean(np.not_equal(guesses, video.classes)[len(frames) // 2 :])
    kernels = network.maps[0].weight.detach().numpy()[:, 0]
    return Outcome(np.array(curve), float(live), kernels, np.array(maps))


def _law(network: Watcher, method: MotionMethod) -> _Step:
    learner = Learner(network, method.law(), 1.0, method.potential(), NEURONS)
    return lambda t, frame, label, flow: learner.step(t, frame, label, flow=flow)


def _adam(network: Watcher, rate: float) -> _Step:
    optimizer = torch.optim.Adam(network.parameters(), rate)

    def step(t: int, frame: Tensor, label: Tensor | None, flow: Floats | None) -> Tensor:
        logits = network(frame[None])[0]
        if label is not None:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, label).backward()
            optimizer.step()
        return logits.detach()

    return step


@contextmanager
def _set_for_small_work(seed: int) -> Iterator[None]:
    """On one tiny frame, threads and oneDNN cost more than they save. All is put back after."""
    threads, onednn = torch.get_num_threads(), torch.backends.mkldnn.enabled
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
        torch.backends.mkldnn.enabled = onednn
