"""One odd row must not spoil those that follow."""

import json
from datetime import UTC, datetime, timedelta

import pytest

import leastaction as la
from leastaction.models.handle import Handle


def post(client, time, a=1.5, **more):
    return client.post("/rows", json={"time": time.isoformat(), "a": a} | more)


@pytest.mark.parametrize("zone", [UTC, None])
@pytest.mark.parametrize("lead", [0, 8])
def test_a_row_from_hours_ahead_of_a_live_stream_is_refused(serving, zone, lead):
    now = datetime.now(UTC).replace(tzinfo=zone) + timedelta(hours=lead)
    with serving(target="y") as client:
        for minute in range(-50, 0, 10):
            assert post(client, now + timedelta(minutes=minute), y=minute + 0.5).is_success
        assert "time_is_right" in post(client, now + timedelta(hours=8)).text
        assert post(client, now).is_success


def test_good_rows_follow_one_from_hours_ahead_in_a_history(serving):
    start = datetime(2024, 5, 1)
    with serving(target="y") as client:
        for minute in [*range(6), 480, *range(6, 12)]:
            reply = post(client, start + timedelta(minutes=minute), minute + 0.5, y=minute + 0.5)
        assert reply.json()[0]["prediction"] is not None


def test_the_repeated_hour_is_refused_until_the_model_has_its_zone(serving):
    start = datetime(2024, 10, 27, 2)
    with serving(target="y") as client:
        for minute in range(0, 60, 10):
            assert post(client, start + timedelta(minutes=minute), y=minute + 0.5).is_success
        assert "--timezone" in post(client, start + timedelta(minutes=1), 2.5).text
    with serving(timezone="Europe/Rome") as client:
        assert post(client, start + timedelta(minutes=1), 2.5).is_success
        assert post(client, datetime(2024, 10, 27, 1, 11, tzinfo=UTC), 3.5).is_success
    model = Handle(la.load("m.npz"))
    assert (model.rows, model.now) == (8, 71 * 60)


@pytest.mark.parametrize("first", ["x12.5", "ERR"])
@pytest.mark.parametrize("fleet", [{}, {"by": "pump"}])
def test_a_garbled_first_number_makes_no_category_for_good(serving, first, fleet):
    def send(time, a, mode="auto"):
        more = {"pump": "p"} if fleet else {}
        return client.post("/rows", json={"time": time, "a": a, "mode": mode, "y": 1.5} | more)

    with serving(target="y", **fleet) as client:
        send(0, first)
        assert all(send(time, time + 0.5).is_success for time in range(1, 4))
        assert not send(4, 1.5, mode=12).is_success
    with serving() as client:
        assert send(4, 1.5, mode="manual").is_success


def test_tags_go_on_across_the_change_once_the_model_has_its_zone(service):
    def send(own, time):
        message = {"every": own.every, "tag": "a", "sent": {"time": time, "value": 1.5}}
        return own.take("tags", json.dumps(message).encode())

    own = service(target="y", inputs="a", every="10min")
    with own.running():
        for minute in "30", "40", "50":
            send(own, f"2024-10-27T02:{minute}:00")
    own = service(timezone="Europe/Rome")
    with own.running():
        for minute in "00", "10", "20":
            send(own, f"2024-10-27T01:{minute}:00Z")
    model = Handle(la.load("m.npz"))
    assert (model.rows, model.now) == (5, 40 * 60)
