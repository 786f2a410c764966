"""A broker's messages to the service, and its answers back.

A message is acknowledged only when it is in the journal, so until then the broker keeps it.
MQTT does not say when a message was published, so the bridge tracks whether it is behind.
"""

import hashlib
import json
import logging
import queue
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from leastaction.errors import InputError
from leastaction.serve import limits
from leastaction.serve.limits import RefusalError
from leastaction.serve.mqtt.broker import Broker
from leastaction.serve.mqtt.dialects import Dialects, TagReading, written
from leastaction.serve.mqtt.values import PlainValues
from leastaction.serve.sensor.replies import Reply
from leastaction.serve.sensor.tags import tag_step
from leastaction.serve.service import LABELS, RETRACTIONS, ROWS, TAGS, Service
from leastaction.tables.place import printable
from leastaction.tables.spelling import find

_log = logging.getLogger("leastaction")

_PASSING = HTTPStatus.INSUFFICIENT_STORAGE, HTTPStatus.SERVICE_UNAVAILABLE
_PAUSE = 1.0  # seconds between tries to store a message
_TICK = 0.25  # seconds between looks at the clock, for readings that have no time
_KEEP_ALIVE = 30  # seconds
_HELD_UP = 10.0  # seconds of delay, after which a message's arrival no longer gives its time
_BRIEF = 5.0  # seconds; a connection that ends sooner may have been ended by what we sent
_WAITING = 10_000  # messages, beyond which those that the broker does not hold back are dropped
_SAID = 300  # characters of an error's topic, and half those of its cause
_HEADER = 20  # bytes of a packet of answers, beside the prefix and the answers


