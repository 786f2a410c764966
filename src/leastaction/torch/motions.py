"""The four laws on a module. Each takes the same steps as its namesake in `leastaction.laws`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from leastaction.laws.constrained import Constrained, coasting, row_masses
from leastaction.laws.dissipative import Dissipative
from leastaction.laws.gradient import Gradient
from leastaction.laws.law import default_rate
from leastaction.laws.riccati import Riccati
from leastaction.torch.body import Body, Neurons
from leastaction.torch.covariance import Covariance
from leastaction.torch.forces import Expansion
from leastaction.torch.optimizer import exponential

_SQUARES_AT_ONCE = 16  # each has a row of the Jacobian in memory
_MOST_ITERATIONS = 500


class Motion(ABC):
    """A law's state. `gap` is always the time since it last learned, and `spacing` is τ."""

    rests = True  # it moves in closed form between labels
    paced = False  # a row takes at least τ
    needs_spacing = False

    def __init__(self, body: Body) -> None:
        self._body = body
        self.kept: dict[str, Tensor] = {"weights": body.weights().detach()}

    def weights(self, gap: float, spacing: float) -> Tensor:
        """The weights after a gap. It changes nothing."""
        return self.kept["weights"]

    @abstractmethod
    def learn(
        self, x: Tensor, neurons: Neurons, squares: Expansion, gap: float, spacing: float
    ) -> bool:
        """Move through the gap, and let the squares act. If that diverges, change nothing."""

    def _keep(self, **new: Tensor) -> bool:
        if tame := all(each.isfinite().all() for each in new.values()):
            self.kept |= new
        return tame

    def _gradient(self, neurons: Neurons, squares: Expansion) -> Tensor:
        gradient = sum(residual * slope for slope, residual in squares.pulls)
        if len(squares.residuals):
            on_outputs = squares.residuals @ squares.slopes
            gradient = gradient + self._body.pull_back(neurons.outputs.flatten(), on_outputs)
        return gradient

    def _by_weight(self, name: str, values: Any) -> Any:
        return self._body.tensor(self._body.by_weight(name, values)) if np.ndim(values) else values


class GradientMotion(Motion):
    def __init__(self, body: Body, law: Gradient, neurons: int) -> None:
        super().__init__(body)
        self.needs_spacing = law.friction is not None
        rate = 1 / law.friction if self.needs_spacing else default_rate(neurons)
        self._rate = self._by_weight("friction", rate)

    def learn(
        self, x: Tensor, neurons: Neurons, squares: Expansion, gap: float, spacing: float
    ) -> bool:
        rate = self._rate * spacing if self.needs_spacing else self._rate
        return self._keep(weights=self.kept["weights"] - rate * self._gradient(neurons, squares))


class DissipativeMotion(Motion):
    """Beside the weights it keeps their k-th derivatives, over the k-th power of χ's rate."""

    def __init__(self, body: Body, law: Dissipative, neurons: int) -> None:
        super().__init__(body)
        self._chi, self.paced = law._characteristic(), law._in_rows
        kick = law._gain(default_rate(neurons)) / self._chi.rate ** (self._chi.order - 1)
        self._kick = self._by_weight("mass" if law.roots is None else "gain", kick)
        weights = self.kept["weights"]
        self.kept["derivatives"] = weights.new_zeros(self._chi.order - 1, len(weights))
        self._last_flow: tuple[float, Any] = math.nan, None

    def weights(self, gap: float, spacing: float) -> Tensor:
        row = self._flow(gap, spacing)[0]
        return row[0] * self.kept["weights"] + row[1:] @ self.kept["derivatives"]

    def learn(
        self, x: Tensor, neurons: Neurons, squares: Expansion, gap: float, spacing: float
    ) -> bool:
        state = torch.cat([self.kept["weights"][None], self.kept["derivatives"]])
        state = self._flow(gap, spacing) @ state
        state[-1] -= self._kick * self._gradient(neurons, squares)
        return self._keep(weights=state[0], derivatives=state[1:])

    def _flow(self, gap: float, spacing: float) -> Tensor:
        h = gap / spacing if self.paced else gap
        if h and h != self._last_flow[0]:
            self._last_flow = h, self._body.tensor(exponential(self._chi, h))
        return self._last_flow[1] if h else self._body.tensor(np.eye(self._chi.order))


