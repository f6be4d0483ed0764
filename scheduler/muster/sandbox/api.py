"""A small client that works with plain dicts, and names kinds as kubectl does."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable
from typing import Any, NamedTuple, Self

import aiohttp
import msgspec

from muster.model.errors import MusterError
from muster.sandbox.access import Access

Json = dict[str, Any]

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
_APPLY = "application/apply-patch+yaml"
_DISCOVERY = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}


class ApiError(MusterError):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"the API server answered {code}: {message}")
        self.code = code


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: list[str]
    names: set[str]

    def path(self, name: str = "", namespace: str | None = None) -> str:
        root = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        scope = f"/namespaces/{namespace}" if namespace and self.namespaced else ""
        return f"{root}{scope}/{self.plural}/{name}".rstrip("/")


class JsonClient:
    """Reads and writes objects of any kind, as dicts.

    A `kind` is a kind, a plural, a short name or `plural.group`. Where two groups share a name, Volcano's is meant, so
    `Job` is a Volcano Job. A `name` may end in a subresource, as in `node-0/status`.
    """

    def __init__(self, access: Access) -> None:
        self._http = aiohttp.ClientSession(
            access.server,
            headers={"Authorization": f"Bearer {access.token}"} if access.token else {},
            connector=aiohttp.TCPConnector(ssl=access.tls()),
            read_bufsize=2**22,
        )
        self._resources: dict[str, Resource] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    async def request(self, method: str, path: str, body: object = None, **headers: str) -> Json:
        headers.setdefault("Content-Type", MERGE if method == "PATCH" else "application/json")
        data = None if body is None else msgspec.json.encode(body)
        async with self._http.request(method, path, data=data, headers=headers) as response:
            is_json = response.content_type == "application/json"
            answer: Json = msgspec.json.decode(await response.read()) if is_json else {}
            if not response.ok:
                raise ApiError(response.status, answer.get("message") or await response.text())
            return answer

    async def create(self, *objects: Json | Iterable[Json]) -> list[Json]:
        """Creates the arguments in order. The objects of one list are created concurrently."""
        created: list[Json] = []

        async def post(body: Json) -> None:
            created.append(await self.request("POST", await self._path_of(body), body))

        for each in objects:
            await concurrently(map(post, [each] if isinstance(each, dict) else each))
        return created

    async def apply(self, *objects: Json) -> None:
        for body in objects:
            path = await self._path_of(body, body["metadata"]["name"]) + "?fieldManager=sandbox&force=true"
            await self.request("PATCH", path, body, **{"Content-Type": _APPLY})

    async def get(self, kind: str, name: str, namespace: str = "default") -> Json:
        return await self.request("GET", (await self.resource(kind)).path(name, namespace))

    async def items(self, kind: str, namespace: str | None = None, labels: str = "") -> list[Json]:
        path = (await self.resource(kind)).path(namespace=namespace)
        return list((await self.request("GET", f"{path}?labelSelector={labels}"))["items"])

    async def patch(self, kind: str, name: str, changes: Json, namespace: str = "default") -> Json:
        return await self.request("PATCH", (await self.resource(kind)).path(name, namespace), changes)

    async def delete(self, kind: str, name: str, namespace: str = "default", grace: int | None = None) -> None:
        path = (await self.resource(kind)).path(name, namespace)
        await self.request("DELETE", path, {"gracePeriodSeconds": grace, "propagationPolicy": "Background"})

    async def watch(self, path: str, version: str, fields: str = "") -> AsyncIterator[tuple[str, Json]]:
        """The changes after `version`, until the server closes the stream."""
        query = {"watch": "true", "resourceVersion": version, "fieldSelector": fields}
        async with self._http.get(path, params=query, timeout=aiohttp.ClientTimeout()) as response:
            response.raise_for_status()
            async for line in response.content:
                event = msgspec.json.decode(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]

    async def resource(self, kind: str) -> Resource:
        if kind.lower() not in self._resources:
            ranked = sorted(await self.discover(), key=lambda each: "volcano.sh/" not in each.api_version)
            self._resources = {name: each for each in reversed(ranked) for name in each.names}
        if kind.lower() not in self._resources:
            raise ApiError(404, f"it serves no {kind}")
        return self._resources[kind.lower()]

    async def discover(self) -> list[Resource]:
        """Every version of every kind, the preferred version first."""
        roots = [await self.request("GET", root, **_DISCOVERY) for root in ("/api", "/apis")]
        return [
            _resource(group["metadata"].get("name", ""), version["version"], entry)
            for root in roots
            for group in root["items"]
            for version in group["versions"]
            for entry in version.get("resources", [])
        ]

    async def _path_of(self, body: Json, name: str = "") -> str:
        resource = await self.resource(f"{body['apiVersion']}/{body['kind']}")
        return resource.path(name, body["metadata"].get("namespace", "default"))


def _resource(group: str, version: str, entry: Json) -> Resource:
    api_version, kind, plural = (
        f"{group}/{version}".lstrip("/"),
        entry["responseKind"]["kind"],
        entry["resource"],
    )
    names = {kind, plural, f"{plural}.{group}", f"{api_version}/{kind}", *entry.get("shortNames", [])}
    namespaced = entry["scope"] == "Namespaced"
    return Resource(api_version, kind, plural, namespaced, entry["verbs"], {name.lower() for name in names})


async def concurrently(calls: Iterable[Awaitable[object]], width: int = 32) -> None:
    """Awaits the calls, at most `width` at a time."""
    waiting = iter(calls)

    async def worker() -> None:
        for call in waiting:
            await call

    await asyncio.gather(*(worker() for _ in range(width)))
