"""Builds a fabric from HyperNodes. An invalid one is left out, and its parent and children are still used."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from muster.framework import Finding, Nodes, Slots
from muster.framework.masks import selected
from muster.model.topology import HyperNode, Member
from muster_plugins.topology import patterns
from muster_plugins.topology.fabric import Domain, Fabric


class HyperNodeGraph:
    """Resolves the members of HyperNodes into a fabric, and records what is wrong with each HyperNode."""

    def __init__(self, hypernodes: Iterable[HyperNode], nodes: Nodes) -> None:
        self._all = {each.name: each for each in sorted(hypernodes, key=_precedence)}
        self._nodes = nodes
        self._errors = {name: error for name, each in self._all.items() if (error := self._validation_error(each))}
        self._matched_slots, self._matched_names = self._match_patterns()
        self._children: dict[str, list[str]] = {}
        self._slots: dict[str, Slots] = {}
        self._resolve_children()
        self._resolve_nodes()
        newest_first = sorted(self._valid(), key=lambda each: (each.created, each.name), reverse=True)
        self._tier_names = {each.tier_name: each.tier for each in newest_first if each.tier_name}
        domains = [Domain(name, self._all[name].tier, slots) for name, slots in sorted(self._slots.items())]
        self.fabric = Fabric(domains, self._tier_names, nodes.width)

    def findings(self, current: Iterable[HyperNode]) -> Iterator[Finding]:
        """Yields each HyperNode's problem, and its node count where its status is out of date.

        The statuses are read from `current`, because a change of status alone does not rebuild the graph.
        """
        for each in current:
            count = len(self._slots.get(each.name, ()))
            error = self._errors.get(each.name)
            problem = f"It is ignored: {error}." if error else next(self._warnings(each), "")
            status = None if count == each.node_count else {"nodeCount": count}
            if problem or status:
                yield Finding(each.ref, problem, status)

    def _valid(self) -> list[HyperNode]:
        return [each for name, each in self._all.items() if name not in self._errors]

    def _validation_error(self, hypernode: HyperNode) -> str:
        for index, member in enumerate(hypernode.members):
            if member.pattern is not None and (why := patterns.validation_error(member.pattern)):
                return f"spec.members[{index}].selector.regexMatch.pattern is invalid: {why}"
        for name in hypernode.named_children:
            child = self._all.get(name)
            if child and child.tier >= hypernode.tier:
                if self._leads_to(child, hypernode):
                    return f"its member {name} closes a cycle"
                return f"its member {name} has tier {child.tier}, which is not below its own tier {hypernode.tier}"
        return hypernode.validation_error

    def _leads_to(self, start: HyperNode, goal: HyperNode) -> bool:
        seen, edge = {start.name}, [start]
        while edge and goal.name not in seen:
            for name in edge.pop().named_children:
                if name in self._all and name not in seen:
                    seen.add(name)
                    edge.append(self._all[name])
        return goal.name in seen

    def _match_patterns(self) -> tuple[dict[str, list[int]], dict[str, list[str]]]:
        """Returns the slots of the nodes that each pattern matches, and the names of the HyperNodes that it matches."""
        used = {member.pattern for each in self._valid() for member in each.members}
        matched = patterns.matcher(tuple(sorted(pattern for pattern in used if pattern is not None)))
        slots, names = defaultdict(list), defaultdict(list)
        for slot, node in self._nodes:
            for pattern in matched(node.name):
                slots[pattern].append(slot)
        for name in self._all:
            for pattern in matched(name):
                names[pattern].append(name)
        return slots, names

    def _resolve_children(self) -> None:
        parents: dict[str, str] = {}
        for each in self._valid():
            children = [
                name
                for member in each.members
                if not member.is_node
                for name in self._hypernodes_of(member)
                if name in self._all and self._all[name].tier < each.tier
            ]
            if taken := next((name for name in children if name in parents), None):
                self._errors[each.name] = _two_parents(f"HyperNode {taken}", parents[taken])
            else:
                self._children[each.name] = children
                parents |= dict.fromkeys(children, each.name)

    def _resolve_nodes(self) -> None:
        exists = self._nodes.where(lambda node: True)
        parents: defaultdict[int, dict[int, str]] = defaultdict(dict)
        for each in sorted(self._valid(), key=lambda each: each.tier):
            inside = np.zeros_like(exists)
            for member in each.members:
                if member.is_node:
                    inside[self._nodes_of(member)] = True
            for child in self._children[each.name]:
                inside[self._slots.get(child, [])] = True
            slots, in_tier = np.flatnonzero(inside & exists), parents[each.tier]
            owned = dict.fromkeys(slots.tolist(), each.name)
            if taken := owned.keys() & in_tier.keys():
                self._errors[each.name] = _two_parents(f"node {self._nodes.name(min(taken))}", in_tier[min(taken)])
            else:
                self._slots[each.name] = slots
                in_tier |= owned

    def _hypernodes_of(self, member: Member) -> list[str]:
        if member.selector is not None:
            return [name for name, each in self._all.items() if member.selector.matches(each.labels)]
        return self._matched_names[member.pattern] if member.pattern is not None else [member.name or ""]

    def _nodes_of(self, member: Member) -> Slots | list[int]:
        if member.selector is not None:
            return np.flatnonzero(selected(self._nodes, member.selector))
        if member.pattern is not None:
            return self._matched_slots[member.pattern]
        slot = self._nodes.slot(member.name or "")
        return [] if slot is None else [slot]

    def _warnings(self, hypernode: HyperNode) -> Iterator[str]:
        for name in hypernode.named_children:
            if name not in self._all:
                yield f"Its member HyperNode {name} does not exist."
            elif name in self._errors:
                yield f"Its member HyperNode {name} is ignored: {self._errors[name]}."
        tier = self._tier_names.get(hypernode.tier_name, hypernode.tier)
        if tier != hypernode.tier:
            yield f"Its tierName {hypernode.tier_name} means tier {tier}, as an older HyperNode has it."


def _precedence(hypernode: HyperNode) -> tuple[bool, float, int, str]:
    """Orders HyperNodes so that, when two list the same member, the first keeps it.

    One that already has nodes comes first. If both do, the one that was changed last loses, so that a bad edit breaks
    only the HyperNode that was edited.
    """
    in_use = bool(hypernode.node_count)
    return not in_use, 0 if in_use else hypernode.created, hypernode.version, hypernode.name


def _two_parents(member: str, parent: str) -> str:
    return f"{member} is already in HyperNode {parent}, and cannot have two parents"
