"""The laws on a module, against the compiled learner, with which they share no step."""

import copy
import io

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from torch import nn

import leastaction as la
from leastaction.potentials import (
    Balance,
    Bounds,
    Coherence,
    Custom,
    Logistic,
    Loss,
    Penalty,
    Region,
    Softmax,
)
from leastaction.torch import GroupCoherence, Information, Learner, MotionCoherence

NET = la.Network.layered([3, 5, 4, 2], seed=1)
RNG = np.random.default_rng(0)
T = np.cumsum([5.0, 0.0, 0.0, *RNG.choice([0.0, 0.3, 1.0, 1.0, 4.0], 37)])
X, Y = RNG.normal(size=(40, 3)), RNG.normal(size=(40, 2))
Y[RNG.random(Y.shape) < 0.4] = np.nan
CLASSES = np.where(np.isnan(Y[:, :1]), np.nan, np.eye(2)[(X[:, 0] > 0).astype(int)])
DEFAULTS = [la.Gradient(), la.Constrained(), la.Dissipative(), la.Riccati()]
LAWS = [
    *DEFAULTS,
    la.Gradient(30.0),
    la.Constrained(0.7, 8.0, 1.5),
    la.Constrained(0.0, 8.0, 1.5),
    la.Dissipative([0.02, 1.0], 1.0, 40.0),
    la.Dissipative.from_roots([-1e-3, -0.6, -0.65, -0.75], 0.005),
    la.Riccati([0.05, 1.0], 0.02, 50.0, 0.5, 0.3),
]


def module_of(network):
    (W, bias), sizes = network.to_matrix(), [3, 5, 4, 2]
    edges, layers = np.cumsum([0, *sizes]), []
    for first, middle, stop in zip(edges, edges[1:], edges[2:], strict=False):
        layers += [nn.Linear(middle - first, stop - middle, dtype=torch.float64), nn.Tanh()]
        layers[-2].weight.data = torch.tensor(W[middle:stop, first:middle])
        layers[-2].bias.data = torch.tensor(bias[middle:stop])
    return nn.Sequential(*layers[:-1])


def learner_of(law, potential=None, neurons=("1", "3")):
    return Learner(module_of(NET), law, potential=potential, neurons=neurons)


def run(learner, rows=slice(None), labels=Y):
    steps = zip(T[rows], torch.tensor(X[rows]), torch.tensor(labels[rows]), strict=True)
    return np.array([learner.step(*row).numpy() for row in steps])


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_a_module_learns_as_the_equal_network_does(law):
    ours, compiled = learner_of(law), la.Learner(NET, law)
    assert_allclose(run(ours), compiled.run(T, X, Y), atol=1e-7)
    assert_allclose(ours.module(torch.tensor(X)).detach(), compiled.network(X), atol=1e-7)
    assert_allclose(ours.predict(X[0], t=99.0), compiled.predict(X[0], t=99.0), atol=1e-7)


@pytest.mark.parametrize("law", DEFAULTS, ids=repr)
@pytest.mark.parametrize(
    ("potential", "labels"),
    [
        (Softmax(), CLASSES),
        (Logistic(), CLASSES),
        (Bounds(-0.2, 0.3) + Balance([1, 2], 0.5, 0.3) + Coherence(3.0), Y),
        (Custom(lambda t, x: 0.1 * np.sum(x**4)), Y),
    ],
    ids=["softmax", "logistic", "knowledge", "custom"],
)
def test_the_built_in_potentials_act_alike(law, potential, labels):
    expected = la.Learner(NET, law, potential=potential).run(T, X, labels)
    assert_allclose(run(learner_of(law, potential), labels=labels), expected, atol=1e-6)


def decay(instant):
    return 0.05 * (instant.weights**2).sum()


def rising(instant):
    x = instant.inputs * 1.0
    x[0] += 0.5
    return 0.3 * (0.4 + instant.outputs[0] - instant.at(x).outputs[0]).clip(0, None) ** 2


def steady(instant):
    before = instant.previous
    return 0 if before is None else 0.2 * ((instant.outputs - before.outputs) ** 2).sum()


def quiet(instant):
    hidden = instant.hidden
    return 0.02 * ((torch.cat(hidden) if isinstance(hidden, list) else hidden) ** 2).sum()


def quartic_loss(instant):
    known = instant.label == instant.label
    return 0.02 * ((instant.outputs[known] - instant.label[known]) ** 4).sum()


