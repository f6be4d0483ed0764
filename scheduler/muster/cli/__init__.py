"""Implements the `muster` command, with one module for each subcommand."""
