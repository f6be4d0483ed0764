"""Builds the URL paths of the Kubernetes API."""

from urllib.parse import quote


def path_of(api_version: str, plural: str = "", namespace: str = "", name: str = "") -> str:
    """Returns the percent-encoded path of an API group, a collection or one object, leaving out empty parts.

    For example, `path_of("v1", "pods", "team", "a")` is `/api/v1/namespaces/team/pods/a`.
    """
    root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
    parts = ("namespaces", namespace, plural, name) if namespace else (plural, name)
    return "/".join([root, *(quote(part, safe="") for part in parts if part)])