@pytest.mark.parametrize("law", [*DEFAULTS[:3], la.Riccati(noise=1.0, prior=0.1)], ids=repr)
@pytest.mark.parametrize(
    "potential",
    [
        Penalty(decay),
        Penalty(rising),
        Penalty(steady),
        Penalty(quiet),
        Loss(quartic_loss),
        Region([0.5, -1, None], [None, 1, None], upper=[-0.5, None], strength=0.3),
    ],
    ids=lambda potential: repr(potential)[:16],
)
def test_autograd_agrees_with_differences_on_a_function_of_the_instant(law, potential):
    expected = la.Learner(NET, law, potential=potential).run(T[:20], X[:20], Y[:20])
    plain = la.Learner(NET, law).run(T[:20], X[:20], Y[:20])
    assert np.abs(expected - plain).max() > 2e-3
    assert_allclose(run(learner_of(law, potential), slice(20)), expected, atol=1e-4)


def test_the_output_has_one_mass_even_if_it_is_listed():
    law = la.Constrained(0.7, 8.0, 1.5)
    listed = learner_of(law, neurons=["1", "3", "4", "", "1"])
    assert_allclose(run(listed), run(learner_of(law)), atol=1e-9)
    assert np.abs(run(learner_of(law, neurons=None)) - run(learner_of(law))).max() > 0.01


def test_a_function_may_use_the_modules_own_parameters():
    module = module_of(NET)
    before = module[0].weight.detach().clone()
    learner = Learner(module, la.Gradient(10.0), 1.0, lambda _: module[0].weight.square().sum())
    learner.step(0, X[0])
    assert_allclose(module[0].weight.detach(), 0.8 * before)


def convolutional(seed=0, dtype=torch.float32):
    torch.manual_seed(seed)
    layers = nn.Conv2d(1, 3, 3, padding=1), nn.BatchNorm2d(3), nn.ReLU(inplace=True)
    return nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(48, 2)).to(dtype)


@pytest.mark.parametrize("law", [*DEFAULTS, la.Constrained(0.01), la.Riccati(block=50)], ids=repr)
@pytest.mark.parametrize("cut", [0, 1, 9])
def test_a_state_dict_resumes_exactly(law, cut):
    frames = torch.tensor(np.random.default_rng(0).normal(size=(14, 1, 8, 8)))
    potential = Softmax() + Coherence(3.0, 0.1) + MotionCoherence(0.1) + Information(5.0, 0.1)

    def made(seed):
        return Learner(convolutional(seed), law, None, potential + GroupCoherence(), ["1"])

    def fed(learner, rows):
        flow, start = torch.full((2, 8, 8), 0.4), np.datetime64("2026-01-01")
        times = start + (10 * T).astype("timedelta64[s]")
        return [learner.step(times[i], frames[i], CLASSES[i], group=i % 3, flow=flow) for i in rows]

    whole, resumed, file = made(0), made(1), io.BytesIO()
    fed(whole, range(cut))
    state = whole.state_dict()
    expected = fed(whole, range(cut, 14))
    torch.save(state, file)
    file.seek(0)
    resumed.load_state_dict(torch.load(file, weights_only=True))
    twin = copy.deepcopy(resumed)
    resumed.predict(frames[0])
    assert torch.equal(torch.stack(fed(resumed, range(cut, 14))), torch.stack(expected))
    assert torch.equal(torch.stack(fed(twin, range(cut, 14))), torch.stack(expected))


@pytest.mark.parametrize("law", DEFAULTS, ids=repr)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 0.3)])
def test_a_module_keeps_its_type(law, dtype, tolerance):
    learner = Learner(module_of(NET).to(dtype), law, neurons=["1", "3"])
    with torch.no_grad():
        found = [learner.step(*row) for row in zip(T[:12], X, Y, strict=False)]
    assert {each.dtype for each in (*found, *learner.module.parameters())} == {dtype}
    assert_allclose(torch.stack(found).double(), run(learner_of(law), slice(12)), atol=tolerance)


def test_frozen_parameters_stay_and_edits_to_the_others_are_followed():
    module = module_of(NET)
    module[0].requires_grad_(False)
    learner, frozen = Learner(module, la.Riccati()), module[0].weight.clone()
    run(learner, slice(10))
    before = learner.predict(X[0])
    module[4].bias.data += 1.0
    assert_allclose(learner.step(T[9], X[0]), before + 1.0)
    assert torch.equal(module[0].weight, frozen)


