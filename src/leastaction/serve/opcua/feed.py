"""One sensor's use of a server: its tags in, with any gap filled from history, and answers out."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import TypeVar

from asyncua import ua

from leastaction.errors import InputError
from leastaction.serve import limits
from leastaction.serve.limits import RefusalError
from leastaction.serve.opcua.backlog import Backlog
from leastaction.serve.opcua.outputs import Outputs
from leastaction.serve.opcua.session import MICRO, Sample, Session, moment, node_id
from leastaction.serve.sensor import tags
from leastaction.serve.service import TAGS
from leastaction.serve.settings import OpcUaSettings
from leastaction.serve.station import Station
from leastaction.tables import leaps
from leastaction.tables.place import printable
from leastaction.tables.reading import Reading, duration
from leastaction.tables.spelling import find
from leastaction.tables.values.times import Times

_log = logging.getLogger("leastaction")
_Result = TypeVar("_Result")

_TICK = 0.1  # seconds between looks at the backlog
_PAUSE = 2.0  # seconds before a scan that was refused is tried again


def nodes_of(reading: Reading, named: Mapping[str, str]) -> dict[str, str]:
    """The nodes of a model's columns. There are none if no input is among the `named`."""
    inputs = reading.measured + [x for x in reading.watched if not find(x, reading.measured)]
    if reading.inputs is None and any(find(x, named) for x in reading.targets):
        raise InputError("a new model needs inputs, the names of its tags")
    lacking = [name for name in inputs if not find(name, named)]
    if len(lacking) == len(inputs):
        return {}
    if lacking:
        raise InputError(f"the input {lacking[0]!r} is not among the OPC UA tags")
    if reading.by:
        raise InputError("a fleet cannot be fed over OPC UA; make each device a sensor")
    nodes = {name: named[own] for name in (*inputs, *reading.targets) if (own := find(name, named))}
    names: dict[ua.NodeId, str] = {}
    for name, node in nodes.items():
        if (other := names.setdefault(node_id(node), name)) != name:
            raise InputError(f"{other!r} and {name!r} have the same node, {node}")
    return nodes


