"""One session with a server: the readings that it publishes, its history, and writes to it."""

import math
import time
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from asyncua import Client, ua

from leastaction.errors import InputError
from leastaction.serve.opcua.endpoint import PATIENCE
from leastaction.tables import leaps

MICRO = 10**6

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PUBLISHING = 250.0  # ms between the server's messages, which come even if nothing has changed
_QUEUE = 1000  # readings of a node that the server keeps between two messages
_AT_ONCE = 100  # nodes in one request, which is within the limit of small servers
_NO_BOUND = ua.StatusCodes.BadBoundNotFound, ua.StatusCodes.BadBoundNotSupported


class Sample(NamedTuple):
    """A node's reading. Its value is None unless its quality is good."""

    time: int  # microseconds since 1970, or 0 if there is no value and the source gave no time
    value: Any

    @classmethod
    def of(cls, given: ua.DataValue) -> "Sample":
        """A source that has no time, or one from the far future, gets the server's."""
        now = round(time.time() * MICRO)
        stamps = filter(None, (given.SourceTimestamp, given.ServerTimestamp))
        times = ((each - _EPOCH) // timedelta(microseconds=1) for each in stamps)
        t = next((each for each in times if 0 < each < now + leaps.ZONES * MICRO), now)
        good = given.StatusCode is None or given.StatusCode.is_good()
        value = _plain(given.Value) if good and given.Value else None
        return cls(t if given.SourceTimestamp or value is not None else 0, value)


def _plain(variant: ua.Variant) -> Any:
    value = variant.Value
    if isinstance(value, float):
        if variant.VariantType == ua.VariantType.Float:  # with the digits that an export has
            value = float(str(np.float32(value)))
        return value if math.isfinite(value) else None
    if isinstance(value, ua.LocalizedText):
        return value.Text
    return value if value is None or isinstance(value, int) else str(value)[:200]


def moment(t: int) -> datetime:
    return _EPOCH + timedelta(microseconds=t)


def node_id(text: str) -> ua.NodeId:
    try:
        return ua.NodeId.from_string(text)
    except ua.UaError:
        raise InputError(f'{text!r} is not a node, such as "ns=2;s=FI101"') from None


class Session:
    """`deliver` gets each reading as it comes, of nodes that are sampled every so many seconds.

    Nodes go by their text in the settings.
    """

    def __init__(
        self, client: Client, sampling: float, deliver: Callable[[str, Sample], None]
    ) -> None:
        self._client, self._sampling, self._deliver = client, sampling, deliver
        self._handles: list[str] = []
        self._types: dict[str, ua.VariantType] = {}
        self._sequence, self._fault = 1, ""
        self.heard = time.monotonic()  # when the server last had nothing more to publish
        self.refused: dict[str, str] = {}  # the nodes that it will not publish, with the cause

    async def open(self) -> None:
        self._namespaces = await self._client.get_namespace_array()
        start = self._client.get_node(ua.ObjectIds.Server_ServerStatus_StartTime)
        began = (await start.read_data_value(raise_on_bad_status=False)).Value
        known = began is not None and isinstance(began.Value, datetime)
        self.started = round(began.Value.timestamp() * MICRO) if began and known else 0
        wanted = ua.CreateSubscriptionParameters(_PUBLISHING, 240, 1, 0, True)
        made = await self._client.uaclient.create_subscription(wanted, self._published)
        self._subscription, self.heard = made.SubscriptionId, time.monotonic()
        self._silence = (
            PATIENCE + made.RevisedPublishingInterval * made.RevisedMaxKeepAliveCount / 1e3
        )

    async def subscribe(self, nodes: Mapping[str, bool]) -> None:
        """For the nodes that are marked True, a new time alone is a reading too."""
        names = list(nodes)
        for part in (names[i : i + _AT_ONCE] for i in range(0, len(names), _AT_ONCE)):
            items = [self._item(name, nodes[name]) for name in part]
            wanted = ua.CreateMonitoredItemsParameters(
                self._subscription, ua.TimestampsToReturn.Both, items
            )
            results = await self._client.uaclient.create_monitored_items(wanted)
            for name, result in zip(part, results, strict=True):
                if result.StatusCode.is_good():
                    self.refused.pop(name, None)
                else:
                    self.refused[name] = result.StatusCode.name

    async def check(self) -> None:
        """Raises if readings may have been missed, which a new session then asks history for."""
        await self._client.check_connection()
        if self._fault or time.monotonic() - self.heard > self._silence:
            raise ConnectionError(self._fault or "it has stopped publishing")

    async def read(self, node: str) -> Sample:
        wanted = ua.ReadParameters(0, ua.TimestampsToReturn.Both, [self._value_of(node)])
        return Sample.of((await self._client.uaclient.read(wanted))[0])

    async def history(self, node: str, start: int, end: int) -> AsyncIterator[Sample]:
        """With the reading that stood at the start, if the server gives that.

        Raises a `UaStatusCodeError` if it has none. No count is asked for, since asyncua's server
        then cuts the list short and gives no continuation point.
        """
        details = ua.ReadRawModifiedDetails(False, moment(start), moment(end), 0, True)
        item = ua.HistoryReadValueId(self._id(node))
        wanted = ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, False, [item])
        last = None
        while True:
            (result,) = await self._client.uaclient.history_read(wanted)
            result.StatusCode.check()
            page = getattr(result.HistoryData, "DataValues", None) or []
            for each in page:
                if each.StatusCode is None or each.StatusCode.value not in _NO_BOUND:
                    yield Sample.of(each)
            if not result.ContinuationPoint:
                return
            if last == (last := (result.ContinuationPoint, page)):  # it would never end
                raise ua.UaStatusCodeError(ua.StatusCodes.BadContinuationPointInvalid)
            item.ContinuationPoint = result.ContinuationPoint

    async def write(self, node: str, value: Any, code: int | None, t: datetime | None) -> None:
        """In the node's own type. Raises a `UaStatusCodeError` if it is refused."""
        own = self._client.get_node(self._id(node))
        if node not in self._types:
            self._types[node] = await own.read_data_type_as_variant_type()
        status = None if code is None else ua.StatusCode(ua.UInt32(code))
        given = ua.DataValue(_variant(value, self._types[node]), status, t)
        await own.write_attribute(ua.AttributeIds.Value, given)

    def _id(self, node: str) -> ua.NodeId:
        """A namespace that is named by its URI may have another index after each restart."""
        given = node_id(node)
        if not (uri := getattr(given, "NamespaceUri", None)):
            return given
        if uri not in self._namespaces:
            return ua.NodeId()  # which no server has
        return ua.NodeId(given.Identifier, ua.Int16(self._namespaces.index(uri)))

    def _value_of(self, node: str) -> ua.ReadValueId:
        return ua.ReadValueId(self._id(node), ua.AttributeIds.Value)

    def _item(self, node: str, by_time: bool) -> ua.MonitoredItemCreateRequest:
        if node not in self._handles:
            self._handles.append(node)
        how = ua.MonitoringParameters(self._handles.index(node), 1e3 * self._sampling)
        how.QueueSize, how.DiscardOldest = _QUEUE, True
        if by_time:
            how.Filter = ua.DataChangeFilter(ua.DataChangeTrigger.StatusValueTimestamp)
        return ua.MonitoredItemCreateRequest(self._value_of(node), ua.MonitoringMode.Reporting, how)

    def _published(self, result: ua.PublishResult) -> None:
        """A message with no data has the number of the next."""
        message = result.NotificationMessage
        if message.SequenceNumber > self._sequence:
            self._fault = "one of its messages was lost"
        for data in message.NotificationData or ():
            self._sequence = message.SequenceNumber + 1
            if isinstance(data, ua.StatusChangeNotification):
                self._fault = f"it ended the subscription ({data.Status.name})"
            for item in getattr(data, "MonitoredItems", None) or ():
                self._deliver(self._handles[item.ClientHandle], Sample.of(item.Value))
        if not (result.MoreNotifications or self._fault):
            self.heard = time.monotonic()


def _variant(value: Any, kind: ua.VariantType) -> ua.Variant:
    if value is None or kind == ua.VariantType.Variant:
        return ua.Variant(value)
    try:
        if kind in (ua.VariantType.Float, ua.VariantType.Double):
            return ua.Variant(float(value), kind)
        if kind == ua.VariantType.String:
            return ua.Variant(str(value), kind)
        whole = np.iinfo({"SByte": "int8", "Byte": "uint8"}.get(kind.name, kind.name.lower()))
        if whole.min <= (rounded := round(float(value))) <= whole.max:
            return ua.Variant(rounded, kind)
    except (TypeError, ValueError):
        raise ua.UaStatusCodeError(ua.StatusCodes.BadTypeMismatch) from None
    raise ua.UaStatusCodeError(ua.StatusCodes.BadOutOfRange)
