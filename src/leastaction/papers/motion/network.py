"""The convolutional network that watches the video."""

import torch
from torch import Tensor, nn

from leastaction.native.state import Floats
from leastaction.papers.motion.video import DIGITS, SIDE

KERNEL, CHANNELS = 9, 6
WINDOW = 0.7  # the deviation of the pooling's Gaussian, in pixels
_CONTRAST = 4.0  # brings the pixels that vary most to a deviation near 1
_FIRST_SIZE = 0.2  # of torch's first kernels; their noise would handicap a learner with no term


class Watcher(nn.Module):  # type: ignore[misc]
    """Two convolutions give a map for each class, and a round window pools it into a logit.

    So where the maps follow a digit that turns, the answer stays as it is.
    """

    def __init__(self, mean_frame: Floats) -> None:
        super().__init__()
        self.maps = nn.Sequential(
            nn.Conv2d(1, CHANNELS, KERNEL, padding=KERNEL // 2, bias=False),
            nn.Tanh(),
            nn.Conv2d(CHANNELS, len(DIGITS), 1),
        )
        self.maps[0].weight.data *= _FIRST_SIZE
        squares = (torch.arange(SIDE) - (SIDE - 1) / 2).square()
        window = (-(squares[:, None] + squares).flatten() / (2 * WINDOW**2)).softmax(dim=0)
        self.register_buffer("window", window.where(window > 1e-6, 0.0))  # subnormals are slow
        self.register_buffer("mean_frame", torch.tensor(mean_frame, dtype=window.dtype))

    def features(self, frames: Tensor) -> Tensor:
        """The maps, of shape (frames, classes, height, width)."""
        return self.maps(_CONTRAST * (frames - self.mean_frame))

    def forward(self, frames: Tensor) -> Tensor:
        return self.features(frames).flatten(2) @ self.window
