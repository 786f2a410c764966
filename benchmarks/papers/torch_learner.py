"""`leastaction.torch.Learner` beside Adam: mistakes on one pass of the digits, and a row's cost."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

import leastaction as la
from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table
from benchmarks.timing import best_seconds
from leastaction.potentials import Softmax
from leastaction.torch import Learner

Step = Callable[[int, Tensor, Tensor], Tensor]  # predicts a row, and then learns its one-hot label

LIMIT = 0.85
RATES = (0.001, 0.0015, 0.002, 0.003, 0.005, 0.007, 0.01, 0.015)
LAWS = la.Gradient(), la.Dissipative(), la.Constrained(), la.Riccati()
TIMED_ROWS = 20


def pooled(first: int = 8, second: int = 16) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, first, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(first, second, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(16 * second, 10)),
    )


def unpadded() -> nn.Module:
    layers = nn.Conv2d(1, 12, 3), nn.Tanh(), nn.Conv2d(12, 12, 3), nn.Tanh()
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(192, 10))


NETWORKS = {"ReLU, pooled": pooled, "tanh, unpadded": unpadded}
SIZES = partial(pooled, 16, 32), partial(pooled, 256, 408)


def digits(seed: int, rows: int | None) -> tuple[Tensor, Tensor]:
    """Images and one-hot labels, shuffled."""
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(seed).permutation(len(y))[:rows]
    return torch.tensor(X[order] / 16).float().view(-1, 1, 8, 8), torch.eye(10)[y[order]]


def ours(module: nn.Module, law: object, squared: bool = False) -> Step:
    return Learner(module, law, potential=None if squared else Softmax()).step


def adam(module: nn.Module, rate: float = 1e-3) -> Step:
    optimizer = torch.optim.Adam(module.parameters(), rate)

    def step(t: int, x: Tensor, y: Tensor) -> Tensor:
        logits = module(x[None])[0]
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, y).backward()
        optimizer.step()
        return logits.detach()

    return step


def weights(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def mistakes(
    contestant: Callable[[nn.Module], Step],
    network: Callable[[], nn.Module],
    seeds: Sequence[int],
    rows: int | None,
) -> list[int]:
    """For each seed, which sets the first weights and the order of the rows."""
    counts = []
    for seed in seeds:
        torch.manual_seed(seed)
        step, stream = contestant(network()), enumerate(zip(*digits(seed, rows), strict=True))
        counts.append(sum(int(step(t, x, y).argmax() != y.argmax()) for t, (x, y) in stream))
    return counts


def accuracy(seeds: Sequence[int], rows: int | None = None) -> list[Target]:
    """Adam's rate is chosen in hindsight, for each network and on these very seeds."""
    contestants = {f"Adam at {rate}": partial(adam, rate=rate) for rate in RATES}
    contestants["Riccati(), Softmax()"] = partial(ours, law=la.Riccati())
    contestants["Riccati(), squared loss"] = partial(ours, law=la.Riccati(), squared=True)
    targets = []
    for name, network in NETWORKS.items():
        found = {who: mistakes(each, network, seeds, rows) for who, each in contestants.items()}
        best = min(np.mean(counts) for who, counts in found.items() if who.startswith("Adam"))
        print_table(
            f"Mistakes on one pass: {name}, {weights(network()):,} weights",
            ["Learner", *(f"Seed {seed}" for seed in seeds), "Mean / best Adam's"],
            [(who, *counts, np.mean(counts) / best) for who, counts in found.items()],
        )
        ratio = np.mean(found["Riccati(), Softmax()"]) / best
        targets.append(Target(f"Riccati / best Adam, {name}", ratio, LIMIT))
    return targets


def stepper(step: Step, rows: int) -> Callable[[], Floats]:
    """A function that learns the next few digits on each call."""
    stream = enumerate(zip(*digits(0, None), strict=True))

    def steps() -> Floats:
        return np.array([step(t, *row).numpy() for _, (t, row) in zip(range(rows), stream)])  # noqa: B905

    return steps


def peak_megabytes(work: Callable[[], object]) -> float:
    """The most that the tensors made by some work hold at once."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return float(np.cumsum([event.nbytes() for event in events]).max()) / 1e6


def costs(repeats: int, networks: Sequence[Callable[[], nn.Module]] = SIZES) -> list[Target]:
    """The memory counts the module's own weights too."""
    contestants = {"Adam": adam} | {repr(law): partial(ours, law=law) for law in LAWS}

    def started(name: str, network: Callable[[], nn.Module], rows: int) -> Callable[[], Floats]:
        torch.manual_seed(0)
        return stepper(contestants[name](network()), rows)

    def three_rows(name: str, network: Callable[[], nn.Module]) -> None:
        started(name, network, 3)()

    for network in networks:
        calls = {name: started(name, network, TIMED_ROWS) for name in contestants}
        rows = [
            (name, 1e3 * time / TIMED_ROWS, peak_megabytes(partial(three_rows, name, network)))
            for name, time in best_seconds(calls, repeats).items()
        ]
        title = f"A labelled row, with {weights(network()):,} weights"
        print_table(title, ["Learner", "Milliseconds", "Peak MB of tensors"], rows)
    return []
