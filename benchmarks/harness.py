"""The engine with no API server: objects go in through the daemon's codec, and each step is timed."""

import itertools
import time
from collections.abc import Iterable

import msgspec

from muster.codec.fields import Json, format_time
from muster.codec.kinds import BY_NAME
from muster.engine.engine import Engine
from muster.engine.events import Configured, Gone, Leading, Seen, Synced
from muster.framework.intents import Intent
from muster.profile import parse

NOW = 1_800_000_000.0


class Harness:
    """Feeds objects to an engine and times it. It measures CPU time, so a busy machine matters little."""

    def __init__(self, configuration: str = "") -> None:
        self.engine = Engine()
        self.now = NOW
        self.longest_pause = 0.0
        """The longest that the engine has kept the daemon's loop from doing anything else."""
        self._versions = itertools.count(1)
        for event in Configured(parse(configuration)), Synced(True), Leading(True):
            self.engine.apply(event, self.now)

    def feed(self, bodies: Iterable[Json]) -> None:
        for body in bodies:
            meta = body["metadata"]
            meta |= {"resourceVersion": str(next(self._versions)), "creationTimestamp": format_time(NOW)}
            meta.setdefault("uid", f"{body['kind']}-{meta['name']}")
            # Encode and decode, so that objects share no strings, just as when they come from the API server.
            start, body = time.process_time(), msgspec.json.decode(msgspec.json.encode(body))
            self.engine.apply(Seen(BY_NAME[body["apiVersion"], body["kind"]].decode(body)), self.now)
            self._paused_since(start)

    def delete(self, body: Json) -> None:
        self.engine.apply(Gone(BY_NAME[body["apiVersion"], body["kind"]].ref(body)), self.now)

    def run(self) -> tuple[float, list[Intent]]:
        """Steps until there is nothing to do, and gives the seconds that took."""
        intents: list[Intent] = []
        start = time.process_time()
        while self.engine.pending(self.now):
            intents += self.drain(self.engine.step(self.now))
        return time.process_time() - start, intents

    def rest(self) -> None:
        """Lets every report that is due go out."""
        for _ in range(4):
            self.run()
            self.now += 1

    def drain(self, steps: Iterable[list]) -> list:
        everything, last = [], time.process_time()
        for part in steps:
            everything += part
            self._paused_since(last)
            last = time.process_time()
        return everything

    def _paused_since(self, start: float) -> None:
        self.longest_pause = max(self.longest_pause, time.process_time() - start)


def running(body: Json, node: str) -> Json:
    """A copy of a pod as it looks once its kubelet has started it."""
    status = {
        "phase": "Running",
        "startTime": format_time(NOW),
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return body | {"spec": body["spec"] | {"nodeName": node}, "status": status}
