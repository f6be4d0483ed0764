"""The notation for `Kind.snapshot_fields`, and the fields that every kind has.

A snapshot keeps only the fields that are listed, so that it holds no environment, command or secret. A listing mirrors
the object's JSON: a dict lists the fields of an object, a list of one item describes every item of an array, and a type
such as `str` is a value. `Any` keeps a field with everything inside it.
"""

from typing import Any

from muster.codec import annotations as keys
from muster.codec import vgpu
from muster.codec.fields import Json
from muster.model.devices import EXTENDED_CLAIM
from muster.model.storage import SELECTED_NODE

UNIMPLEMENTED_ANNOTATIONS = (
    "volcano.sh/jdb-max-unavailable",
    "volcano.sh/jdb-min-available",
    "volcano.sh/revocable-zone",
    "volcano.sh/task-topology-task-order",
)
"""Volcano schedules by these and muster does not. They are kept so that `muster check` can point out their use."""

ANNOTATIONS = (
    *(value for name, value in vars(keys).items() if name.isupper() and isinstance(value, str)),
    *keys.SLA_WAITING_TIME,
    *UNIMPLEMENTED_ANNOTATIONS,
    *vgpu.ANNOTATIONS,
    SELECTED_NODE,
    EXTENDED_CLAIM,
)
"""The annotations that a snapshot keeps. Every string constant in `annotations.py` is among them."""


def strings(names: str) -> Json:
    """Lists string fields, given their names with spaces between them."""
    return dict.fromkeys(names.split(), str)


def integers(names: str) -> Json:
    """Lists integer fields, given their names with spaces between them."""
    return dict.fromkeys(names.split(), int)


def subtrees(names: str) -> Json:
    """Lists fields that are kept whole, such as quantities and selectors, which the decoders check for themselves."""
    return dict.fromkeys(names.split(), Any)


LABELS_AND_ANNOTATIONS = {"labels": dict[str, str], "annotations": dict.fromkeys(ANNOTATIONS, str)}
METADATA = {
    **LABELS_AND_ANNOTATIONS,
    **strings("name namespace uid resourceVersion creationTimestamp deletionTimestamp"),
    "generation": int,
    "finalizers": [str],
    "ownerReferences": [strings("apiVersion kind name uid") | {"controller": bool}],
}
RESOURCE_REQUIREMENTS = subtrees("requests limits")
