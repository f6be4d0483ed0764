"""Explains a gang that has started and then lost members that it needs, and finds what would make it whole again.

muster leaves such a gang to its controller. Its other members keep their nodes, so it can waste them for ever.
"""

import shlex
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from muster.engine.engine import Engine
from muster.explain.adjustments import SuggestedChange
from muster.explain.forecast import what_if
from muster.explain.remedies import Remedy, RemedySearch
from muster.model.nodes import Node
from muster.model.objects import Object, Time
from muster.model.pods import Pod, PodPhase
from muster.model.refusals import Refusal
from muster.state.entries import Entry
from muster.state.gangs import Gang

_UNREACHABLE = "node.kubernetes.io/unreachable"
_CORDONED = "node.kubernetes.io/unschedulable"
_OUT_OF_SERVICE = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
_NAMED = 4


class Shortfall(NamedTuple):
    text: str
    remedies: list[Remedy]


def find_shortfall(gang: Gang, engine: Engine, now: Time) -> Shortfall | None:
    """Returns None unless the gang has started, is short of members, and would still be short if muster ran now.

    A member on an unreachable node counts as lost, although Kubernetes goes on showing it there.
    """
    stranded = [entry for entry in gang.members() if entry.takes_room and _is_unreachable(entry.node, engine)]
    lost = [entry for entry in stranded if entry.pod.uid in gang.placed]
    if gang.group is None or not (gang.placed or stranded) or gang.can_spare(lost):
        return None
    with what_if(engine, now):
        if not (gang.run.started or stranded) or gang.can_spare(lost):
            return None
        refusal = gang.refusal if gang.waiting else None
    has = len(gang.placed) + gang.succeeded - len(lost)
    needs = max(gang.min_member, has + gang.short())
    sentences = [f"The gang has started, but has only {has} of the {needs} members that it needs."]
    remedies = list(_out_of_service(stranded))
    if stranded:
        sentences.append(_stranded_sentence(stranded))
    if gang.incomplete and refusal:
        sentences.append(_replacement_sentence(refusal))
        search = RemedySearch(engine, gang, now)
        remedies += filter(None, (_uncordon(search, engine), _restart_elsewhere(search, gang)))
    elif not stranded:
        sentences.append(_unreplaced_sentence(gang))
        text = "delete the members that have failed, if its controller replaces pods, or else restart the whole job"
        remedies.append(Remedy.of(SuggestedChange("restart", gang.key.name, "", "", text)))
    return Shortfall(" ".join(sentences), remedies)


def _is_unreachable(name: str, engine: Engine) -> bool:
    node = engine.catalog.get(Node, name)
    return node is not None and any(taint.key == _UNREACHABLE for taint in node.taints)


def _stranded_sentence(stranded: list[Entry]) -> str:
    pods, nodes = _listed([entry.pod.name for entry in stranded]), {entry.node for entry in stranded}
    where = f"{_listed(nodes)}, which {'is' if len(nodes) == 1 else 'are'} unreachable"
    return (
        f"{f'Pod {pods} is' if len(stranded) == 1 else f'Pods {pods} are'} on {where}. Kubernetes keeps a pod until "
        "its node confirms that it has stopped, and most controllers do not replace it before that."
    )


def _replacement_sentence(refusal: Refusal) -> str:
    if refusal.kind.needs_other_nodes:
        return "Waiting will not help: what it lacks would not fit even if all other work ended."
    return "Its other members keep their nodes while the replacements wait."


def _unreplaced_sentence(gang: Gang) -> str:
    failed = [entry.pod.name for entry in gang.ended.values() if entry.pod.phase is PodPhase.FAILED]
    cause = f"{_listed(failed)} {'has' if len(failed) == 1 else 'have'} failed, and its" if failed else "Its"
    return f"{cause} controller has not created enough replacements, so there is nothing that muster could place."


def _out_of_service(stranded: list[Entry]) -> Iterator[Remedy]:
    if nodes := sorted({entry.node for entry in stranded}):
        command = shlex.join(["kubectl", "taint", "node", *nodes, _OUT_OF_SERVICE])
        text = f"bring {_listed(nodes)} back. If a node is powered off for good, have its pods removed with `{command}`"
        yield Remedy.of(SuggestedChange("out-of-service", ",".join(nodes), "", "", text))


def _uncordon(search: RemedySearch, engine: Engine) -> Remedy | None:
    """Tries the gang with every node uncordoned, and suggests uncordoning those that it then uses."""
    uncordoned: list[Object] = [
        replace(node, cordoned=False, taints=tuple(each for each in node.taints if each.key != _CORDONED))
        for node in engine.catalog.all(Node)
        if node.cordoned
    ]
    if not uncordoned or not (result := search.result_with(uncordoned)).starts:
        return None
    if not (used := sorted(node.name for node in uncordoned if node.name in result.nodes)):
        return None
    change = SuggestedChange("uncordon", ",".join(used), "", str(len(used)), f"uncordon {_listed(used)}")
    return Remedy.of(change, evicts=result.evicts)


def _restart_elsewhere(search: RemedySearch, gang: Gang) -> Remedy | None:
    """Tries the gang with all its members waiting again, so that those on nodes no longer tie it to one place."""
    members = [entry.pod for entry in gang.placed.values()]
    if not (result := search.result_with([_recreated(pod) for pod in members])).starts:
        return None
    text = "restart the whole gang, by deleting all its pods so that they are created again"
    text += f": it then fits on {_listed(result.nodes)}"
    return Remedy.of(SuggestedChange("restart", gang.key.name, "", "", text), evicts=result.evicts)


def _recreated(pod: Pod) -> Pod:
    return replace(pod, node="", phase=PodPhase.PENDING, has_run=False, ready=False, started=None)


def _listed(names: Collection[str]) -> str:
    shown = sorted(names)
    if len(shown) > _NAMED:
        shown[_NAMED - 1 :] = [f"{len(shown) - _NAMED + 1} more"]
    *first, last = shown
    return f"{', '.join(first)} and {last}" if first else last
