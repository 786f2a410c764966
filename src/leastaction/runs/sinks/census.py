"""The sink that counts a run's rows by status, and each input's missing values."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from leastaction.models.answers import STATUSES
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.sink import Sink
from leastaction.tables.account import counted, listed
from leastaction.tables.place import printable
from leastaction.tables.values.stops import UNKNOWN

_SHOWN = 5  # reasons
_KEPT = 1000  # reasons, of which the rarer half is forgotten when there are more


class Census(Sink):
    """Of the rows that were answered. Where a seat's name is None, all the seats are meant."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self._inputs = list(inputs)
        self._statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._missing: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._reasons = Counter[tuple[str, str]]()  # with their statuses
        self.unknown = 0  # rows that were stopped as their condition could not be known

    def answered(self, name: str, rows: Answered) -> None:
        status, reason = rows.answers.status, rows.answers.reason
        assert status is not None
        assert reason is not None
        for (kind, why), count in Counter(zip(status, reason, strict=True)).items():
            self._statuses[name][kind] += count
            if kind != "ok":
                self._reasons[kind, why] += count
                self.unknown += count if why.endswith(UNKNOWN) else 0
        if len(self._reasons) > _KEPT:
            self._reasons = Counter(dict(self._reasons.most_common(_KEPT // 2)))
        self._missing[name].update(rows.batch.missing(self._inputs))

    def statuses(self, name: str | None = None) -> dict[str, int]:
        return _summed(self._statuses, name, STATUSES)

    def missing(self, name: str | None = None) -> dict[str, int]:
        return _summed(self._missing, name, self._inputs)

    def reasons(self) -> list[dict[str, Any]]:
        """The commonest, with the commonest first."""
        ranked = sorted(self._reasons.items(), key=lambda each: (-each[1], each[0]))[:_SHOWN]
        return [{"status": kind, "reason": why, "rows": count} for (kind, why), count in ranked]

    def status_lines(self) -> list[str]:
        counts = [f"{count:,} {status}" for status, count in self.statuses().items() if count]
        reasons = [
            f"  {counted(each['rows'], 'row')} {each['status']}: {printable(each['reason'])}"
            for each in self.reasons()
        ]
        return [f"Rows by status: {', '.join(counts)}.", *reasons] if counts else []

    def missing_lines(self) -> list[str]:
        ranked = Counter(self.missing()).most_common()
        counts = [f"{printable(name)} {count:,}" for name, count in ranked if count]
        return [f"Missing values: {listed(counts)}."] if counts else []


def _summed(
    seats: dict[str, Counter[str]], name: str | None, keys: Sequence[str]
) -> dict[str, int]:
    chosen = list(seats.values()) if name is None else [seats.get(name, Counter())]
    return {key: sum(counts[key] for counts in chosen) for key in keys}
