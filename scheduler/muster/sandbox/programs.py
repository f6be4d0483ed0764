"""Finds the real Kubernetes programs.

They are in the folder `$KUBEBUILDER_ASSETS`, as for envtest. If that is not set, they are fetched once from
conda-forge, and checked against pinned digests.
"""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import rattler
from rattler.package_streaming import download_and_extract

from muster.model.errors import MusterError

CHANNEL = "conda-forge"
PLATFORM = "linux-64"
ASSETS = "KUBEBUILDER_ASSETS"
_CONTROL_PLANE = {"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}


class Package(NamedTuple):
    archive: str
    sha256: str


_SERVER = Package(
    "kubernetes-server-1.34.3-h6950dcc_0.conda",
    "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
)
# Each of these is linked statically, so none needs the packages that conda would install beside it.
PACKAGES = {
    "kube-apiserver": _SERVER,
    "kube-controller-manager": _SERVER,
    "kube-scheduler": _SERVER,
    "etcd": Package(
        "etcd-3.4.16-ha8f183a_0.tar.bz2",
        "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    ),
    "kubectl": Package(
        "kubernetes-client-1.34.3-h6950dcc_0.conda",
        "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    ),
    "helm": Package(
        "kubernetes-helm-3.19.0-h519d9b9_0.conda",
        "fe3c66055645592d83f85603ad03392cb1df5fa205786f6b3dd5e8548009a899",
    ),
}


class UnsupportedPlatformError(MusterError):
    """There is no pinned build for this machine."""


async def program(name: str) -> Path:
    """Where the program is, after fetching it if this is its first use."""
    if name in _CONTROL_PLANE and (assets := os.environ.get(ASSETS)):
        if found := shutil.which(Path(assets).absolute() / name):
            return Path(found)
        raise MusterError(f"{ASSETS} is {assets}, and that folder has no program {name}")
    if (here := str(rattler.Subdir.current())) != PLATFORM:
        raise UnsupportedPlatformError(
            f"the sandbox needs conda-forge's {name} for {PLATFORM}, and this machine is {here}. Use kind"
            " instead: `kind create cluster`, `kubectl create -f crds/`, then `muster run`"
        )
    package = PACKAGES[name]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "muster" / package.sha256[:16]
    if not folder.exists():
        print(f"Fetching {package.archive} from conda-forge, once", file=sys.stderr)
        try:
            await _install(package, folder)
        except OSError as error:
            raise MusterError(f"cannot install {package.archive} in {folder.parent}: {error}") from error
    return folder / "bin" / name


async def _install(package: Package, folder: Path) -> None:
    url = f"{rattler.Channel(CHANNEL).base_url}{PLATFORM}/{package.archive}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        unpacked = Path(scratch) / "unpacked"
        digest, _ = await download_and_extract(rattler.Client.default_client(), url, unpacked)
        if digest.hex() != package.sha256:
            raise MusterError(f"{package.archive} has the sha256 {digest.hex()}, not {package.sha256}")
        # The folder appears whole or not at all. If another process got there first, its copy is as good.
        with contextlib.suppress(OSError):
            unpacked.rename(folder)
        folder.stat()
