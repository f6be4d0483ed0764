"""Renders the output of the read-only commands for a terminal."""
