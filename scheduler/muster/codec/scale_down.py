"""Builds the patches that tell node autoscalers to keep a node, and that undo this."""

from msgspec import DecodeError, Struct, json

from muster.codec.annotations import DO_NOT_DISRUPT, SCALE_DOWN_DISABLED, SCALE_DOWN_PROTECTION
from muster.codec.fields import Json
from muster.model.nodes import Node

AUTOSCALER_KEYS = (DO_NOT_DISRUPT, SCALE_DOWN_DISABLED)
_VERSION = 1


class _Record(Struct):
    """Says which annotations muster has added to a node, so that it never removes one that somebody else set."""

    version: int
    schedulers: list[str]
    """The names that the writer serves. Two installations under different names leave each other's records alone."""
    added: list[str]


def protection_patch(node: Node, protect: bool, schedulers: frozenset[str]) -> Json | None:
    """Returns the patch that protects the node or ends its protection, or None if there is nothing to change.

    It applies only to this version of the node, because somebody may have set one of the annotations since.
    """
    present = node.annotations
    if (ours := _added_by(schedulers, node)) is None:
        return None
    added = [key for key in AUTOSCALER_KEYS if protect and (key in ours or key not in present)]
    record = json.encode(_Record(_VERSION, sorted(schedulers), added)).decode() if added else None
    wanted = dict.fromkeys(ours) | dict.fromkeys(added, "true") | {SCALE_DOWN_PROTECTION: record}
    changes = {key: value for key, value in wanted.items() if present.get(key) != value}
    return {"metadata": {"resourceVersion": str(node.version), "annotations": changes}} if changes else None


def _added_by(schedulers: frozenset[str], node: Node) -> list[str] | None:
    """Returns the annotations that are still as these schedulers set them, or None if the record is not theirs."""
    if SCALE_DOWN_PROTECTION not in node.annotations:
        return []
    try:
        record = json.decode(node.annotations[SCALE_DOWN_PROTECTION], type=_Record)
    except DecodeError:
        return None
    if record.version != _VERSION or schedulers.isdisjoint(record.schedulers):
        return None
    return [key for key in AUTOSCALER_KEYS if key in record.added and node.annotations.get(key) == "true"]
