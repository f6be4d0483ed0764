"""The annotation `muster/maintenance`, which plans a window on a Node."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec

from muster.codec import annotations as keys
from muster.codec.fields import Json, clamp_time, format_time
from muster.model.errors import InputError
from muster.model.nodes import MaintenanceWindow

_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class _Stored(msgspec.Struct):
    version: Literal[1]
    start: _Moment
    end: _Moment


def encode_window(window: MaintenanceWindow) -> str:
    stored = {"version": 1, "start": format_time(window.start), "end": format_time(window.end)}
    return msgspec.json.encode(stored).decode()


def decode_window(annotations: Json) -> MaintenanceWindow | None:
    if keys.MAINTENANCE not in annotations:
        return None
    try:
        stored = msgspec.json.decode(annotations[keys.MAINTENANCE], type=_Stored)
    except msgspec.DecodeError as error:
        raise InputError(f"the annotation {keys.MAINTENANCE} cannot be read: {error}") from None
    if stored.end <= stored.start:
        raise InputError(f"the annotation {keys.MAINTENANCE} ends before it starts")
    return MaintenanceWindow(clamp_time(stored.start.timestamp()), clamp_time(stored.end.timestamp()))
