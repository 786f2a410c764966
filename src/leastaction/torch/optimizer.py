"""The dissipative law as a PyTorch optimizer."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.linalg import expm

from leastaction import checks
from leastaction.errors import InputError
from leastaction.laws import dissipative
from leastaction.laws.characteristic import Characteristic
from leastaction.laws.law import plain

_DEFAULT_LR = 0.01
_BY_OPERATOR, _BY_ROOTS = ("operator", "damping", "mass"), ("roots", "gain")
_LAW = (*_BY_OPERATOR, *_BY_ROOTS)
_FOREIGN = ("weight_decay", "momentum", "maximize")
_FOREVER = 1e30  # in units of the fastest root; `expm` overflows on longer gaps


class Dissipative(torch.optim.Optimizer):  # type: ignore[misc]
    """Each gradient kicks the parameters, which then move freely by `leastaction.Dissipative`.

    Every setting may differ by parameter group, and may be changed between steps.

    Args:
        params: tensors, or parameter groups.
        operator: α₀, α₁, …, α_ℓ. The default [0, 1] is plain velocity.
        damping: ϑ, by default 2.
        mass: μ. Left out, a gradient finally moves a parameter as far as SGD would at `lr`.
        roots: χ's roots, in the place of `operator` and `damping`.
        gain: 1/(μ α_ℓ²), in the place of `mass` when there are `roots`.
        lr: multiplies every impulse, and is what schedulers change. By default it is 1 when there
            is a mass or a gain, and otherwise 0.01.
    """

    def __init__(
        self,
        params: Iterable[Any],
        operator: ArrayLike | None = None,
        damping: float | None = None,
        mass: float | None = None,
        *,
        roots: ArrayLike | None = None,
        gain: float | None = None,
        lr: float | None = None,
    ) -> None:
        defaults = {"operator": operator, "damping": damping, "mass": mass}
        super().__init__(params, defaults | {"roots": roots, "gain": gain, "lr": lr})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add a group. One with its own roots inherits no operator, and the other way round."""
        group = dict(param_group)
        if foreign := [name for name in _FOREIGN if group.get(name)]:
            raise InputError(
                f"a group's {foreign[0]!r} is for other optimizers, and would do nothing here"
            )
        if group.get("roots") is not None:
            group = dict.fromkeys(_BY_OPERATOR) | group
        if group.get("operator") is not None or group.get("damping") is not None:
            group = dict.fromkeys(_BY_ROOTS) | group
        group = self.defaults | group
        law = _law(*(group[name] for name in _LAW))
        # Plain numbers, so that `torch.load` accepts the state with `weights_only`.
        group |= {name: plain(getattr(law, name)) for name in _LAW}
        if group["lr"] is None:
            group["lr"] = _DEFAULT_LR if law.mass is None and law.gain is None else 1.0
        group["lr"] = checks.positive("lr", group["lr"], or_zero=True)
        super().add_param_group(group)

    def step(self, closure: Callable[[], Any] | None = None, *, dt: Any = 1.0) -> Any:
        """Apply the gradients as an impulse, and then move exactly for the time `dt`.

        `dt` is a number, or a duration that counts in seconds. A parameter with no gradient
        coasts, and one that does not require a gradient stays where it is.
        """
        if closure is not None and not callable(closure):
            raise InputError(f"closure must be a function; for a time, write step(dt={closure!r})")
        gap = checks.positive("dt", dt.item() if torch.is_tensor(dt) else dt, or_zero=True)
        if gap is None:
            raise InputError("dt must be a number or a duration, not None")
        with torch.enable_grad():
            loss = None if closure is None else closure()
        flows = [_flow(*(_hashable(group[name]) for name in _LAW)) for group in self.param_groups]
        with torch.no_grad():
            for group, flow in zip(self.param_groups, flows, strict=True):
                for alike in _moving(group["params"]):
                    state = self._derivatives(alike, flow)
                    _kick(state[-1], alike, -float(group["lr"]) * flow.kick)
                    _transform(state, flow.over(gap))
        return loss

    def _derivatives(self, parameters: list[Any], flow: "_Flow") -> list[list[Any]]:
        """The parameters, and then their k-th derivatives over the k-th power of `flow.rate`."""
        states = [self.state[parameter] for parameter in parameters]
        for parameter, state in zip(parameters, states, strict=True):
            if not state:
                state.update({name: torch.zeros_like(parameter) for name in flow.names})
                state["rate"] = flow.rate
            if len(state) != len(flow.names) + 1:
                raise InputError(
                    f"the law's order cannot change from {len(state)} to {len(flow.names) + 1} "
                    "while the parameters move; make a new optimizer"
                )
            if state["rate"] != flow.rate:
                for power, name in enumerate(flow.names, 1):
                    state[name].mul_((state["rate"] / flow.rate) ** power)
                state["rate"] = flow.rate
        return [parameters, *([state[name] for state in states] for name in flow.names)]


