"""Checks objects and configurations before they are applied, and a cluster before it moves from Volcano."""
