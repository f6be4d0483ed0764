"""Use is added up by the engine, stored in a bounded form, and reported in hours."""

import base64
import gzip
import random
from pathlib import Path

import pytest
import yaml

from muster.codec.usage import MOST_BYTES, NewerFormatError, decode, encode
from muster.engine.events import UsageRestored
from muster.explain.display.usage import as_csv
from muster.explain.usage_report import StoredUsage, days_between, usage_report
from muster.kube.usage_store import DAYS_IN_AN_ARCHIVE, UsageStore
from muster.model.errors import InputError
from muster.model.resources import GPU, Resources
from muster.model.usage import DAY, DAYS_KEPT, USAGE_CONFIGMAP, Consumer, UsageRecord, day_of
from muster.sandbox.objects import gang, nodes, queue
from muster.state.recent_use import RecentUse
from muster.ui.usage_chart import chart_data
from tests.world import START, World

HOUR = 3600


def report(record, now, by=("queue",), archived=None):
    return usage_report(StoredUsage(record, archived or {}, []), days_between(0, now, now), by, now)


def gpu_hours(world, by="queue"):
    rows = report(world.engine.usage.record(world.now), world.now, [by]).rows
    return {getattr(row, by): row.hours for row in rows if row.resource == GPU}


def test_pods_are_charged_from_their_bind_until_they_leave_their_node():
    world = World(nodes(1, gpu=8), queue("a"), gang("runs", 2, queue="a", gpu=3), gang("waits", 1, gpu=8))
    world.wait(HOUR).terminate("runs").wait(HOUR).reap().wait(HOUR).finish("waits").wait(HOUR)
    assert gpu_hours(world) == {"a": 12, "default": 8}


def test_use_is_split_at_midnight_and_a_quiet_cluster_has_nothing_new_to_store():
    world = World(nodes(1, gpu=8), gang("runs", 1, gpu=1))
    version = world.engine.usage.version
    assert list(gpu_hours(world.wait(2 * DAY), "day").values()) == [16, 24, 8]
    assert world.engine.usage.version == version


def test_a_new_leader_counts_the_time_since_the_last_write_once():
    world = World(nodes(1, gpu=8), gang("runs", 1, gpu=8)).wait(HOUR)
    stored = decode(encode(world.engine.usage.record(world.now)))
    world.wait(HOUR).restart()
    world.engine.apply(UsageRestored(stored), world.now)
    assert gpu_hours(world.wait(HOUR)) == {"default": 24}
    assert world.engine.usage.since_restored(world.now)[Consumer("default", "default")][GPU] == 8 * HOUR


def test_a_day_that_is_both_archived_and_current_counts_once():
    days = {day_of(START) - 1: {Consumer("a", "x"): {GPU: HOUR, "cpu": 2000 * HOUR, "memory": 2**32 * HOUR}}}
    rows = report(UsageRecord(time=START, days=days), START, archived=days).rows
    assert {row.resource: row.hours for row in rows} == {GPU: 1, "cpu": 2, "memory": 4}


@pytest.mark.parametrize(("namespaces", "keeps_every_name"), [(1, True), (3, False)])
def test_a_full_archive_of_a_thousand_queues_fits_and_keeps_each_queues_total(namespaces, keeps_every_name):
    chance = random.Random(0)
    consumers = [Consumer(f"team-{n}", f"space-{n}-{m}") for n in range(1000) for m in range(namespaces)]
    days = {
        day: {each: {name: chance.uniform(1, 1e9) for name in ("cpu", "memory", GPU)} for each in consumers}
        for day in range(DAYS_IN_AN_ARCHIVE)
    }
    text = encode(UsageRecord(days=days))
    table = decode(text).days[0]

    def total(table):
        return sum(row[GPU] for each, row in table.items() if each.queue == "team-7")

    assert len(base64.b64decode(text)) <= MOST_BYTES
    assert (table.keys() == days[0].keys()) is keeps_every_name
    assert total(table) == pytest.approx(total(days[0]))


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"version":1}', b'{"version":1,"time":0,"days":{"1":[["a","b",{"cpu":-1}]]}}']
)
def test_damage_is_an_input_error(content):
    for packed in gzip.compress(content), gzip.compress(content)[:-9], content:
        with pytest.raises(InputError, match="is damaged"):
            decode(base64.b64encode(packed).decode())


def test_a_later_format_is_told_apart_from_damage():
    with pytest.raises(NewerFormatError):
        decode(base64.b64encode(gzip.compress(b'{"version":2}')).decode())


def test_the_role_allows_every_archive_and_no_kept_day_shares_one_with_a_much_later_day():
    store = UsageStore(None, "", USAGE_CONFIGMAP)
    roles = yaml.safe_load_all((Path(__file__).parents[2] / "manifests/scheduler-rbac.yaml").read_text())
    allowed = {name for role in roles for rule in role.get("rules", ()) for name in rule.get("resourceNames", ())}
    assert {store.current, *store.archives_of(range(2 * DAYS_KEPT))} <= allowed
    assert all(store.archive_of(day) != store.archive_of(day + DAYS_KEPT) for day in range(DAYS_IN_AN_ARCHIVE))


def test_names_stay_text_in_a_spreadsheet():
    names = ["007", "1e5", "=1+1", "mar-1", "marketing", "true"]
    days = {day_of(START): {Consumer(name, "x"): {GPU: HOUR} for name in names}}
    lines = as_csv(report(UsageRecord(time=START, days=days), START)).splitlines()
    assert [line.split(",")[0] for line in lines] == ["queue", "'007", "'1e5", "'=1+1", "'mar-1", "marketing", "'true"]


def test_the_chart_adds_the_smallest_queues_together():
    days = {day_of(START): {Consumer(f"q{n}", "x"): {GPU: n * HOUR} for n in range(1, 11)}}
    chart = chart_data(StoredUsage(None, days, []), days_between(START - DAY, START, START), START)
    assert (chart["series"][GPU][0], chart["series"][GPU][-1]) == (("q10", [0, 10]), ("(others)", [0, 3]))


def test_an_idle_queue_is_forgotten_once_its_past_has_decayed():
    recent = RecentUse()
    recent.half_life = 60
    for name, sign, now in ("idle", 1, 0), ("idle", -1, 60), ("busy", 1, 6000):
        recent.change(name, Resources({"cpu": 1000}), sign, now)
    assert recent.by_queue(6000) == {}
    assert list(recent._queues) == ["busy"]
