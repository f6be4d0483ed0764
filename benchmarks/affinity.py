"""Times the placing of a gang with hostname anti-affinity, beside few running pods and ten times as many.

Every running job has an anti-affinity term of its own. The engine runs alone, with no API server.
"""

import itertools
import statistics
import time
from collections.abc import Iterable, Iterator

import typer
from msgspec.structs import replace

from muster.codec.kinds import BY_NAME
from muster.engine.engine import Engine
from muster.engine.events import Configured, Gone, Leading, Seen, Synced
from muster.engine.settings import Settings
from muster.framework.intents import Bind
from muster.model.objects import Object
from muster.profile import parse
from muster.sandbox import objects
from muster.sandbox.api import Json

JOB_SIZE = 10
ROUNDS = 7
MOST_RATIO = 1.5
NOW = 0.0

_uids = itertools.count(1)


def apart(job: str) -> Json:
    term = {"topologyKey": objects.HOSTNAME, "labelSelector": {"matchLabels": {objects.APP: job}}}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def decoded(bodies: Iterable[Json]) -> Iterator[Object]:
    for body in bodies:
        yield replace(BY_NAME[body["apiVersion"], body["kind"]].decode(body), uid=str(next(_uids)), version=1)


def running_pods(count: int, nodes: int) -> Iterator[Json]:
    for index in range(count):
        job = f"job-{index // JOB_SIZE}"
        options: Json = {"node": f"node-{index % nodes}", "labels": {objects.APP: job}, "spec": apart(job)}
        yield objects.pod(f"pod-{index}", scheduler="default-scheduler", cpu=1, **options)


def cluster(nodes: int, running: int) -> Engine:
    engine = Engine(Settings())
    bodies = [objects.queue("default"), *objects.nodes(nodes, cpu=128)]
    for each in decoded(itertools.chain(bodies, running_pods(running, nodes))):
        engine.apply(Seen(each), NOW)
    for event in Configured(parse("")), Synced(True), Leading(True):
        engine.apply(event, NOW)
    return engine


def place(engine: Engine, name: str, members: int) -> float:
    """The processor time from a new gang's arrival to its binds. The gang is then removed."""
    gang = list(decoded(objects.gang(name, members, cpu=1, spec=apart(name))))
    start = time.process_time()
    for each in gang:
        engine.apply(Seen(each), NOW)
    taken: set[str] = set()
    while engine.pending(NOW):
        taken |= {each.node for intents in engine.step(NOW) for each in intents if isinstance(each, Bind)}
    seconds = time.process_time() - start
    if len(taken) != members:
        raise SystemExit(f"{members} members were given {len(taken)} nodes")
    for each in gang:
        engine.apply(Gone(each.ref), NOW)
    return seconds


def main(nodes: int = 2000, members: int = 512, running: int = 10_000) -> None:
    engines = {count: cluster(nodes, count) for count in (running, 10 * running)}
    times: dict[int, list[float]] = {count: [] for count in engines}
    for turn, (count, engine) in itertools.product(range(ROUNDS + 1), engines.items()):
        times[count].append(place(engine, f"gang-{turn}", members))
    print(f"A gang of {members} on {nodes} nodes. The first gang also builds the indexes.")
    medians = {count: statistics.median(seconds[1:]) for count, seconds in times.items()}
    for count, median in medians.items():
        print(f"{count:>9,} running pods: {1000 * median:6.1f} ms (first: {1000 * times[count][0]:.0f} ms)")
    ratio = medians[10 * running] / medians[running]
    print(f"ratio: {ratio:.2f} (at most {MOST_RATIO})")
    raise typer.Exit(int(ratio > MOST_RATIO))


if __name__ == "__main__":
    typer.run(main)
