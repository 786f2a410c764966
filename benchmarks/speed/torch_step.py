"""Time a step of `leastaction.torch.Dissipative` beside Adam's, on fixed simulated gradients."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch

from benchmarks.protocol import Floats
from benchmarks.report import Target, print_table
from benchmarks.timing import best_seconds
from leastaction.torch import Dissipative

STEPS = 20
SHAPES = {
    "small convolutional network": [(16, 1, 3, 3), (16,), (32, 16, 3, 3), (32,), (10, 512), (10,)],
    "100 layers of 64": [(64, 64), (64,)] * 100,
    "4 layers of 1,024": [(1024, 1024), (1024,)] * 4,
}
OURS, IRREGULAR, ADAM, FOREACH = "second order", "with a new dt each step", "Adam", "Adam, foreach"
OPTIMIZERS = {
    OURS: Dissipative,
    IRREGULAR: Dissipative,
    "with forgetting": partial(Dissipative, operator=[1e-3, 1.0]),
    "fourth order": partial(Dissipative, roots=[-1e-8, -0.6, -0.65, -0.75]),
    ADAM: torch.optim.Adam,
    FOREACH: partial(torch.optim.Adam, foreach=True),
    "Adam, fused": partial(torch.optim.Adam, fused=True),
}


def stepper(name: str, shapes: Iterable[tuple[int, ...]]) -> Callable[[], Floats]:
    """A function that takes `STEPS` steps on float32 parameters of its own."""
    torch.manual_seed(0)
    parameters = [torch.randn(shape, requires_grad=True) for shape in shapes]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    optimizer, rng = OPTIMIZERS[name](parameters), np.random.default_rng(0)

    def steps() -> Floats:
        for gap in rng.uniform(0.5, 1.5, STEPS).tolist():
            optimizer.step(**({"dt": gap} if name == IRREGULAR else {}))
        return parameters[-1].detach().numpy()

    return steps


def run(repeats: int) -> list[Target]:
    """Print the times, and hold ours to the faster of Adam's two unfused forms."""
    torch.set_num_threads(1)
    rows, targets = [], []
    for model, shapes in SHAPES.items():
        seconds = best_seconds({name: stepper(name, shapes) for name in OPTIMIZERS}, repeats)
        rows.append((model, *(1e6 * time / STEPS for time in seconds.values())))
        ratio = seconds[OURS] / min(seconds[ADAM], seconds[FOREACH])
        targets.append(Target(f"Dissipative / Adam, {model}", ratio, 1.0))
    print_table("Microseconds a step", ["Parameters", *OPTIMIZERS], rows)
    return targets
