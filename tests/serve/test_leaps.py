"""One time from far ahead must not block the rows that follow."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from leastaction.serve.limits import RefusalError

PAST = datetime(2015, 3, 1, tzinfo=UTC)


def row(time, **more):
    return {"time": time.isoformat() if isinstance(time, datetime) else time, "a": 1.5} | more


def minutes(start):
    return [row(start + timedelta(minutes=i), y=i + 0.5) for i in range(5)]


def taken(client, *rows):
    reply = client.post("/rows", json=rows)
    assert reply.status_code == 200 or "time_is_right" in reply.text, reply.text
    return reply.status_code == 200


def test_a_number_that_leaps_is_refused_until_it_is_vouched_for(serving):
    with serving(target="y") as client:
        first = [row(t, y=t + 0.5) for t in range(5)]
        assert not taken(client, *first, row(1e9))
        assert taken(client, first[0] | {"time_is_right": True}, *first[1:])
        assert client.service.reading.inputs == ["a"]
        assert not taken(client, row(1e9))
        assert not taken(client, row(1e9, time_is_right=False))
        assert taken(client, row(5), row(30 * 86400))
        assert taken(client, row(1e9, time_is_right=True))
        assert taken(client, row(1e9 + 1))


def test_a_new_device_cannot_leap_with_the_clock_that_it_shares(serving):
    with serving(target="y", by="unit", share=True) as client:
        assert taken(client, *(row(t, y=t + 0.5, unit="p") for t in range(5)))
        assert not taken(client, row(1e9, unit="q"))
        assert taken(client, row(5, unit="q"))


def test_dates_may_have_outages_and_zones_but_no_more(serving):
    now = datetime.now(UTC)
    with serving(target="y") as client:
        assert taken(client, *minutes(PAST))
        assert not taken(client, row(PAST.replace(year=2018)))
        assert taken(client, *minutes(PAST + timedelta(weeks=6)))
        assert taken(client, *minutes(now))
        assert not taken(client, row(now + timedelta(hours=20)))
        assert not taken(client, row(now + timedelta(hours=14)))
        assert taken(client, row(now + timedelta(days=3), time_is_right=True))
        assert taken(client, row(now + timedelta(days=3, minutes=1)))
        assert not taken(client, row(now + timedelta(days=6)))


def send(service, sent, tag="a"):
    message = {"every": service.every, "tag": tag, "sent": sent}
    return service.take("tags", json.dumps(message).encode())


def test_a_tags_number_that_leaps_is_refused_until_it_is_vouched_for(service):
    own = service(target="y", inputs="a", every="1")
    with own.running():
        for t in range(5):
            send(own, {"time": t, "value": 1.5})
        with pytest.raises(RefusalError, match="leaps ahead"):
            send(own, {"time": 10**9, "value": 1.5})
        send(own, {"time": 10**9, "value": 1.5, "time_is_right": True})
        assert [x["time"] for x in send(own, {"time": 10**9 + 1, "value": 1.5})] == [10**9]


def test_a_reading_with_no_time_does_not_silence_a_stream_of_the_past(service):
    def at(minute):
        return {"time": (PAST + timedelta(minutes=minute)).isoformat(), "value": 1.5}

    own = service(target="y", inputs="a", every="1min")
    with own.running():
        send(own, at(0))
        with pytest.raises(RefusalError, match="no time, and would move the stream from 2015"):
            send(own, 2.5)
        assert [x["time"] for x in send(own, at(1))] == ["2015-03-01T00:00:00Z"]
        send(own, {"value": 2.5, "time_is_right": True})
        assert "makes no row" in send(own, at(2))[-1]["detail"]
        with pytest.raises(RefusalError, match="makes no row"):
            send(own, at(3), "y")