class Bridge:
    """The client's thread only talks to the broker. Another does the jobs, in their order."""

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
        self._jobs = queue.SimpleQueue[tuple[float, Callable[[], None]]]()
        self._gave_up = False  # on a request, because the service is stopping
        self._refused = 0
        self._told: str | None = None
        self._connection = 0  # how many have ended
        self._connected: float | None = None  # when this one began
        self._subscribed: int | None = None  # the connection that has its subscriptions
        self._current: int | None = None  # the one that has caught up with the broker's queue
        self._probe: int | None = None  # the number of a round trip that no message has crossed
        self._brief = 0  # connections in a row that soon ended
        self._largest = 0  # bytes of a message that was published
        self._values = PlainValues()
        kept = service.broker_client(broker.prefix)
        self._name = broker.client_id or kept or broker.first_name(service.path)
        self._had_session = kept == self._name
        self._client = client = broker.client(self._name)
        client.will_set(self._prefix + "status", "offline", qos=1, retain=True)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect
        client.on_message, client.on_unsubscribe = self._on_message, self._on_unsubscribe

    @contextmanager
    def running(self) -> Iterator[None]:
        """A broker that is not there is waited for."""
        client = self._client
        self._service.broker_connected = False
        client.connect_async(self._broker.host, self._broker.port, _KEEP_ALIVE)
        client.loop_start()
        worker = threading.Thread(target=self._work)
        worker.start()
        try:
            yield
        finally:
            self._stopping.set()
            worker.join()
            self._publish("status", "offline", retain=True)
            client.disconnect()
            client.loop_stop()

    def _on_connect(self, client: Client, _: Any, flags: Any, code: ReasonCode, more: Any) -> None:
        if code.is_failure:
            self._lose(f"refused the connection ({code})")
            return
        self._connected = time.monotonic()
        if not flags.session_present:
            self._current = self._connection  # nothing was queued
        self._later(self._note_session, flags.session_present)
        client.subscribe([(self._prefix + topic, 1) for topic in self._topics])

    def _on_connect_fail(self, client: Client, _: Any) -> None:
        error = sys.exception()
        if isinstance(error, ssl.SSLCertVerificationError):
            self._lose(
                f"has a certificate that is not trusted ({error}); it must name the host in "
                "--mqtt, and --mqtt-ca must hold the authority that signed it"
            )
        elif isinstance(error, ssl.SSLError):
            self._lose(f"refused TLS ({error}); if it wants a certificate, see --mqtt-cert")
        else:
            self._lose(f"cannot be reached ({error})")

    def _on_subscribe(self, client: Client, _: Any, mid: int, codes: Any, more: Any) -> None:
        if any(code.is_failure for code in codes):
            self._lose(f"refused the topics under {self._prefix}")
        else:
            self._later(self._note_subscribed, self._connection)

    def _on_unsubscribe(self, client: Client, _: Any, mid: int, codes: Any, more: Any) -> None:
        self._later(self._note_round_trip, mid, self._connection)

    def _on_disconnect(self, client: Client, _: Any, flags: Any, code: Any, more: Any) -> None:
        began, self._connected = self._connected, None
        self._connection += 1
        self._service.broker_connected = False
        if self._stopping.is_set():
            return
        brief = began is not None and time.monotonic() - began < _BRIEF
        self._brief = self._brief + 1 if brief else 0
        if self._brief > 2:
            self._lose(
                f"keeps ending the connection; another client may have the id {self._name} (see "
                f"--mqtt-client-id), or {self._largest:,} bytes may be too many (--mqtt-max-bytes)"
            )
        elif began is None and self._broker.tls and self._told is None:
            self._lose("ended the connection; if it wants a certificate, see --mqtt-cert")
        elif self._told is None:
            self._lose("is lost")

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        if message.qos == 0 and self._jobs.qsize() >= _WAITING:
            cause = "it was dropped, as too many messages are waiting; publish at QoS 1"
            self._refuse(message.topic, RefusalError(cause, None, HTTPStatus.SERVICE_UNAVAILABLE))
        else:
            self._later(self._take, message, self._connection)

    def _lose(self, cause: str) -> None:
        self._service.broker_connected = False
        if cause != self._told:
            _log.warning("the broker %r %s; trying again", self._broker, printable(cause))
        self._told = cause

    def _later(self, job: Callable[..., None], *arguments: Any) -> None:
        self._jobs.put((time.monotonic(), partial(job, *arguments)))

    def _work(self) -> None:
        ticked = looked = time.monotonic()
        while not self._stopping.is_set():
            try:
                came, job = self._jobs.get(timeout=_TICK)
            except queue.Empty:
                came, job = looked, None
            if time.monotonic() - min(came, looked) > _HELD_UP:
                self._current = self._probe = None
            looked = time.monotonic()
            if job:
                job()
            if self._subscribed != self._connection:
                continue
            if self._every is not None and self._current != self._connection:
                self._send_probe()
                continue
            if not self._service.broker_connected:
                self._go_online()
            if self._every is not None and self._service.has_begun and looked - ticked >= _TICK:
                ticked = looked
                self._attempt(self._prefix + TAGS, self._tick)

    def _note_session(self, present: bool) -> None:
        if self._had_session and not present:
            cause = "no longer has the service's session, so what it had queued is lost"
            _log.warning("the broker %r %s; turn on its persistence", self._broker, cause)
            self._service.session_lost = time.time()
            self._report(self._prefix + "status", RefusalError(f"the broker {cause}"))
        self._had_session = True
        self._service.keep_broker_client(self._broker.prefix, self._name)

    def _note_subscribed(self, connection: int) -> None:
        self._subscribed, self._probe = connection, None

    def _send_probe(self) -> None:
        """Once all is acknowledged, a round trip that brings no message shows an empty queue.

        It leaves a topic that we never had, which needs no rights at the broker.
        """
        if self._probe is None and self._jobs.empty():
            self._probe = self._client.unsubscribe(self._prefix + "status")[1]

    def _note_round_trip(self, mid: int, connection: int) -> None:
        if mid == self._probe:
            self._current, self._probe = connection, None

    def _go_online(self) -> None:
        self._service.broker_connected = True
        if self._subscribed != self._connection:  # it ended just now
            self._service.broker_connected = False
            return
        self._told = None
        self._publish("status", "online", retain=True)
        _log.info("subscribed under %s at the broker %r", self._prefix, self._broker)

    def _take(self, message: MQTTMessage, connection: int) -> None:
        """On a later connection, the message's number may be another's."""
        self._probe = None
        if message.payload:  # an empty one clears a retained message
            self._attempt(message.topic, partial(self._pass_on, message, connection))
        if connection == self._connection and not self._gave_up:
            self._client.ack(message.mid, message.qos)

    def _attempt(self, topic: str, request: Callable[[], None]) -> None:
        """Until it is taken or refused for good, or the service stops."""
        while not self._stopping.is_set():
            try:
                request()
            except RefusalError as refusal:
                if refusal.status in _PASSING:
                    self._current = None
                    self._stopping.wait(_PAUSE)
                    continue
                self._refuse(topic, refusal)
            except Exception as error:  # noqa: BLE001  # it would end the thread
                cause = f"unexpected {type(error).__name__}: {error}"
                self._refuse(topic, RefusalError(cause, None, HTTPStatus(500)))
            return
        self._gave_up = True

    def _pass_on(self, message: MQTTMessage, connection: int) -> None:
        """Rows are known by their times. A label that comes again must not undo its correction."""
        service, kind = self._service, message.topic.removeprefix(self._prefix)
        body, (head, _, rest) = bytes(message.payload), kind.partition("/")
        mark = hashlib.sha256(f"{kind}\0".encode() + body).hexdigest()[:20]
        dialects = Dialects(service.reading, service.time_key, service.counts_from_1970)
        if kind == ROWS:
            self._answer(message.topic, service.take(kind, dialects.objects(body, rows=True)))
        elif kind in (LABELS, RETRACTIONS):
            repeat = bool(message.dup or message.retain)
            service.take(kind, dialects.objects(body, rows=False), mark, repeat)
        elif self._every is not None and head == TAGS:
            for i, one in enumerate(dialects.readings(body, rest)):
                own = f"{mark}{i or ''}" if find(one.tag, service.reading.targets) else ""
                self._attempt(message.topic, partial(self._read, one, own, message, connection))

    def _read(self, one: TagReading, mark: str, message: MQTTMessage, connection: int) -> None:
        about = {"every": self._every, "tag": one.tag, "device": one.device}
        flags = {"again": bool(message.dup), "retained": bool(message.retain)}
        flags["queued"] = connection != self._current
        if len(written(one.sent)) > limits.READING:
            raise limits.too_large("bytes in a tag's reading", limits.READING)
        whole = written(about | flags | {"sent": one.sent}).encode()
        repeat = bool(message.dup or message.retain)
        self._answer(message.topic, self._service.take(TAGS, whole, mark, repeat))

    def _tick(self) -> None:
        """After a delay, the readings that wait come first."""
        if self._current != self._connection:
            return
        try:
            reply = self._service.take(TAGS, json.dumps({"every": self._every}).encode())
        except RefusalError as refusal:
            if refusal.status not in _PASSING:
                self._stopping.wait(_PAUSE)  # the next will be refused too
            raise
        self._answer(self._prefix + TAGS, reply)

    def _answer(self, topic: str, reply: Reply) -> None:
        if reply and reply[-1].keys() == {"detail", "row"}:
            self._refuse(topic, RefusalError(reply.pop()["detail"]))
        self.publish_answers(reply, topic)

    def publish_answers(self, reply: Reply, topic: str = "") -> None:
        """A broker ends the connection on a message that is too large, each time it is sent."""
        room = self._broker.most_bytes - len(self._prefix.encode()) - _HEADER
        parts, size = list[list[str]](), room
        for text in (json.dumps(each, allow_nan=False) for each in reply):
            if (length := len(text) + 2) > room:
                cause = "it was taken, but an answer is too large to send; see --mqtt-max-bytes"
                self._report(topic, RefusalError(cause))
                continue
            if (size := size + length) > room:
                parts.append([])
                size = length
            parts[-1].append(text)
        for part in parts:
            self._publish("answers", f"[{', '.join(part)}]")
        for own, text in self._values.of(reply, self._service.reading.by):
            if len(own) + len(text.encode()) <= room:  # at QoS 0, they never crowd out an answer
                self._client.publish(self._prefix + own, text, retain=True)

    def _refuse(self, topic: str, refusal: RefusalError) -> None:
        self._service.refusals[refusal.status.value] += 1
        self._refused += 1
        if self._refused <= 10 or self._refused % 1000 == 0:
            _log.warning("refused a message on %s", printable(f"{topic}: {refusal}"))
        self._report(topic, refusal)

    def _report(self, topic: str, refusal: RefusalError) -> None:
        said = {"topic": topic[:_SAID], "detail": str(refusal)[: 2 * _SAID], "row": refusal.row}
        self._publish("errors", json.dumps(said))

    def _publish(self, topic: str, text: str, retain: bool = False) -> None:
        self._largest = max(self._largest, len(text))
        self._client.publish(self._prefix + topic, text, qos=1, retain=retain)
