"""Takes learners through the streams, several at a time, and remembers their scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from benchmarks import cache, ours
from benchmarks.protocol import REGIMES, TARGETED, Case, Stream
from benchmarks.rivals.peers import Recipe
from benchmarks.scores import Scores, score

Learner = Recipe | ours.Builder


@dataclass
class Contest:
    streams: list[Stream]
    regimes: list[str]
    cache: Path
    fresh: bool = False
    jobs: int = 1
    known: dict[tuple[str, str, str], Scores] = field(default_factory=dict)
    """The scores so far, by learner, regime and stream."""

    @property
    def targeted(self) -> list[str]:
        return [regime for regime in self.regimes if regime in TARGETED]

    def table(
        self, learners: Mapping[str, Learner], regime: str, measure: str = "error"
    ) -> pd.DataFrame:
        """One of the `Scores`, with a row a stream and a column a learner."""
        cases = {stream.name: REGIMES[regime].of(stream) for stream in self.streams}
        new = {
            key: delayed(_score)(learner, case, self.cache, self.fresh)
            for learner in learners.values()
            for stream, case in cases.items()
            if (key := (repr(learner), regime, stream)) not in self.known
        }
        # An array mapped from a file would have another key in the cache, so none is.
        self.known.update(zip(new, Parallel(self.jobs, max_nbytes=None)(new.values()), strict=True))
        columns = {
            name: [getattr(self.known[repr(learner), regime, stream], measure) for stream in cases]
            for name, learner in learners.items()
        }
        return pd.DataFrame(columns, pd.Index(list(cases), name="Stream"))


def _score(learner: Learner, case: Case, folder: Path, fresh: bool) -> Scores:
    if not isinstance(learner, Recipe):
        return score(case.stream, ours.forecast(learner, case))
    if not learner.suits(case):
        return Scores()
    return score(case.stream, cache.forecast(learner, case, folder, fresh))
