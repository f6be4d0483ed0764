"""Finds what would go wrong in a move from Volcano: features that muster lacks, and risks in the installation."""

from collections.abc import Iterator

from muster.codec.fields import EMPTY, Json
from muster.codec.kinds import BY_NAME
from muster.codec.snapshot_fields import UNIMPLEMENTED_ANNOTATIONS
from muster.codec.volcano import ADMISSION, CONTROLLER, SCHEDULER, is_running
from muster.explain.check.report import Diagnostic, Target, error_on, warning_on
from muster.explain.check.volcano import CRDS, Installation, release_of
from muster.explain.pruning import JOB
from muster.explain.snapshot import Snapshot
from muster.explain.subjects import GROUPS, POD, subjects
from muster.model.errors import InputError
from muster.model.pods import Pod
from muster.state.settings import Settings


def check_migration(volcano: Installation, cluster: Snapshot, settings: Settings) -> Iterator[Diagnostic]:
    yield from _check_features_in_use(volcano, cluster, settings)
    yield from _check_deployments(volcano)
    yield from _check_webhooks(volcano)
    yield from _check_helm(volcano)


def _check_features_in_use(volcano: Installation, cluster: Snapshot, settings: Settings) -> Iterator[Diagnostic]:
    for body in volcano.sharding:
        yield warning_on(Target.of(body), "muster does not shard nodes. It uses all that --node-selector allows.")
    users: dict[tuple[bool, str], list[Target]] = {}
    for ref, body in subjects(cluster, [JOB, *GROUPS, POD]):
        target, annotations = (
            Target(ref.kind, ref.namespace, ref.name),
            body["metadata"].get("annotations") or EMPTY,
        )
        for key in filter(annotations.__contains__, UNIMPLEMENTED_ANNOTATIONS):
            users.setdefault((False, f"The annotation {key} is not implemented, and has no effect."), []).append(target)
        if ref.kind == "Pod" and (lack := _unsupported(body, settings)):
            users.setdefault((True, f"It {lack}. It keeps running, but no pod like it would start."), []).append(target)
    for (is_fault, text), (first, *others) in users.items():
        more = f" The same goes for {len(others):,} more." if others else ""
        yield (error_on if is_fault else warning_on)(first, text + more)


def _unsupported(body: Json, settings: Settings) -> str:
    """Returns why muster would refuse a new pod like this running one. Waiting pods are checked with their gangs."""
    spec = body.get("spec") or EMPTY
    if not spec.get("nodeName") or spec.get("schedulerName") not in settings.scheduler_names:
        return ""
    try:
        pod = BY_NAME[POD].decode(body | {"spec": spec | {"nodeName": ""}})
    except InputError:
        return ""
    return pod.unsupported if isinstance(pod, Pod) and not pod.finished else ""


def _check_deployments(volcano: Installation) -> Iterator[Diagnostic]:
    no_lease = dict(volcano.flags()).get("leader-elect", "true").lower() in ("false", "f", "0")
    for each in filter(is_running, volcano.of(SCHEDULER)):
        lease = " It takes no Lease, so only that keeps the two from binding at once." if no_lease else ""
        yield warning_on(Target.of(each), f"It is running, and muster stands by until it is scaled to 0.{lease}")
    for each in filter(is_running, volcano.of(CONTROLLER)):
        yield warning_on(Target.of(each), "It is running, and muster's controllers stand by until it is scaled to 0.")


def _check_webhooks(volcano: Installation) -> Iterator[Diagnostic]:
    closed = [
        each for each in volcano.webhooks if any(one.get("failurePolicy") != "Ignore" for one in each["webhooks"])
    ]
    if not closed:
        return
    which = f"It and {len(closed) - 1} more fail" if closed[1:] else "It fails"
    if any(map(is_running, volcano.of(ADMISSION))):
        yield warning_on(Target.of(closed[0]), f"{which} closed: once {ADMISSION} is gone, new work is refused.")
    else:
        yield error_on(Target.of(closed[0]), f"{which} closed, and {ADMISSION} is not running: new work is refused.")


def _check_helm(volcano: Installation) -> Iterator[Diagnostic]:
    installed = {each["metadata"]["name"]: each for each in volcano.crds}
    for name in CRDS:
        target = Target("CustomResourceDefinition", "", name)
        if release := name in installed and release_of(installed[name]):
            yield warning_on(
                target,
                f"Uninstalling the Helm release {release[1]} deletes it, and every object of its kind.",
            )
    if volcano.configmap and (release := release_of(volcano.configmap)):
        yield warning_on(
            Target.of(volcano.configmap),
            f"Disabling the scheduler in the Helm release {release[1]}, or uninstalling that, deletes it.",
        )
