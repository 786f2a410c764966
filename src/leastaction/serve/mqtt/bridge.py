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

from leastaction.errors import InputError
from leastaction.serve import limits
from leastaction.serve.limits import RefusalError
from leastaction.serve.mqtt.broker import Broker
from leastaction.serve.sensor.replies import Reply
from leastaction.serve.sensor.tags import tag_step
from leastaction.serve.service import LABELS, RETRACTIONS, ROWS, TAGS, Service
from leastaction.tables.formats.header import find
from leastaction.tables.place import printable

_log = logging.getLogger("leastaction")

_PASSING = HTTPStatus.INSUFFICIENT_STORAGE, HTTPStatus.SERVICE_UNAVAILABLE
_PAUSE = 1.0  # seconds between tries to store a message
_TICK = 0.25  # seconds between looks at the clock, for readings that have no time
_KEEP_ALIVE = 30  # seconds


class Bridge:
    """The client's own thread takes the messages, one at a time and in their order."""

    def __init__(self, service: Service, broker: Broker) -> None:
        self._service, self._broker, self._prefix = service, broker, f"{broker.prefix}/"
        self._topics = [ROWS, LABELS, RETRACTIONS]
        self._every = every = service.every
        if every is not None:
            tag_step(service.reading, every)
            if not service.reading.inputs:
                raise InputError("with --every, a new model needs --inputs, the names of its tags")
            self._topics.append(f"{TAGS}/#")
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
        clock = threading.Thread(target=self._keep_time)
        clock.start()
        try:
            yield
        finally:
            self._stopping.set()
            clock.join()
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
        if not body:  # this clears a retained message
            return
        mark = hashlib.sha256(f"{kind}\0".encode() + body).hexdigest()[:20]
        repeat = bool(message.dup or message.retain)
        if kind == ROWS:
            self._answer(message.topic, self._service.take(kind, body))
        elif kind in (LABELS, RETRACTIONS):
            self._service.take(kind, body, mark, repeat)
        elif self._every is not None and kind.startswith(f"{TAGS}/"):
            reading, device, tag = self._service.reading, "", kind.removeprefix(f"{TAGS}/")
            if reading.by:
                device, _, tag = tag.partition("/")
            about = {"tag": tag, "device": device.strip()}
            flags = {"again": bool(message.dup), "retained": bool(message.retain)}
            whole = _with_sent({"every": self._every} | about | flags, body)
            mark = mark if find(tag, reading.targets) else ""
            self._answer(message.topic, self._service.take(TAGS, whole, mark, repeat))

    def _keep_time(self) -> None:
        tick, service = json.dumps({"every": self._every}).encode(), self._service
        while self._every is not None and not self._stopping.wait(_TICK):
            if service.broker_connected and service.has_begun:
                try:
                    self._answer(self._prefix + TAGS, service.take(TAGS, tick))
                except RefusalError as refusal:
                    self._refuse(self._prefix + TAGS, refusal)
                    self._stopping.wait(_PAUSE)

    def _answer(self, topic: str, reply: Reply) -> None:
        if reply and reply[-1].keys() == {"detail", "row"}:
            self._refuse(topic, RefusalError(reply.pop()["detail"]))
        if reply:
            self._publish("answers", json.dumps(reply, allow_nan=False))

    def _refuse(self, topic: str, refusal: RefusalError) -> None:
        self._service.refusals[refusal.status.value] += 1
        self._refused += 1
        if self._refused <= 10 or self._refused % 1000 == 0:
            _log.warning("refused a message on %s", printable(f"{topic}: {refusal}"))
        self._publish("errors", json.dumps({"topic": topic, **refusal.plain()}))

    def _publish(self, topic: str, text: str, retain: bool = False) -> None:
        self._client.publish(self._prefix + topic, text, qos=1, retain=retain)


def _with_sent(about: dict[str, Any], sent: bytes) -> bytes:
    """With a tag's message as it was written. One that is not JSON is a value as it stands."""
    if len(sent) > limits.READING:
        raise limits.too_large("bytes in a tag's reading", limits.READING)
    try:
        text = sent.decode()
    except UnicodeError:
        raise RefusalError("a reading must be text in UTF-8") from None
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        text = json.dumps(text)
    return f'{json.dumps(about)[:-1]}, "sent": {text}}}'.encode()
