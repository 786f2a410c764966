"""The derived equations, integrated from one switch of the signal to the next."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.integrate import solve_ivp

from leastaction.continuous import schedule
from leastaction.continuous.symbolic.evaluation import Evaluation, Moment
from leastaction.continuous.symbolic.solvability import consistent_start, fault
from leastaction.continuous.symbolic.surroundings import Surroundings
from leastaction.errors import DivergenceError
from leastaction.native.state import Floats
from leastaction.network.network import Network

_HUGE = 1e150  # its square is about to overflow


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """One row for each of the times `t`, as from `simulate`. A general action has no energies."""

    t: Floats
    weights: Floats
    neurons: Floats
    multipliers: Floats
    """δ = λ/ϖ: one a neuron, and then one for each further constraint."""
    violation: Floats
    """G, in the same order."""
    network: Network
    """The network at the end of the run."""

    def __repr__(self) -> str:
        return f"Trajectory({self.t.size} times from {self.t[0]:g} to {self.t[-1]:g})"


class DerivedMotion:
    """One run. Its time s counts from the last switch, which resolves a transient however late."""

    def __init__(
        self, evaluation: Evaluation, world: Surroundings, rtol: float, atol: float, budget: int
    ) -> None:
        self._evaluation, self._world = evaluation, world
        self._rtol, self._atol, self._budget = rtol, atol, budget
        self._start = self._end = self._now = 0.0
        self._evaluations = 0

    def through(self, edges: list[float], times: Floats, velocities: Floats) -> Trajectory:
        """The motion at the times, from the velocities nearest to these that are allowed."""
        evaluation, network = self._evaluation, self._evaluation.derivation.network
        rows: list[Floats] = []
        with np.errstate(all="ignore"):
            self._start, self._end = edges[:2]
            z = consistent_start(evaluation, self._moment(0.0), velocities)[evaluation.is_state]
            for start, end, since in schedule.stretches(edges, times):
                self._start, self._end = start, end
                stops = np.unique([*since, self._end - self._start])
                states = self._states(z, stops)
                rows += map(self._record, since, states[np.searchsorted(stops, since)])
                z = states[-1]
        count = network.weights.size
        weights, neurons, violation, multipliers = np.split(
            np.array(rows),
            np.cumsum([count, network.neurons, len(evaluation.derivation.constraints)]),
            axis=1,
        )
        last = network.with_weights(z[:count])
        return Trajectory(times, weights, neurons, multipliers, violation, last)

    def _states(self, z: Floats, stops: Floats) -> Floats:
        self._evaluations = 0
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "lsoda")  # the result says so too
            result = solve_ivp(
                self._slope, (0.0, stops[-1]), z, "LSODA", stops, rtol=self._rtol, atol=self._atol
            )
        if not result.success:
            raise self._failure(f"LSODA failed: {result.message}")
        return np.asarray(result.y.T, float)

    def _slope(self, s: float, z: Floats) -> Floats:
        self._evaluations += 1
        if self._evaluations > self._budget:
            raise self._failure(
                "LSODA used up max_evaluations before the next switch. The motion may be running "
                "away or nearly singular, or the signal may not be smooth"
            )
        return self._solved(self._moment(s), z)[1:][self._evaluation.is_state[:-1]]

    def _record(self, s: float, z: Floats) -> Floats:
        moment = self._moment(s)
        table = self._solved(moment, z)
        weights, multipliers = np.split(table[0], [len(self._evaluation.derivation.weights)])
        return np.concatenate([weights, self._evaluation.positions(moment, table), multipliers])

    def _solved(self, moment: Moment, z: Floats) -> Floats:
        """The weights and the multipliers with all their derivatives, the highest included."""
        evaluation = self._evaluation
        table: Floats = np.zeros(evaluation.is_state.shape)
        table[evaluation.is_state] = z
        try:
            unknowns = np.linalg.solve(*evaluation.linear_system(moment, table)).astype(float)
        except np.linalg.LinAlgError:
            cause = fault(evaluation, moment, table)
            raise self._failure(cause or "the equations became singular") from None
        if not np.abs(unknowns).max() < _HUGE:
            raise self._failure("the motion diverged, or left the region where F is finite")
        table[evaluation.orders, np.arange(len(unknowns))] = unknowns
        return table

    def _moment(self, s: float) -> Moment:
        earliest, latest = schedule.interior(self._start, self._end)
        self._now = min(max(self._start + s, earliest), latest)
        return self._world.at(self._now)

    def _failure(self, cause: str) -> DivergenceError:
        return DivergenceError(f"at t = {self._now:g}, {cause}")
