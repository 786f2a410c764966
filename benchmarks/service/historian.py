"""An OPC UA server on this computer, whose history goes on while it is down."""

import asyncio
import logging
import socket
import threading
from collections.abc import Coroutine, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from asyncua import Server, ua
from asyncua.server.history import HistoryDict

PAGE = 7  # readings in a reply from history, so that most need continuation points


def node(name: str) -> ua.NodeId:
    return ua.NodeId(name, 2)


class Historian:
    """Its nodes are `ns=2;s=NAME`. With a `certificate` and its key, it takes only encryption."""

    def __init__(
        self,
        names: Iterable[str],
        history: Iterable[str] | None = None,
        certificate: tuple[Path, Path] | None = None,
    ) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.url = f"opc.tcp://127.0.0.1:{free.getsockname()[1]}"
        waiting = ua.DataValue(None, ua.StatusCode(ua.StatusCodes.BadWaitingForInitialData))
        self._values, self.certificate = dict.fromkeys(names, waiting), certificate
        self._kept = set(self._values if history is None else history)
        self._history = HistoryDict(PAGE)
        self._loop, self.server = asyncio.new_event_loop(), None
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        logging.getLogger("asyncua.server").setLevel(logging.CRITICAL)
        for name in self._kept:
            self.run(self._history.new_historized_node(node(name), None))

    def run(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def start(self) -> None:
        self.server = self.run(self._started())

    def stop(self) -> None:
        server, self.server = self.server, None
        if server:
            self.run(self._stopped(server))

    def set(self, t: datetime, code: int = 0, **values: Any) -> None:
        self.run(self._set(t, code, values))

    def get(self, name: str) -> ua.DataValue:
        return self.server.read_attribute_value(node(name))

    async def _set(self, t: datetime, code: int, values: dict[str, Any]) -> None:
        for name, value in values.items():
            own = self._values[name] = ua.DataValue(float(value), ua.StatusCode(code), t)
            if name in self._kept:
                await self._history.save_node_value(node(name), own)
            if self.server:
                await self.server.write_attribute_value(node(name), own)

    async def _stopped(self, server: Server) -> None:
        """It leaves the tasks of the sessions that were open."""
        await server.stop()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)

    async def _started(self) -> Server:
        server = Server()
        await server.init()
        server.iserver.history_manager.set_storage(self._history)
        server.set_endpoint(self.url)
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        if self.certificate:
            server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
            await server.load_certificate(self.certificate[0])
            await server.load_private_key(self.certificate[1], format="pem")
        await server.register_namespace("urn:plant")
        for name, value in self._values.items():
            own = await server.nodes.objects.add_variable(node(name), name, 0.0)
            await own.set_writable()
            await own.write_attribute(ua.AttributeIds.Historizing, ua.DataValue(name in self._kept))
            await server.write_attribute_value(node(name), value)
        await server.start()
        return server

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