class ConstrainedMotion(Motion):
    """Velocities are by the row. `neurons` is empty until the first row, and without a mass."""

    rests, paced = False, True

    def __init__(self, body: Body, law: Constrained, neurons: int) -> None:
        super().__init__(body)
        self.needs_spacing = bool(law._settings())
        self._neuron_mass, mass, self._damping = (
            math.nan if value is None else value
            for value in (law.neuron_mass, law.weight_mass, law.damping)
        )
        self._weight_mass = float(np.min(mass))
        self._mobility = self._by_weight("weight_mass", np.min(mass) / mass if np.ndim(mass) else 1)
        weights = self.kept["weights"]
        self.kept["velocity"] = torch.zeros_like(weights)
        self.kept |= {"neurons": weights.new_zeros(0), "neuron_velocity": weights.new_zeros(0)}

    def weights(self, gap: float, spacing: float) -> Tensor:
        phi = coasting(self._damping, spacing, gap)[1]
        return self.kept["weights"] + phi * self.kept["velocity"]

    def learn(
        self, x: Tensor, neurons: Neurons, squares: Expansion, gap: float, spacing: float
    ) -> bool:
        kept, body, slopes = self.kept, self._body, squares.slopes
        rho, phi = coasting(self._damping, spacing, gap)
        m_x, m_W = row_masses(self._neuron_mass, self._weight_mass, self._damping, spacing)
        massive = neurons.flat() if m_x else neurons.outputs.flatten()
        ahead, on_outputs = massive.detach().to(body.dtype), slice(-slopes.shape[1], None)
        before, speed = kept["neurons"], kept["neuron_velocity"]
        if before.shape != ahead.shape:
            before, speed = ahead, torch.zeros_like(ahead)

        def stiffness(change: Tensor) -> Tensor:
            """A = m_x I + φ H."""
            result = m_x * change
            result[on_outputs] += phi * (slopes @ change[on_outputs]) @ slopes
            return result

        r = m_x * (ahead - before - phi * speed)
        r[on_outputs] += phi * squares.residuals @ slopes
        step = _implicit_step(body, massive, stiffness, r, self._mobility / m_W)
        velocity = kept["velocity"] + step / phi
        weights, velocity = kept["weights"] + phi * velocity, rho * velocity
        new = {}
        if m_x:
            body.load(weights)
            after = body.forward(x, again=True).flat().detach().to(body.dtype)
            new = {"neurons": after, "neuron_velocity": rho / phi * (after - before)}
        for slope, residual in squares.pulls:
            direction = self._mobility * slope
            kick = -residual / (m_W + phi * (slope @ direction)) * direction
            weights, velocity = weights + phi * kick, velocity + rho * kick
        return self._keep(weights=weights, velocity=velocity, **new)


def _implicit_step(
    body: Body, neurons: Tensor, stiffness: Callable[[Tensor], Tensor], r: Tensor, lightness: Any
) -> Tensor:
    """Solve (m_W + Jᵀ A J) ΔW = −Jᵀ r by conjugate gradients, where `lightness` is 1/m_W.

    Jᵀ r is linear in r, so its own backward pass gives products with J. Both then use the graph
    of the one forward pass, and so agree even under dropout.
    """
    step = torch.zeros_like(body.weights())
    if not r.any():
        return step
    # The system is solved for an r of size 1, as squares of a tiny one would underflow.
    size = r.abs().max()
    seed = (r / size).to(neurons.dtype).requires_grad_()
    pulled = body.pull_back(neurons, seed, create_graph=True)
    residual, direction, before = -pulled.detach(), torch.zeros_like(step), math.inf
    goal = torch.finfo(neurons.dtype).eps ** 1.2 * (residual @ (lightness * residual)).item()
    for _ in range(_MOST_ITERATIONS):
        preconditioned = lightness * residual
        left = (residual @ preconditioned).item()
        if left <= goal:
            break
        direction = preconditioned + left / before * direction
        change = torch.autograd.grad(pulled, seed, direction, retain_graph=True)[0].to(body.dtype)
        image = direction / lightness + body.pull_back(neurons, stiffness(change))
        length = left / (direction @ image)
        step, residual, before = step + length * direction, residual - length * image, left
        if not math.isfinite(left):
            break
    return size * step


