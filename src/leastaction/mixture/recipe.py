"""What a head is made of: the default mixture's members, or one network under a given law."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastaction.laws.green.lags import LAGS
from leastaction.laws.green.law import Green
from leastaction.laws.green.priors import Beliefs
from leastaction.laws.law import Law, Motion
from leastaction.laws.riccati import Riccati
from leastaction.mixture.blend import Blend
from leastaction.mixture.history import HISTORY
from leastaction.mixture.inputs.signs import SIGNS
from leastaction.mixture.link import Link
from leastaction.native.state import Floats, Ints
from leastaction.network.activations import LINEAR, TANH
from leastaction.network.network import Network, NeuronGroup

OFFSETS = 2  # inputs that are always 1, and whose arcs decay
LEADING = OFFSETS + HISTORY  # a member's inputs are these, and then the features

_MEANS = 3  # of an input's exponential means, which the default model's networks see
_UNITS, _HIDDEN_ARCS = 16, 400  # tanh units, of which many inputs get fewer
_SPREAD = 0.7  # of a tanh unit's first activation


class Member(NamedTuple):
    """A network under the Riccati law. Times are in rows, and variances in the target's."""

    drift: float  # q, in priors a row
    noise: float  # r
    quick: tuple[float, float]  # an offset's variance and lifetime
    slow: tuple[float, float]
    units: float = 0.0  # its share of the usual number of tanh units
    memory: int = 0  # 1: the integrators feed the output; 2: the middle one feeds the units too
    follows: bool = False  # it sees the last labels, so it serves only just after one
    prior: float = 1.0  # shared among the output's arcs
    hidden_prior: float = 1.0  # shared among a unit's arcs
    hidden_drift: float = 1.0  # over `drift`
    bias_drift: float = 10.0
    bend: float = 0.0  # these three are its link's
    reach: float = math.inf
    margin: bool = False


# fmt: off
_MEMBERS = (
    # A lasting relation that drifts slowly.
    Member(1e-5, 0.02, (0.08, 4), (0.15, 100), units=1, memory=1,
           prior=3, hidden_prior=3, hidden_drift=3, bend=1),
    # A relation that changes fast, and one that is steady under much noise.
    Member(7e-4, 0.06, (0.03, 4), (0.1, 100), units=0.5,
           prior=0.3, hidden_prior=0.3, hidden_drift=0.1),
    Member(1e-6, 0.5, (0.001, 10), (0.003, 70), units=0.5, memory=1, bias_drift=1),
    # A plain linear relation, and one that large errors do not move.
    Member(2e-5, 0.2, (0.01, 2), (0.01, 100)),
    Member(2e-6, 0.2, (0.01, 2), (0.01, 100), prior=2, reach=0.5),
    # The next value of a series.
    Member(1e-5, 0.03, (0.007, 200), (0.004, 1000), units=0.5, memory=2,
           follows=True, hidden_prior=3),
)
# A lasting boundary between classes, under a wandering level.
_FOR_CLASSES = Member(7e-7, 0.01, (0.2, 2), (0.2, 400), units=0.5, memory=2, prior=10,
                      hidden_prior=2, hidden_drift=0.03, bias_drift=50, bend=0.7, margin=True)
# fmt: on
_TRUST = 6.0, 1.0, 3.0, 3.0  # in the Green law, its neighbours, the level and the line
_TRUST_FOR_CLASSES = 1.0, 0.0, 1.0, 0.0
_YOUNG = 300  # labels
_RIDGE = 2000.0  # of the blend for a number, on rows that do not follow a label


