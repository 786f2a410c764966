"""The convolutional network, and how it watches several screens at once."""

import numpy as np
from torch import Tensor, nn

from leastaction.native.state import Floats
from leastaction.papers.motion.video import DIGITS, SIDE

CHANNELS, STRIDE = 12, 2
NEURONS = "stacked", ""  # the motion term reads the maps, and the information term the logits
_MEAN, _DEVIATION = 0.18, 0.27  # of a pixel


class Watcher(nn.Module):  # type: ignore[misc]
    """Three convolutions give a map for each class, and the mean of a map is its logit."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, CHANNELS, 4, STRIDE, padding=1),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, len(DIGITS), 3, padding=1),
        )
        self.stacked = nn.Identity()

    def maps(self, frames: Tensor) -> Tensor:
        """Of shape (frames, classes, height, width)."""
        return self.layers((frames - _MEAN) / _DEVIATION)

    def logits(self, frames: Tensor) -> Tensor:
        return self.maps(frames).mean(dim=(2, 3))

    def forward(self, row: Tensor) -> Tensor:
        """A learner's row has a frame of each screen. The terms see their maps as one tall map."""
        maps = self.maps(row[0]).transpose(0, 1)[None]
        self.stacked(maps.flatten(2, 3))
        return maps.mean(dim=(3, 4))


def stacked_flow(flows: Floats) -> Floats:
    """The screens' flows on that tall map. What comes from beyond its screen comes from outside."""
    side = SIDE // STRIDE
    pooled = flows.reshape(-1, 2, side, STRIDE, side, STRIDE).mean(axis=(3, 5)) / STRIDE
    down, across = pooled.swapaxes(0, 1)
    source = np.arange(side)[:, None] - down
    across[(source < 0) | (source > side - 1)] = side
    return np.stack([down, across]).reshape(2, -1, side)