class RiccatiMotion(Motion):
    def __init__(self, body: Body, law: Riccati, neurons: int) -> None:
        super().__init__(body)
        given = law._filter(body.by_weight)
        self._drifts_by_row, self._damping, self._noise = (
            law.mass is None,
            given.damping,
            given.noise,
        )
        self._decays = bool(given.decay.any())
        self._decay, self._drift = body.tensor(given.decay), body.tensor(given.drift)
        self._ceiling = body.tensor(given.ceiling).clamp(max=torch.finfo(body.dtype).max ** 0.5)
        self._covariance = Covariance(body.tensor(given.prior), given.block)
        self.kept["covariance"] = self._covariance.blocks

    def weights(self, gap: float, spacing: float) -> Tensor:
        weights = self.kept["weights"]
        return weights * torch.exp(-self._decay * gap) if self._decays else weights

    def learn(
        self, x: Tensor, neurons: Neurons, squares: Expansion, gap: float, spacing: float
    ) -> bool:
        """The covariance changes in place, so divergence is looked for beforehand."""
        if not self._gradient(neurons, squares).square().sum().isfinite():
            return False
        P, outputs = self._covariance, neurons.outputs.flatten()
        P.blocks = self.kept["covariance"]
        self._diffuse(gap, spacing)
        ahead, step = self.weights(gap, spacing), torch.zeros_like(self.kept["weights"])
        pairs = [*zip(squares.slopes, squares.residuals.tolist(), strict=True), *squares.pulls]
        for first in range(0, len(pairs), _SQUARES_AT_ONCE):
            slopes, residuals = zip(*pairs[first : first + _SQUARES_AT_ONCE], strict=True)
            J = torch.stack(
                [
                    self._body.pull_back(outputs, slope) if k < len(squares.slopes) else slope
                    for k, slope in enumerate(slopes, first)
                ]
            )
            gains = P.times(J)
            variances, axes = torch.linalg.eigh((gains @ J.T).cpu().double())
            whitening = (axes / (variances.clamp(min=0.0) + self._noise).sqrt()).T
            surprises = whitening @ (whitening.new_tensor(residuals) + (J @ step).cpu())
            gains = self._body.tensor(whitening) @ gains
            step -= self._body.tensor(surprises) @ gains
            P.shrink(gains)
        return self._keep(weights=ahead + step)

    def _diffuse(self, gap: float, spacing: float) -> None:
        """Solve Ṗ = (ϑ − 2a) P + q over the gap, with each variance held to its ceiling."""
        P, elapsed = self._covariance, gap
        precision = torch.finfo(self._drift.dtype)
        if self._decays or self._damping:
            rate, most = self._damping - 2.0 * self._decay, 0.4 * math.log(precision.max)
            exponent = (rate * gap).clamp(-most, most)
            room = (self._ceiling / P.variances().abs()).sqrt()
            P.stretch(torch.minimum((0.5 * exponent).exp(), room))
            elapsed = torch.where(rate == 0.0, gap, exponent.expm1() / rate)
        variances, unit = P.variances(), 1.0 / spacing if self._drifts_by_row else 1.0
        # The least that is added is more than rounding can take, so P stays definite.
        added = torch.maximum(unit * self._drift * elapsed, 8 * precision.eps * variances.abs())
        P.add(torch.minimum(added, self._ceiling - variances).clamp(min=0.0))


MOTIONS: dict[type, Any] = {
    Constrained: ConstrainedMotion,
    Dissipative: DissipativeMotion,
    Gradient: GradientMotion,
    Riccati: RiccatiMotion,
}
