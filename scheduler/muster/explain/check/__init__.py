"""Judges objects and configurations before they are applied, and a cluster before it leaves Volcano."""
