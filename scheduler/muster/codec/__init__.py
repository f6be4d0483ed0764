"""Kubernetes JSON to the model: quantities, effective requests, defaults."""
