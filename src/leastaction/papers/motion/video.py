"""A simulated video: clips of one digit each, which moves, turns and changes scale."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits

from leastaction.native.state import Floats, Ints

DIGITS = (0, 1, 2)
SIDE, CLIP = 12, 20  # pixels, and frames
TURN = (0.4, 0.8)  # the least and most radians a frame
SCALE, SHIFT = 1.15, 0.5  # the most by which a digit grows or shrinks, and leaves the centre
_ZOOM = 1.15  # the usual size of a digit's pixel, in pixels of the frame
_TRAINING = 1200  # images; the rest are held out
_PIXELS = np.indices((SIDE, SIDE)).reshape(2, -1) - (SIDE - 1) / 2


@dataclass(frozen=True)
class Video:
    """`flows[t]` is how far down and right each pixel has come since frame t − 1, or NaN."""

    frames: Floats  # (time, 1, SIDE, SIDE)
    flows: Floats  # (time, 2, SIDE, SIDE)
    classes: Ints  # positions in `DIGITS`

    def flow(self, t: int) -> Floats | None:
        """None after a cut."""
        return self.flows[t] if t % CLIP else None


def simulate(clips: int, seed: int, *, held_out: bool = False) -> Video:
    """No image is in both a training video and a held-out one."""
    data, random = load_digits(), np.random.default_rng([seed, held_out])
    part = slice(_TRAINING, None) if held_out else slice(_TRAINING)
    images, digits = data.images[part] / 16, data.target[part]
    chosen = random.choice(np.flatnonzero(np.isin(digits, DIGITS)), clips)
    frames, flows = zip(*(_clip(images[i], random) for i in chosen), strict=True)
    classes = np.repeat(np.searchsorted(DIGITS, digits[chosen]), CLIP)
    return Video(np.concatenate(frames), np.concatenate(flows), classes)


def _clip(image: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """The point q of the image is seen at the pixel p = pose · q + centre."""
    t = np.arange(CLIP)
    angle = random.uniform(0, 2 * np.pi) + random.choice([-1, 1]) * random.uniform(*TURN) * t
    waves = np.sin(random.uniform(0.2, 0.6, (3, 1)) * t + random.uniform(0, 2 * np.pi, (3, 1)))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    poses = np.moveaxis(_ZOOM * SCALE ** waves[0] * turn, -1, 0)
    centres = SHIFT * waves[1:].T[:, :, None]
    points = np.linalg.solve(poses, _PIXELS - centres)
    flows = np.full_like(points, np.nan)
    flows[1:] = _PIXELS - (poses[:-1] @ points[1:] + centres[:-1])
    places = np.moveaxis(points, 1, 0) + (len(image) - 1) / 2
    frames = ndimage.map_coordinates(image, places, order=1, mode="grid-constant")
    return frames.reshape(CLIP, 1, SIDE, SIDE), flows.reshape(CLIP, 2, SIDE, SIDE)
