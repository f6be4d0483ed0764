"""Decodes and encodes the annotation `muster/history`."""

import msgspec

from muster.codec import annotations as keys
from muster.codec.fields import Json
from muster.model.history import History, merged
from muster.model.limits import LATEST_TIME


class _Stored(msgspec.Struct, tag_field="version", tag=1):
    entries: History


def decode_history(annotations: Json) -> History:
    """A damaged history, or one of another version, counts as absent."""
    if keys.HISTORY not in annotations:
        return ()
    try:
        entries = msgspec.json.decode(annotations[keys.HISTORY], type=_Stored).entries
    except (msgspec.DecodeError, RecursionError):
        return ()
    return merged(each for each in entries if 0 < each.time < LATEST_TIME)


def encode_history(history: History) -> str:
    return msgspec.json.encode(_Stored(history)).decode()
