"""Which cluster, proxy and credentials a kubeconfig and the environment choose. Nothing here opens a connection."""

import json
import os

import pytest
import yaml
from yarl import URL

from muster.kube.credentials import ConnectionOptions, Credentials
from muster.kube.proxies import proxy_for
from muster.model.errors import InputError

EXEC = "client.authentication.k8s.io/v1"


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("KUBE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


def write(path, name, user=None, current=True):
    config = {
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid"}}],
        "users": [{"name": name, "user": user or {"token": name}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": f"team-{name}"}}],
        "current-context": name if current else "",
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(config))
    return path


@pytest.fixture
def listed(tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    write(tmp_path / "one", "dev", current=False)
    write(tmp_path / "two", "staging")
    write(tmp_path / "three", "production")
    write(tmp_path / "four", "staging", {"token": "shadowed"})
    names = "missing", "empty", "one", "two", "three", "four"
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in names))


def test_the_first_file_that_says_something_decides_it(listed):
    credentials = Credentials(ConnectionOptions())
    assert (credentials.server, credentials.authorization) == ("https://staging.invalid", "Bearer staging")
    assert Credentials(ConnectionOptions(context="production")).namespace == "team-production"
    with pytest.raises(InputError, match=r"cannot use the kubeconfig.* name other "):
        Credentials(ConnectionOptions(context="other"))


def test_a_running_process_stays_with_its_cluster_when_the_current_context_changes(listed, tmp_path):
    credentials = Credentials(ConnectionOptions())
    write(tmp_path / "one", "dev")
    assert credentials.read_again().server == "https://staging.invalid"


def test_in_a_pod_a_kubeconfig_in_the_home_folder_comes_first(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "own.invalid")
    assert ConnectionOptions().files() == []
    write(tmp_path / ".kube" / "config", "remote")
    assert Credentials(ConnectionOptions()).server == "https://remote.invalid"


def with_plugin(tmp_path, script, **more):
    (tmp_path / "login").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "login").chmod(0o755)
    user = {"exec": {"apiVersion": EXEC, "command": "./login", **more}}
    return ConnectionOptions(write(tmp_path / "config", "a", user))


def prints(status, version=EXEC):
    return f"echo '{json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'status': status})}'"


def test_an_exec_plugin_is_found_beside_the_kubeconfig_and_is_told_of_the_cluster(tmp_path):
    script = f'echo "$KUBERNETES_EXEC_INFO" > "$TOLD"; {prints({"token": "issued"})}'
    variables = [{"name": "TOLD", "value": str(tmp_path / "told")}]
    options = with_plugin(tmp_path, script, env=variables, provideClusterInfo=True)
    assert Credentials(options).authorization == "Bearer issued"
    assert json.loads((tmp_path / "told").read_text())["spec"]["cluster"]["server"] == "https://a.invalid"


@pytest.mark.parametrize(
    ("script", "more", "said"),
    [
        ("echo 'the session has expired' >&2; exit 3", {}, "failed with status 3: the session has expired"),
        ("echo hello", {}, "did not print an ExecCredential"),
        (prints({}), {}, "neither a token nor a certificate"),
        (prints({"token": "t"}, "v0"), {}, "answered in v0"),
        ("", {"command": "./absent", "installHint": "Install it first."}, "was not found. Install it first."),
    ],
)
def test_a_failed_exec_plugin_is_an_error(tmp_path, script, more, said):
    with pytest.raises(InputError, match=said):
        Credentials(with_plugin(tmp_path, script, **more))


@pytest.mark.parametrize(
    ("user", "said"),
    [({"as-groups": ["a"]}, "need a user"), ({"auth-provider": {"name": "azure"}}, "azure gave no token")],
)
def test_an_identity_that_cannot_be_taken_is_an_error(tmp_path, user, said):
    with pytest.raises(InputError, match=said):
        Credentials(ConnectionOptions(write(tmp_path / "config", "a", user)))


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("10.96.0.1", "", False),
        ("10.96.0.1", "a.example, 10.96.0.0/12", True),
        ("10.96.0.1", "10.0.0.0/16,0.1,fd00::/8", False),
        ("10.96.0.1:6443", "10.96.0.1:6443", True),
        ("10.96.0.1", "10.96.0.1:6443", False),
        ("[fd00::1]", "fd00::/8", True),
        ("[fd00::1]", "[fd00::1]:443", True),
        ("api.corp.example", "CORP.example", True),
        ("corp.example", "corp.example:443", True),
        ("corp.example", ".corp.example", False),
        ("api.corp.example", "*.corp.example", True),
        ("mycorp.example", "corp.example", False),
        ("corp.example", "*", True),
        ("localhost:6443", "", True),
        ("127.0.0.2", "", True),
    ],
)
def test_no_proxy_is_read_as_kubectl_reads_it(monkeypatch, server, no_proxy, direct):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy_for(URL(f"https://{server}"), None) == (None if direct else URL("http://proxy.example:3128"))


def test_the_kubeconfigs_proxy_comes_first_and_other_variables_are_not_read(monkeypatch):
    server = URL("https://corp.example")
    for name in "HTTP_PROXY", "ALL_PROXY":
        monkeypatch.setenv(name, "http://other.example")
    assert proxy_for(server, None) is None
    monkeypatch.setenv("NO_PROXY", "*")
    assert proxy_for(server, "socks5://own.example").host == "own.example"
    with pytest.raises(InputError, match=r"^proxy-url must be(?!.*secret)"):
        proxy_for(server, "ftp://me:secret@own.example")
