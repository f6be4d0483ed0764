"""Where the API server is and who we are, as the `kubernetes` client reads them."""

import functools
import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import kubernetes.config
from kubernetes.client import Configuration

from muster.model.errors import InputError


@dataclass(frozen=True)
class ConnectionOptions:
    """kubectl's ways to choose a cluster. With none: KUBECONFIG, a pod's ServiceAccount, ~/.kube/config."""

    kubeconfig: Path | None = None
    context: str | None = None
    master: str | None = None

    def files(self) -> str | None:
        """The kubeconfig search path, or None for the ServiceAccount."""
        if named := self.kubeconfig or os.environ.get("KUBECONFIG"):
            return str(named)
        return None if "KUBERNETES_SERVICE_HOST" in os.environ and not self.context else "~/.kube/config"


class Credentials:
    """One reading of a cluster's credentials. It can run an `exec` plugin, so it blocks."""

    def __init__(self, connection: ConnectionOptions) -> None:
        self._settings = Configuration()
        self.namespace = "default"
        files = connection.files()
        try:
            self._load(connection, files)
            self.tls = _tls(self._settings)
        except Exception as error:  # The client lets out whatever a malformed file provokes.
            source = f"the kubeconfig {files}" if files else "the pod's ServiceAccount"
            raise InputError(f"cannot use {source}: {error}") from error
        server = (connection.master or self._settings.host).rstrip("/")
        self.server: str = server if "://" in server else f"https://{server}"
        self.server_name: str | None = self._settings.tls_server_name
        self.proxy: str | None = self._settings.proxy
        self.authorization: str | None = self._settings.api_key.get("BearerToken")

    def _load(self, connection: ConnectionOptions, files: str | None) -> None:
        config: Any = kubernetes.config  # It has no annotations.
        if files is None:
            config.load_incluster_config(self._settings)
        elif any(Path(name).expanduser().is_file() for name in files.split(os.pathsep)):
            loader = config.kube_config.KubeConfigLoader(
                config.kube_config.KubeConfigMerger(files).config, connection.context, config_base_path=None
            )
            loader.load_and_set(self._settings)
            self.namespace = loader.current_context["context"].get("namespace") or "default"
        elif connection.kubeconfig or not connection.master:
            raise FileNotFoundError("no such file")

    def renew_token(self) -> None:
        """Reads a ServiceAccount's token again, or runs the `exec` plugin if its token has expired."""
        self.authorization = self._settings.get_api_key_with_prefix("BearerToken")


def _tls(settings: Any) -> ssl.SSLContext:
    files = settings.ssl_ca_cert, settings.cert_file, settings.key_file
    contents = tuple(Path(name).read_bytes() for name in files if name)
    return _context(*files, settings.verify_ssl, contents)


@functools.lru_cache(maxsize=1)
def _context(
    authority: str | None, certificate: str | None, key: str | None, verify: bool, _contents: object
) -> ssl.SSLContext:
    """Connections are pooled by context, so files that have not changed must give the same one."""
    context = ssl.create_default_context(cafile=authority)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Many clusters' authorities predate what it demands.
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if certificate:
        context.load_cert_chain(certificate, key)
    return context
