"""The address of an API server, and the credentials for it."""

import base64
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml


@dataclass(frozen=True)
class Access:
    server: str
    authority: str
    """The certificate of the authority that signed the server's, as PEM."""
    token: str = ""
    certificate: str = ""
    key: str = ""

    @classmethod
    def read(cls, kubeconfig: Path) -> Self:
        """Reads a kubeconfig that has one cluster and inline credentials, as kind and the sandbox write it."""
        config = yaml.safe_load(kubeconfig.read_bytes())
        fields = config["clusters"][0]["cluster"] | config["users"][0]["user"]
        authority, certificate, key = (
            base64.b64decode(fields.get(f"{name}-data", "")).decode()
            for name in ("certificate-authority", "client-certificate", "client-key")
        )
        return cls(fields["server"], authority, fields.get("token", ""), certificate, key)

    def kubeconfig(self) -> str:
        cluster = {"server": self.server, "certificate-authority-data": _encoded(self.authority)}
        pair = {"client-certificate-data": _encoded(self.certificate), "client-key-data": _encoded(self.key)}
        return yaml.safe_dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "sandbox", "cluster": cluster}],
                "users": [{"name": "sandbox", "user": {"token": self.token} if self.token else pair}],
                "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
                "current-context": "sandbox",
            }
        )

    def tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.authority)
        if self.certificate:
            with tempfile.NamedTemporaryFile("w", buffering=1) as pair:
                pair.write(f"{self.certificate}\n{self.key}\n")
                context.load_cert_chain(pair.name)
        return context


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
