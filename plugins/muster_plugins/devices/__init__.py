"""Allocates ResourceClaims: says which nodes can serve a pod's claims, chooses the devices, and writes that down."""
