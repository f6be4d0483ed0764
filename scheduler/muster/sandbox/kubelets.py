"""Stands in for the kubelet of every node. No container runs: a pod only goes through its phases."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

import aiohttp

from muster.sandbox.admission import Thousandths, first_insufficient, pod_requests
from muster.sandbox.api import STRATEGIC, ApiError, Json, JsonClient
from muster.sandbox.objects import APP, REJECT, RUN_FOR, STOP_AFTER, STOP_CODE

_RETRY = 0.2
_SIGTERM_EXIT = 143


class Kubelets:
    def __init__(self, api: JsonClient) -> None:
        self.pods: dict[str, Json] = {}
        """Every pod as last seen, bound or not, by uid."""
        self.rejections: list[str] = []
        """A line for each pod that was bound where it did not fit."""
        self.ever_bound: Counter[str] = Counter()
        """How many pods were ever seen on a node, by their label `app`."""
        self.succeeded: Counter[str] = Counter()
        self.watchers: list[Callable[[Json, bool], None]] = []
        """Each is called with every version of every pod, and with whether the pod has gone."""
        self._api = api
        self._nodes: dict[str, Json] = {}
        self._used: dict[str, Thousandths] = defaultdict(Counter)
        self._taken: dict[str, Thousandths] = {}
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        async with self._tasks:
            self._tasks.create_task(self._follow("/api/v1/nodes", self._nodes, self._node_changed))
            self._tasks.create_task(self._follow("/api/v1/pods", self.pods, self._pod_changed))

    async def finish(self, pod: Json, exit_code: int = 0) -> None:
        """Ends a running pod, as if its containers had exited."""
        ended = {"exitCode": exit_code, "reason": "Error" if exit_code else "Completed", "finishedAt": _now()}
        ended["startedAt"] = self.pods.get(pod["metadata"]["uid"], pod)["status"].get("startTime") or _now()
        await self._report(pod, _status(pod, "Failed" if exit_code else "Succeeded", {"terminated": ended}))

    async def _follow(
        self, path: str, known: dict[str, Json], changed: Callable[[Json, bool], Awaitable[None]]
    ) -> None:
        while True:
            with contextlib.suppress(ApiError, aiohttp.ClientError):
                listing = await self._api.request("GET", path)
                present = {each["metadata"]["uid"] for each in listing["items"]}
                # Pods that ended while the watch was down must free their room before any new pod is admitted.
                for each in [each for each in known.values() if each["metadata"]["uid"] not in present]:
                    await changed(each, True)
                for each in sorted(listing["items"], key=lambda each: not _ended(each)):
                    await changed(each, False)
                async for change, each in self._api.watch(path, listing["metadata"]["resourceVersion"]):
                    await changed(each, change == "DELETED")
            await asyncio.sleep(_RETRY)

    async def _node_changed(self, node: Json, gone: bool) -> None:
        if gone:
            self._nodes.pop(node["metadata"]["name"], None)
        else:
            self._nodes[node["metadata"]["name"]] = node

    async def _pod_changed(self, pod: Json, gone: bool) -> None:
        uid, node = pod["metadata"]["uid"], pod["spec"].get("nodeName")
        before = self.pods.get(uid, {"metadata": {}, "spec": {}, "status": {}})
        app = pod["metadata"].get("labels", {}).get(APP, "")
        for watcher in self.watchers:
            watcher(pod, gone)
        if node and not before["spec"].get("nodeName"):
            if not gone and not _ended(pod):
                await self._admit(pod, node)
            self.ever_bound[app] += 1
        if pod["status"]["phase"] == "Succeeded" and not (_ended(before) or _terminating(pod)):
            self.succeeded[app] += 1
        if (gone or _ended(pod)) and uid in self._taken:
            self._used[node] -= self._taken.pop(uid)
        if gone:
            self.pods.pop(uid, None)
            return
        self.pods[uid] = pod
        if node and _terminating(pod) and not _terminating(before):
            self._tasks.create_task(self._stop(pod))

    async def _admit(self, pod: Json, node: str) -> None:
        asked = pod_requests(pod["spec"])
        for served in pod["status"].get("extendedResourceClaimStatus", {}).get("requestMappings", ()):
            del asked[served["resourceName"]]
        if short := await self._shortage(asked, node):
            self.rejections.append(f"{pod['metadata']['name']}: OutOf{short} on {node}")
        if reason := f"OutOf{short}" if short else _annotation(pod, REJECT):
            rejected = {"phase": "Failed", "reason": reason, "message": f"Pod was rejected: {reason}"}
            self._tasks.create_task(self._report(pod, rejected | {"startTime": _now()}))
            return
        self._used[node] += asked
        self._taken[pod["metadata"]["uid"]] = asked
        self._tasks.create_task(self._run_pod(pod))

    async def _shortage(self, asked: Thousandths, node: str) -> str | None:
        if node in self._nodes and not first_insufficient(asked, self._used[node], self._nodes[node]):
            return None
        try:  # The watch of nodes may be behind that of pods.
            return first_insufficient(asked, self._used[node], await self._api.request("GET", f"/api/v1/nodes/{node}"))
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    async def _run_pod(self, pod: Json) -> None:
        if pod["status"]["phase"] == "Pending":
            running = _status(pod, "Running", {"running": {"startedAt": _now()}})
            await self._report(pod, running | {"startTime": _now()})
        if (seconds := _seconds(pod, RUN_FOR)) is not None:
            await asyncio.sleep(seconds)
            await self._finish_if_live(pod, 0)

    async def _stop(self, pod: Json) -> None:
        """Reports how a terminating pod ended, and only then removes it, as a real kubelet does."""
        await asyncio.sleep(_seconds(pod, STOP_AFTER) or 0)
        exit_code = _annotation(pod, STOP_CODE)
        await self._finish_if_live(pod, int(exit_code) if exit_code.isdecimal() else _SIGTERM_EXIT)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        await self._retry("DELETE", _path(pod), options)

    async def _finish_if_live(self, pod: Json, exit_code: int) -> None:
        if (latest := self.pods.get(pod["metadata"]["uid"])) and not _ended(latest):
            await self.finish(latest, exit_code)

    async def _report(self, pod: Json, status: Json) -> None:
        body = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        await self._retry("PATCH", f"{_path(pod)}/status", body, **{"Content-Type": STRATEGIC})

    async def _retry(self, method: str, path: str, body: Json, **headers: str) -> None:
        """Repeats the request through any outage, until it succeeds or the pod turns out to be gone."""
        while True:
            try:
                await self._api.request(method, path, body, **headers)
                return
            except (ApiError, aiohttp.ClientError) as error:
                if isinstance(error, ApiError) and error.code in (404, 409, 422):
                    return
            await asyncio.sleep(_RETRY)


def _status(pod: Json, phase: str, state: Json) -> Json:
    ready = phase == "Running"
    containers = [
        {"name": each["name"], "image": each["image"], "imageID": "", "restartCount": 0}
        | {"ready": ready, "started": ready, "state": {"running": None} | state}
        for each in pod["spec"]["containers"]
    ]
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": _now()}
    return {"phase": phase, "conditions": [condition], "containerStatuses": containers}


def _ended(pod: Json) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def _terminating(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def _annotation(pod: Json, key: str) -> str:
    return str(pod["metadata"].get("annotations", {}).get(key, ""))


def _seconds(pod: Json, key: str) -> float | None:
    try:
        return float(_annotation(pod, key))
    except ValueError:
        return None


def _path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
