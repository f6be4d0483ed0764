"""Filters and scores nodes by a pod's claims."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from muster.devices.inventory import nodes_in
from muster.framework import Check, Finding, Mask, Preference, View, masks
from muster.model.devices import ClaimSpec, DeviceClass, DeviceTaintRule, ResourceSlice
from muster.model.errors import InputError
from muster.model.objects import intern
from muster.model.pods import Pod
from muster.model.refusals import Change, Reason, Refusal, RefusalKind
from muster_plugins.devices import extended
from muster_plugins.devices.claims import CURES, Wanted, claim_at, waiting, wanted_by
from muster_plugins.devices.fit import Fit, Requests

_MOST_OPTIONS = 8
_OPTION_WEIGHT = 2


def needs_devices(pod: Pod, view: View) -> bool:
    if pod.claims or pod.extended_claim:
        return True
    return bool(pod.container_requests) and extended.may_need_claim(pod, view.nodes)


def checks(pod: Pod, view: View) -> Iterator[Check | Refusal]:
    wanted = wanted_by(pod, view)
    if isinstance(wanted, Refusal):
        yield wanted
        return
    for each in wanted:
        if each.allocation:
            # Once the pods that have the claim have gone, it can be allocated anywhere.
            cause = f"node(s) could not reach the devices of claim {each.key.name}"
            yield Check(cause, nodes_in(each.allocation.reach, view.nodes), CURES | {Change.ROOM}, late=True)
    for requests, among in extended.variants(pod, view.nodes):
        claims = [*wanted, extended.claim_for(pod, requests, view)] if requests else wanted
        if requests and (left_over := claim_at(claims[-1].key, view)) and left_over.allocation:
            yield waiting(f'resourceclaim "{left_over.name}" is being released from an earlier attempt.')
        elif unallocated := [each for each in claims if not each.allocation]:
            yield from _device_checks(pod, unallocated, among, view)


def _device_checks(pod: Pod, wanted: Sequence[Wanted], among: Mask, view: View) -> Iterator[Check | Refusal]:
    try:
        requests = Requests.of(tuple(each.spec for each in wanted), view)
    except InputError as error:
        yield waiting(f"Its claims cannot be allocated: {error}.", rule="device-class")
        return
    choice = pod.shape.rules.nodes
    if failure := requests.error(among & masks.chosen(view.nodes, choice) if choice else among):
        yield Refusal(rule="selector", reason=Reason.INVALID, text=failure, cured_by=CURES, member=pod)
        return
    # The pods that share a claim need its devices only once, so nothing can be said of how many fit.
    is_shared, classes = any(each.is_shared for each in wanted), " and ".join(requests.classes)
    for fit, lack, cures in (
        (requests.when_empty, "suitable", CURES),
        (requests.now(view), "free", CURES | {Change.ROOM}),
    ):
        copies = None if is_shared else np.where(among, fit.copies, np.iinfo(np.int32).max)
        cause = f"node(s) had too few {lack} devices of class {classes}"
        yield Check(cause, ~among | (fit.copies > 0), cures, late=True, copies=copies)


def preferences(pod: Pod, view: View) -> Iterator[Preference]:
    """A node that can give an earlier option of `firstAvailable` is better."""
    wanted = wanted_by(pod, view)
    specs = () if isinstance(wanted, Refusal) else tuple(each.spec for each in wanted if not each.allocation)
    if listed := sum(len(options) > 1 for spec in specs for options in spec.requests):
        fit: Fit = Requests.of(specs, view).now(view)
        if fit.ranks is not None:
            yield Preference(_OPTION_WEIGHT * np.floor(100 - 100 * fit.ranks / (listed * _MOST_OPTIONS)))


def arrange(members: Sequence[Pod], place: Callable[[Sequence[Pod]], Refusal | None]) -> Refusal | None:
    """A gang may fit only if its first members forgo their preferred options, such as a whole card for a half."""
    refusal = place(members)
    if refusal and refusal.kind is RefusalKind.NO_ROOM and len(members) > 1:
        specs = {need for pod in members for need in pod.shape.claims if isinstance(need, ClaimSpec)}
        for skipped in range(1, max((len(options) for spec in specs for options in spec.requests), default=1)):
            if place([_without_first_options(pod, skipped) for pod in members]) is None:
                return None
    return refusal


def _without_first_options(pod: Pod, count: int) -> Pod:
    claims = (
        replace(need, requests=tuple(options[min(count, len(options) - 1) :] for options in need.requests))
        if isinstance(need, ClaimSpec)
        else need
        for need in pod.shape.claims
    )
    return replace(pod, shape=intern(replace(pod.shape, claims=tuple(claims))))


def findings(view: View) -> Iterator[Finding]:
    for kind in ResourceSlice, DeviceClass, DeviceTaintRule:
        yield from (
            Finding(each.ref, f"{each.validation_error}.") for each in view.catalog.all(kind) if each.validation_error
        )
