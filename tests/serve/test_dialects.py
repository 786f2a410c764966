"""The JSON of gateways, with no broker."""

import json

import pytest

from leastaction.serve.limits import RefusalError
from leastaction.serve.mqtt.dialects import Dialects, written
from leastaction.tables.reading import Reading

S, ISO = 1714550400, "2024-05-01T08:00:00Z"
TELEGRAF = {"name": "plc", "tags": {"host": "h", "unit": "p"}, "timestamp": S}


def dialects(form="ymd", inputs=("a", "b"), since_1970=True, **more):
    reading = Reading(["y"], ["time"], list(inputs), time_format=form, **more)
    return Dialects(reading, "time", since_1970)


def readings(sent, topic="a", **options):
    found = dialects(**options).readings(json.dumps(sent).encode(), topic)
    return [(x.device, x.tag, *json.loads(written(x.sent)).values()) for x in found]


def rows(sent, **options):
    return json.loads(dialects(**options).objects(json.dumps(sent).encode(), rows=True))


@pytest.mark.parametrize("key", ["time", "ts", "SourceTimestamp", "time_stamp", "@timestamp"])
@pytest.mark.parametrize("time", [ISO, S, str(S), S * 1e3, S * 10**6, S * 10**9])
def test_a_time_has_many_spellings_and_units(key, time):
    assert readings({key: time, "value": 1}) == [("", "a", ISO, 1)]
    assert rows([{key: time, "a": 1}]) == [{"time": ISO, "a": 1}]


@pytest.mark.parametrize(
    ("sent", "value"),
    [
        ({"value": {"dataType": "Double", "value": 1}, "statusCode": {"value": 0}, "ts": S}, 1),
        ({"payload": 1, "statusCode": {"value": 2**31}, "sourceTimestamp": ISO}, None),
        ({"payload": {"value": 1, "ts": S}, "_msgid": "x"}, 1),
        ({"values": [{"id": "Channel.Device.A", "v": 1, "q": False, "t": S}]}, None),
        (TELEGRAF | {"fields": {"value": 1}}, 1),
        (TELEGRAF | {"fields": {"a": 1, "Quality": "OK (0x0)"}}, 1),
        (TELEGRAF | {"fields": {"a": 1, "Quality": "StatusBadTimeout (0x800A0000)"}}, None),
    ],
)
def test_a_value_is_found_and_a_bad_one_is_missing(sent, value):
    assert readings(sent) == [("", "a", ISO, value)]


def test_telegrafs_tags_name_a_device():
    sent = TELEGRAF | {"fields": {"a": 1}}
    assert readings(sent, "", by=["unit"]) == [("p", "a", ISO, 1)]
    assert rows(sent, by=["unit"]) == [{"unit": "p", "time": ISO, "a": 1}]


def test_what_is_unclear_is_refused():
    with pytest.raises(RefusalError, match="'measured' may be its time"):
        readings({"value": 1, "measured": ISO})
    assert readings({"value": 1, "serviced": ISO, "time": "now"}) == [("", "a", 1)]
    with pytest.raises(RefusalError, match="a value alone"):
        readings([1, 2])
    with pytest.raises(RefusalError, match="no whole row"):
        rows({"values": [{"id": "a", "v": 1, "q": True, "t": S}]})


def test_a_models_own_times_and_columns_are_left_alone():
    row = {"time": S, "a": 1}
    assert rows(row, form="ms") == [row | {"time": S * 1000}]
    assert rows(row, form="ms", since_1970=False) == rows(row, form="number") == row
    assert rows({"ts": S, "a": 1}, inputs=["a", "ts"]) == {"ts": S, "a": 1}
    nested = {"time": ISO, "fields": {"a": 1}}
    assert rows(nested, inputs=["fields.a"]) == nested
