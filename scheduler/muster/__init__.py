"""A batch and gang scheduler for Kubernetes."""