class Feed:
    def __init__(self, station: Station, settings: OpcUaSettings, nodes: dict[str, str]) -> None:
        self._service = service = station.service
        self._station, written = station, station.settings.write
        self.nodes, self.targets = nodes, [x for x in service.reading.targets if x in nodes]
        if service.every is None:
            raise InputError('rows are made of OPC UA tags at a step, such as every = "1min"')
        if not Times(service.reading.time_format or "ymd", None).dated:
            raise InputError("OPC UA gives dates, and the model's times are not dates")
        self._every, self._step = service.every, int(tags.tag_step(service.reading, service.every))
        self._long = max(10 * self._step, 60 * MICRO)
        wait, held = duration(settings.wait, "wait")[0], settings.repeats == "held"
        self._backlog = Backlog(self._step, self.targets, wait, held)
        self.outputs = Outputs(written, service.reading.targets, self._step / MICRO, self.tell)
        self._early: list[tuple[str, Sample]] | None = []  # what comes while a gap is being filled
        self._reached = 0

    def tell(self, key: str, trouble: str | None) -> None:
        self._station.tell(f"opcua {key}", trouble)

    def begin(self) -> None:
        """A new session is about to publish."""
        self._early = []
        self.outputs.write_again()

    def arrive(self, tag: str, sample: Sample) -> None:
        if self._early is not None:
            self._early.append((tag, sample))
            return
        self._backlog.arrive(tag, sample)
        if sample.time and tag not in self.targets:
            behind = max(self._backlog.complete or 0, self._reached) - sample.time > self._long
            said = f"The times of {tag} are far behind the rows; check the clocks of the sources."
            self.tell(f"clock {tag}", said if behind else None)

    async def run(self, session: Session) -> None:
        """Until the session fails. A fault of this sensor alone is told, and tried again."""
        while True:
            try:
                if self._early is not None:
                    await self._fill(session)
                await self._pass_on(session)
                self.tell("sensor", None)
            except (OSError, ua.UaError):
                raise
            except Exception as error:  # noqa: BLE001  # it would stop the other sensors
                cause = error if isinstance(error, RefusalError) else repr(error)
                self.tell("sensor", f"The readings from OPC UA are held back: {cause}.")
                if self._early:  # the next fill reads the inputs anew
                    self._early = [each for each in self._early if each[0] in self.targets]
                await asyncio.sleep(_PAUSE)
            await self.outputs.write(session)
            await asyncio.sleep(_TICK)

    async def _pass_on(self, session: Session) -> None:
        while found := self._backlog.scan(session.heard):
            # A scan that has gone to the sensor must be forgotten, even if the session ends.
            await asyncio.shield(self._take(*found))

    async def _take(self, scan: tags.Scan, taken: dict[object, Sample]) -> None:
        reply = await self._asked(lambda: self._service.take(TAGS, scan.request(self._every)))
        self._backlog.forget(scan, taken)
        fault = reply.pop()["detail"] if reply and "time" not in reply[-1] else None
        if fault or reply:
            self.tell("reading", fault and f"A reading from OPC UA was not taken: {fault}.")
        if reply:
            self.outputs.show(reply[-1])
            self._station.answered(reply)

    async def _asked(self, work: Callable[[], _Result]) -> _Result:
        try:
            return await asyncio.wrap_future(self._station.worker.submit(work))
        except OSError as error:  # which is no fault of the session
            raise RefusalError(str(error)) from error

    def _position(self) -> tuple[int | None, dict[str, int]]:
        with self._service.looking() as (sensor, _):
            return tags.position(sensor, self._every) if sensor else (None, {})

    async def _fill(self, session: Session) -> None:
        """Bring the backlog from where the sensor stands to the present."""
        backlog = self._backlog
        reached, results = await self._asked(self._position)
        self._reached = reached or 0
        since = max(self._reached, backlog.complete or 0) or None
        present = {tag: await session.read(node) for tag, node in self.nodes.items()}
        inputs = {tag: x for tag, x in present.items() if tag not in self.targets}
        newest = max(x.time for x in inputs.values())
        start = since and max(since, newest - limits.ROWS * self._step)
        results = {tag: t for tag, (t, _) in backlog.standing.items()} | results
        for tag in self.targets:
            after = results.get(tag) or start or newest
            await self._fill_results(session, tag, present[tag], after, tag not in results)
        lacking = [x for x in inputs if not (start and await self._recall(session, x, start))]
        for tag, sample in [*inputs.items(), *(self._early or ())]:
            if tag not in self.targets or sample != present[tag]:
                backlog.arrive(tag, sample)
        self._early = None
        if since is None or start is None:
            backlog.skip(0, newest)
        elif len(lacking) == len(inputs):
            self._skip(since, newest, "the server has no history")
        else:
            self._skip(since, start, f"no more than {limits.ROWS:,} rows are filled in")
            for tag in lacking:
                if inputs[tag].time > start or inputs[tag].value is None:
                    backlog.add(tag, Sample(start + 1, None))
            for a, b in pairwise([start, *backlog.input_times(start)]):
                if b - a > self._long and a < session.started:
                    self._skip(a, b, "the server was down, and its history is empty")

    async def _fill_results(
        self, session: Session, tag: str, present: Sample, after: int, is_new: bool
    ) -> None:
        """What a target holds when it is first seen is of unknown age, and is no result."""
        found = list[Sample]()
        known = after and await self._recall(session, tag, after, found.append)
        if is_new:
            before = [x for x in (*found, present) if not known or x.time <= after]
            self._backlog.standing[tag] = after, before[-1].value if before else None
            if present in before:
                return
        for sample in [*(x for x in found if x.time > after), present]:
            self._backlog.add(tag, sample)

    async def _recall(
        self, session: Session, tag: str, start: int, keep: Callable[[Sample], None] | None = None
    ) -> bool:
        """Whether the server has a history of the tag. By default it goes to the backlog."""
        end = max(start + 1, round((time.time() + leaps.ZONES) * MICRO))
        try:
            async for sample in session.history(self.nodes[tag], start, end):
                if keep:
                    keep(sample)
                else:
                    self._backlog.add(tag, sample)
        except ua.UaStatusCodeError as error:
            await session.check()
            name = ua.StatusCode(error.code).name
            _log.info("the server gives no history of %s (%s)", printable(self.nodes[tag]), name)
            return False
        return True

    def _skip(self, start: int, end: int, cause: str) -> None:
        if start // self._step < (end - 1) // self._step:  # a row lies between them
            self._backlog.skip(start, end)
            times = (f"{moment(each):%Y-%m-%d %H:%M:%S}" for each in (start, end))
            _log.warning("%s: no rows from %s to %s UTC, as %s", self._station.name, *times, cause)
