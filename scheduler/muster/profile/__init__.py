"""The grammar of the scheduler's ConfigMap."""

from muster.profile.grammar import DEFAULT, parse

__all__ = ["DEFAULT", "parse"]
