"""The sink that counts a run's rows by status, and each input's missing values."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from leastaction.models.answers import STATUSES
from leastaction.monitor.statuses import Statuses, numbered
from leastaction.monitor.trace import moments
from leastaction.runs.seats import Answered
from leastaction.runs.sinks.sink import Sink
from leastaction.tables.place import counted, listed, printable
from leastaction.tables.stops import UNKNOWN

_SHOWN = 5  # reasons


class Census(Sink):
    """Of the rows that were answered. Where a seat's name is None, all the seats are meant."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self._inputs = list(inputs)
        self._statuses: defaultdict[str, Statuses] = defaultdict(Statuses)
        self._missing: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.unknown = 0  # rows that were stopped as their condition could not be known

    def answered(self, name: str, rows: Answered) -> None:
        status, reason = rows.answers.status, rows.answers.reason
        assert status is not None
        assert reason is not None
        self._statuses[name].add(moments(rows.batch.t), numbered(status), reason)
        self.unknown += sum(why.endswith(UNKNOWN) for why in reason[status == "stopped"])
        self._missing[name].update(rows.batch.missing(self._inputs))

    def statuses(self, name: str | None = None) -> dict[str, int]:
        counts = self._of_all() if name is None else self._statuses[name]
        return dict(zip(STATUSES, counts.rows.tolist(), strict=True))

    def missing(self, name: str | None = None) -> dict[str, int]:
        chosen = list(self._missing.values()) if name is None else [self._missing[name]]
        return {column: sum(counts[column] for counts in chosen) for column in self._inputs}

    def reasons(self) -> list[dict[str, Any]]:
        """The commonest, with the commonest first."""
        found = [
            {"status": STATUSES[status], "reason": why, "rows": own.rows}
            for (status, why), own in self._of_all().reasons.items()
        ]
        return sorted(found, key=_commonest_first)[:_SHOWN]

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

    def _of_all(self) -> Statuses:
        whole = Statuses()
        for own in self._statuses.values():
            whole.include(own)
        return whole


def _commonest_first(reason: dict[str, Any]) -> tuple[int, str, str]:
    return -reason["rows"], reason["status"], reason["reason"]
