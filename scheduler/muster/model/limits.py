"""Stated limits on input. An object past one is refused, with the limit in the message."""

GANG_MEMBERS = 20_000
POD_TERMS = 256
"""Selector requirements, affinity terms, tolerations, spread constraints and ports of one pod, together."""
RESOURCE_NAMES = 64
"""In one list of resources."""
QUEUE_DEPTH = 16
CONFIGURATION_BYTES = 256 * 1024
CONFIGURATION_VALUES = 20_000
"""In the configuration, with every YAML alias written out."""
MESSAGE_CHARACTERS = 999
