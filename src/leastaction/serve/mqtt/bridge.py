"""A broker's messages to the service, and its answers back.

A message is acknowledged only when it is in the journal, so until then the broker keeps it.
"""

import hashlib
import json
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from leastaction.serve.limits import RefusalError
from leastaction.serve.mqtt.broker import Broker
from leastaction.serve.service import LABELS, RETRACTIONS, ROWS, Service
from leastaction.tables.place import printable

_log = logging.getLogger("leastaction")

_PASSING = HTTPStatus.INSUFFICIENT_STORAGE, HTTPStatus.SERVICE_UNAVAILABLE
_PAUSE = 1.0  # seconds between tries to store a message
_KEEP_ALIVE = 30  # seconds


class Bridge:
    """The client's own thread takes the messages, one at a time and in their order."""

    def __init__(self, service: Service, broker: Broker) -> None:
        self._service, self._broker, self._prefix = service, broker, f"{broker.prefix}/"
        self._topics = [ROWS, LABELS, RETRACTIONS]
        self._stopping = threading.Event()
        self._refused = 0
        self._told: str | None = None
        self._client = client = broker.client(service.path)
        client.will_set(self._prefix + "status", "offline", qos=1, retain=True)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect
        client.on_message = self._on_message

    @contextmanager
    def running(self) -> Iterator[None]:
        """A broker that is not there is waited for."""
        client = self._client
        self._service.broker_connected = False
        client.connect_async(self._broker.host, self._broker.port, _KEEP_ALIVE)
        client.loop_start()
        try:
            yield
        finally:
            self._stopping.set()
            self._publish("status", "offline", retain=True)
            client.disconnect()
            client.loop_stop()

    def _on_connect(self, client: Client, _: Any, flags: Any, code: ReasonCode, more: Any) -> None:
        if code.is_failure:
            self._lose(f"refused the connection ({code})")
        else:  # a broker that has restarted may have forgotten the subscriptions
            client.subscribe([(self._prefix + topic, 1) for topic in self._topics])

    def _on_connect_fail(self, client: Client, _: Any) -> None:
        self._lose(f"cannot be reached ({sys.exception()})")

    def _on_subscribe(self, client: Client, _: Any, mid: int, codes: Any, more: Any) -> None:
        if any(code.is_failure for code in codes):
            self._lose(f"refused the topics under {self._prefix}")
            return
        self._service.broker_connected, self._told = True, None
        self._publish("status", "online", retain=True)
        _log.info("subscribed under %s at the broker %r", self._prefix, self._broker)

    def _on_disconnect(self, client: Client, _: Any, flags: Any, code: Any, more: Any) -> None:
        if not self._stopping.is_set() and self._told is None:
            self._lose("is lost")

    def _lose(self, cause: str) -> None:
        self._service.broker_connected = False
        if cause != self._told:
            _log.warning("the broker %r %s; trying again", self._broker, printable(cause))
        self._told = cause

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        while not self._stopping.is_set():
            try:
                self._take(message)
            except RefusalError as refusal:
                if refusal.status in _PASSING:
                    self._stopping.wait(_PAUSE)
                    continue
                self._refuse(message.topic, refusal)
            except Exception as error:  # noqa: BLE001  # it would end the client's thread
                cause = f"unexpected {type(error).__name__}: {error}"
                self._refuse(message.topic, RefusalError(cause, None, HTTPStatus(500)))
            client.ack(message.mid, message.qos)
            return

    def _take(self, message: MQTTMessage) -> None:
        """Rows are known by their times. A label that comes again must not undo its correction."""
        kind, body = message.topic.removeprefix(self._prefix), bytes(message.payload)
        if kind not in self._topics or not body:  # an empty one clears a retained message
            return
        if kind != ROWS:
            mark = hashlib.sha256(kind.encode() + body).hexdigest()[:20]
            self._service.take(kind, body, mark, repeat=bool(message.dup or message.retain))
        elif answers := self._service.take(kind, body):
            self._publish("answers", json.dumps(answers, allow_nan=False))

    def _refuse(self, topic: str, refusal: RefusalError) -> None:
        self._service.refusals[refusal.status.value] += 1
        self._refused += 1
        if self._refused <= 10 or self._refused % 1000 == 0:
            _log.warning("refused a message on %s", printable(f"{topic}: {refusal}"))
        self._publish("errors", json.dumps({"topic": topic, **refusal.plain()}))

    def _publish(self, topic: str, text: str, retain: bool = False) -> None:
        self._client.publish(self._prefix + topic, text, qos=1, retain=retain)
