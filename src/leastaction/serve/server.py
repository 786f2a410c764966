"""The sensors with their ways in, from the start to the signal that stops them."""

import ctypes
import gc
import logging
import platform
import signal
import socket
import sys
from typing import NamedTuple

import uvicorn

from leastaction.errors import InputError
from leastaction.runs.saving.checkpoints import stopping_signals
from leastaction.serve.plant import Plant
from leastaction.serve.web.guard import Guard, is_loopback
from leastaction.serve.web.overview import Overview

_log = logging.getLogger("leastaction")

_CONNECTIONS = 1000
_M_MMAP_THRESHOLD = -3
_SWITCH = 0.0005  # seconds for which a thread may keep another waiting for the interpreter
_GRACE = 10  # seconds for the requests under way, at the end


class Door(NamedTuple):
    """Where HTTP comes in, and who may."""

    host: str
    port: int
    names: list[str]
    token: str | None

    def check(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise InputError(
                f"other computers can reach --host {self.host}, so it needs --token-file"
            )


def serve(plant: Plant, door: Door) -> None:
    door.check()
    if len(plant.stations) > 1:
        _give_back_memory()
    with _bound(door) as listener, plant.running():
        server = uvicorn.Server(
            uvicorn.Config(
                Overview(plant.stations, Guard(door.host, door.names, door.token)),
                interface="asgi3",
                http="h11",  # httptools drops the body of a request that offers an upgrade
                lifespan="off",
                ws="none",
                log_level="warning",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                limit_concurrency=_CONNECTIONS,
                timeout_graceful_shutdown=_GRACE,
            )
        )
        logging.getLogger("uvicorn.error").addFilter(_is_news)
        # Uvicorn raises a signal again when it has stopped, which must not end the last save.
        for number in stopping_signals():
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        _shorten_pauses()
        with plant.connected():
            listener.listen()
            host, port = (
                f"[{door.host}]" if ":" in door.host else door.host,
                listener.getsockname()[1],
            )
            _log.info("serving %s at http://%s:%d/", plant.path, host, port)
            server.run([listener])


def _shorten_pauses() -> None:
    """Two things would hold up every request.

    A full collection would look through all that the compiler has left. And each of the history's
    statements lets go of the interpreter, and would wait 5 ms for it beside a checkpoint.
    """
    gc.collect()
    gc.freeze()
    sys.setswitchinterval(_SWITCH)


def _give_back_memory() -> None:
    """Left alone, glibc keeps the freed copies of a checkpoint, once for each sensor's thread."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**18)


def _is_news(record: logging.LogRecord) -> bool:
    """Java offers HTTP/2 with every request, and to decline is no fault."""
    return not str(record.msg).startswith(("Unsupported upgrade", "No supported WebSocket"))


def _bound(door: Door) -> socket.socket:
    """A port that is taken is found out before the model is read."""
    listener = None
    try:
        found = socket.getaddrinfo(door.host, door.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0])
        listener = socket.socket(family, kind, protocol)
        if not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):  # on Windows, it would share the port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        if listener:
            listener.close()
        cause = f"cannot listen on {door.host}, port {door.port}: {error.strerror}"
        raise InputError(f"{cause}; see --host and --port") from None
    return listener
