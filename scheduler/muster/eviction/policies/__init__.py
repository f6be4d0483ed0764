"""Whom each kind of eviction may take."""
