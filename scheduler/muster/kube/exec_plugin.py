"""Runs a kubeconfig's `exec` plugin, which prints a token or a client certificate."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec

from muster.codec.fields import Json
from muster.model.errors import InputError

_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"
_QUOTED_CHARACTERS = 500


class ExecStatus(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: str | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: ExecStatus


def run_plugin(plugin: Json, folder: Path, cluster: Json) -> ExecStatus:
    """Returns the plugin's credentials, or raises an `InputError`. `folder` holds the kubeconfig that names it."""
    if not plugin.get("command") or not plugin.get("apiVersion"):
        raise InputError("exec needs a command and an apiVersion")
    try:
        return _decode(_output(plugin, folder, cluster), plugin["apiVersion"])
    except InputError as error:
        raise InputError(f"the exec plugin {plugin['command']} {error}") from error


def _output(plugin: Json, folder: Path, cluster: Json) -> bytes:
    command = plugin["command"]
    if not (program := shutil.which(folder / command if Path(command).name != command else command)):
        raise InputError(f"was not found. {plugin.get('installHint') or ''}".strip())
    mode = plugin.get("interactiveMode")
    interactive = mode != "Never" and os.isatty(0)
    if mode == "Always" and not interactive:
        raise InputError("needs a terminal, because its interactiveMode is Always")
    spec = {"interactive": interactive} | ({"cluster": _describe(cluster)} if plugin.get("provideClusterInfo") else {})
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    variables = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    result = subprocess.run(
        [program, *(plugin.get("args") or ())],
        env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
        stdin=None if interactive else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        # A person must see a prompt to log in. Anywhere else, what the plugin says belongs in our own message.
        stderr=None if sys.stderr.isatty() else subprocess.PIPE,
    )
    if result.returncode:
        said = (result.stderr or b"").decode(errors="replace").strip()[-_QUOTED_CHARACTERS:]
        raise InputError(f"failed with status {result.returncode}" + (f": {said}" if said else ""))
    return result.stdout


def _describe(cluster: Json) -> Json:
    extensions = {each["name"]: each["extension"] for each in cluster.get("extensions") or ()}
    described = {key: value for key, value in cluster.items() if key != "extensions"}
    return described | {"config": extensions.get(_CLUSTER_EXTENSION)}


def _decode(output: bytes, api_version: str) -> ExecStatus:
    try:
        credential = msgspec.json.decode(output, type=_ExecCredential)
    except msgspec.DecodeError as error:
        raise InputError(f"did not print an ExecCredential: {error}") from error
    status = credential.status
    if credential.api_version != api_version:
        raise InputError(f"answered in {credential.api_version}, and the kubeconfig asks for {api_version}")
    if not status.token and not (status.client_certificate_data and status.client_key_data):
        raise InputError("gave neither a token nor a certificate with its key")
    return status
