"""The daemon stores use in ConfigMaps, and `muster usage` reads them."""

import json
import time

from muster.codec.usage import KEY, decode_configmap, encode
from muster.model.resources import GPU
from muster.model.usage import DAY, USAGE_CONFIGMAP, Consumer, UsageRecord, day_of
from muster.sandbox.cluster import SYSTEM
from muster.sandbox.objects import gang, manifest, nodes
from muster.sandbox.waiting import eventually


def store(text):
    return manifest("v1", "ConfigMap", USAGE_CONFIGMAP, {"namespace": SYSTEM}, binaryData={KEY: text})


async def current(cluster):
    return decode_configmap(await cluster.get("ConfigMap", USAGE_CONFIGMAP, SYSTEM))


async def usage(cluster, *flags):
    return json.loads((await cluster.run("muster", "usage", "-o", "json", *flags)).stdout)


async def test_a_new_leader_archives_the_days_that_have_ended_and_the_report_stays_the_same(cluster):
    start = (day_of(time.time()) - 20) * DAY
    await cluster.create(store(encode(UsageRecord(time=start, rates={Consumer("speech", "x"): {GPU: 1}}))))
    before = await usage(cluster, "--until", "2d", "--by", "queue,namespace")
    assert before["rows"] == [{"queue": "speech", "namespace": "x", "resource": GPU, "hours": 19 * 24}]

    await cluster.start_muster()

    async def is_stored_again():
        return (await current(cluster)).time > start

    await eventually(is_stored_again)
    record = await current(cluster)
    assert (len(record.days), record.rates) == (1, {})
    assert (await usage(cluster, "--until", "2d", "--by", "queue,namespace"))["rows"] == before["rows"]


async def test_a_damaged_store_is_reported_and_replaced_and_stops_no_scheduling(cluster):
    await cluster.create(store("AAAA"), nodes(1, gpu=8), gang("train", 2, gpu=4))
    assert "is damaged" in (await usage(cluster))["notes"][0]

    muster = await cluster.start_muster()

    async def is_replaced():
        return (await cluster.get("ConfigMap", USAGE_CONFIGMAP, SYSTEM))["binaryData"][KEY] != "AAAA"

    await eventually(lambda: cluster.bound("train") == 2)
    await eventually(is_replaced)
    assert (await current(cluster)).rates == {Consumer("default", "default"): {GPU: 8}}
    assert await muster.metric("muster_usage_store_errors_total") == 1
    assert await muster.metric("muster_usage_seconds_total", resource=GPU) > 0
    assert "is damaged" in str(await cluster.items("Event", SYSTEM))
