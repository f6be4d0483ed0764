"""Chooses the proxy for an API server by the rules of kubectl, which differ from those of Python's libraries."""

import ipaddress
import os

from yarl import URL

from muster.model.errors import InputError

SOCKS_SCHEMES = ("socks5", "socks5h")
_SCHEMES = ("http", "https", *SOCKS_SCHEMES)

_Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def proxy_for(server: URL, proxy_url: str | None) -> URL | None:
    """Returns the kubeconfig's `proxy-url`, or else the environment's proxy unless the server is exempt from it."""
    if proxy_url:
        return _parse("proxy-url", proxy_url)
    name = f"{server.scheme.upper()}_PROXY"
    if not (text := _variable(name)) or _is_exempt(server):
        return None
    return _parse(name, text if "://" in text else f"http://{text}")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _parse(source: str, text: str) -> URL:
    # The text may hold a password, so the messages do not quote it.
    try:
        url = URL(text)
    except ValueError:
        raise InputError(f"{source} is not a valid URL") from None
    if url.scheme not in _SCHEMES or not url.host:
        raise InputError(f"{source} must be a URL with a host, and with one of the schemes {', '.join(_SCHEMES)}")
    return url


def _is_exempt(server: URL) -> bool:
    host = server.host or ""
    address = _network(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    entries = (entry.strip().lower() for entry in _variable("NO_PROXY").split(","))
    return any(entry == "*" or _matches(entry, host, server.port) for entry in entries if entry)


def _matches(entry: str, host: str, port: int | None) -> bool:
    """An entry of `NO_PROXY` is a CIDR, or an address or a domain with an optional port."""
    if not _network(entry):
        entry = entry.removesuffix(f":{port}").strip("[]")
    if address := _network(host):
        network = _network(entry)
        return network is not None and address.network_address in network
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return host == entry or host.endswith(f".{entry}")


def _network(text: str) -> _Network | None:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
