"""Finds out where the API server is, how to reach it, and who we are."""

import functools
import os
import ssl
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kubernetes.client import Configuration
from kubernetes.config import incluster_config
from yarl import URL

from muster.kube.kubeconfig import Kubeconfig
from muster.kube.proxies import SOCKS_SCHEMES, proxy_for
from muster.model.errors import InputError


@dataclass(frozen=True)
class ConnectionOptions:
    """kubectl's ways to choose a cluster. With none: KUBECONFIG, ~/.kube/config, a pod's ServiceAccount."""

    kubeconfig: Path | None = None
    context: str | None = None
    master: str | None = None

    def files(self) -> list[Path]:
        """Returns the kubeconfig files to merge, or none for the ServiceAccount."""
        if self.kubeconfig:
            return [self.kubeconfig.expanduser()]
        if listed := [Path(name).expanduser() for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]:
            return listed
        default = Path(os.path.expanduser("~/.kube/config"))  # noqa: PTH111  A pod's user may have no home.
        in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and not self.context
        return [] if in_pod and not os.access(default, os.R_OK) else [default]


class Credentials:
    """One reading of a cluster's credentials. It can run an `exec` plugin, so it blocks."""

    def __init__(self, connection: ConnectionOptions) -> None:
        self.namespace = "default"
        self.impersonation: list[tuple[str, str]] = []
        self._connection = connection
        self._settings = Configuration()
        self._cluster: dict[str, Any] = {}
        files = connection.files()
        try:
            self._load(files)
            self.tls = _tls(self._settings)
        except Exception as error:  # The client lets out whatever a malformed file provokes.
            source = f"the kubeconfig {os.pathsep.join(map(str, files))}" if files else "the pod's ServiceAccount"
            raise InputError(f"cannot use {source}: {error}") from error
        self.server = _server_url(connection.master or self._settings.host)
        self.server_name: str | None = self._settings.tls_server_name
        self.authorization: str | None = self._settings.api_key.get("BearerToken")
        self.may_compress = not self._cluster.get("disable-compression")
        proxy = proxy_for(URL(self.server), self._cluster.get("proxy-url"))
        self.socks_proxy = proxy if proxy and proxy.scheme in SOCKS_SCHEMES else None
        self.http_proxy = None if self.socks_proxy else proxy

    def headers(self) -> list[tuple[str, str]]:
        """Returns the headers that say who we are."""
        own = [("Authorization", self.authorization.strip())] if self.authorization else []
        return self.impersonation + own

    def _load(self, files: list[Path]) -> None:
        if not files:
            self._load_service_account()
        elif present := [file for file in files if file.exists()]:
            kubeconfig = Kubeconfig(present, self._connection.context)
            kubeconfig.load_and_set(self._settings)
            self.namespace, self._cluster = kubeconfig.namespace, kubeconfig.cluster
            self.impersonation = kubeconfig.impersonation_headers()
            self._connection = replace(self._connection, context=kubeconfig.context)
        elif self._connection.kubeconfig or not self._connection.master:
            raise FileNotFoundError("no such file")

    def _load_service_account(self) -> None:
        incluster_config.load_incluster_config(self._settings)
        namespace = Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace")
        if namespace.exists():
            self.namespace = namespace.read_text().strip()

    def read_again(self) -> "Credentials":
        """Reads the same context again, even if `current-context` has changed, so that we stay with one cluster."""
        fresh = Credentials(self._connection)
        if fresh.server != self.server:
            raise InputError(f"the context {self._connection.context} now names another server, {fresh.server}")
        return fresh

    def renew_token(self) -> None:
        """Reads a ServiceAccount's token again, or runs the `exec` plugin if its token has expired."""
        self.authorization = self._settings.get_api_key_with_prefix("BearerToken")


def _server_url(text: str) -> str:
    server = (text if "://" in text else f"https://{text}").rstrip("/")
    try:
        URL(server)
    except ValueError as error:
        raise InputError(f"the server {text} is not a valid URL: {error}") from error
    return server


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
