"""Answers, for a terminal."""
