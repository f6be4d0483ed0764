"""The order and pace in which the writer sends. Nothing here depends on what a server makes of a request."""

import asyncio
import time

import pytest

from muster.kube import writer as writing
from muster.kube.client import NO_REPLY, Reply
from muster.kube.lease import Term
from muster.kube.writer import Call, Urgency, Write, Writer


class FakeClient:
    """Records what is sent. A path's scripted replies are used up first, and 200 follows."""

    server = "the test"

    def __init__(self, qps=0, burst=0):
        self.writer = Writer(self, qps, burst)
        self.term = Term(0.0)
        self.sent, self.times, self.replies, self.script = [], [], [], {}
        self.in_flight = self.most_in_flight = 0
        self.open = asyncio.Event()
        self.open.set()

    async def send_once(self, method, path, *_):
        self.sent.append(path)
        self.times.append(time.monotonic())
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await asyncio.sleep(0)
        await self.open.wait()
        self.in_flight -= 1
        return (self.script.get(path) or [Reply(200)]).pop(0)

    def submit(self, path, urgency=Urgency.SCHEDULING, namespace="", **options):
        def done(_, reply):
            self.replies.append((path, reply.status))

        self.writer.submit(Write(urgency, namespace, self.term, lambda: Call("POST", path), done, **options))

    async def until_sent(self, count):
        async with asyncio.timeout(10):
            while len(self.sent) < count:
                await asyncio.sleep(0.001)

    async def drain(self):
        await self.writer.drain(Urgency.EVENTS, 10)


@pytest.fixture
async def client():
    return FakeClient()


async def test_binds_go_before_status_and_status_before_events(client):
    client.writer._max_wait = 60
    in_order = [each for each in Urgency if each is not Urgency.REASONS]
    for urgency in reversed(in_order):
        for _ in range(33):
            client.submit(urgency.name, urgency)
    await client.drain()
    assert client.sent == [urgency.name for urgency in in_order for _ in range(33)]
    assert client.most_in_flight <= sum(writing._CONCURRENCY.values())


async def test_reports_get_one_turn_in_a_hundred_while_binds_flow(client):
    client.writer._max_wait = 60
    for _ in range(1000):
        client.submit("bind")
    for _ in range(50):
        client.submit("status", Urgency.STATUS)
    await client.drain()
    assert client.sent[:1000].count("status") == 9


async def test_reports_are_still_sent_while_binds_are_stuck(client):
    client.writer._max_wait = 0.05
    client.open.clear()
    for _ in range(100):
        client.submit("bind")
    client.submit("status", Urgency.STATUS)
    client.submit("event", Urgency.EVENTS)
    await client.until_sent(34)
    assert sorted(client.sent) == ["bind"] * 32 + ["event", "status"]
    client.open.set()
    await client.drain()


async def test_a_namespace_does_not_wait_behind_anothers_flood(client):
    for _ in range(1000):
        client.submit("flood", namespace="flood")
    client.submit("modest", namespace="modest")
    await client.drain()
    assert client.sent.index("modest") == 1


async def test_a_namespace_whose_requests_hang_does_not_hold_up_another(client):
    client.open.clear()
    for _ in range(100):
        client.submit("hangs", namespace="slow")
    await client.until_sent(32)
    client.submit("modest", namespace="modest")
    await client.until_sent(33)
    assert client.sent[32:] == ["modest"]
    client.open.set()
    await client.drain()


async def test_writes_to_one_object_go_one_at_a_time_and_only_the_latest_waits(client):
    client.open.clear()
    client.submit("first", key="object")
    await client.until_sent(1)
    for path in "second", "third":
        client.submit(path, key="object")
    client.open.set()
    await client.drain()
    assert (client.sent, client.most_in_flight) == (["first", "third"], 1)


async def test_a_retry_does_not_bring_back_a_write_that_was_replaced(client):
    client.script["old"] = [Reply(500)]
    client.submit("old", key="object")
    await client.until_sent(1)
    client.submit("new", key="object")
    await client.drain()
    assert client.sent == ["old", "new"]