def test_riccati_reads_digits_through_a_convolutional_network():
    digits, order = load_digits(), np.random.default_rng(0).permutation(1797)[:400]
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 6, 3), nn.Tanh(), nn.Conv2d(6, 6, 3), nn.Tanh(), nn.Flatten()
    learner = Learner(nn.Sequential(*layers, nn.Linear(96, 10)), la.Riccati(), potential=Softmax())
    right = [
        learner.step(t, digits.images[i, None] / 16, np.eye(10)[digits.target[i]]).argmax()
        == digits.target[i]
        for t, i in enumerate(order)
    ]
    assert np.mean(right[-150:]) > 0.8


def test_divergence_names_the_row_and_leaves_a_finite_module():
    learner = learner_of(la.Gradient(1e-3))
    with pytest.raises(la.DivergenceError, match=r"diverged at row \d+"):
        run(learner)
    assert all(each.isfinite().all() for each in learner.module.parameters())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Learner(NET, la.Gradient()), "torch.nn.Module"),
        (lambda: Learner(nn.Tanh(), la.Gradient()), "no parameter"),
        (lambda: learner_of(la.Green()), "law must be"),
        (lambda: learner_of(la.Gradient(), neurons=["7"]), "no submodule '7'"),
        (lambda: learner_of(la.Gradient(), neurons=[nn.Tanh()]), "no part of the module"),
        (lambda: learner_of(la.Gradient(), lambda t, x: 0), "goes in Custom"),
        (lambda: run(learner_of(la.Gradient([1.0, 2.0]))), "2 values for a module of 54"),
        (lambda: run(learner_of(la.Gradient(), quartic_loss)), r"potentials\.Loss"),
        (lambda: run(learner_of(la.Gradient(), lambda i: i.outputs)), "one number"),
        (lambda: run(learner_of(la.Gradient(), lambda i: i.outputs.sum().item())), "a tensor"),
        (lambda: run(learner_of(la.Gradient(), lambda i: (0 * i.outputs[0]).sqrt())), "not finite"),
        (lambda: run(learner_of(la.Gradient(), Loss(lambda i: i.label @ i.outputs))), "gave nan"),
        (lambda: run(learner_of(la.Gradient(), Softmax())), "from 0 to 1"),
        (lambda: run(learner_of(la.Gradient(), MotionCoherence(), None)), r"neurons\[0\]"),
        (lambda: run(learner_of(la.Gradient(), MotionCoherence())), "height, width"),
        (lambda: run(learner_of(la.Gradient()), [9, 0]), "time goes backwards"),
        (lambda: learner_of(la.Gradient()).step(0, [1, np.nan, 0]), "finite"),
        (lambda: learner_of(la.Gradient()).step(0, X[0], 1.0), "2 values"),
        (lambda: learner_of(la.Gradient()).step(0, X[0], [np.inf, 0]), r"^y\[0\] is inf"),
        (lambda: learner_of(la.Gradient()).step(0, X[0], group=0.5), "whole number or a text"),
        (lambda: learner_of(la.Gradient()).step(0, X[0], flow=X), "flow must be"),
        (lambda: learner_of(la.Gradient()).step(0, X[0], flow="left"), "flow must"),
        (lambda: la.Learner(NET, la.Gradient(), potential=GroupCoherence()), "leastaction.torch"),
        (
            lambda: learner_of(la.Gradient(), neurons=["1"]).load_state_dict(
                learner_of(la.Gradient()).state_dict()
            ),
            "other `neurons`",
        ),
        (
            lambda: learner_of(la.Gradient()).load_state_dict(
                learner_of(la.Riccati()).state_dict()
            ),
            "of the law Riccati",
        ),
    ],
)
def test_what_is_wrong_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("on_module", [False, True])
def test_a_row_on_which_a_function_fails_leaves_no_trace(on_module):
    potential = Coherence(3.0) + (lambda instant: 0 / int(instant.t != 2))
    make, model = (Learner, module_of) if on_module else (la.Learner, copy.copy)
    failed, spared = (make(model(NET), la.Gradient(), potential=potential) for _ in range(2))
    for t in 0, 1, 3:
        failed.step(t, X[t], Y[t])
        spared.step(t, X[t], Y[t])
        if t == 1:
            with pytest.raises(ZeroDivisionError):
                failed.step(2, X[2], Y[2])
    assert_allclose(failed.predict(X[0]), spared.predict(X[0]))


