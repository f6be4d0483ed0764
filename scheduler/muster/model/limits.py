"""Stated limits on input. An object past one is refused, with the limit in the message."""

GANG_MEMBERS = 20_000
POD_TERMS = 256
"""Selector requirements, affinity terms, tolerations, spread constraints and ports of one pod, together."""
RESOURCE_NAMES = 64
"""In one list of resources."""
CARDS_ON_A_NODE = 64
"""The cards that one node registers for vGPUs. Any more are not used."""
QUEUE_DEPTH = 16
CONFIGURATION_BYTES = 256 * 1024
CONFIGURATION_VALUES = 20_000
"""In the configuration, with every YAML alias written out."""
MESSAGE_CHARACTERS = 999
LONGEST_DURATION = 2**63 / 1e9
"""In seconds. It is about 292 years, which is all that Go can count."""
LATEST_TIME = 32_503_680_000.0
"""This is the year 3000. Any sum of a time and a few durations can then still be written as a date."""
