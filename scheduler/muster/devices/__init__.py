"""Knows which devices exist, which of them a claim accepts, which are in use, and how to choose among the rest."""
