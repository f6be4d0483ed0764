"""How far a gang has come in its present run: admitted, scheduled, started."""

from dataclasses import dataclass

from muster.model.groups import GroupPhase, Minimum, PodGroup
from muster.model.objects import Time
from muster.model.resources import NOTHING, Resources

_ADMITTED = (GroupPhase.INQUEUE, GroupPhase.RUNNING, GroupPhase.UNKNOWN)
_SCHEDULED = (GroupPhase.RUNNING, GroupPhase.UNKNOWN, GroupPhase.COMPLETED)


@dataclass(eq=False, slots=True)
class GangRun:
    """A run lasts from admission until no member is live. Only these methods change it."""

    admitted: Time | None = None
    was_scheduled: bool = False
    """Whether its minimum has had nodes."""
    scheduled_minimum: Minimum | None = None
    """The minimum that last had nodes, in this run or in an earlier one."""
    started: bool = False
    """Whether its minimum of members have all run."""
    last_start: Time = 0.0
    """When it last started, in whole seconds. No two runs of a gang have the same."""
    began: Time | None = None
    """When a kubelet started its first member. It is kept only if its queue's policy times runs."""
    first_began: Time | None = None
    """The same for the first of its runs that we have timed."""
    size: Resources = NOTHING
    """The most that its placed members have taken, in this run or else in the last. It is empty if that is unknown."""
    last_active: Time = 0.0
    """When a member last stopped waiting, or was deleted."""
    last_arrival: Time = 0.0
    """When its PodGroup or its newest pod was first seen."""
    status_restored: bool = False
    """Whether we have read what its PodGroup records, since we began to lead."""
    inherited: bool = False
    """Whether it was there when we began to lead. Otherwise no earlier leader can have written its records."""

    def admit(self, now: Time) -> None:
        self.admitted = self.admitted or now

    def revoke_admission(self) -> None:
        self.admitted = None

    def note_activity(self, now: Time) -> None:
        self.last_active = now

    def note_arrival(self, now: Time) -> None:
        self.last_arrival = now

    def note_scheduled(self, group: PodGroup | None) -> None:
        self.was_scheduled = True
        if group and not group.validation_error:
            self.scheduled_minimum = group.minimum

    def start(self, now: Time) -> None:
        self.started, self.last_start = True, max(now // 1, self.last_start + 1)

    def time_from(self, began: Time | None) -> None:
        self.began, self.first_began = began, self.first_began or began

    def note_size(self, used: Resources) -> None:
        if more := used.beyond(self.size):
            self.size = self.size.plus(more)

    def forget_size(self) -> None:
        self.size = NOTHING

    def inherit(self) -> None:
        self.inherited = True

    def restart(self) -> None:
        """None of its members is bound, so those that are placed next must start together again."""
        self.started, self.began = False, None

    def end(self) -> None:
        """No member is live. If the gang has run, its next pods are admitted anew."""
        if self.was_scheduled or self.started:
            self.admitted = None
        self.started = self.was_scheduled = False

    def restore(self, group: PodGroup | None, superseded: Time, now: Time) -> None:
        """Takes over what the last leader, or another scheduler, recorded on the PodGroup.

        A leader can crash between its binds and its report, and then the recorded start is that of an earlier run.
        `superseded` is the start of the latest run that the bound members are known to have replaced.
        """
        self.status_restored = True
        if group:
            self.started = (group.started or 0.0) > superseded
            self.last_start = max(self.last_start, group.started or 0.0, superseded)
            self.was_scheduled = self.started if group.is_native else group.status.phase in _SCHEDULED
            self.scheduled_minimum = group.scheduled_minimum or self.scheduled_minimum
            self.admitted = min(group.admitted or group.created, now) if group.status.phase in _ADMITTED else None

    def await_restore(self) -> None:
        """Someone else may write the PodGroup from now on, so it is read again before we next decide."""
        self.status_restored = self.inherited = self.started = False
        self.began = None
