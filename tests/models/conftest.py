"""Every law in every front end. A new law joins the contract by one entry in LAWS."""

from dataclasses import dataclass

import numpy as np
import pytest

import leastaction as la

# Each law at its defaults, and set by hand for rows about one unit apart.
LAWS = {
    "gradient": (la.Gradient, {"friction": 30.0}),
    "constrained": (la.Constrained, {"neuron_mass": 0.01, "weight_mass": 10.0, "damping": 2.0}),
    "dissipative": (la.Dissipative, {"operator": [0.0, 1.0, 1.0], "damping": 2.0, "mass": 20.0}),
    "riccati": (la.Riccati, {"operator": [0.01, 1.0], "damping": 0.01, "mass": 1e3, "noise": 0.2}),
    "green": (la.Green, {}),
    "auto": (lambda: None, {}),
}
FRONT_ENDS = ["Learner", "Regressor", "Classifier"]
CLASSES = np.array(["low", "middle", "high"], dtype=object)


@dataclass
class Subject:
    """A way to make a model, with simulated rows for it: irregular, some repeated or unlabelled."""

    front_end: str
    law: object

    def __post_init__(self):
        rng, count = np.random.default_rng(0), 400
        gaps = rng.choice([0.0, 1e-6, 0.5, 1.0, 1.0, 1.0, 1.25, 40.0], count)
        gaps[:3] = 0.0, 0.0, 1.0
        self.t, self.X = 100 + np.cumsum(gaps), rng.normal(size=(count, 3))
        signal = self.X @ [1.0, -0.5, 0.0] + 0.2 * np.sin(2 * self.X[:, 2])
        self.truth, self.missing = {
            "Learner": (np.column_stack([signal, -signal]), np.nan),
            "Regressor": (50 + 10 * signal, np.nan),
            "Classifier": (CLASSES[np.digitize(signal, [-0.6, 0.6])], None),
        }[self.front_end]
        self.Y = self.truth.copy()
        self.Y[3:][rng.random(self.Y[3:].shape) < 0.3] = self.missing

    def new(self, **settings):
        if self.front_end == "Learner":
            return la.Learner(la.Network.layered([3, 9, 5, 2], skip=True), self.law, **settings)
        return getattr(la, self.front_end)(self.law, **settings)

    def rows(self, start=None, stop=None):
        return self.t[start:stop], self.X[start:stop], self.Y[start:stop]

    def run(self, model, t, X, Y, known_at=None):
        """The most exact record of what was issued. A class alone would hide small changes."""
        if self.front_end != "Classifier":
            return np.asarray(model.run(t, X, Y, known_at))
        _, probabilities = model.run(t, X, Y, known_at, return_proba=True)
        unseen = len(CLASSES) - probabilities.shape[1]
        return np.pad(np.nan_to_num(probabilities), [(0, 0), (0, unseen)])

    def after(self, stop):
        model = self.new()
        model.run(*self.rows(0, stop))
        return model

    def assert_untouched(self, model, start):
        """The model goes on exactly as one that has seen the first `start` rows and no more."""
        expected = self.run(self.new(), *self.rows())[start:]
        np.testing.assert_array_equal(self.run(model, *self.rows(start)), expected)


def pytest_collection_modifyitems(items):
    """`Green` and the default model have no parameters to set, and are not for a `Learner`."""

    def is_possible(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        bare = given.get("front_end") == "Learner" or given.get("subject") == "set"
        return given.get("law_entry") not in ("green", "auto") or not bare

    items[:] = filter(is_possible, items)


@pytest.fixture(params=FRONT_ENDS)
def front_end(request):
    return request.param


@pytest.fixture(params=LAWS)
def law_entry(request):
    return LAWS[request.param]


@pytest.fixture
def default_law(law_entry):
    return law_entry[0]()


@pytest.fixture(params=["defaults", "set"])
def subject(request, front_end, law_entry):
    law, settings = law_entry
    return Subject(front_end, law(**settings) if request.param == "set" else law())


@pytest.fixture
def untuned(front_end, default_law):
    return Subject(front_end, default_law)
