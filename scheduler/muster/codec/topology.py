"""Decodes HyperNodes, which describe the network's topology."""

from muster.codec.fields import EMPTY, Json, identity, whole_number
from muster.codec.kind import Kind
from muster.codec.selectors import decode_selector
from muster.codec.snapshot_fields import integers, strings, subtrees
from muster.model.errors import InputError
from muster.model.objects import Labels
from muster.model.topology import HyperNode, Member


def decode_hypernode(body: Json) -> HyperNode:
    spec = body.get("spec") or EMPTY
    common: Json = identity(body) | {
        "labels": Labels(body["metadata"].get("labels") or EMPTY),
        "node_count": (body.get("status") or EMPTY).get("nodeCount"),
    }
    try:
        return HyperNode(
            **common,
            tier=whole_number("spec.tier", spec.get("tier"), 0),
            tier_name=spec.get("tierName") or "",
            members=tuple(_member(f"spec.members[{i}]", each) for i, each in enumerate(spec.get("members") or ())),
        )
    except InputError as error:
        return HyperNode(**common, validation_error=str(error))


HYPER_NODE = Kind(
    "topology.volcano.sh/v1alpha1",
    "HyperNode",
    "hypernodes",
    decode_hypernode,
    namespaced=False,
    optional=True,
    snapshot_fields={"spec": subtrees("tier members") | strings("tierName"), "status": integers("nodeCount")},
)


def _member(field: str, member: Json) -> Member:
    is_node = member.get("type") == "Node"
    match member.get("selector"):
        case {"exactMatch": {"name": str(name)}, **rest} if not rest:
            return Member(is_node, name=name)
        case {"regexMatch": {"pattern": str(pattern)}, **rest} if not rest:
            return Member(is_node, pattern=pattern)
        case {"labelMatch": dict(labels), **rest} if not rest:
            return Member(is_node, selector=decode_selector(f"{field}.selector.labelMatch", labels))
    raise InputError(f"{field}.selector: needs exactly one of exactMatch.name, regexMatch.pattern and labelMatch")
