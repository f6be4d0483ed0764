"""Serves the page on loopback. It shows every namespace, so no other site's script may reach it."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from importlib.resources import files
from pathlib import PurePath

from aiohttp import web
from aiohttp.typedefs import Handler

from muster.codec.kinds import KINDS
from muster.codec.paths import path_of
from muster.explain.reading import gather_in_order
from muster.kube import signals
from muster.kube.client import ApiClient
from muster.kube.usage_store import UsageStore
from muster.model.errors import MusterError
from muster.state.settings import Settings
from muster.ui.observer import Observer
from muster.ui.usage_chart import UsageChart

_ADDRESS = "127.0.0.1"
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?", re.IGNORECASE)
"""Only these Host headers are accepted, against DNS rebinding. Any port will do, since a tunnel may change it."""
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


async def serve(
    api: ApiClient, settings: Settings, namespace: str, configmap: str, usage_configmap: str, port: int
) -> None:
    """Serves the page until SIGINT or SIGTERM."""
    # A watch would retry for ever. At the start, a missing permission should end the command instead.
    needed = (path_of(kind.api_version, kind.plural) for kind in KINDS if not kind.optional)
    await gather_in_order(api.call("GET", f"{path}?limit=1") for path in needed)
    usage = UsageChart(UsageStore(api, namespace, usage_configmap))
    stop, observer = signals.termination(), Observer(api, settings, namespace, configmap, usage)
    async with listening(application(observer.messages, observer.explain), port) as url, asyncio.TaskGroup() as group:
        print(f"Showing {api.server} at {url}", flush=True)
        observing = group.create_task(observer.run())
        await stop.wait()
        observing.cancel()


@contextlib.asynccontextmanager
async def listening(app: web.Application, port: int) -> AsyncIterator[str]:
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _ADDRESS, port).start()
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise MusterError(f"cannot listen on {_ADDRESS}:{port}: {cause}; try another --port") from None
        yield f"http://{_ADDRESS}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


def application(
    updates: Callable[[], AsyncGenerator[bytes, None]], explain: Callable[[str], Awaitable[bytes | None]]
) -> web.Application:
    assets = {each.name: each.read_bytes() for each in (files(__package__) / "static").iterdir()}

    async def asset(request: web.Request) -> web.Response:
        if (name := request.match_info["name"] or "index.html") not in assets:
            raise web.HTTPNotFound
        return web.Response(body=assets[name], content_type=_TYPES.get(PurePath(name).suffix), charset="utf-8")

    async def events(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            async with contextlib.aclosing(updates()) as messages:
                async for message in messages:
                    await response.write(b"data: %b\n\n" % message)
        return response

    async def why(request: web.Request) -> web.Response:
        if request.headers.get("Sec-Fetch-Site", "same-origin") not in ("same-origin", "none"):
            raise web.HTTPForbidden(text="Other sites may not ask.\n")
        if (answer := await explain(request.query.get("gang", ""))) is None:
            raise web.HTTPNotFound
        return web.Response(body=answer, content_type="application/json")

    app = web.Application(middlewares=[_own_host_only])
    app.on_response_prepare.append(_harden)
    app.add_routes([web.get("/events", events, allow_head=False), web.get("/why", why), web.get("/{name:.*}", asset)])
    return app


@web.middleware
async def _own_host_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
        raise web.HTTPForbidden(text="This page is served only as localhost or 127.0.0.1.\n")
    return await handler(request)


async def _harden(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
