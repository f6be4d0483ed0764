"""The daemon and the commands behind proxies, and in front of a server that throttles them."""

import asyncio
import contextlib
import functools

import pytest
import yaml
from yarl import URL

from e2e.proxy import Proxy, lose_reply, refuse
from muster.kube.client import ApiError, connect
from muster.kube.credentials import ConnectionOptions
from muster.sandbox.objects import gang, nodes, queue
from muster.sandbox.waiting import eventually

BEHIND = "api.invalid"
"""The name of the API server behind a tunnel. Only the tunnel knows it."""


def kubeconfig_with(cluster, fields):
    config = yaml.safe_load(cluster.access.kubeconfig())
    config["clusters"][0]["cluster"] |= fields
    return cluster.workspace.write("other.kubeconfig", yaml.safe_dump(config))


async def accept_socks(reader, writer):
    async def field():
        return (await reader.readexactly((await reader.readexactly(1))[0])).decode()

    await reader.readexactly(1)
    await field()
    writer.write(b"\x05\x02")  # It demands a user and a password.
    await reader.readexactly(1)
    if (await field(), await field()) != ("me", "secret"):
        writer.write(b"\x01\x01")
        return None
    writer.write(b"\x01\x00")
    await reader.readexactly(4)
    host = await field()
    await reader.readexactly(2)
    writer.write(b"\x05\x00\x00\x01" + bytes(6))
    return host


async def accept_connect(reader, writer):
    request = (await reader.readuntil(b"\r\n\r\n")).decode()
    if "Basic bWU6c2VjcmV0" not in request:
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
        return None
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return request.split()[1].partition(":")[0]


async def relay(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(2**16):
            writer.write(data)


@pytest.fixture(params=["socks5", "http"])
async def tunnel(request, cluster):
    """A proxy that leads only to the sandbox. It gives a function that makes a kubeconfig with some password."""
    server, accept = URL(cluster.access.server), accept_socks if request.param == "socks5" else accept_connect

    async def serve(reader, writer):
        with contextlib.closing(writer):
            if await accept(reader, writer) == BEHIND:
                upstream = await asyncio.open_connection(server.host, server.port)
                await asyncio.gather(relay(reader, upstream[1]), relay(upstream[0], writer))

    def kubeconfig(password):
        url = f"{request.param}://me:{password}@127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        return kubeconfig_with(
            cluster, {"server": f"https://{BEHIND}", "tls-server-name": "localhost", "proxy-url": url}
        )

    with contextlib.closing(await asyncio.start_server(serve, "127.0.0.1", 0)) as listener:
        yield kubeconfig


async def test_the_daemon_schedules_through_a_proxy(cluster, tunnel):
    muster = await cluster.start_muster("--kubeconfig", str(tunnel("secret")))
    await cluster.create(nodes(1), gang("train", 2, cpu=1))
    await eventually(lambda: cluster.bound("train") == 2)
    assert BEHIND in muster.process.output()
    await muster.stop()


async def test_a_proxys_refusal_is_named_without_the_password(tunnel):
    async with connect(ConnectionOptions(tunnel("mistyped"))) as api:
        with pytest.raises(ApiError, match=r"cannot reach(?!.*mistyped).* proxy (failed|answered 407)"):
            await api.call("GET", "/version")


async def test_a_command_outlasts_throttling_and_a_cut_connection_and_asks_for_gzip(cluster):
    await cluster.create(queue("team"))
    async with Proxy(cluster) as proxy:
        proxy.on("/pods", refuse(429, Retry_After="1"), times=1)
        proxy.on("configmaps", refuse(503, Retry_After="1"), times=1)
        proxy.on("/queues", lose_reply, times=3)
        queues = functools.partial(cluster.run, "muster", "queues", "--kubeconfig")
        result = await queues(kubeconfig_with(cluster, {"server": proxy.url}))
        assert (result.returncode, "team" in result.stdout) == (0, True)
        assert {each.headers["Accept-Encoding"] for each in proxy.log} == {"gzip"}
        await queues(kubeconfig_with(cluster, {"server": proxy.url, "disable-compression": True}))
        assert proxy.log[-1].headers["Accept-Encoding"] == "identity"