class Recipe(NamedTuple):
    """With no law, a mixture of members. A saved model keeps its own recipe."""

    law: Law | None
    hidden: list[int] | None
    seed: int
    members: Sequence[Member] = _MEMBERS
    beliefs: Beliefs | None = Beliefs()  # the Green law's, where it takes part
    shared: bool = False  # its rows are those of many devices

    @classmethod
    def of(cls, law: Law | None, hidden: list[int] | None, seed: int, binary: bool) -> "Recipe":
        """The recipe of a new model."""
        if law is None:
            members = (_MEMBERS[0], _FOR_CLASSES, *_MEMBERS[1:]) if binary else _MEMBERS
            return cls(law, hidden, seed, members=members)
        beliefs = Beliefs() if isinstance(law, Green) else None
        return cls(law, hidden, seed, (), beliefs)

    @property
    def lags(self) -> int:
        """How many lags an input has: all of them, or its value alone."""
        return LAGS if self.beliefs or not self.law else 1

    @property
    def fits(self) -> int:
        """How many of a head's members are no networks."""
        return 0 if not self.beliefs else 1 if self.law else len(_TRUST)

    def features_for(self, inputs: int) -> int:
        """How many features this many inputs give."""
        return inputs * (SIGNS + 2 * self.lags)

    @property
    def seen(self) -> int:
        """How many of an input's lags the networks see."""
        return 1 if self.law else 1 + _MEANS

    @property
    def has_fixed_inputs(self) -> bool:
        """Whether the law has a value for each weight, so that no input can be added."""
        return self.law is not None and not self.law._fits_any_network()

    @property
    def followers(self) -> list[bool]:
        """For each of a head's networks, whether it sees the last labels."""
        if self.law and not self.beliefs:
            return [False]
        return [member.follows for member in self.members]

    def blends(self, binary: bool) -> tuple[Blend, Blend]:
        """A head's blends, for ordinary rows and for those just after a label."""
        fits = (_TRUST_FOR_CLASSES if binary else _TRUST)[: self.fits]
        steady = np.array([not follows for follows in self.followers] + list(fits), float)
        everyone = np.append(np.ones(len(self.followers)), fits)
        if binary:  # a member may be right for long by luck, so none is forgiven
            return Blend.of(steady, steady), Blend.of(everyone, steady)
        return Blend.of(steady, steady, _RIDGE, _YOUNG), Blend.of(everyone, steady, young=_YOUNG)

    def links(self, binary: bool) -> tuple[Link, ...]:
        """The link of each of a head's networks."""
        if self.law:
            return (Link(),)
        return tuple(
            Link(bend=m.bend, reach=m.reach, margin=binary and m.margin) for m in self.members
        )

    def units_for(self, inputs: int) -> int:
        """The usual number of tanh units for a head that starts with this many inputs."""
        return _UNITS if self.law else min(_UNITS, max(4, _HIDDEN_ARCS // max(inputs, 1)))

    def start(self, inputs: int, units: int) -> list[tuple[Network, Motion]]:
        """A head's networks, each with its law's state. Each predicts 0 at first."""
        if self.law is None:
            return [self._start_member(k, inputs, units) for k in range(len(self.members))]
        sizes = [inputs, *([units] if self.hidden is None else self.hidden), 1]
        network = Network.layered(sizes, skip=True, seed=self.seed)
        weights = network.weights
        weights[-network._groups[-1].size :] = 0
        network = network.with_weights(weights)
        return [(network, self.law._start(network))]

    def _start_member(self, k: int, inputs: int, units: int) -> tuple[Network, Motion]:
        member, random = self.members[k], np.random.default_rng([self.seed, k])
        each = self.seen
        features = LEADING + np.arange(inputs * each).reshape(inputs, each)
        history = np.arange(OFFSETS, LEADING if member.follows else OFFSETS)
        widths = [round(member.units * units)] if self.hidden is None else self.hidden
        if not member.units:
            widths = []
        sources = np.append(history[:1], features[:, ::2] if member.memory > 1 else features[:, 0])
        groups, weights, priors, drifts = [], [], [], []
        neurons = LEADING + features.size
        for width in widths:
            groups.append(NeuronGroup(width, sources, TANH))
            shares = np.tile(_shares(sources), width)
            weights.append(_SPREAD * np.sqrt(shares) * random.standard_normal(shares.size))
            priors.append(member.hidden_prior * shares)
            drifts.append(member.drift * member.hidden_drift * priors[-1])
            sources, neurons = neurons + np.arange(width), neurons + width

        direct = features.ravel() if member.memory else features[:, 0]
        if groups:
            direct = np.append(direct, sources)
        groups.append(NeuronGroup(1, np.concatenate([np.arange(OFFSETS), history, direct]), LINEAR))
        prior = np.append(np.ones(history.size), member.prior * _shares(direct))
        drift = member.drift * prior
        prior[-1], drift[-1] = 1.0, drift[-1] * member.bias_drift
        variances, lifetimes = np.transpose([member.quick, member.slow])
        decay = np.concatenate([np.zeros(sum(map(len, priors))), 1 / lifetimes, 0 * prior])
        law = _InRows(
            (decay, 1.0),
            mass=1 / np.concatenate([*drifts, 2 * variances / lifetimes, drift]),
            noise=member.noise,
            prior=np.concatenate([*priors, variances, prior]),
        )
        start = np.concatenate([*weights, np.zeros(groups[-1].size)])
        network = Network(LEADING + features.size, 1, groups, start)
        return network, law._start(network)


class _InRows(Riccati):
    _in_rows = True
    _ceiling = 3.0


def _shares(sources: Ints) -> Floats:
    """1/fan-in for each of a neuron's arcs and its bias."""
    return np.full(sources.size + 1, 1 / (sources.size + 1))
