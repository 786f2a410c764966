"""The sensors of one process, and their connections. One that fails does not stop the others."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

from leastaction.errors import InputError
from leastaction.serve.lab.polling import Polling
from leastaction.serve.mqtt.bridge import Bridge
from leastaction.serve.settings import Settings
from leastaction.serve.station import Station

_log = logging.getLogger("leastaction")


class Connection(Protocol):
    """A way in that the sensors share, such as an OPC UA server."""

    def add(self, station: Station) -> None:
        """Feed this sensor too, if it has a use for that. An error is the sensor's alone."""

    def running(self) -> AbstractContextManager[None]: ...


class Plant:
    def __init__(self, stations: list[Station], settings: Settings | None = None) -> None:
        self.path: Path = settings.path if settings else stations[0].service.path
        self.stations, self._connections = stations, list[Connection]()
        _check_unique("model", [str(x.service.path.resolve()) for x in stations])
        _check_unique(
            "MQTT prefix", [f"{x.broker}/{x.broker.prefix}" for x in stations if x.broker]
        )
        ids = [x.broker.client_id for x in stations if x.broker and x.broker.client_id]
        _check_unique("MQTT client id", ids)
        if settings and settings.opcua:
            from leastaction.serve.opcua.connection import OpcUa  # it needs an extra

            self._connections.append(OpcUa(settings.opcua, settings))
        self._connections.append(Polling(stations, settings.path.parent if settings else Path()))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Open the models, and at the end save every one, whatever becomes of the others."""
        try:
            for station in self.stations:
                with self._alone(station):
                    station.stack.enter_context(station.service.running())
                    station.stack.enter_context(station.worker)
            yield
        finally:
            failures = []
            for station in self.stations:
                try:
                    station.stack.close()
                except Exception as error:  # noqa: BLE001  # it is raised below
                    failures.append(error)
            for other in failures[1:]:
                _log.warning("%s", other)
            if failures:
                raise failures[0]

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Feed the sensors that are running."""
        with ExitStack() as stack:
            for station in [x for x in self.stations if not x.failure]:
                with self._alone(station):
                    bridge = station.broker and Bridge(station.service, station.broker)
                    for connection in self._connections:
                        connection.add(station)
                    if bridge:
                        stack.enter_context(bridge.running())
                        station.bridge = bridge
            for connection in self._connections:
                stack.enter_context(connection.running())
            yield

    @contextmanager
    def _alone(self, station: Station) -> Iterator[None]:
        """A failure is the station's own, unless it leaves nothing to serve."""
        try:
            yield
        except Exception as error:
            station.failure = error
            if len(self.stations) == 1:
                raise
            _log.warning("the sensor %s is not served: %s", station.name, error)
            if all(each.failure for each in self.stations):
                raise InputError("none of the sensors can be served") from error


def _check_unique(noun: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} sensors have the {noun} {name}; give each its own")
