"""Bad settings and failing runs end in an error that names the cause."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import leastaction as la
from leastaction.continuous import solvers
from leastaction.errors import InputError
from leastaction.laws.law import Law
from leastaction.potentials import Logistic, Softmax

RELU = la.Network.layered([2, 8, 1], activation="relu")
TWO_OUTPUTS = la.Network.layered([2, 2])


class Unknown(Law):
    def _start(self, network):
        raise NotImplementedError


def run(**changes):
    usual = {
        "net": la.Network.layered([2, 4, 1]),
        "law": la.Constrained(0.1, 1.0, 2.0),
        "signal": la.signals.xor(),
        "until": 5,
    }
    return la.simulate(**usual | changes)


def targeting(target):
    return la.Signal(lambda t: [[1, 1], [0, 0], [0, 0]], target)


def sampled(Y):
    return la.Signal.from_samples([0, 3, 6], np.ones((3, 2)), Y)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"net": RELU}, "ReLU lacks"),
        ({"law": Unknown()}, "Constrained, Gradient or Dissipative law, not Unknown"),
        ({"law": la.Riccati()}, "rows only, so give it to la.Learner"),
        ({"law": la.Constrained(0.1, 1.0)}, "needs damping"),
        ({"law": la.Gradient([1, 2])}, "2 values for a network of 17"),
        ({"law": la.Gradient(1.0), "ramp": True}, "give the ramp's rate"),
        ({"law": la.Gradient(1.0), "weighting_rate": np.exp}, "only the Constrained law"),
        ({"weighting_rate": np.exp}, "leave damping out"),
        ({"law": la.Constrained(0.1, 1.0), "weighting_rate": lambda t: np.nan}, "weighting's rate"),
        ({"signal": np.sin}, "must be a Signal"),
        ({"until": 0}, "after the signal's start"),
        ({"signal": sampled(None), "until": 7}, "at most 6"),
        ({"times": [2, 1]}, "rising order"),
        ({"times": [1, 6]}, "must lie between"),
        ({"method": "lsoda"}, "did you mean 'LSODA'"),
        ({"multipliers": "iterate"}, "did you mean 'iterative'"),
        ({"stabilise": "no"}, "must be a bool"),
        ({"initial": "rest"}, "needs stabilise=False"),
        ({"rtol": 1e-16}, "rtol must be 1e-13"),
        ({"atol": None}, "atol must be finite"),
        ({"net": la.Network.layered([2, 100, 100, 1])}, "use method='RK45'"),
        ({"net": la.Network.layered([3, 1])}, "network's 3 inputs"),
        ({"net": TWO_OUTPUTS}, "has 2 outputs"),
        ({"signal": sampled(np.ones((3, 2)))}, "2 columns for 1 outputs"),
        ({"signal": la.Signal(lambda t: [t, t])}, "from_function takes e alone"),
        ({"signal": la.Signal.from_function(lambda t: [np.nan if t > 1 else 0, 1])}, "finite"),
        ({"signal": targeting(lambda t: np.inf if t > 1 else 0)}, "target at t = "),
        ({"potential": Logistic()}, "labels from 0 to 1"),
        ({"potential": Logistic(), "signal": targeting(lambda t: t)}, "labels from 0 to 1"),
        ({"potential": Logistic(), "signal": sampled([0, 2, 1])}, "at t = 3"),
        (
            {"potential": Softmax(), "net": TWO_OUTPUTS, "signal": targeting(lambda t: [1, None])},
            "sum to 1",
        ),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        run(**changes)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (([0, 0], [1, 2]), "each later than"),
        (([0, 1], [1, np.nan]), "X must be finite"),
        (([0, 1], [1, 2], [1]), "a row for each of 2 times"),
        (([0, 1], [1, 2], [1, np.inf]), "Y must be finite"),
    ],
)
def test_bad_samples_are_named(samples, message):
    with pytest.raises(InputError, match=message):
        la.Signal.from_samples(*samples)


def test_relu_is_allowed_without_neuron_mass():
    path = run(net=RELU, law=la.Constrained(0.0, 1.0, 2.0))
    assert path.energy.dissipated[-1] > 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"law": la.Dissipative.from_roots([0, -1, -1, -1], 100), "until": 2000}, "diverged"),
        ({"law": la.Constrained(1e-12, 1e-9, 1e9), "method": "RK45"}, "RK45 is too slow"),
        ({"law": la.Gradient(0.3), "net": RELU}, "ReLU's kink"),
        ({"signal": targeting(lambda t: np.sin(1e12 * t))}, "LSODA is too slow"),
        ({"signal": targeting(lambda t: 1e9 * (t > 1)), "method": "BDF"}, "BDF failed"),
        ({"atol": 1e-300}, "LSODA failed"),
    ],
)
def test_a_failing_solver_stops_with_an_error(changes, message):
    with pytest.raises(la.DivergenceError, match=f"at t = .*{message}"):
        run(max_evaluations=20_000, **changes)


def test_a_hopeless_pace_ends_the_run_long_before_its_budget():
    with pytest.raises(la.DivergenceError, match="too slow"):
        run(law=la.Gradient(0.3), net=RELU, max_evaluations=10**9, until=1e5)


@pytest.mark.parametrize("method", ["LSODA", "RK45"])
def test_an_exception_in_a_users_function_reaches_the_caller(method):
    with pytest.raises(KeyError, match="True"):
        run(signal=targeting(lambda t: {False: 0.5}[t > 1]), method=method)


def test_threads_take_turns_in_the_solver_that_is_not_safe_for_them(monkeypatch):
    alone, odeint, inside, company = run().weights, solvers.odeint, set(), []

    def watched(*arguments, **options):
        inside.add(threading.get_ident())
        time.sleep(0.01)  # so that the other thread gets its chance
        states = odeint(*arguments, **options)
        company.append(len(inside))
        inside.remove(threading.get_ident())
        return states

    monkeypatch.setattr(solvers, "odeint", watched)
    with ThreadPoolExecutor(2) as pool:
        for weights in pool.map(lambda _: run().weights, range(2)):
            np.testing.assert_array_equal(weights, alone)
    assert set(company) == {1}
