"""A sensor's latest answer in the nodes that its settings name, with a status code for ours."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from asyncua import ua
from asyncua.ua import StatusCodes

from leastaction.errors import suggestion
from leastaction.serve.opcua.session import Session
from leastaction.tables.spelling import find

_OLD = "old"  # the status of an answer that no other has followed
_EMPTY = "empty"  # that of an output with no value yet
_CODES = {
    "ok": StatusCodes.Good,
    "untrained": StatusCodes.UncertainInitialValue,
    "stopped": StatusCodes.BadOutOfService,
    "missing": StatusCodes.UncertainSubNormal,
    "frozen": StatusCodes.UncertainSensorNotAccurate,
    "suspect": StatusCodes.UncertainSensorNotAccurate,
    "novel": StatusCodes.UncertainEngineeringUnitsExceeded,
    _OLD: StatusCodes.UncertainLastUsableValue,
    _EMPTY: StatusCodes.BadWaitingForInitialData,
}
_STEPS, _SECONDS = 3, 10.0  # after so many steps and seconds more
_WORDS = "status", "reason"  # outputs that are good whatever they say


class Outputs:
    """`nodes` are by target, for its estimate, or by any other column of an answer."""

    def __init__(
        self,
        nodes: dict[str, str],
        targets: Sequence[str],
        step: float,
        tell: Callable[[str, str | None], None],
    ) -> None:
        self.nodes, self._targets, self._tell = nodes, targets, tell
        self._life = _STEPS * step + _SECONDS
        self._answer: dict[str, Any] = {}
        self._came, self._written = 0.0, True

    def show(self, answer: dict[str, Any]) -> None:
        self._answer, self._came, self._written = answer, time.monotonic(), False

    def write_again(self) -> None:
        self._written = not self._answer

    async def write(self, session: Session, last: bool = False) -> None:
        """Whatever has changed. After the `last` write, nothing will keep the answer up to date."""
        old = last or time.monotonic() - self._came > self._life
        if old and self._answer.get("status", _OLD) != _OLD:
            self._answer, self._written = self._answer | {"status": _OLD}, False
        if self._written:
            return
        answer = self._answer
        for name, node in self.nodes.items():
            try:
                trouble = await self._write(session, answer, name, node)
            except ua.UaStatusCodeError as error:
                trouble = ua.StatusCode(error.code).name
            self._tell(f"write {node}", trouble and f"{name} is not written to {node}: {trouble}.")
        self._written = answer is self._answer

    async def _write(
        self, session: Session, answer: dict[str, Any], name: str, node: str
    ) -> str | None:
        """Why it was not written. Many servers take no time, and some take no status code."""
        column = name
        if target := find(name, self._targets):
            column = "prediction" if len(self._targets) == 1 else f"{target}_prediction"
        if column not in answer:
            return f"there is no such output; {suggestion(name, [*self._targets, *answer])}"
        value, code = answer[column], _code(answer, column)
        t = datetime.fromisoformat(answer["time"]).astimezone(UTC)
        forms: list[tuple[int | None, datetime | None]] = [(code, t), (code, None)]
        if value is not None and (code == StatusCodes.Good or "status" in self.nodes):
            forms.append((None, None))
        for form in forms:
            try:
                await session.write(node, value, *form)
            except ua.uaerrors.BadWriteNotSupported:
                continue
            return None
        if value is None and "status" in self.nodes:
            return None
        return "the server takes no status code, so name a node for status too"


def _code(answer: dict[str, Any], column: str) -> int:
    status = "ok" if column in _WORDS else answer["status"]
    if answer[column] is None and status != "stopped":
        status = _EMPTY
    return int(_CODES.get(status, StatusCodes.Uncertain))
