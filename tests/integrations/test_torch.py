import copy
from datetime import timedelta

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

import leastaction as la
from benchmarks.speed.torch_step import OPTIMIZERS, stepper
from examples.torch_digits import accuracy
from leastaction.torch import Dissipative

LAWS = {
    "perfect memory": {"operator": [0.0, 1.0], "damping": 1.0, "mass": 30.0},
    "forgetting": {"operator": [0.1, 2.0], "damping": 1.5, "mass": 10.0},
    "fourth order": {"operator": [0.0, 0.8, 2.0], "damping": 1.0, "mass": 200.0},
    "repeated complex roots": {"operator": [1.25, 1.0, 1.0], "damping": 1.0, "mass": 30.0},
    "the authors' roots": {"roots": [-1e-8, -0.6, -0.65, -0.75], "gain": 0.01},
    "complex roots": {"roots": [0.0, -0.5 + 2j, -0.5 - 2j], "gain": 0.1},
    "first order": {"roots": [-0.01], "gain": 0.03},
}


def parameter(*values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def descend(optimizer, parameters, steps, **options):
    """Steps on Σ (w − 3)²."""
    for _ in range(steps):
        optimizer.zero_grad()
        sum(((w - 3) ** 2).sum() for w in parameters).backward()
        optimizer.step(**options)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-11), (torch.float32, 1e-5)])
@pytest.mark.parametrize("name", LAWS)
def test_matches_the_core_over_irregular_gaps_and_missing_labels(name, dtype, tolerance):
    rng = np.random.default_rng(0)
    gaps = rng.exponential(size=60) * rng.choice([0, 1e-6, 1, 1, 5], 60)
    X, y = rng.normal(size=(60, 3)), rng.normal(size=60)
    y[1:][rng.random(59) < 0.3] = np.nan
    net, settings = la.Network.layered([3, 5, 1], seed=0), LAWS[name]
    law = (la.Dissipative.from_roots if "roots" in settings else la.Dissipative)(**settings)
    expected = la.Learner(net, law, spacing=1.0).run(np.cumsum(gaps) - gaps, X, y)[:, 0]

    W, bias = net.to_matrix()
    parts = W[3:8, :3], bias[3:8], W[8, 3:8], bias[8]
    A, a, B, b = (torch.tensor(part, dtype=dtype, requires_grad=True) for part in parts)
    optimizer, predictions = Dissipative([A, a, B, b], **settings), []
    for x, label, gap in zip(torch.tensor(X, dtype=dtype), y, gaps, strict=True):
        optimizer.zero_grad()
        output = B @ torch.tanh(A @ x + a) + b
        predictions.append(output.item())
        if not np.isnan(label):
            (0.5 * (output - label) ** 2).backward()
        optimizer.step(dt=gap)
    np.testing.assert_allclose(predictions, expected, atol=tolerance, rtol=0, equal_nan=False)
    assert {value.dtype for value in optimizer.state[A].values() if torch.is_tensor(value)} <= {
        dtype
    }


def test_an_impulse_and_the_coasting_after_it_solve_the_equation():
    w = parameter(1.0)
    optimizer = Dissipative([w], operator=[0.5, 1.0], damping=2.0, mass=4.0)
    w.grad = torch.tensor([3.0], dtype=w.dtype)
    optimizer.step(dt=0)
    assert w.item() == 1
    optimizer.zero_grad()
    optimizer.step(dt=0.7)
    optimizer.step(dt=timedelta(seconds=1.3))
    motion = solve_ivp(
        lambda t, z: [z[1], -2 * z[1] - 0.75 * z[0]], (0, 2), [1, -3 / 4], rtol=1e-9, atol=1e-12
    )
    assert w.item() == pytest.approx(motion.y[0, -1], abs=1e-8)


@pytest.mark.parametrize("dt", [1e3, 1e12, 1e300])
@pytest.mark.parametrize("law", [{}, {"operator": [0, 1, 1]}, {"roots": [0, -1 + 9j, -1 - 9j]}])
def test_with_no_mass_and_long_gaps_it_is_sgd_under_any_scheduler(law, dt):
    ours, theirs = parameter(1.0, -2.0), parameter(1.0, -2.0)
    runs = (
        (ours, Dissipative([ours], lr=0.1, **law), {"dt": dt}),
        (theirs, torch.optim.SGD([theirs], lr=0.1), {}),
    )
    for w, optimizer, options in runs:
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.7)
        for _ in range(5):
            descend(optimizer, [w], 1, **options)
            scheduler.step()
    torch.testing.assert_close(ours, theirs, rtol=1e-10, atol=0)


