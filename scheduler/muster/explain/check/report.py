"""Defines the report of `muster check`. The structs here are the JSON that it prints."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from muster.codec.fields import Json

Against = Literal["cluster", "snapshot", "offline"]


class Target(Struct, frozen=True):
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, body: Json) -> "Target":
        meta = body["metadata"]
        return cls(body["kind"], meta.get("namespace") or "", meta["name"])

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}".rstrip()


class Diagnostic(Struct, frozen=True):
    level: Literal["fault", "warning"]
    """An error has the level `fault`, and makes the command exit with 1."""
    object: Target
    message: str
    file: str | None = None


class Step(Struct):
    title: str
    text: str
    commands: list[str] = []


class CheckReport(Struct, rename="camel"):
    ok: bool
    against: Against
    checked: int
    findings: list[Diagnostic]
    notes: list[str] = []
    steps: list[Step] = []
    way_back: list[Step] = []

    @classmethod
    def of(cls, against: Against, checked: int, findings: Iterable[Diagnostic], notes: list[str]) -> "CheckReport":
        """Builds a report in which diagnostics are grouped by object, and none is repeated."""
        by_object: dict[tuple[str | None, Target], dict[Diagnostic, None]] = {}
        for each in findings:
            by_object.setdefault((each.file, each.object), {})[each] = None
        listed = [each for of_one in by_object.values() for each in of_one]
        return cls(all(each.level != "fault" for each in listed), against, checked, listed, notes)


def error_on(target: Target, message: str) -> Diagnostic:
    return Diagnostic("fault", target, _sentence(message))


def warning_on(target: Target, message: str) -> Diagnostic:
    return Diagnostic("warning", target, _sentence(message))


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."
