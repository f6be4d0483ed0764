"""Serves a read-only page that shows a cluster as it changes. It only lists and watches."""
