"""`muster ui` in a real browser, under an account that may only read."""

import contextlib
import re
import shutil
import signal
from datetime import datetime
from zoneinfo import ZoneInfo

import aiohttp
import pytest
import yaml
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import async_playwright, expect

from muster import shipped
from muster.sandbox.cluster import MUSTER
from muster.sandbox.objects import gang, namespace, node, nodes, pod, pods, queue
from muster.sandbox.waiting import eventually

LONG_NAME = "foundation-models-pretraining-and-evaluation-in-europe-west"
MARKUP = "<img src=x onerror=alert(1)>"
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
expect.set_options(timeout=30_000)


@contextlib.asynccontextmanager
async def browsing(url):
    """A page that must load nothing from elsewhere, and raise no error."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = await browser.new_page(viewport={"width": 1360, "height": 900}, timezone_id="Asia/Tokyo"), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        await page.goto(url)
        yield page
        await browser.close()
        assert not faults


async def start_ui(cluster):
    await cluster.apply(*yaml.safe_load_all((shipped.MANIFESTS / "shadow-rbac.yaml").read_text()))
    kubeconfig = await cluster.kubeconfig_of("muster-shadow")
    process = cluster.workspace.spawn("muster-ui", *MUSTER, "ui", "--port=0", "--kubeconfig", kubeconfig)
    return process, (await eventually(lambda: re.search(r"http://\S+", process.output())))[0]


@needs_chromium
async def test_the_page_shows_the_cluster_and_follows_it(cluster):
    process, url = await start_ui(cluster)
    await cluster.create(nodes(2, gpu=8), queue("research", capability={"nvidia.com/gpu": "16"}))
    timed = {"activeDeadlineSeconds": 7200}
    await cluster.create(gang("tune", 1, queue="research", node="node-0", gpu=6, spec=timed))
    await eventually(lambda: cluster.running("tune") == 1)
    large, odd = gang("large", 2, gpu=8), gang("odd", 1, cpu=1)
    large[0]["metadata"]["annotations"] = {"volcano.sh/sla-waiting-time": "0s"}
    odd[0]["metadata"]["annotations"] = {"volcano.sh/sla-waiting-time": MARKUP}
    await cluster.create(large, odd)

    async with browsing(url) as page:
        gangs, totals = page.locator("#gangs tbody tr"), page.locator("#totals")
        await expect(totals).to_contain_text("6 of 16")
        research = page.locator("#queues tr", has_text="research").locator("td")
        await expect(research).to_have_text(["research", "", "6", "0", "6", "0", "16"])
        await expect(gangs.filter(has_text="large")).to_contain_text("nvidia.com/gpu")
        await expect(page.locator("#reservations")).to_contain_text(re.compile("large2 nodes.* (2h|1h5)"))
        await expect(gangs.filter(has_text="odd")).to_contain_text(MARKUP)
        await expect(page.locator("main img")).to_have_count(0)
        await page.fill("#filter", "LARGE")
        await expect(gangs).to_have_count(1)

        await cluster.create(nodes(1, "more", gpu=8))
        await expect(totals).to_contain_text("6 of 24")
        await expect(gangs).to_contain_text("It fits now")
        assert not cluster.bound("large")
        process.send(signal.SIGINT)
        await expect(page.locator("#status")).to_contain_text("Not up to date")
    await eventually(lambda: process.status == 0)
    assert len(process.output().splitlines()) == 1


async def assert_accessible(page):
    assert [(each["id"], each["nodes"][0]["html"]) for each in (await Axe().run(page)).response["violations"]] == []


async def busy_cluster(cluster):
    """The queue `research` is above its share, one node has only its cpu filled, and another is not ready."""
    sick = node("sick", gpu=8, spec={"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]})
    await cluster.create(nodes(2, gpu=8), sick, namespace("research"), queue("research"), queue(LONG_NAME, weight=3))
    await cluster.create(gang("tune", 1, queue="research", node="node-0", gpu=8), pod("prep", node="node-1", cpu=4))
    await cluster.create(gang("train", 2, queue=LONG_NAME, namespace="research", gpu=8, cpu=1))
    return (await start_ui(cluster))[1]


@needs_chromium
async def test_gangs_queues_and_nodes_each_have_a_view_and_an_address(cluster):
    async with browsing(await busy_cluster(cluster)) as page:
        await expect(page.locator("#totals")).to_contain_text("Whole nodes free0 of 3, 1 out of service")
        await expect(page.locator("#queues tr", has_text="research")).to_contain_text("4 above its share")
        await expect(page.locator("#running tr", has_text="prep")).to_contain_text("node-1")
        await assert_accessible(page)

        await page.locator("#gangs").get_by_role("link", name="train", exact=True).press("Enter")
        await expect(page.locator("#facts")).to_contain_text("Remedy")
        await assert_accessible(page)
        await page.reload()
        await page.locator("#facts").get_by_role("link", name=LONG_NAME).click()
        await expect(page.locator("#subject")).to_have_text(f"Queue {LONG_NAME}")
        await expect(page.locator("#gangs tbody tr")).to_have_count(1)

        await page.click("#home")
        await page.click("#map", position={"x": 5, "y": 5})
        await expect(page.locator("#facts")).to_contain_text("8 of 8 in use")
        started = page.locator("#running time")
        exact = datetime.fromisoformat(await started.get_attribute("title"))
        await expect(started).to_contain_text(exact.astimezone(ZoneInfo("Asia/Tokyo")).strftime("%I:%M"))

        await page.click("#home")
        await page.hover("#map", position={"x": 5, "y": 5})
        await expect(page.locator("#tip")).to_contain_text("default/tune: 8")
        await cluster.finish("tune")
        await expect(page.locator("#tip")).to_contain_text("0 of 8")


@needs_chromium
async def test_choices_survive_a_reload_and_every_row_can_be_reached_on_a_phone(cluster):
    async with browsing(await busy_cluster(cluster)) as page:
        await cluster.create(pods("many", 120, annotations={"scheduling.volcano.sh/queue-name": "research"}, gpu=9))
        rows = page.locator("#gangs tbody tr")
        await page.set_viewport_size({"width": 390, "height": 800})
        await page.select_option("#resource", "cpu")
        await page.fill("#filter", "queue:research insufficient")
        await expect(page.locator("#gangs .pages")).to_contain_text("1 to 50 of 120")
        for shown in "51 to 100", "101 to 120":
            await page.locator("#gangs").get_by_role("link", name="Next").click()
            await expect(page.locator("#gangs .pages")).to_contain_text(shown)
        await page.reload()
        await expect(rows).to_have_count(20)
        await expect(page.locator("#resource")).to_have_value("cpu")
        await page.fill("#filter", "namespace:research")
        await expect(rows).to_have_count(1)
        assert await page.evaluate("document.documentElement.scrollWidth") <= 390
        await assert_accessible(page)

        colours = "each => each.map(queue => [queue.textContent, queue.style.getPropertyValue('--colour')])"
        before = dict(await page.locator("#queues .queue").evaluate_all(colours))
        await cluster.create([queue(f"added-{index}") for index in range(9)])
        await expect(page.locator("#queues tbody tr")).to_have_count(len(before) + 9)
        after = dict(await page.locator("#queues .queue").evaluate_all(colours))
        assert (before.items() <= after.items(), len(set(after.values()))) == (True, len(after))


@needs_chromium
async def test_a_server_that_stops_answering_gets_a_warning_with_the_age_of_the_data(cluster, plane):
    async with browsing((await start_ui(cluster))[1]) as page:
        await expect(page.locator("#status")).to_have_text("Live")
        plane.api_server.send(signal.SIGSTOP)
        try:
            await expect(page.locator("#status")).to_contain_text(re.compile(r"does not answer. The data is \d+s old"))
        finally:
            plane.api_server.send(signal.SIGCONT)
        await expect(page.locator("#status")).to_have_text("Live")


async def test_the_page_is_served_only_under_its_own_name_and_takes_no_writes(cluster):
    _, url = await start_ui(cluster)

    async def status(path="", method="GET", **headers):
        async with aiohttp.request(method, url + path, headers=headers) as response:
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            return response.status

    assert [await status(), await status("events", Host="localhost:9000")] == [200, 200]
    for host in "example.test", "localhost.example.test", "127.0.0.1.example.test:80", "":
        assert [await status(Host=host), await status("events", Host=host)] == [403, 403]
    assert [await status(method="POST"), await status("%2e%2e/server.py")] == [405, 404]


async def test_a_missing_permission_gets_one_line(cluster):
    await cluster.create(
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": "nobody", "namespace": "volcano-system"},
        }
    )
    done = await cluster.run("muster", "ui", "--port=0", "--kubeconfig", await cluster.kubeconfig_of("nobody"))
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.startswith("muster: permission denied: nodes is forbidden")
