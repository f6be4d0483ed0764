"""The CRDs and manifests that come with muster."""

from collections.abc import Iterable
from pathlib import Path

import yaml

from muster.codec.fields import Json

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside the package. In a checkout they are at the top.
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]
CRDS = _ROOT / "crds"
MANIFESTS = _ROOT / "manifests"


def documents(files: Iterable[Path]) -> list[Json]:
    return [each for file in files for each in yaml.safe_load_all(file.read_bytes()) if each]


def crds(folder: Path = CRDS) -> list[Json]:
    return documents(sorted(folder.glob("*.yaml")))


def manifests(folder: Path = MANIFESTS) -> list[Json]:
    """The objects of a kustomization that only lists files."""
    [kustomization] = documents([folder / "kustomization.yaml"])
    return documents(folder / name for name in kustomization["resources"])
