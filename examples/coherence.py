"""What three kinds of knowledge are worth when labels are scarce. All the data is simulated.

Each function learns one stream twice, without and with a term that needs no label, and returns
both errors (RMSE) on rows that neither learner has seen. Needs the `torch` extra.
"""

import numpy as np
import torch

import leastaction as la
import leastaction.torch
from leastaction.potentials import Penalty, Region, Squared


def rmse(predictions, truth):
    return np.sqrt(np.mean((np.ravel(predictions) - truth) ** 2))


def rarely(labels, period):
    return np.where(np.arange(len(labels)) % period == period - 1, labels, np.nan)


def groups(seed, rows=320):
    """Four samples of one batch have the same purity, whatever else changes their spectra.

    A spectrum has 16 channels. It mixes the purity with 8 disturbances, and 1 in 20 has a label.
    """
    rng = np.random.default_rng(seed)
    batch, mixing = np.arange(rows + 400) // 4, rng.normal(0, 1 / 3, (9, 16))
    purity = rng.normal(size=batch[-1] + 1)[batch]
    causes = np.column_stack([purity, rng.normal(size=(len(batch), 8))])
    spectra = causes @ mixing + rng.normal(0, 0.05, (len(batch), 16))
    labels = rarely(purity + rng.normal(0, 0.3, len(batch)), 20)

    def error(potential):
        torch.manual_seed(seed)
        layers = torch.nn.Linear(16, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1)
        module = torch.nn.Sequential(*layers).double()
        learner = leastaction.torch.Learner(module, la.Riccati(prior=0.1), potential=potential)
        for t in range(rows):
            learner.step(t, spectra[t], labels[t], group=batch[t])
        return rmse(module(torch.tensor(spectra[rows:])).detach(), purity[rows:])

    return error(None), error(Squared() + leastaction.torch.GroupCoherence(strength=0.03))


def regions(seed, rows=600):
    """Above 80 °C the purity is under 95, but the laboratory has only seen cooler rows.

    The held-out rows span 60 to 90 °C. The error is in points of purity.
    """
    rng = np.random.default_rng(seed)
    heat = np.append(rng.uniform(60, 76, rows), rng.uniform(60, 90, 400))
    feed = rng.normal(size=len(heat))
    purity = 93.5 + 4 * np.exp(-(((heat - 73) / 6) ** 2)) + 0.3 * feed
    X = np.column_stack([(heat - 75) / 5, feed])  # the rule is given in these units too
    labels = rarely(purity - 95 + rng.normal(0, 0.3, len(heat)), 20)
    rule = Region(start=[(80 - 75) / 5, None], end=[(90 - 75) / 5, None], upper=0.0, strength=0.1)

    def error(potential):
        learner = la.Learner(
            la.Network.layered([2, 8, 1], seed=seed), la.Riccati(), potential=potential
        )
        learner.run(np.arange(rows), X[:rows], labels[:rows])
        return rmse(95 + learner.network(X[rows:]), purity[rows:])

    return error(None), error(Squared() + rule)


def monotonic(seed, rows=400):
    """The yield never falls as one of eight settings rises, though most have little effect.

    One row in 20 has a noisy label.
    """
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows + 400, 8))
    truth = np.tanh(X) @ rng.uniform(size=8) ** 4
    labels = rarely(truth + rng.normal(0, 0.7, len(X)), 20)

    def falling(instant):
        """Each row tests one setting."""
        higher = instant.at(instant.inputs + np.eye(8)[int(instant.t) % 8])
        return 0.5 * 3.0 * max(instant.outputs[0] - higher.outputs[0], 0.0) ** 2

    def error(potential):
        network = la.Network.layered([8, 8, 1], seed=seed)
        learner = la.Learner(network, la.Riccati(noise=0.5, prior=0.3), potential=potential)
        learner.run(np.arange(rows), X[:rows], labels[:rows])
        return rmse(learner.network(X[rows:]), truth[rows:])

    return error(None), error(Squared() + Penalty(falling))


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("Held-out RMSE over 5 seeds: without the term, with it, and the seeds on which it won")
    for example in groups, regions, monotonic:
        alone, helped = np.transpose([example(seed) for seed in range(5)])
        print(f"{example.__name__:10} {alone.mean():.3f} {helped.mean():.3f} {sum(helped < alone)}")
