"""`muster ui` in a real browser, under an account that may only read."""

import contextlib
import re
import shutil
import signal

import aiohttp
import pytest
import yaml
from playwright.async_api import async_playwright, expect

from muster import shipped
from muster.sandbox.cluster import MUSTER
from muster.sandbox.objects import gang, nodes, queue
from muster.sandbox.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=30_000)


@contextlib.asynccontextmanager
async def browsing(url):
    """A page that must load nothing from elsewhere, and raise no error."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = await browser.new_page(viewport={"width": 1360, "height": 900}), []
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


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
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
        gangs, totals = page.locator("#gangs tr"), page.locator("#totals")
        await expect(totals).to_contain_text("6 of 16")
        research = page.locator("#queues tr", has_text="research").locator("td")
        await expect(research).to_have_text(["research", "", "6", "0", "6", "0", "16"])
        await expect(gangs.filter(has_text="default/large")).to_contain_text("nvidia.com/gpu")
        await expect(page.locator("#reservations")).to_contain_text(re.compile("large2 nodes.* (2h|1h5)"))
        await expect(gangs.filter(has_text="default/odd")).to_contain_text(MARKUP)
        await expect(page.locator("main img")).to_have_count(0)
        await page.hover("#map", position={"x": 5, "y": 5})
        await expect(page.locator("#tip")).to_have_text(re.compile("node-02 of 8 free.*default/tune: 6"))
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
