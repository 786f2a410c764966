"""A real Mosquitto on this computer, and a client that publishes and listens."""

import getpass
import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Self

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

PATIENCE = 120.0  # seconds
PROGRAM = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")


class Mosquitto:
    """It keeps its sessions in `folder` when it is stopped. `more` are lines of its settings."""

    def __init__(self, folder: Path, *more: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._settings = folder.resolve() / "mosquitto.conf"
        lines = [f"user {getpass.getuser()}", "persistence true", "log_dest none"]
        lines += [f"persistence_location {folder.resolve()}/", "max_queued_messages 0"]
        lines += ["set_tcp_nodelay true", f"listener {self.port} 127.0.0.1"]
        self._settings.write_text("\n".join([*lines, *(more or ["allow_anonymous true"]), ""]))
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen([str(PROGRAM), "-c", self._settings])
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return socket.create_connection(("127.0.0.1", self.port)).close()
            except OSError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def stop(self) -> None:
        self._process.send_signal(signal.SIGTERM)
        self._process.wait(PATIENCE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()


class Plant:
    """The other end of a service's topics, with a session that outlives the broker's restarts."""

    def __init__(self, port: int, prefix: str, login: Any = None, authority: Any = None) -> None:
        self._prefix, subscribed = f"{prefix}/", threading.Event()
        self._heard: dict[str, queue.Queue[bytes]] = {
            topic: queue.Queue() for topic in ("answers", "errors", "status")
        }
        self._client = client = Client(CallbackAPIVersion.VERSION2, "plant", clean_session=False)
        if login:
            client.username_pw_set(*login)
        if authority:
            client.tls_set(authority)
        topics = [(self._prefix + topic, 1) for topic in self._heard]
        heard = self._heard
        client.on_connect = lambda own, *_: own.subscribe(topics)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, x: heard[x.topic.rpartition("/")[2]].put(x.payload)
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", port)
        client.loop_start()
        if not subscribed.wait(PATIENCE):
            raise TimeoutError("the broker did not take the subscriptions")

    def send(self, topic: str, body: Any, retain: bool = False, wait: bool = True) -> None:
        text = body if isinstance(body, bytes) else json.dumps(body)
        sent = self._client.publish(self._prefix + topic, text, qos=1, retain=retain)
        if wait:
            sent.wait_for_publish(PATIENCE)

    def next(self, topic: str, patience: float = PATIENCE) -> Any:
        payload = self._heard[topic].get(timeout=patience)
        return payload.decode() if topic == "status" else json.loads(payload)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()