def test_each_group_moves_as_it_would_alone():
    laws = [{"mass": 5.0}, LAWS["complex roots"], {"damping": 3.0, "lr": 0.5}]
    base = {"operator": [0.1, 1.0], "damping": 1.0, "mass": 20.0}
    together = [parameter(1.0, 2.0) for _ in laws]
    optimizer = Dissipative(
        [{"params": w} | law for w, law in zip(together, laws, strict=True)], **base
    )
    descend(optimizer, together, 6)
    for w, law in zip(together, laws, strict=True):
        alone = parameter(1.0, 2.0)
        descend(Dissipative([alone], **(law if "roots" in law else base | law)), [alone], 6)
        assert torch.equal(w, alone)


@pytest.mark.parametrize("name", ["forgetting", "complex roots"])
def test_a_saved_state_resumes_exactly(name, tmp_path):
    w = parameter(1.0, 2.0)
    optimizer = Dissipative([w], **{key: np.array(value) for key, value in LAWS[name].items()})
    descend(optimizer, [w], 3)
    torch.save(optimizer.state_dict(), tmp_path / "state.pt")
    resumed, (twin, copied) = parameter(*w.tolist()), copy.deepcopy((w, optimizer))
    fresh = Dissipative([resumed])
    fresh.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    for moving, each in (w, optimizer), (resumed, fresh), (twin, copied):
        descend(each, [moving], 3)
    assert torch.equal(w, resumed)
    assert torch.equal(w, twin)


def test_a_change_of_damping_keeps_the_velocity():
    w = parameter(0.0)
    optimizer = Dissipative([w], damping=1.0, mass=1.0)
    w.grad = -torch.ones_like(w)
    optimizer.step(dt=0)
    optimizer.zero_grad()
    optimizer.param_groups[0]["damping"] = 4.0
    optimizer.step(dt=100)
    assert w.item() == pytest.approx(1 / 4)
    optimizer.param_groups[0]["operator"] = [0, 1, 1]
    with pytest.raises(ValueError, match="order cannot change from 2 to 4"):
        optimizer.step()


def test_frozen_parameters_stay_while_unused_ones_forget():
    frozen, unused = parameter(1.0).requires_grad_(False), parameter(1.0)
    Dissipative([frozen, unused], operator=[0.5, 1.0]).step(dt=100)
    assert (frozen.item(), unused.item()) == (1, pytest.approx(0, abs=1e-12))


def test_closures_sparse_gradients_mixed_types_and_other_devices():
    table = torch.nn.Embedding.from_pretrained(torch.ones(3, 2), freeze=False, sparse=True)
    double, elsewhere = parameter(1.0), torch.ones(2, device="meta", requires_grad=True)
    optimizer = Dissipative([table.weight, double, elsewhere], lr=0.25)
    elsewhere.grad = torch.ones_like(elsewhere)

    def closure():
        loss = table(torch.tensor([1])).sum() + double.sum()
        loss.backward()
        return loss

    assert optimizer.step(closure, dt=100).item() == 3
    assert table.weight[:, 0].tolist() == [1, 0.75, 1]
    assert double.item() == pytest.approx(0.75)
    assert optimizer.state[elsewhere]["derivative_1"].is_meta


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"operator": [-1, 1]}, "unstable"),
        ({"roots": [-1, 1j]}, "conjugate"),
        ({"mass": 0}, "mass must be positive"),
        ({"mass": [1, 2]}, "mass must be one number"),
        ({"lr": -1}, "lr must be"),
        ({"gain": 1}, "or else `roots` and `gain`"),
        ({"roots": [0, -1], "mass": 1}, "or else `roots` and `gain`"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Dissipative([parameter(1.0)], **settings)


@pytest.mark.parametrize("dt", [-1, float("nan"), float("inf"), None, "soon", [1, 2]])
def test_a_wrong_time_is_refused(dt):
    optimizer = Dissipative([parameter(1.0)], roots=[0, -1])
    with pytest.raises(ValueError, match="dt must"):
        optimizer.step(dt=dt)
    with pytest.raises(ValueError, match=r"step\(dt=0.5\)"):
        optimizer.step(0.5)


def test_a_group_cannot_ask_for_what_only_other_optimizers_do():
    Dissipative([{"params": [parameter(1.0)], "weight_decay": 0.0, "name": "biases"}])
    with pytest.raises(ValueError, match="'weight_decay' is for other optimizers"):
        Dissipative([{"params": [parameter(1.0)], "weight_decay": 0.01}])


def test_the_convolutional_example_learns():
    assert accuracy(epochs=4) > 0.9


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_the_benchmarked_optimizers_move(name):
    steps = stepper(name, [(2, 2)])
    assert (steps().copy() != steps()).all()