async def test_a_withdrawn_write_is_not_sent_and_its_key_can_be_used_again(client):
    client.submit("stale", Urgency.STATUS, key="object")
    client.writer.withdraw("object")
    await client.drain()
    client.submit("fresh", Urgency.STATUS, key="object")
    await client.drain()
    assert client.sent == ["fresh"]


async def test_only_a_definite_reply_is_passed_on(client):
    client.script["bind"] = [Reply(NO_REPLY), Reply(503), Reply(409)]
    client.submit("bind")
    await client.drain()
    assert (len(client.sent), client.replies) == (3, [("bind", 409)])


async def test_a_write_that_is_no_longer_wanted_is_not_tried_again(client):
    client.script["evict"] = [Reply(500)] * 9
    client.submit("evict", is_wanted=lambda write: write.failures < 2)
    await client.drain()
    assert (len(client.sent), client.replies) == (2, [("evict", writing.WITHDRAWN.status)])


async def test_retry_after_holds_back_only_the_write_that_got_it(client):
    client.script["first"] = [Reply(429, retry_after=0.3)]
    client.submit("first")
    await client.until_sent(1)
    client.submit("second")
    await client.drain()
    assert client.sent == ["first", "second", "first"]
    assert client.times[2] - client.times[0] >= 0.3


async def test_nothing_is_sent_or_answered_once_the_term_has_run_out(client):
    client.open.clear()
    for _ in range(100):
        client.submit("bind")
    await client.until_sent(32)
    client.term.ends = time.monotonic()
    client.open.set()
    await client.drain()
    assert (len(client.sent), client.replies) == (32, [])


async def test_the_rate_is_limited_after_the_burst():
    client = FakeClient(qps=100, burst=10)
    started = time.monotonic()
    for _ in range(40):
        client.submit("bind")
    await client.drain()
    assert all(sent - started >= (index - 10) / 100 for index, sent in enumerate(client.times))


async def test_a_full_backlog_drops_only_the_events_of_the_namespace_that_filled_it(client, monkeypatch):
    monkeypatch.setattr(writing, "BACKLOG", 20)
    for _ in range(50):
        client.submit("flood", Urgency.EVENTS, "flood")
    client.submit("modest", Urgency.EVENTS, "modest")
    await client.drain()
    assert (client.sent.count("flood"), client.sent.count("modest"), client.writer.dropped_events) == (20, 1, 30)


@pytest.mark.parametrize(("last_work_ago", "most_in_flight"), [(10, 1), (1.5 * 0.2, 4)])
async def test_reports_go_one_at_a_time_only_where_work_comes_now_and_then(
    client, monkeypatch, last_work_ago, most_in_flight
):
    for name, seconds in {"_DEFER_REPORTS_S": 0.2, "_SERIAL_REPORTS_S": 60, "_SERIAL_GAP_S": 60}.items():
        monkeypatch.setattr(writing, name, seconds)
    client.writer._deferred_until = time.monotonic() - last_work_ago
    client.writer.defer_reports()
    for _ in range(20):
        client.submit("status", Urgency.STATUS)
    await client.drain()
    assert (len(client.sent), client.most_in_flight) == (20, most_in_flight)


async def test_reasons_get_one_turn_in_ten_while_binds_flow_and_go_before_other_status(client):
    client.writer._max_wait = 60
    for _ in range(1000):
        client.submit("bind")
        client.submit("status", Urgency.STATUS)
    for _ in range(20):
        client.submit("reason", Urgency.REASONS)
    await client.drain()
    assert client.sent[:250].count("reason") == 20


async def test_a_reason_does_not_keep_the_place_of_the_status_that_it_replaces(client):
    for key in range(50):
        client.submit(f"status {key}", Urgency.STATUS, key=key)
    client.submit("reason", Urgency.REASONS, key=49)
    await client.drain()
    assert client.sent == ["reason", *(f"status {key}" for key in range(49))]


@pytest.mark.parametrize(("binds", "at_once"), [(2000, 32), (2001, 96)])
async def test_only_a_long_burst_has_more_requests_in_flight(client, binds, at_once):
    for count in binds, 100:
        client.most_in_flight = 0
        for _ in range(count):
            client.submit("bind")
        await client.drain()
        assert client.most_in_flight == (at_once if count == binds else 32)
