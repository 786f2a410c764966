"""The terms of coherence, against formulas in NumPy and SciPy and their differences."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import ndimage, special, stats
from torch import nn

import leastaction as la
from leastaction.potentials import Softmax
from leastaction.torch import GroupCoherence, Information, Learner, MotionCoherence

RNG = np.random.default_rng(0)
FRAMES, KERNELS = RNG.normal(size=(3, 1, 6, 8)), 0.5 * RNG.normal(size=(3, 3, 3))


def features(kernels, frame):
    return np.tanh([ndimage.correlate(frame[0], each, mode="constant") for each in kernels])


def gradient(function, at):
    steps = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([function(at + h) - function(at - h) for h in steps], at.shape) / 2e-6


def learner_of(potential, *more, neurons=("1",)):
    """Its last step is one of gradient descent at the rate 1e-6."""
    layers = nn.Conv2d(1, 3, 3, padding=1, bias=False), nn.Tanh(), *more, nn.AdaptiveAvgPool2d(1)
    module = nn.Sequential(*layers, nn.Flatten()).double()
    module[0].weight.data = torch.tensor(KERNELS[:, None])
    return Learner(module, la.Gradient(1e6), 1.0, potential, neurons)


def last_gradient(learner, *row, **given):
    before = learner.module[0].weight.detach().clone()
    learner.step(*row, **given)
    return 1e6 * (before - learner.module[0].weight.detach())[:, 0].numpy()


@pytest.mark.parametrize("coarser", [1, 2])
def test_motion_compares_a_feature_with_its_value_where_the_pixel_came_from(coarser):
    flow = RNG.normal(size=(2, 6, 8))

    def pooled(values):
        return values.reshape(-1, 6 // coarser, coarser, 8 // coarser, coarser).mean(axis=(2, 4))

    def potential(kernels):
        before, now = (pooled(features(kernels, frame)) for frame in FRAMES[:2])
        source = np.indices(now.shape[1:]) - pooled(flow) / coarser
        moved = [ndimage.map_coordinates(each, source, order=1, cval=np.nan) for each in before]
        return 0.5 * 3.0 * np.nanmean(np.sum((now - moved) ** 2, axis=0))

    learner = learner_of(MotionCoherence(3.0, 1), nn.AvgPool2d(coarser), neurons=["1", "2"])
    assert not last_gradient(learner, 0, FRAMES[0], flow=flow).any()
    found = last_gradient(learner, 1, FRAMES[1], flow=flow)
    assert_allclose(found, gradient(potential, KERNELS), atol=1e-6)
    assert not last_gradient(learner, 2, FRAMES[2]).any()


def test_a_convolution_is_coherent_under_a_shift_by_itself():
    frame, flow = np.zeros((1, 6, 8)), np.zeros((2, 6, 8))
    frame[0, 2:4, 2:4], flow[1] = [[1, 2], [3, 4]], 2.0
    learner = learner_of(MotionCoherence())
    learner.step(0, frame)
    assert not last_gradient(learner, 1, np.roll(frame, 2, axis=2), flow=flow).any()
    assert last_gradient(learner, 2, frame, flow=flow).any()


def test_information_is_the_mean_entropy_less_the_entropy_of_the_mean():
    def shares(kernels, frame):
        return special.softmax(features(kernels, frame).reshape(3, -1), axis=0)

    def potential(kernels):
        """Over both frames, of which the first has faded and is given."""
        both, weights = [shares(KERNELS, FRAMES[0]), shares(kernels, FRAMES[1])], [np.exp(-0.5), 1]
        mean = np.average(np.mean(both, axis=2), axis=0, weights=weights)
        entropy = np.average([stats.entropy(each).mean() for each in both], weights=weights)
        return 2.0 * sum(weights) * (entropy - stats.entropy(mean))

    learner = learner_of(Information(time=2.0, strength=2.0))
    learner.step(0, FRAMES[0])
    assert_allclose(last_gradient(learner, 1, FRAMES[1]), gradient(potential, KERNELS), atol=1e-5)


def test_a_group_draws_its_rows_probabilities_together():
    def potential(kernels):
        a, b = (special.softmax(features(kernels, FRAMES[i]).mean(axis=(1, 2))) for i in (0, 2))
        return 0.5 * 50.0 * np.sum((a - b) ** 2)

    learner = learner_of(Softmax() + GroupCoherence(50.0))
    assert not last_gradient(learner, 0, FRAMES[0], group="a").any()
    assert not last_gradient(learner, 1, FRAMES[1], group=np.int64(7)).any()
    found = last_gradient(learner, 2, FRAMES[2], group="a")
    assert_allclose(found, gradient(potential, KERNELS), atol=1e-6)


def test_information_keeps_motion_from_flattening_the_features():
    def spread(potential):
        torch.manual_seed(0)
        module = nn.Sequential(nn.Conv2d(1, 3, 3, padding=1), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        learner, rng = Learner(module, la.Gradient(4.0), 1.0, potential, ["0"]), RNG.spawn(1)[0]
        for t in range(120):  # a still scene, seen through noise
            learner.step(t, FRAMES[0] + rng.normal(size=(1, 6, 8)), flow=np.zeros((2, 6, 8)))
        return module[0](torch.tensor(FRAMES[0]).float()).std(dim=(1, 2)).mean().item()

    assert spread(MotionCoherence(0.2)) < 0.01
    assert spread(MotionCoherence(0.2) + Information(20.0, 3.0)) > 0.3


def test_terms_that_share_a_backward_pass_add_up_and_a_bad_one_is_named():
    def found(potential):
        learner = learner_of(potential)
        learner.step(0, FRAMES[0])
        return last_gradient(learner, 1, FRAMES[1], flow=np.full((2, 6, 8), 0.3))

    def first_output(instant):
        return instant.outputs[0]

    def cusp(instant):
        return (0 * instant.weights[0]).sqrt()

    motion = MotionCoherence()
    assert_allclose(found(motion + first_output), found(motion) + found(first_output), atol=1e-5)
    with pytest.raises(ValueError, match=r"gradient of Penalty\(cusp\) is not finite"):
        found(motion + cusp)
