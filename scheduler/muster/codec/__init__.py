"""Decodes the JSON of Kubernetes objects into the model, and encodes what muster writes back."""
