"""Any module under one of the laws of motion."""

import copy
import math
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from leastaction import checks
from leastaction.engine.bare import RUNAWAY
from leastaction.engine.clock import Clock
from leastaction.errors import DivergenceError, InputError
from leastaction.laws.law import Law
from leastaction.models.arguments.timeline import Timeline
from leastaction.models.learner import read_labels
from leastaction.native.state import kept_fields
from leastaction.network.instant import Previous
from leastaction.network.potential import is_likelihood, terms_of
from leastaction.torch.body import Body, Neurons, as_tensor
from leastaction.torch.forces import Forces
from leastaction.torch.instant import Given
from leastaction.torch.motions import MOTIONS, Motion

_MOST_WAITING = 1024  # rows at the first row's time, for a law that needs the spacing
_VERSION = 1  # of `state_dict`

_Method = TypeVar("_Method")


def _outside_inference(method: _Method) -> _Method:
    """In `inference_mode` there is no graph to learn by, and a state made there cannot change."""
    return cast(_Method, torch.inference_mode(False)(method))


class Learner:
    """A module whose parameters move by a law, as the weights of `leastaction.Learner` do.

    The module is trained in place, and after each step it holds the weights as of that row.

    Args:
        module: takes a batch of one row, and returns one tensor.
        law: `Constrained`, `Dissipative`, `Gradient` or `Riccati`. A parameter that has one value
            a weight lists them in the order of `module.parameters()`.
        spacing: τ, the nominal time between rows. Left out, it is measured from the stream.
        potential: from `leastaction.potentials` or `leastaction.torch`, or a differentiable
            function of an instant, or a sum of those. By default it is the squared loss.
        neurons: submodules, or their names. Their outputs are the hidden neurons, which have mass
            and which potentials can see. The module's own output always has mass.
    """

    def __init__(
        self,
        module: Any,
        law: Law,
        spacing: float | None = None,
        potential: Any = None,
        neurons: Iterable[Any] | None = None,
    ) -> None:
        if type(law) not in MOTIONS:
            raise InputError(
                f"law must be Constrained(), Dissipative(), Gradient() or Riccati(), not {law!r}"
            )
        self._body, self._law, self._potential = Body(module, neurons), law, potential
        self._terms = terms_of(potential)
        self._clock = Clock.of(checks.positive("spacing", spacing))
        self._timeline: Timeline | None = None
        self._sizes: tuple[int, int] | None = None  # the neurons and outputs of the first row
        self._learned_at = math.inf  # the time of the last row that the law learned from
        self._largest = 1.0  # of the inputs and labels so far, and of the first outputs
        self._previous: Previous | None = None
        self._waiting: list[Given] = []  # for the spacing to be known
        self._motion: Motion
        self._forces: Forces
        self._left: Tensor  # the parameters as the last step left them

    @property
    def module(self) -> Any:
        """The module that is being trained."""
        return self._body.module

    @property
    def spacing(self) -> float | None:
        """τ, the nominal time between rows. None while it has yet to be measured."""
        return None if math.isnan(self._clock.spacing) else self._clock.spacing

    @_outside_inference
    def step(self, t: Any, x: Any, y: Any = None, *, group: Any = None, flow: Any = None) -> Tensor:
        """Predict one row, and then learn from it. `x` and `y` have no batch axis.

        `group` is a whole number or a text, for `GroupCoherence`. `flow` is for `MotionCoherence`,
        and has the shape (2, height, width): how many pixels down and to the right each pixel of
        this frame has come since the last one. Leave it out after a cut.
        """
        self._body.check_parameters()
        timeline, time = self._time(t)
        inputs = self._inputs(x)
        self._start(inputs)
        given = Given(time, inputs, self._label(y), _group(group), self._flow(flow))
        self._adopt_edits()
        spacing = self._clock.spacing_at(time, 0)
        ready = not (self._motion.needs_spacing and math.isnan(spacing))
        if not ready and len(self._waiting) == _MOST_WAITING:
            raise InputError(f"{_MOST_WAITING} rows have had the same time, so give `spacing`")
        spacing = 1.0 if math.isnan(spacing) else spacing
        # The fused kernels of attention have no second derivative.
        attention = sdpa_kernel(SDPBackend.MATH) if self._law._reads_curvature else nullcontext()
        try:
            with torch.enable_grad(), attention:
                while ready and self._waiting:
                    self._take(self._waiting.pop(0), spacing, learn=True)
                outputs = self._take(given, spacing, learn=ready)
            if not ready:
                self._waiting.append(given)
            self._timeline, self._learned_at = timeline, min(self._learned_at, time)
            self._clock.tick(time, 0, True)
        finally:
            self._body.load(self._weights_at(None))
            self._left = self._body.weights().detach()
        return self._forces.predict(outputs)

    @_outside_inference
    def predict(self, x: Any, *, t: Any = None) -> Tensor:
        """What `step` would predict at time t, by default the last row's. It changes nothing."""
        time, inputs = None if t is None else self._time(t)[1], self._inputs(x)
        self._start(inputs)
        self._adopt_edits()
        return self._forces.predict(self._body.outputs_with(self._weights_at(time), inputs))

    @_outside_inference
    def state_dict(self) -> dict[str, Any]:
        """A copy of all that has been learned, the module's own state included.

        It holds only tensors and plain values, so `torch.load` reads it with `weights_only`. A
        learner that was made with the same arguments goes on from it exactly, on the same kind of
        device. Dropout draws from torch's random numbers, whose state you save yourself.
        """
        state = {"version": _VERSION, "law": type(self._law).__name__, "sizes": self._sizes}
        state |= {"module": self.module.state_dict(), "names": self._body.names()}
        if self._sizes is not None:
            self._adopt_edits()
            state |= {
                "motion": self._motion.kept,
                "fields": [np.asarray(getattr(*field)).tolist() for field in self._fields()],
                "timeline": self._timeline and asdict(self._timeline),
                "learned_at": self._learned_at,
                "largest": self._largest,
                "previous": self._previous and tuple(self._previous),
                "waiting": [tuple(given) for given in self._waiting],
                "memories": self._forces.memories,
            }
        return copy.deepcopy(state)

    @_outside_inference
    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from the `state_dict` of a learner that was made with the same arguments."""
        if not isinstance(state, dict) or state.get("version") != _VERSION:
            raise InputError("this is no state_dict of a leastaction.torch.Learner of this release")
        if state["law"] != type(self._law).__name__:
            raise InputError(f"the state is of the law {state['law']}, and not of {self._law!r}")
        if _shapes(state["module"]) != _shapes(self.module.state_dict()):
            raise InputError("the state is of a module with other parameters")
        if state["names"] != self._body.names():
            raise InputError("the state is of a learner with other `neurons` or frozen parameters")
        fresh = Learner(self.module, self._law, None, self._potential)
        fresh._body, fresh._clock.measures = self._body, self._clock.measures
        fresh._clock.spacing = math.nan if self._clock.measures else self._clock.spacing
        if state["sizes"] is not None:
            fresh._restore(state)
        self.module.load_state_dict(state["module"])
        fresh._left = self._body.weights().detach()
        self.__dict__ = vars(fresh)

    def __repr__(self) -> str:
        return f"Learner({type(self.module).__name__}, {self._law!r})"

    def _restore(self, state: dict[str, Any]) -> None:
        self._build(*state["sizes"])
        kept, fields, own = self._motion.kept, self._fields(), _moved(state, self._body.tensor(0))
        sized = [name for name, value in kept.items() if value.numel()]
        alike = [np.shape(getattr(*f)) for f in fields] == [np.shape(v) for v in state["fields"]]
        alike &= len(state["memories"]) == len(self._forces.memories)
        if not alike or any(kept[name].shape != state["motion"][name].shape for name in sized):
            raise InputError("the state is of a learner with another potential or law")
        kept |= {name: self._body.tensor(value) for name, value in own["motion"].items()}
        for field, value in zip(fields, state["fields"], strict=True):
            setattr(*field, np.array(value) if isinstance(value, list) else value)
        self._timeline = state["timeline"] and Timeline(**state["timeline"])
        self._learned_at, self._largest = state["learned_at"], state["largest"]
        self._previous = own["previous"] and Previous(*own["previous"])
        waiting = (Given(*given) for given in own["waiting"])
        self._waiting = [given._replace(label=given.label.cpu()) for given in waiting]
        self._forces.memories = own["memories"]

    def _fields(self) -> list[tuple[Any, str]]:
        """What the stream changes in the compiled parts."""
        compiled = self._forces.compiled
        return [*kept_fields(self._clock), *(kept_fields(compiled) if compiled else ())]

    def _start(self, x: Tensor) -> None:
        """Start the law for as many neurons as a row shows. The first that is taken settles it."""
        if not self._clock.rows:
            outputs = self._body.outputs_with(self._body.weights(), x)
            if (sizes := (self._body.count_neurons(x), outputs.numel())) != self._sizes:
                self._build(*sizes)

    def _build(self, neurons: int, outputs: int) -> None:
        law, body = self._law, self._body
        if is_likelihood(self._potential):
            law = law._for_likelihood(body.fan_ins())
        self._forces = Forces(self._terms, body, outputs, law._reads_curvature)
        self._motion = MOTIONS[type(law)](body, law, neurons)
        self._sizes, self._left = (neurons, outputs), body.weights().detach()

    def _adopt_edits(self) -> None:
        """Follow any change that the user has made to the parameters since the last step."""
        now, kept = self._body.weights().detach(), self._motion.kept
        if (now.dtype, now.device) != (self._left.dtype, self._left.device):
            raise InputError(
                "the module has moved to another type or device; make a new Learner for it, and "
                "give that the old one's state_dict from before the move"
            )
        if not torch.equal(now, self._left):
            kept["weights"], self._left = kept["weights"] + (now - self._left), now

    def _gap(self, t: float, spacing: float) -> float:
        """The time that passes for the law until a new row."""
        return max(t - self._learned_at, spacing if self._motion.paced else 0.0)

    def _weights_at(self, t: float | None) -> Tensor:
        """The weights for a new row at time t, or else as of the last row."""
        if not self._clock.rows:
            return self._motion.kept["weights"]
        now = self._clock.now
        spacing = self._clock.spacing_at(now if t is None else t, 0)
        spacing = 1.0 if math.isnan(spacing) else spacing
        gap = max(now - self._learned_at, 0.0) if t is None else self._gap(t, spacing)
        return self._motion.weights(gap, spacing)

    def _take(self, given: Given, spacing: float, *, learn: bool) -> Tensor:
        """The outputs for a row, from before it is learned."""
        gap = self._gap(given.t, spacing)
        self._body.load(self._motion.weights(gap, spacing))
        neurons = self._body.forward(given.inputs)
        outputs = neurons.outputs.detach()
        if outputs.numel() != len(given.label):
            raise InputError(
                f"the module gave {outputs.numel()} outputs, and not {len(given.label)}"
            )
        size = outputs.abs().max().item()
        largest = max(self._largest, given.inputs.abs().max().item())
        if not self._clock.rows:
            largest = max(largest, size)
        tame = size <= RUNAWAY * largest and math.isfinite(size)
        if not tame or (learn and not self._learn(given, neurons, gap, spacing)):
            row = self._clock.rows
            raise DivergenceError(
                f"the weights diverged at row {row} under {self._law!r}; a larger mass, damping or "
                "friction, or smaller inputs and labels, would steady them",
                row,
            )
        self._largest = max(largest, given.label.nan_to_num(0.0).abs().max().item())
        return outputs

    def _learn(self, given: Given, neurons: Neurons, gap: float, spacing: float) -> bool:
        squares = self._forces.expand(given, neurons, self._previous)
        if squares.acts or not self._motion.rests:
            if not self._motion.learn(given.inputs, neurons, squares, gap, spacing):
                return False
            self._learned_at = given.t
        hidden = [each.detach() for each in neurons.hidden]
        self._previous = Previous(given.t, given.inputs, hidden, neurons.outputs.detach().clone())
        self._forces.memories = squares.memories
        return True

    def _time(self, t: Any) -> tuple[Timeline, float]:
        times = [t.item() if torch.is_tensor(t) and t.numel() == 1 else t]
        timeline = self._timeline or Timeline.starting_at(times)
        time = float(timeline.floats("t", times)[0])
        if not math.isfinite(time):
            raise InputError("the time is missing or infinite")
        if time < self._clock.now:
            earlier, later = timeline.shown(time), timeline.shown(self._clock.now)
            raise InputError(f"time goes backwards, from {later} to {earlier}")
        return timeline, time

    def _inputs(self, x: Any) -> Tensor:
        """A copy on the module's device. A tensor of whole numbers, such as tokens, stays one."""
        like = self._body.parameters[0]
        x = as_tensor("x", x).detach()
        x = x.to(like.device, like.dtype if x.is_floating_point() else x.dtype, copy=True)
        if not x.numel() or not x.isfinite().all():
            raise InputError("x must hold finite numbers; a Learner takes no missing inputs")
        return x

    def _label(self, y: Any) -> Tensor:
        assert self._sizes is not None
        if torch.is_tensor(y):
            y = y.detach().cpu().double().numpy()
        y = None if y is None else checks.floats("y", y).ravel()
        try:
            labels = read_labels(y, 1, self._sizes[1], self._forces.loss, single=True)
        except InputError as error:
            raise InputError(error.cause) from None
        return torch.tensor(labels.values[0])

    def _flow(self, flow: Any) -> Tensor | None:
        if flow is None:
            return None
        flow = self._body.tensor(as_tensor("flow", flow)).detach().clone()
        if flow.ndim != 3 or len(flow) != 2 or not flow.numel() or not flow.isfinite().all():
            raise InputError(
                f"flow must be finite and of shape (2, height, width), not {flow.shape}"
            )
        return flow


def _group(group: Any) -> int | str | None:
    if getattr(group, "shape", None) == ():
        group = group.item()
    if group is None or isinstance(group, int | str):
        return group
    raise InputError(f"group must be a whole number or a text, not {group!r}")


def _shapes(state: dict[str, Any]) -> dict[str, Any]:
    return {name: getattr(value, "shape", None) for name, value in state.items()}


def _moved(state: Any, like: Tensor) -> Any:
    """A copy of nested containers, with their tensors on another's device."""
    if isinstance(state, dict):
        return {name: _moved(value, like) for name, value in state.items()}
    if isinstance(state, list | tuple):
        return [_moved(value, like) for value in state]
    return state.to(like.device, copy=True) if torch.is_tensor(state) else state
