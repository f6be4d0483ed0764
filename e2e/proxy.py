"""A proxy on loopback in front of the sandbox's API server, to delay, lose or refuse chosen requests."""

import asyncio
import contextlib
import re
import time
from dataclasses import dataclass

import aiohttp
from aiohttp import web


@dataclass
class Seen:
    line: str
    time: float
    headers: dict


class Proxy:
    """`on(pattern, fault)` hands a request whose "METHOD /path?query" matches to `fault`."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._faults = []
        self._streams = set()
        self.log = []

    async def __aenter__(self):
        access = self._cluster.access
        connector = aiohttp.TCPConnector(ssl=access.tls(), limit=0)
        self._http = aiohttp.ClientSession(access.server, connector=connector, timeout=aiohttp.ClientTimeout())
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        await self._http.close()

    def on(self, pattern, fault, times=float("inf")):
        self._faults.append([pattern, fault, times])

    def heal(self):
        self._faults.clear()
        for stream in self._streams:
            stream.flowing.set()

    def stall(self, pattern):
        """Holds back the events of the matching watches that are open now."""
        for stream in self._matching(pattern):
            stream.flowing.clear()

    def seen(self, pattern):
        return [each for each in self.log if re.search(pattern, each.line)]

    def end_watches(self, pattern, *, cleanly, last_words=b""):
        for stream in self._matching(pattern):
            stream.cleanly, stream.last_words = cleanly, last_words
            stream.pump.cancel()

    def _matching(self, pattern):
        return [stream for stream in self._streams if re.search(pattern, stream.line)]

    async def _handle(self, request):
        line = f"{request.method} {request.raw_path}"
        self.log.append(Seen(line, time.monotonic(), dict(request.headers)))
        body = await request.read()
        for entry in self._faults:
            if entry[2] > 0 and re.search(entry[0], line):
                entry[2] -= 1
                return await entry[1](request, lambda: self._forward(request, line, body))
        return await self._forward(request, line, body)

    async def _forward(self, request, line, body):
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        async with self._http.request(request.method, request.rel_url, data=body, headers=headers) as reply:
            if "watch" not in request.query or reply.status != 200:
                return web.Response(status=reply.status, body=await reply.read(), content_type=reply.content_type)
            response = web.StreamResponse()
            await response.prepare(request)
            self._streams.add(stream := Stream(line, reply, response))
            try:
                await asyncio.wait([stream.pump])
            finally:
                self._streams.remove(stream)
                stream.pump.cancel()
            await response.write(stream.last_words)
            return response if stream.cleanly else hang_up(request)


class Stream:
    def __init__(self, line, source, sink):
        self.line, self.cleanly, self.last_words = line, True, b""
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.pump = asyncio.create_task(self._pump(source, sink))

    async def _pump(self, source, sink):
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            async for data in source.content.iter_any():
                await self.flowing.wait()
                await sink.write(data)


def hang_up(request):
    request.transport.abort()
    return web.Response()


def refuse(status, message="refused by the test", **headers):
    async def fault(request, forward):
        body = {"kind": "Status", "code": status, "message": message}
        return web.json_response(body, status=status, headers={k.replace("_", "-"): v for k, v in headers.items()})

    return fault


def delay(seconds):
    async def fault(request, forward):
        await asyncio.sleep(seconds)
        return await forward()

    return fault


async def lose_request(request, forward):
    return hang_up(request)


async def lose_reply(request, forward):
    await forward()
    return hang_up(request)
