"""Fabrics and limits, in few words. Nodes have 8 GPUs, and are named after their rack."""

from muster.sandbox.objects import gang, manifest, nodes
from tests.world import World, configuration

PLUGIN = "name: network-topology-aware"
CONFIG = configuration("preempt, reclaim", "proportion", "name: gpupack", PLUGIN)


def hypernode(name, tier, *members, labels=None, **spec):
    spec = {"tier": tier, "members": list(members), **spec}
    return manifest("topology.volcano.sh/v1alpha1", "HyperNode", name, {"labels": labels or {}}, spec=spec)


def matching(pattern, kind="Node"):
    return {"type": kind, "selector": {"regexMatch": {"pattern": pattern}}}


def labelled(kind="Node", **labels):
    return {"type": kind, "selector": {"labelMatch": {"matchLabels": labels}}}


def named(name, kind="HyperNode"):
    return {"type": kind, "selector": {"exactMatch": {"name": name}}}


def racks(**sizes):
    return [
        each
        for name, size in sizes.items()
        for each in (
            *nodes(size, name, gpu=8, cpu=64, labels={"rack": name}),
            hypernode(name, 1, matching(f"^{name}-"), tierName="rack"),
        )
    ]


def spine(name):
    """`spine("ab")` is over the racks a and b."""
    return hypernode(name, 2, *map(named, name), tierName="spine")


def hard(tier):
    return {"mode": "hard", "highestTierName" if isinstance(tier, str) else "highestTierAllowed": tier}


SOFT = {"mode": "soft"}


def close(name, size, limit, **options):
    return gang(name, size, group_spec={"networkTopology": limit}, **{"gpu": 8} | options)


def partitioned(name, parts, limit, *, size, least=0, whole=None, **options):
    """`parts` has a character for each pod: the subgroup that it is in."""
    policy = {"name": "part", "subGroupSize": size, "minSubGroups": least, "matchLabelKeys": ["part"]}
    spec = {"subGroupPolicy": [policy | {"networkTopology": limit}], "networkTopology": whole}
    group, *members = gang(name, len(parts), group_spec=spec, **{"gpu": 8} | options)
    for member, part in zip(members, parts, strict=True):
        member["metadata"]["labels"] |= {} if part == "." else {"part": part}
    return [group, *members]


def fabric(*bodies, config=CONFIG):
    return World(*bodies, config=config)


def racks_of(world, name):
    """A character for each bound member, such as `aac`."""
    return "".join(node[0] for node in world.nodes_of(name))


def racks_by_pod(world, name):
    return "".join(pod["spec"].get("nodeName", ".")[0] for pod in world.pods(name))
