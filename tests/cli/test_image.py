"""The commands, run from what the Dockerfile would install. No Docker is needed."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from muster.cli.main import COMMANDS

ROOT = Path(__file__).parents[2]
SNAPSHOT = ROOT / "tests" / "explain" / "snapshot-format-1.json"
JOB = ROOT / "examples" / "job.yaml"
QUEUE = "{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: team}, spec: {weight: 1}}"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Follows the Dockerfile's COPY and rm lines, builds the wheel, and runs code on it without py-rattler."""
    source, installed = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    dockerfile = (ROOT / "Dockerfile").read_text()
    for names in re.findall(r"^COPY (?!--from)(.+) \S+$", dockerfile, re.MULTILINE):
        for name in names.split():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    [removal] = re.findall(r"^RUN (rm .+)$", dockerfile, re.MULTILINE)
    subprocess.run(removal.split(), cwd=source, check=True)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    [wheel] = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed)
    assert "pip uninstall --yes py-rattler" in dockerfile

    def run(code, *words, stdin=""):
        command = [sys.executable, "-P", "-c", f"import sys; sys.modules['rattler'] = None\n{code}", *map(str, words)]
        environment = os.environ | {"PYTHONPATH": str(installed), "KUBECONFIG": os.devnull}
        return subprocess.run(command, env=environment, input=stdin, capture_output=True, errors="replace", timeout=120)

    return run


@pytest.fixture
def muster(python):
    return lambda *words, **options: python("from muster.cli.main import main; main()", *words, **options)


def test_every_module_that_is_left_in_the_image_can_be_imported(python):
    result = python(
        "import importlib, pkgutil, muster, muster_plugins\n"
        "for package in muster, muster_plugins:\n"
        "    for module in pkgutil.walk_packages(package.__path__, package.__name__ + '.'):\n"
        "        print(importlib.import_module(module.name).__name__)"
    )
    assert (result.returncode, result.stderr) == (0, "")
    modules = set(result.stdout.split())
    assert {"muster.daemon.process", "muster.ui.server", "muster_plugins.gang"} <= modules
    assert not {"muster.sandbox", "muster.sim.faults"} & modules


@pytest.mark.parametrize(
    "words",
    [
        ["--help"],
        ["queues", "--snapshot", SNAPSHOT],
        ["why", "train", "--snapshot", SNAPSHOT],
        ["check", "--offline", "-f", JOB],
    ],
)
def test_the_commands_need_no_module_that_windows_lacks_and_print_in_its_encoding(python, words):
    result = python(
        "sys.modules |= dict.fromkeys(['uvloop', 'fcntl', 'grp', 'pwd', 'resource', 'termios'])\n"
        "sys.stdout.reconfigure(encoding='cp1252')\n"
        "import muster.kube.client\n"
        "from muster.cli.main import main; main()",
        *words,
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_help_lists_every_command(muster):
    result = muster("--help")
    assert result.returncode == 0
    assert set(re.findall(r"^  ([a-z]+) ", result.stdout, re.MULTILINE)) >= set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_its_help(muster, command):
    result = muster(command, "--help")
    assert (result.returncode, "Usage:" in result.stdout) == (0, True), result.stderr


@pytest.mark.parametrize(
    "words",
    [
        ("why", "train", "--snapshot", SNAPSHOT),
        ("queues", "--snapshot", SNAPSHOT),
        ("simulate", "--snapshot", SNAPSHOT),
        ("check", "--offline", "-f", "-"),
    ],
    ids=lambda words: words[0],
)
def test_the_commands_that_need_no_cluster_work(muster, words):
    result = muster(*words, stdin=QUEUE)
    assert (result.returncode, bool(result.stdout)) == (0, True), result.stderr


@pytest.mark.parametrize("words", [("run",), ("ui",), ("snapshot", "-")], ids=lambda words: words[0])
def test_the_commands_that_need_a_cluster_get_as_far_as_the_kubeconfig(muster, words):
    result = muster(*words)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "cannot use the kubeconfig" in result.stderr


@pytest.mark.parametrize("command", ["demo", "sandbox"])
def test_the_commands_that_need_the_sandbox_say_so_in_one_line(muster, command):
    result = muster(command)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert f"`muster {command}` needs the sandbox" in result.stderr
