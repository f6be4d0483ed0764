"""The order and pace in which the writer sends. Nothing here depends on what a server makes of a request."""

import asyncio
import time

import pytest

from muster.kube import writer as writing
from muster.kube.api import NO_ANSWER, Reply
from muster.kube.lease import Term
from muster.kube.writer import Call, Urgency, Write, Writer


class Line:
    """Records what is sent. A path's scripted replies are used up first, and 200 follows."""

    server = "the test"

    def __init__(self, qps=0, burst=0):
        self.writer = Writer(self, qps, burst)
        self.term = Term(0.0)
        self.sent, self.times, self.answers, self.script = [], [], [], {}
        self.flying = self.widest = 0
        self.open = asyncio.Event()
        self.open.set()

    async def send(self, method, path, *_):
        self.sent.append(path)
        self.times.append(time.monotonic())
        self.flying += 1
        self.widest = max(self.widest, self.flying)
        await asyncio.sleep(0)
        await self.open.wait()
        self.flying -= 1
        return (self.script.get(path) or [Reply(200)]).pop(0)

    def submit(self, path, urgency=Urgency.SCHEDULING, namespace="", **options):
        def done(_, reply):
            self.answers.append((path, reply.status))

        self.writer.submit(Write(urgency, namespace, self.term, lambda: Call("POST", path), done, **options))

    async def until_sent(self, count):
        async with asyncio.timeout(10):
            while len(self.sent) < count:
                await asyncio.sleep(0.001)

    async def drain(self):
        await self.writer.drain(Urgency.EVENTS, 10)


@pytest.fixture
async def line():
    return Line()


async def test_binds_go_before_status_and_status_before_events(line):
    line.writer._trickle = 60
    for urgency in reversed(Urgency):
        for _ in range(33):
            line.submit(urgency.name, urgency)
    await line.drain()
    assert line.sent == [urgency.name for urgency in Urgency for _ in range(33)]
    assert line.widest <= sum(writing._WIDTH.values())


async def test_reports_get_one_turn_in_a_hundred_while_binds_flow(line):
    line.writer._trickle = 60
    for _ in range(1000):
        line.submit("bind")
    for _ in range(50):
        line.submit("status", Urgency.STATUS)
    await line.drain()
    assert line.sent[:1000].count("status") == 9


async def test_reports_trickle_out_while_binds_are_stuck(line):
    line.writer._trickle = 0.05
    line.open.clear()
    for _ in range(100):
        line.submit("bind")
    line.submit("status", Urgency.STATUS)
    line.submit("event", Urgency.EVENTS)
    await line.until_sent(34)
    assert sorted(line.sent) == ["bind"] * 32 + ["event", "status"]
    line.open.set()
    await line.drain()


async def test_a_namespace_does_not_wait_behind_anothers_flood(line):
    for _ in range(1000):
        line.submit("flood", namespace="flood")
    line.submit("modest", namespace="modest")
    await line.drain()
    assert line.sent.index("modest") == 1


async def test_a_namespace_whose_requests_hang_does_not_hold_up_another(line):
    line.open.clear()
    for _ in range(100):
        line.submit("hangs", namespace="slow")
    await line.until_sent(32)
    line.submit("modest", namespace="modest")
    await line.until_sent(33)
    assert line.sent[32:] == ["modest"]
    line.open.set()
    await line.drain()


async def test_writes_to_one_object_go_one_at_a_time_and_only_the_latest_waits(line):
    line.open.clear()
    line.submit("first", key="object")
    await line.until_sent(1)
    for path in "second", "third":
        line.submit(path, key="object")
    line.open.set()
    await line.drain()
    assert (line.sent, line.widest) == (["first", "third"], 1)


async def test_a_retry_does_not_bring_back_a_write_that_was_replaced(line):
    line.script["old"] = [Reply(500)]
    line.submit("old", key="object")
    await line.until_sent(1)
    line.submit("new", key="object")
    await line.drain()
    assert line.sent == ["old", "new"]


async def test_a_withdrawn_write_is_not_sent_and_its_key_can_be_used_again(line):
    line.submit("stale", Urgency.STATUS, key="object")
    line.writer.withdraw("object")
    await line.drain()
    line.submit("fresh", Urgency.STATUS, key="object")
    await line.drain()
    assert line.sent == ["fresh"]


async def test_only_a_definite_reply_is_passed_on(line):
    line.script["bind"] = [Reply(NO_ANSWER), Reply(503), Reply(409)]
    line.submit("bind")
    await line.drain()
    assert (len(line.sent), line.answers) == (3, [("bind", 409)])


async def test_retry_after_holds_back_every_write(line):
    line.script["first"] = [Reply(429, retry_after=0.3)]
    line.submit("first")
    await line.until_sent(1)
    await asyncio.sleep(0.01)
    line.submit("second")
    await line.drain()
    assert min(line.times[1:]) - line.times[0] >= 0.3


async def test_nothing_is_sent_or_answered_once_the_term_has_run_out(line):
    line.open.clear()
    for _ in range(100):
        line.submit("bind")
    await line.until_sent(32)
    line.term.ends = time.monotonic()
    line.open.set()
    await line.drain()
    assert (len(line.sent), line.answers) == (32, [])


async def test_the_rate_is_limited_after_the_burst():
    line = Line(qps=100, burst=10)
    started = time.monotonic()
    for _ in range(40):
        line.submit("bind")
    await line.drain()
    assert all(sent - started >= (index - 10) / 100 for index, sent in enumerate(line.times))


async def test_a_full_backlog_drops_only_the_events_of_the_namespace_that_filled_it(line, monkeypatch):
    monkeypatch.setattr(writing, "BACKLOG", 20)
    for _ in range(50):
        line.submit("flood", Urgency.EVENTS, "flood")
    line.submit("modest", Urgency.EVENTS, "modest")
    await line.drain()
    assert (line.sent.count("flood"), line.sent.count("modest"), line.writer.dropped_events) == (20, 1, 30)


@pytest.mark.parametrize(("last_work_ago", "widest"), [(10, 1), (1.5 * 0.2, 4)])
async def test_reports_go_one_at_a_time_only_where_work_comes_now_and_then(line, monkeypatch, last_work_ago, widest):
    for name, seconds in {"_HUSH_S": 0.2, "_GENTLE_S": 60, "_GENTLE_GAP_S": 60}.items():
        monkeypatch.setattr(writing, name, seconds)
    line.writer._hushed_until = time.monotonic() - last_work_ago
    line.writer.hush()
    for _ in range(20):
        line.submit("status", Urgency.STATUS)
    await line.drain()
    assert (len(line.sent), line.widest) == (20, widest)
