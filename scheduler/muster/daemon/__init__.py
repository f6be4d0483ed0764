"""Implements `muster run`: it connects the engine and the controllers to the API server, and serves metrics."""
