"""Builds the Kubernetes Events that the scheduler and the controllers record."""

from datetime import UTC, datetime
from typing import NamedTuple

from muster.codec.fields import Json, format_time
from muster.codec.paths import path_of
from muster.model.limits import MESSAGE_CHARACTERS
from muster.model.objects import Ref, Time

_NOTE_BYTES = 1024


class EventBuilder(NamedTuple):
    """An Event about `target`, which can be encoded for either of Kubernetes' two APIs for Events.

    The scheduler uses `events.k8s.io` and the controllers use the core API, as their RBAC roles allow.
    """

    target: Ref
    reason: str
    message: str
    warning: bool

    def for_events_api(self, nanoseconds: int, instance: str) -> tuple[str, Json]:
        """Returns the path to post to, and the body. The name is made from the time, so a retry adds no duplicate."""
        return self._encode(
            "events.k8s.io/v1",
            f"{nanoseconds:x}",
            regarding=self._reference(),
            note=self.message.encode(errors="replace")[:_NOTE_BYTES].decode(errors="ignore"),
            eventTime=datetime.fromtimestamp(nanoseconds / 1e9, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            action="Scheduling",
            reportingController="muster",
            reportingInstance=instance[:128],
        )

    def for_core_api(self, now: Time, suffix: str) -> tuple[str, Json]:
        """Returns the path to post to, and the body. The suffix makes the Event's name unique."""
        return self._encode(
            "v1",
            suffix,
            involvedObject=self._reference(),
            message=self.message[:MESSAGE_CHARACTERS],
            firstTimestamp=format_time(now),
            lastTimestamp=format_time(now),
            count=1,
            source={"component": "muster-controllers"},
        )

    def _encode(self, api_version: str, suffix: str, **fields: object) -> tuple[str, Json]:
        # An Event always has a namespace, even if the object that it is about has none.
        namespace = self.target.namespace or "default"
        body = {
            "apiVersion": api_version,
            "kind": "Event",
            "metadata": {"name": f"{self.target.name[:200].rstrip('.-')}.{suffix}", "namespace": namespace},
            "type": "Warning" if self.warning else "Normal",
            "reason": self.reason,
        }
        return path_of(api_version, "events", namespace), body | fields

    def _reference(self) -> Json:
        target = self.target
        return {
            "apiVersion": target.api_version,
            "kind": target.kind,
            "namespace": target.namespace,
            "name": target.name,
            "uid": target.uid,
        }
