"""The values that scheduling works on. They are immutable, and know nothing of JSON or of the API server."""

from muster.model.errors import InputError
from muster.model.groups import PodGroup
from muster.model.nodes import Node
from muster.model.pods import Pod, Shape
from muster.model.queues import Queue
from muster.model.refusals import Blame, Change, Reason, Refusal
from muster.model.resources import Resources

__all__ = [
    "Blame", "Change", "InputError", "Node", "Pod", "PodGroup", "Queue", "Reason", "Refusal", "Resources", "Shape",
]  # fmt: skip
