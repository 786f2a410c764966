"""Coherence over groups and under motion, and the term that keeps features informative."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from leastaction import checks
from leastaction.errors import InputError
from leastaction.network.potential import Potential
from leastaction.torch.instant import Instant

Memory = dict[Any, Any]

_MOST_GROUPS = 1024


class OnModules(Potential):
    """A term that only the torch learner takes."""

    _needs_torch = True

    def _value(self, instant: Instant, memory: Memory, predict: Any) -> tuple[Any, Memory]:
        """V, or None if it does not act on this row, and what to remember once it is learned.

        `predict` turns outputs into predictions.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class GroupCoherence(OnModules):
    """V = ½ strength · |the prediction − that for the last row of the same group|².

    `step(..., group=)` names a row's group. Both rows are predicted with the present weights, so
    each draws the other. The latest 1,024 groups are remembered.
    """

    strength: float = 1.0

    def __post_init__(self) -> None:
        checks.positive("strength", self.strength)

    def _value(self, instant: Instant, memory: Memory, predict: Any) -> tuple[Any, Memory]:
        if instant.group is None:
            return None, memory
        memory = dict(memory)
        other = memory.pop(instant.group, None)
        memory[instant.group] = instant.inputs
        if len(memory) > _MOST_GROUPS:
            del memory[next(iter(memory))]
        if other is None:
            return None, memory
        apart = predict(instant.outputs) - predict(instant.at(other).outputs)
        return 0.5 * self.strength * apart.square().sum(), memory


@dataclass(frozen=True)
class MotionCoherence(OnModules):
    """A feature keeps its value along the flow (Betti, Gori and Melacci 2019).

    V is ½ strength · |φ(p) − φ′(p − flow(p))|², averaged over the pixels p that were in the last
    frame too. φ is the map of features, of shape (channels, height, width), that `neurons[layer]`
    gives, and φ′ is the last frame's under the present weights. `step(..., flow=)` gives the flow.
    """

    strength: float = 1.0
    layer: int = 0

    def __post_init__(self) -> None:
        checks.positive("strength", self.strength)
        checks.whole("layer", self.layer, 0)

    def _value(self, instant: Instant, memory: Memory, predict: Any) -> tuple[Any, Memory]:
        features = _features(self, instant, self.layer)
        if features.ndim != 3:
            shape = tuple(features.shape)
            raise InputError(f"{self!r} needs features (channels, height, width), not {shape}")
        if instant.flow is None or instant.previous is None:
            return None, memory
        before = instant.at(instant.previous.inputs).hidden[self.layer]
        moved, inside = _warped(before, instant.flow)
        apart = (features - moved).square().sum(dim=0)
        return 0.5 * self.strength * (apart * inside).sum() / inside.sum().clamp(min=1), memory


@dataclass(frozen=True)
class Information(OnModules):
    """Keeps features from becoming constant, which would meet any coherence.

    The softmax over the channels of `neurons[layer]` is a distribution at each pixel. V is
    strength · (their mean entropy − the entropy of their mean), that mean being taken over the
    pixels and over the last `time`. So each pixel should be decided, and every channel used.
    """

    time: float
    strength: float = 1.0
    layer: int = 0

    def __post_init__(self) -> None:
        checks.positive("time", checks.finite("time", self.time))
        checks.positive("strength", self.strength)
        checks.whole("layer", self.layer, 0)

    def _value(self, instant: Instant, memory: Memory, predict: Any) -> tuple[Any, Memory]:
        features = _features(self, instant, self.layer)
        logs = features.reshape(len(features), -1).log_softmax(dim=0)
        shares = logs.exp()
        mean, rows = shares.detach().mean(dim=1).to(instant._body.dtype), 1.0
        if memory:
            earlier = memory["rows"] * math.exp((memory["t"] - instant.t) / self.time)
            mean, rows = (earlier * memory["mean"] + mean) / (earlier + 1.0), earlier + 1.0
        # With the mean held fixed, this is the row's own part of V, and has that part's gradient.
        surprise = logs - mean.clamp(min=1e-30).log()[:, None]
        value = -self.strength * (shares * surprise).sum(dim=0).mean()
        return value, {"t": instant.t, "mean": mean, "rows": rows}


def _features(term: OnModules, instant: Instant, layer: int) -> Tensor:
    if layer >= len(instant.hidden):
        raise InputError(f"{term!r} reads neurons[{layer}], so give the learner that in `neurons`")
    return instant.hidden[layer]


def _warped(features: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
    """The features at p − flow(p), by bilinear interpolation, and whether that lies in the frame.

    `grid_sample` would do this, but the laws need a second derivative, which it lacks.
    """
    size = flow.new_tensor(features.shape[1:])[:, None, None]
    if flow.shape[1:] != features.shape[1:]:  # a coarser map covers the same field
        scale = size / flow.new_tensor(flow.shape[1:])[:, None, None]
        flow = scale * torch.nn.functional.adaptive_avg_pool2d(flow, features.shape[1:])
    axes = (torch.arange(n, dtype=flow.dtype, device=flow.device) for n in features.shape[1:])
    source = torch.stack(torch.meshgrid(*axes, indexing="ij")) - flow
    inside = ((source >= 0) & (source <= size - 1)).all(dim=0)
    source = source.clamp(torch.zeros_like(size), size - 1)
    low = source.floor()
    rows, columns = torch.stack([low, source.ceil()], dim=1).long()
    down, across = torch.stack([1 - (source - low), source - low], dim=1).to(features.dtype)
    # All four neighbours are taken at once, as each look-up costs a pass in every derivative.
    corners = rows[:, None] * features.shape[2] + columns
    values = features.flatten(1).index_select(1, corners.flatten()).view(-1, *corners.shape)
    return (values * (down[:, None] * across)).sum(dim=(1, 2)), inside
