"""The controllers for Jobs, CronJobs, JobFlows, Commands, Queues, PodGroups and HyperNodes, with no I/O or clock.

A host drives `Controllers` from one thread:

    controllers = Controllers(scheduler_names={"volcano"}, command_namespaces={"default"})
    controllers.observe(kind, body)       # each object of `Controllers.KINDS`, as listed or watched
    controllers.forget(kind, uid)         # each deletion
    controllers.lead(True)                # once it holds the Lease and has listed every kind
    for request in controllers.step(now): # after any other call, and at `controllers.wake_at`
        ...                               # send it, once; then:
        controllers.receive_reply(request, status, body)
"""

from muster.controllers.api import Purpose, Request
from muster.controllers.controllers import Controllers
from muster.controllers.reading import read_job
from muster.controllers.render import render
from muster.controllers.spec import Job

__all__ = ["Controllers", "Job", "Purpose", "Request", "read_job", "render"]
