"""Finds the pod, PodGroup or owner of pods that a user has named. Names are written as they are for kubectl."""

from collections.abc import Iterator
from typing import NamedTuple

from muster.codec.fields import Json
from muster.codec.jobs import FIXED_SIZE_PLUGINS
from muster.codec.kind import KindName
from muster.codec.kinds import SNAPSHOT_KINDS
from muster.explain.pruning import JOB
from muster.explain.snapshot import Snapshot
from muster.framework.plugin import suggestion
from muster.model.cluster import Owner
from muster.model.errors import InputError, MusterError
from muster.model.groups import PodGroup
from muster.model.objects import Ref

POD: KindName = ("v1", "Pod")
GROUPS = [kind for kind in SNAPSHOT_KINDS if kind[1] == "PodGroup"]
_KINDS = [*GROUPS, JOB, POD, ("batch/v1", "Job")]
"""A name without a kind is looked for in these kinds, in this order."""
_SHORT_NAMES = {"po": [POD], "pg": GROUPS, "vcjob": [JOB], "vcjobs": [JOB], "vj": [JOB]}

_OWNER_SHORT_NAMES = {"deploy": "deployment", "rs": "replicaset", "sts": "statefulset", "ds": "daemonset"}
_OWNER_SHORT_NAMES |= {"cj": "cronjob", "lws": "leaderworkerset"}
_BETWEEN = [JOB, *sorted(Owner.KINDS)]
"""The kinds in a snapshot that can stand between a pod and its topmost owner."""

_FIXED_SIZE_KINDS = ("JAXJob", "MPIJob", "MXJob", "PaddleJob", "PyTorchJob", "TFJob", "TrainJob", "XGBoostJob")
"""These are Kubeflow's kinds of distributed training job."""


class Subject(NamedTuple):
    ref: Ref
    body: Json


class Query(NamedTuple):
    kinds: list[KindName]
    name: str
    owner_kind: str = ""
    """The word for any other kind, whose objects are known only as the owners of others."""

    @classmethod
    def parse(cls, words: list[str]) -> "Query":
        """Parses `NAME`, `KIND/NAME` or `KIND NAME`."""
        match [part for word in words for part in word.split("/")]:
            case [name] if name:
                return cls(_KINDS, name)
            case [kind, name] if name:
                kinds = _kinds(kind.lower())
                return cls(kinds, name, "" if kinds else kind.lower().partition(".")[0])
        raise InputError(f"{' '.join(words)!r:.80} is not one NAME or KIND/NAME")


def _kinds(word: str) -> list[KindName]:
    name, _, group = word.partition(".")
    named = _SHORT_NAMES.get(name) or [
        kind for kind in _KINDS if name in (kind[1].lower(), SNAPSHOT_KINDS[kind].plural)
    ]
    exact = [kind for kind in named if kind[0].rpartition("/")[0] == group]
    return (exact if group else []) or [kind for kind in named if kind[0].startswith(group)]


def owners(snapshot: Snapshot) -> Iterator[Subject]:
    """Yields everything that owns pods, directly or through other objects. They have no bodies."""
    refs = (
        Ref(owner.get("apiVersion", ""), owner.get("kind", ""), each.ref.namespace, owner.get("name", ""), owner["uid"])
        for each in subjects(snapshot, [POD, *_BETWEEN])
        for owner in each.body["metadata"].get("ownerReferences") or ()
        if "uid" in owner
    )
    return (Subject(ref, {}) for ref in dict.fromkeys(refs))


def pods_below(owner: Ref, snapshot: Snapshot) -> list[Subject]:
    """Returns the pods of an owner, and those of what it owns, such as a Deployment's ReplicaSets."""
    children: dict[str, list[Subject]] = {}
    for each in subjects(snapshot, [POD, *_BETWEEN]):
        for stated in (
            each.body["metadata"].get("ownerReferences") or () if each.ref.namespace == owner.namespace else ()
        ):
            children.setdefault(stated.get("uid", ""), []).append(each)
    found = children.pop(owner.uid, [])
    for each in found:
        found += children.pop(each.ref.uid, [])
    return list({each.ref.uid: each for each in found if each.ref.kind == "Pod"}.values())


def _is_of_kind(ref: Ref, word: str) -> bool:
    kind = ref.kind.lower()
    return _OWNER_SHORT_NAMES.get(word, word) in (kind, f"{kind}s", f"{kind}es")


def subjects(snapshot: Snapshot, kinds: list[KindName]) -> Iterator[Subject]:
    for kind in kinds:
        for body in snapshot.items(kind):
            meta = body["metadata"]
            yield Subject(Ref(*kind, meta.get("namespace") or "", meta["name"], meta["uid"]), body)


def owned_by(owner: Ref, snapshot: Snapshot, kinds: list[KindName]) -> Iterator[Subject]:
    for subject in subjects(snapshot, kinds):
        if any(each.get("uid") == owner.uid for each in subject.body["metadata"].get("ownerReferences") or ()):
            yield subject


def has_fixed_size(group: PodGroup, snapshot: Snapshot) -> bool:
    """Says whether the group's members wait for all their peers, so that fewer of them could do no work."""
    bodies = (each.body for each in subjects(snapshot, GROUPS) if each.ref.uid == group.uid)
    owners = [owner for body in bodies for owner in body["metadata"].get("ownerReferences") or ()]
    if any(owner.get("kind") in _FIXED_SIZE_KINDS for owner in owners):
        return True
    uids = {owner.get("uid") for owner in owners}
    specs = (each.body.get("spec") or {} for each in subjects(snapshot, [JOB]) if each.ref.uid in uids)
    return any(name in FIXED_SIZE_PLUGINS for spec in specs for name in spec.get("plugins") or ())


def find(snapshot: Snapshot, query: Query, namespace: str | None) -> Subject:
    """Returns the object that the query names. If no namespace is given, only one namespace may have that name."""
    everything = list(subjects(snapshot, query.kinds))
    if query.owner_kind or (query.kinds is _KINDS and all(each.ref.name != query.name for each in everything)):
        everything += (each for each in owners(snapshot) if query.kinds or _is_of_kind(each.ref, query.owner_kind))
    if query.owner_kind and not everything:
        hint = suggestion(query.owner_kind, ["pod", "podgroup", "job", "vcjob", "deployment", "statefulset"])
        raise InputError(f"{query.owner_kind!r:.80} is not a kind that waits, and nothing of that kind has pods.{hint}")
    named = [each for each in everything if each.ref.name == query.name]
    spaces = sorted({each.ref.namespace for each in named})
    if namespace is None and len(spaces) > 1:
        raise MusterError(f"{query.name} is in several namespaces ({', '.join(spaces[:10])}): choose one with -n")
    if found := next((each for each in named if namespace in (None, each.ref.namespace)), None):
        return found
    *others, last = dict.fromkeys(kind for _, kind in query.kinds) or [everything[0].ref.kind]
    what = f"{', '.join(others)} or {last}" if others else last
    where = "any namespace" if namespace is None else f"the namespace {namespace}"
    nearby = {each.ref.name for each in everything if namespace in (None, each.ref.namespace)}
    hint = f" There is one in {spaces[0]}: add -n {spaces[0]}." if spaces else suggestion(query.name, nearby)
    raise MusterError(f"there is no {what} named {query.name:.253} in {where}.{hint}")
