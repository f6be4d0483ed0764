"""Reads kubeconfig files with the `kubernetes` client, and corrects it where it differs from kubectl."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import yaml
from kubernetes.config.dateutil import parse_rfc3339
from kubernetes.config.kube_config import ConfigNode, FileOrData, KubeConfigLoader

from muster.codec.fields import Json
from muster.kube.exec_plugin import run_plugin
from muster.model.errors import InputError


class Kubeconfig(KubeConfigLoader):  # type: ignore[misc]
    """One context of the merged files. A failure to get its credentials is raised, where the client only logs it."""

    def __init__(self, files: Sequence[Path], context: str | None) -> None:
        merged = _merge(files)
        if not (context := context or merged["current-context"]):
            raise InputError("it has no current-context: choose one with --context")
        super().__init__(merged, context, config_base_path=None)
        self.context: str = context
        self.namespace: str = self.current_context["context"].get("namespace") or "default"
        self.cluster: Json = self._cluster.value
        self.user: Json = self._user.value if self._user else {}
        if not self.cluster.get("server"):
            raise InputError(f"the cluster of the context {context} has no server")

    def impersonation_headers(self) -> list[tuple[str, str]]:
        user = self.user
        headers = [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
        for key, values in (user.get("as-user-extra") or {}).items():
            headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
        if user.get("as-uid"):
            headers.append(("Impersonate-Uid", user["as-uid"]))
        if user.get("as"):
            headers.append(("Impersonate-User", user["as"]))
        elif headers:
            raise InputError("as-groups, as-uid and as-user-extra need a user in `as`")
        return [(name, str(value)) for name, value in headers]

    def _load_auth_provider_token(self) -> bool:
        provider = self.user.get("auth-provider")
        if provider and not super()._load_auth_provider_token():
            raise InputError(f"the auth-provider {provider.get('name')} gave no token")
        return bool(provider)

    def _load_from_exec_plugin(self) -> bool:
        has_certificate = self.user.get("client-certificate") or self.user.get("client-certificate-data")
        if not self.user.get("exec") or has_certificate:
            return False
        status = run_plugin(self.user["exec"], Path(self._user.path).parent, self.cluster)
        if status.token:
            self.token = f"Bearer {status.token}"
        if status.client_certificate_data:
            self.cert_file, self.key_file = _as_file(status.client_certificate_data), _as_file(status.client_key_data)
        if status.expiration_timestamp:
            self.expiry = parse_rfc3339(status.expiration_timestamp)
        return True


def _merge(files: Sequence[Path]) -> Json:
    """The first file that has a `current-context`, or an entry of some name, decides it. An empty file adds nothing."""
    sections: dict[str, dict[str, ConfigNode]] = {"clusters": {}, "contexts": {}, "users": {}}
    current = None
    for path in files:
        with path.open("rb") as file:
            document = yaml.safe_load(file) or {}
        if not isinstance(document, dict):
            raise InputError(f"{path} is not a kubeconfig")
        current = current or document.get("current-context")
        for section, named in sections.items():
            for entry in document.get(section) or ():
                named.setdefault(entry["name"], ConfigNode(f"{section}/{entry['name']}", entry, str(path.absolute())))
    return {"current-context": current} | {section: list(named.values()) for section, named in sections.items()}


def _as_file(pem: str) -> str:
    """Returns a private temporary file with that content, because `ssl` reads a key only from a file."""
    return str(FileOrData({"pem-data": pem}, "pem", base64_file_content=False).as_file())
