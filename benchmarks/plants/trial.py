"""The simulated plants that are benchmarked, and the runs of models through them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from joblib import Parallel, delayed

from benchmarks.plants.plant import Plant


class Setting(NamedTuple):
    plant: Plant
    bar: float | None = None
    """The most that the default model's error may be, where that is a target."""


PLANTS = {
    "dead-10": Setting(Plant(dead_time=10), 0.15),
    "dead-60": Setting(Plant(dead_time=60), 0.24),
    "dead-180": Setting(Plant(dead_time=180), 0.28),
    "wide-10": Setting(Plant(dead_time=10, tags=150), 0.17),
    "wide-60": Setting(Plant(dead_time=60, tags=150)),
    "noisy": Setting(Plant(dead_time=60, noise=0.3)),
    "fast-rows": Setting(Plant(dead_time=180, spacing=10.0)),
    "irregular": Setting(Plant(dead_time=60, irregular=True)),
}


@dataclass(frozen=True)
class PlantTrial:
    settings: Mapping[str, Setting]
    seeds: range
    cache: Path
    fresh: bool = False
    jobs: int = 1

    def each(self, measure: Callable[..., Any], *arguments: object) -> dict[str, list[Any]]:
        """For each plant, `measure(plant, seed, *arguments)` with each seed."""
        results = iter(
            Parallel(self.jobs)(
                delayed(measure)(setting.plant, seed, *arguments)
                for setting in self.settings.values()
                for seed in self.seeds
            )
        )
        return {name: [next(results) for _ in self.seeds] for name in self.settings}