class Odd(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


ODD = {
    "in place on its input": lambda: Odd(lambda m, x: m.a(x.sub_(1)), a=nn.Linear(3, 2)),
    "a parameter as its output": lambda: Odd(lambda m, x: m.a[None], a=nn.Parameter(torch.ones(2))),
    "sparse gradients": lambda: Odd(
        lambda m, x: m.a((x > 0).long()).mean(1), a=nn.Embedding(2, 2, sparse=True)
    ),
    "attention": lambda: Odd(
        lambda m, x: m.a(x[..., None].expand(1, 3, 2)).mean(1),
        a=nn.TransformerEncoderLayer(2, 1, 4, 0.0, batch_first=True, norm_first=True),
    ),
}


@pytest.mark.parametrize("law", DEFAULTS, ids=repr)
@pytest.mark.parametrize("kind", ODD)
def test_an_odd_module_predicts_and_then_learns(kind, law):
    torch.manual_seed(0)
    learner = Learner(ODD[kind](), law, 1.0, lambda instant: 1e-3 * instant.weights.square().sum())
    errors = []
    for t in range(8):
        expected = learner.predict(X[0], t=t)
        assert_allclose(learner.step(t, X[0], [3.0, 3.0]), expected, atol=1e-5)
        errors.append((expected - 3).norm())
    assert errors[-1] < errors[0]


def test_a_function_may_change_its_inputs_in_place():
    def rises(instant, spoils):
        x = instant.inputs if spoils else instant.inputs.clone()
        x[0] += 0.5
        return 0.1 * (instant.outputs - instant.at(x).outputs).square().sum()

    law = la.Constrained(0.7, 8.0, 1.5)
    found = run(learner_of(law, lambda instant: rises(instant, True)), slice(10))
    assert_allclose(found, run(learner_of(law, lambda instant: rises(instant, False)), slice(10)))


def test_running_statistics_count_each_row_once():
    module = convolutional(0)
    learner = Learner(module, la.Constrained(), potential=Region(5.0, 6.0, upper=0.0))
    for t in range(3):
        learner.step(t, np.eye(8)[None])
    assert module[1].num_batches_tracked == 3


@pytest.mark.parametrize("law", DEFAULTS, ids=repr)
def test_inference_mode_changes_nothing(law):
    learner = learner_of(law)
    with torch.inference_mode():
        learner.predict(X[0])
        first = run(learner, slice(6))
    assert_allclose([*first, *run(learner, slice(6, 12))], run(learner_of(law), slice(12)))


def test_a_first_row_that_is_refused_fixes_no_size():
    learner = learner_of(la.Gradient())
    with pytest.raises(ValueError, match="must have 10 values"):
        learner.step(0, X[:5], [1.0, 1.0])
    assert_allclose(run(learner, slice(8)), run(learner_of(la.Gradient()), slice(8)))


@pytest.mark.parametrize(
    "change", [lambda m: m[0].requires_grad_(False), lambda m: m.__setitem__(4, nn.Linear(4, 2))]
)
def test_other_parameters_need_a_new_learner(change):
    learner = learner_of(la.Gradient())
    run(learner, slice(5))
    change(learner.module)
    with pytest.raises(ValueError, match="frozen, thawed or replaced"):
        run(learner, slice(5, 6))


@pytest.mark.parametrize("law", DEFAULTS, ids=repr)
def test_a_layer_under_two_names_learns_as_tied_layers_do(law):
    torch.manual_seed(0)
    layer, norm = nn.Linear(3, 3), nn.BatchNorm1d(3).eval()
    twice = nn.Sequential(layer, norm, nn.Tanh(), layer, norm, nn.Linear(3, 2)).double()
    tied = copy.deepcopy(twice)
    tied[3] = nn.Linear(3, 3)
    tied[3].weight, tied[3].bias = tied[0].weight, tied[0].bias
    own = [*twice.parameters(), *twice.buffers()]
    learners = Learner(twice, law, 1.0), Learner(tied, law, 1.0)
    for t in range(5):
        expected = learners[0].predict(X[t], t=t)
        for learner in learners:
            assert_allclose(learner.step(t, X[t], Y[t]), expected)
    assert list(map(id, [*twice.parameters(), *twice.buffers()])) == list(map(id, own))
    assert isinstance(layer.weight, nn.Parameter)
