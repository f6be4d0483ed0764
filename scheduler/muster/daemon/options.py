"""Holds the options that were given to `muster run`."""

from dataclasses import dataclass
from pathlib import Path

from muster.kube.credentials import ConnectionOptions
from muster.kube.lease import Timing
from muster.state.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Options:
    connection: ConnectionOptions
    settings: Settings
    addresses: tuple[tuple[str, int], ...]
    qps: float
    burst: int
    configmap: str
    namespace: str
    """The namespace of the ConfigMap and of its saved copy."""
    usage_configmap: str
    configuration_file: Path | None
    election: Timing | None
    lease_namespace: str
    controllers: bool
    command_namespaces: frozenset[str]
    shadow: bool
