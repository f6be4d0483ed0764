"""Writes what the engine knows onto PodGroups, pods and Queues."""
