"""The one connection to a server that all the sensors share. It is made again whenever it fails."""

import asyncio
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from asyncua import ua

from leastaction.errors import InputError
from leastaction.serve.opcua.endpoint import Endpoint
from leastaction.serve.opcua.feed import Feed, nodes_of
from leastaction.serve.opcua.session import Sample, Session, node_id
from leastaction.serve.settings import OpcUaSettings, Settings
from leastaction.serve.station import Station
from leastaction.tables.reading import duration

_log = logging.getLogger("leastaction")

_TICK = 0.1  # seconds between looks at the session
_PAUSES = 0.25, 10.0  # the least and the most seconds between tries to connect
_RETRY = 10.0  # seconds between tries at nodes that the server has refused
_FAREWELL = 3.0  # seconds for the last writes
_DISTRUST = "BadSecurityChecksFailed", "BadCertificateUntrusted"


class OpcUa:
    def __init__(self, own: OpcUaSettings, settings: Settings) -> None:
        _check_nodes(own, settings)
        self._sampling = duration(own.sampling, "sampling")[0]
        if duration(own.wait, "wait")[0] < self._sampling:
            raise InputError("wait must be no shorter than sampling, or readings miss their rows")
        self._endpoint = Endpoint(own, settings.path.with_suffix(".server.der"))
        self._settings, self._feeds = own, list[Feed]()
        self._takers = defaultdict[str, list[tuple[Feed, str]]](list)
        self._nodes = defaultdict[str, bool](bool)  # whether a new time alone is a reading
        self._stopping = threading.Event()
        self._connected = False
        self._pause = _PAUSES[0]

    def add(self, station: Station) -> None:
        nodes = nodes_of(station.service.reading, self._settings.tags | station.settings.tags)
        if not nodes:
            if station.settings.write or station.settings.tags:
                raise InputError("none of its inputs is among the OPC UA tags")
            _log.info("the sensor %s has no input among the OPC UA tags", station.name)
            return
        self._feeds.append(feed := Feed(station, self._settings, nodes))
        for target in station.service.reading.targets:
            if target not in nodes and not station.service.run.labels:
                said = "the sensor %s gets no results for %r from OPC UA, as no tag has that name"
                _log.warning(said, station.name, target)
        for tag, node in nodes.items():
            self._takers[node].append((feed, tag))
            self._nodes[node] |= tag in feed.targets and self._settings.repeats == "labels"

    @contextmanager
    def running(self) -> Iterator[None]:
        """A server that is not there is waited for."""
        logging.getLogger("asyncua.client").setLevel(logging.CRITICAL)  # its failures are told here
        thread = threading.Thread(target=lambda: asyncio.run(self._run()))
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()

    async def _run(self) -> None:
        task = asyncio.create_task(self._keep_connected())
        while not self._stopping.is_set():
            await asyncio.sleep(_TICK)
        await asyncio.wait([task], timeout=_FAREWELL if self._connected else 0)

    async def _keep_connected(self) -> None:
        while self._feeds and not self._stopping.is_set():
            try:
                async with self._endpoint.connected() as client:
                    self._connected = True
                    await self._serve(Session(client, self._sampling, self._deliver))
            except Exception as error:  # noqa: BLE001  # it would end the thread
                self._connected = False
                self._tell(f"The OPC UA server is not connected: {_cause(error)}.")
                await asyncio.sleep(self._pause)
                self._pause = min(2 * self._pause, _PAUSES[1])

    async def _serve(self, session: Session) -> None:
        """It subscribes before it reads any history, so that nothing falls between the two."""
        for feed in self._feeds:
            feed.begin()
        await session.open()
        await session.subscribe(self._nodes)
        self._tell(None)
        _log.info("subscribed to %d tags at %s", len(self._nodes), self._endpoint.url)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(feed.run(session)) for feed in self._feeds]
            await self._watch(session)
            for task in tasks:
                task.cancel()
        await asyncio.gather(*(x.outputs.write(session, last=True) for x in self._feeds))

    async def _watch(self, session: Session) -> None:
        """Until the service stops. A server that is starting may add its nodes late."""
        tried = time.monotonic()
        self._tell_refused(session)
        while not self._stopping.is_set():
            await session.check()
            if time.monotonic() - tried > _RETRY:
                await session.subscribe({node: self._nodes[node] for node in session.refused})
                self._tell_refused(session)
                tried, self._pause = time.monotonic(), _PAUSES[0]
            await asyncio.sleep(_TICK)

    def _deliver(self, node: str, sample: Sample) -> None:
        for feed, tag in self._takers[node]:
            feed.arrive(tag, sample)

    def _tell(self, trouble: str | None) -> None:
        for feed in self._feeds:
            feed.tell("server", trouble)

    def _tell_refused(self, session: Session) -> None:
        for node, takers in self._takers.items():
            for feed, tag in takers:
                cause = session.refused.get(node)
                feed.tell(f"node {tag}", cause and f"{tag} cannot be read from {node}: {cause}.")


def _check_nodes(own: OpcUaSettings, settings: Settings) -> None:
    """A slip in `write` must not overwrite a measurement, or feed an estimate back as a result."""
    sensors = settings.sensors.values()
    read = {node_id(x) for tags in (own.tags, *(x.tags for x in sensors)) for x in tags.values()}
    written = set[ua.NodeId]()
    for node in (node for each in sensors for node in each.write.values()):
        if node_id(node) in read | written:
            raise InputError(f"write names {node}, which is a tag or is written already")
        written.add(node_id(node))


def _cause(error: BaseException) -> str:
    if isinstance(error, ExceptionGroup):
        return _cause(error.exceptions[0])
    if not isinstance(error, ua.UaStatusCodeError):
        return str(error) or (
            "it does not answer" if isinstance(error, TimeoutError) else repr(error)
        )
    name: str = ua.StatusCode(error.code).name
    return f"{name}; it must trust the service's certificate" if name in _DISTRUST else name
