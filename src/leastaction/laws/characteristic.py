"""χ, the characteristic polynomial of the dissipative law's free motion."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from leastaction.errors import InputError

_ROUNDING = 1e-12  # a real part this small beside its root is taken for zero


@dataclass(frozen=True)
class Characteristic:
    """A monic polynomial whose motion is stable. Coefficients run from the constant term up."""

    coefficients: NDArray[np.float64]
    rate: float  # the size of the largest root

    @classmethod
    def from_operator(cls, operator: NDArray[np.float64], damping: float) -> "Characteristic":
        """χ(s) = (−1)^ℓ p(s) p(−s − ϑ) / α_ℓ²."""
        if operator.ndim != 1 or operator.size < 2 or operator[-1] == 0:
            raise InputError(
                "operator must list α₀, α₁, … up to a last coefficient that is not 0, "
                f"such as [0, 1], not {operator.tolist()}"
            )
        if np.abs(operator).max() > 1e100 * abs(float(operator[-1])):
            raise InputError(f"the operator {operator.tolist()} has roots too large to work with")
        p = Polynomial(operator / operator[-1])
        chi = (-1) ** p.degree() * p * p(Polynomial([-damping, -1.0]))
        own = np.roots(operator[::-1])
        roots = np.concatenate([own, -own - damping])
        roots[np.abs(roots) < _ROUNDING * damping] = 0
        _check_stable(
            roots,
            f"the operator {operator.tolist()} with damping {damping:g} is unstable",
            "; the roots of its polynomial need real parts between -damping and 0",
        )
        return cls(np.asarray(chi.coef, float), float(np.abs(roots).max()))

    @classmethod
    def from_roots(cls, roots: NDArray[Any]) -> "Characteristic":
        """χ(s) = Π (s − root)."""
        if roots.ndim != 1 or not roots.size or not np.isfinite(roots).all():
            raise InputError(f"roots must be a list of finite numbers, not {roots.tolist()}")
        if not np.allclose(np.sort_complex(roots), np.sort_complex(roots.conj()), 1e-9, 0):
            raise InputError(f"complex roots must come in conjugate pairs: {roots.tolist()}")
        _check_stable(roots, f"the roots {roots.tolist()} are unstable")
        return cls(np.poly(roots).real[::-1].astype(float), float(np.abs(roots).max()) or 1.0)

    @property
    def order(self) -> int:
        """The order of the equation of motion."""
        return self.coefficients.size - 1

    @property
    def resistance(self) -> float:
        """The impulse that displaces a weight by about 1: the product of the fast roots' sizes."""
        return float(self.coefficients[1])

    @property
    def companion(self) -> NDArray[np.float64]:
        """A in ż = rate · A z, for z_k = w^(k) / rate^k. The scaling keeps A's entries near 1."""
        matrix = np.eye(self.order, k=1)
        matrix[-1] = -self.coefficients[:-1] / self.rate ** np.arange(self.order, 0, -1.0)
        return matrix


def _check_stable(roots: NDArray[Any], subject: str, advice: str = "") -> None:
    if np.count_nonzero(roots == 0) > 1:
        raise InputError(f"{subject}: with a repeated root at 0 the weights drift for ever{advice}")
    undamped = roots[(roots != 0) & (roots.real >= -_ROUNDING * np.abs(roots))]
    if undamped.size:
        root = undamped[0]
        fate = "grow without bound" if root.real > _ROUNDING * abs(root) else "oscillate for ever"
        shown = root if root.imag else root.real
        raise InputError(f"{subject}: the root {shown:.4g} makes the weights {fate}{advice}")
