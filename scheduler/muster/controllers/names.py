"""Lists the labels and annotations that Volcano's controller puts on a Job's pods, and validates names."""

import re

from muster.model.errors import InputError

JOB_NAMESPACE = "volcano.sh/job-namespace"
JOB_VERSION = "volcano.sh/job-version"
RETRY_COUNT = "volcano.sh/job-retry-count"
FREE_RESTARTS = "muster/free-restarts"
"""Counts the restarts that cost no retry. It is a key of the Job's `controlledResources`, and an annotation of pods."""
QUEUE_NAME = "volcano.sh/queue-name"
TASK_INDEX = "volcano.sh/task-index"
TEMPLATE = "volcano.sh/template-uid"
PARTITION = "volcano.sh/partition-id"
OUT_OF_SYNC = "volcano.sh/controller-out-of-sync"
"""Marks a pod that its controller is about to delete, so that the deletion is not taken for an eviction."""
CLOSED_BY_PARENT = "volcano.sh/closed-by-parent"

LONGEST_LABEL = 63
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DNS_LABEL = re.compile(_LABEL)
_DNS_SUBDOMAIN = re.compile(rf"{_LABEL}(\.{_LABEL})*")
_LONGEST_SUBDOMAIN = 253


def is_subdomain(text: str) -> bool:
    return len(text) <= _LONGEST_SUBDOMAIN and bool(_DNS_SUBDOMAIN.fullmatch(text))


def require_subdomain(field: str, text: str) -> None:
    if not is_subdomain(text):
        raise InputError(f"{field}: {text!r:.80} is not a name of lower-case letters, digits, '-' and '.'")


def require_label(field: str, text: str) -> None:
    """Raises `InputError` unless the text is a DNS label.

    Every name that is written into a host file, an ssh configuration or a command is checked here first.
    """
    if len(text) > LONGEST_LABEL or not _DNS_LABEL.fullmatch(text):
        raise InputError(f"{field}: {text!r:.80} is not a DNS label: up to {LONGEST_LABEL} of a-z, 0-9 and '-'")
