"""Keeps a Job's history on the Job, which outlasts its PodGroup."""

from muster.codec import annotations as keys
from muster.codec.fields import parse_time
from muster.codec.history import decode_history, encode_history
from muster.controllers import api
from muster.controllers.api import Steps
from muster.controllers.object_cache import ObjectCache
from muster.controllers.records import Record
from muster.controllers.spec import Job
from muster.controllers.status import Phase
from muster.model.history import RESTARTED, SUSPENDED, HistoryEntry, merged

_RECORDED = {Phase.RESTARTING: RESTARTED, Phase.ABORTING: SUSPENDED}


def keep_history(cache: ObjectCache, record: Record, job: Job) -> Steps[None]:
    """Adds the present restart, and what is written on the PodGroup and the pods. A failed write holds nothing up."""
    state, stored = record.status.state, decode_history(job.annotations)
    what, time = _RECORDED.get(record.status.phase), parse_time(state.last_transition_time)
    own = [HistoryEntry(time, what, f"because of {state.message}" if state.message else "")] if what and time else []
    wanted = merged(stored, record.group.history if record.group else (), record.evictions, own)
    if wanted != stored:
        reply = yield from api.send(api.annotate(record.ref, keys.HISTORY, encode_history(wanted)))
        if reply.ok:
            cache.update_from_reply(reply.body)