def exponential(chi: Characteristic, gap: float) -> Any:
    """e^{A gap}, which carries the scaled derivatives through a gap."""
    return expm(chi.companion * min(chi.rate * gap, _FOREVER))


class _Row(NamedTuple):
    entries: list[float]
    needs_copy: bool  # later rows read the value that this one overwrites


class _Flow:
    """A law's coefficients, for the scaled derivatives that the core keeps too."""

    def __init__(self, law: dissipative.Dissipative) -> None:
        chi = law._characteristic()
        self.rate = chi.rate
        self.kick = float(law._gain(1.0) / chi.rate ** (chi.order - 1))
        self.names = [f"derivative_{k}" for k in range(1, chi.order)]
        self._chi = chi
        self.over = lru_cache(16)(self._over)

    def _over(self, gap: float) -> list[_Row]:
        """e^{A gap}, as rows that overwrite the state one after another.

        Where a row is safely inverted, later rows are rewritten to read its result, which spares
        a copy of what it overwrites.
        """
        matrix, rows = exponential(self._chi, gap), []
        for i, row in enumerate(matrix):
            later = matrix[i + 1 :]
            needs_copy = bool(later[:, i].any())
            if needs_copy and abs(row[i]) >= 0.5:
                factors, needs_copy = later[:, i] / row[i], False
                later -= np.outer(factors, row)
                later[:, i] = factors
            rows.append(_Row(row.tolist(), needs_copy))
        return rows


def _law(operator: Any, damping: Any, mass: Any, roots: Any, gain: Any) -> dissipative.Dissipative:
    if roots is None and gain is None:
        return dissipative.Dissipative(operator, damping, checks.positive("mass", mass))
    if roots is None or not (operator is None and damping is None and mass is None):
        raise InputError("give `operator`, `damping` and `mass`, or else `roots` and `gain`")
    return dissipative.Dissipative.from_roots(roots, checks.positive("gain", gain))


@lru_cache(256)
def _flow(*settings: Any) -> _Flow:
    return _Flow(_law(*settings))


def _hashable(setting: Any) -> Any:
    return tuple(setting) if isinstance(setting, list | np.ndarray) else setting


def _moving(parameters: list[Any]) -> Iterable[list[Any]]:
    """Those that are not frozen, in lists of one device and type, as `foreach` needs."""
    lists = defaultdict(list)
    for parameter in parameters:
        if parameter.requires_grad or parameter.grad is not None:
            lists[parameter.device, parameter.dtype].append(parameter)
    return lists.values()


def _kick(highest: list[Any], parameters: list[Any], amount: float) -> None:
    pairs = zip(highest, [parameter.grad for parameter in parameters], strict=True)
    if pushed := [pair for pair in pairs if pair[1] is not None]:
        torch._foreach_add_(*zip(*pushed, strict=True), alpha=amount)


def _copies(tensors: list[Any]) -> Any:
    """Multiplying by 1 copies a whole list in one call, where `clone` takes a call a tensor."""
    return torch._foreach_mul(tensors, 1.0)


def _transform(state: list[list[Any]], rows: list[_Row]) -> None:
    sources = list(state)
    for i, (entries, needs_copy) in enumerate(rows):
        if needs_copy:
            sources[i] = _copies(state[i])
        if entries[i] != 1:
            torch._foreach_mul_(state[i], entries[i])
        for j, entry in enumerate(entries):
            if entry and j != i:
                torch._foreach_add_(state[i], sources[j], alpha=entry)
