"""The grammar of the scheduler's ConfigMap."""

from muster.profile.grammar import DEFAULT, parse, parse_with_vgpu

__all__ = ["DEFAULT", "parse", "parse_with_vgpu"]
