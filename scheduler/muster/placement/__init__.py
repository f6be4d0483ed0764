"""Finds nodes for the members of one gang, and says why when there are none."""
