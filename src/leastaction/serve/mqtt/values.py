"""The latest answer as plain values, each on its own topic, for displays that read no JSON."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from leastaction.serve.mqtt.dialects import time_order
from leastaction.serve.sensor.replies import Reply


class PlainValues:
    """The answer to a late row, or to one that is sent again, does not displace a later one."""

    def __init__(self) -> None:
        self._times: dict[str, float] = {}  # of the latest answer, by its topic

    def of(self, reply: Reply, by: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Topics and texts. An empty text clears the value that the broker retains."""
        latest = {}
        for answer in reply:
            cells = list(answer.items())
            devices = [_level(str(cells.pop()[1])) for _ in by]  # an answer names its device last
            topic, time = "/".join(["values", *devices]), time_order(answer["time"])
            if time >= self._times.get(topic, time):
                self._times[topic], latest[topic] = time, cells
        for topic, cells in latest.items():
            for name, value in cells:
                yield f"{topic}/{_level(name)}", "" if value is None else str(value)


def _level(name: str) -> str:
    """A name as one level of a topic. A broker drops a client that sends it a wildcard."""
    return "".join(x if x.isprintable() and x not in "+#/%" else quote(x, safe="") for x in name)
