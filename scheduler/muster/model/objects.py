"""What every object that we read from Kubernetes has in common."""

import functools
from collections.abc import Hashable
from typing import ClassVar, TypeVar, cast

from msgspec import Struct

Time = float
"""Seconds since the Unix epoch."""

_Value = TypeVar("_Value", bound=Hashable)


class Labels(dict[str, str]):
    """Labels that are never changed once made, so they can be shared and be part of a key."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


NO_LABELS = Labels()


class Ref(Struct, frozen=True, gc=False):
    """Names one object of the cluster."""

    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


class Object(Struct, frozen=True, kw_only=True, gc=False):
    """What scheduling reads of one version of one object."""

    API_VERSION: ClassVar[str] = "v1"
    KIND: ClassVar[str]

    name: str
    namespace: str = ""
    uid: str = ""
    version: int = 0
    created: Time = 0.0
    validation_error: str = ""
    """Why the object cannot be used as it is written: the field, and the cause."""

    @property
    def ref(self) -> Ref:
        return Ref(self.API_VERSION, self.KIND, self.namespace, self.name, self.uid)

    @property
    def fault(self) -> str:
        """This is the released name of `validation_error`, which plugins may still use."""
        return self.validation_error


@functools.lru_cache(maxsize=2**12, typed=True)
def _first_seen(value: Hashable) -> Hashable:
    return value


def intern(value: _Value) -> _Value:
    """One copy of a value that many objects have, for as long as it keeps being seen."""
    return cast(_Value, _first_seen(value))
