"""A sensor's place in the process: its service, the thread that works for it, and its broker."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from leastaction.serve.mqtt.bridge import Bridge
from leastaction.serve.mqtt.broker import Broker
from leastaction.serve.sensor.replies import Reply
from leastaction.serve.service import Service
from leastaction.serve.settings import SensorSettings
from leastaction.tables.place import printable

_log = logging.getLogger("leastaction")


class Station:
    """`failure` says why it is not being served."""

    def __init__(
        self, name: str, service: Service, broker: Broker | None, settings: SensorSettings
    ) -> None:
        self.name, self.service, self.broker, self.settings = name, service, broker, settings
        self.worker = ThreadPoolExecutor(1)
        self.failure: Exception | None = None
        self.bridge: Bridge | None = None
        self.stack = ExitStack()

    def tell(self, key: str, trouble: str | None, logged: bool = False) -> None:
        """Put a trouble in the health, and in the log unless it is `logged`. None ends it."""
        troubles = self.service.troubles
        if trouble is None:
            troubles.pop(key, None)
        elif troubles.get(key) != (trouble := printable(trouble)):
            troubles[key] = trouble
            if not logged:
                self.log(trouble)

    def log(self, trouble: str) -> None:
        _log.warning("%s: %s", self.name or self.service.path, trouble)

    def answered(self, reply: Reply) -> None:
        """Pass on answers that another connection has had."""
        if self.bridge:
            self.bridge.publish_answers(reply)
