"""Takes our models and the practitioner's through cases with rare labels, and keeps the scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from benchmarks import ours
from benchmarks.labs.cases import TIMINGS, Lab
from benchmarks.protocol import Case, Forecast
from benchmarks.rivals import practitioner
from benchmarks.scores import Scores, score


@dataclass
class Trial:
    """Its tables have a row a case, which is a stream and a regime."""

    labs: Sequence[Lab]
    regimes: Sequence[str]
    cache: Path
    fresh: bool = False
    jobs: int = 1
    published: Path | None = None
    """A file of somebody else's scores, with the columns stream, regime, peer and score."""
    known: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The scores so far, by model."""

    @property
    def cases(self) -> pd.MultiIndex:
        names = [lab.stream.name for lab in self.labs]
        return pd.MultiIndex.from_product([names, self.regimes], names=["Stream", "Labels"])

    def scores(self, build: ours.Builder) -> pd.DataFrame:
        """A column for each of the `Scores` of one of our models."""
        if repr(build) not in self.known:
            cases = (lab.case(regime) for lab in self.labs for regime in self.regimes)
            scores = Parallel(self.jobs)(delayed(_ours)(build, case) for case in cases)
            self.known[repr(build)] = pd.DataFrame(scores, self.cases)
        return self.known[repr(build)]

    def errors(self, models: Mapping[str, ours.Builder]) -> pd.DataFrame:
        return pd.DataFrame({name: self.scores(build)["error"] for name, build in models.items()})

    @cached_property
    def peers(self) -> pd.DataFrame:
        """Each pipeline's error. Both regimes are always run, as they share their fits."""
        # An array mapped from a file would have another key in the cache, so none is.
        errors = Parallel(self.jobs, max_nbytes=None)(
            delayed(_peers)(lab, self.cache, self.fresh) for lab in self.labs
        )
        return pd.DataFrame([each[r] for each in errors for r in self.regimes], self.cases)

    @cached_property
    def their_peers(self) -> pd.DataFrame:
        """The published errors, for the cases that have any."""
        if self.published is None or not self.published.is_file():
            return pd.DataFrame()
        table = pd.read_csv(self.published, dtype={"stream": str})
        errors = table.pivot(index=["stream", "regime"], columns="peer", values="score")
        return errors.reindex(self.cases).dropna(how="all").dropna(how="all", axis=1)


def _ours(build: ours.Builder, case: Case) -> Scores:
    return score(case.stream, ours.forecast(build, case))


def _peers(lab: Lab, folder: Path, fresh: bool) -> dict[str, dict[str, float]]:
    made = practitioner.predictions([lab.case(timing) for timing in TIMINGS], folder, fresh)
    return {
        timing: {name: score(lab.stream, Forecast(values)).error for name, values in each.items()}
        for timing, each in zip(TIMINGS, made, strict=True)
    }
