"""Finds and configures a Job's plugins, which give pods what their framework needs to find its peers."""

from collections.abc import Iterator

import msgspec

from muster.controllers.conversion import convert
from muster.controllers.plugins.base import JobPlugin
from muster.controllers.plugins.frameworks import HcclRank, Mpi, PyTorch, Ray, TensorFlow
from muster.controllers.plugins.ssh import Ssh
from muster.controllers.plugins.svc import Env, Svc
from muster.controllers.spec import Job
from muster.model.errors import InputError

PLUGINS: dict[str, type[JobPlugin]] = {
    "env": Env,
    "svc": Svc,
    "ssh": Ssh,
    "mpi": Mpi,
    "pytorch": PyTorch,
    "tensorflow": TensorFlow,
    "ray": Ray,
    "hcclrank": HcclRank,
}


def with_needed(listed: dict[str, list[str]]) -> dict[str, list[str]]:
    return {needed: [] for name in listed if name in PLUGINS for needed in PLUGINS[name].NEEDS} | listed


def of(job: Job) -> list[JobPlugin]:
    return [_configure(name, job.spec.plugins[name])[0] for name in PLUGINS if name in job.spec.plugins]


def check(job: Job) -> Iterator[str]:
    """Yields warnings, and raises `InputError` on a fault."""
    for name, arguments in job.spec.plugins.items():
        if name not in PLUGINS:
            raise InputError(f"spec.plugins: {name!r:.80} is not a job plugin; there are {', '.join(PLUGINS)}")
        plugin, ignored = _configure(name, arguments)
        yield from (f"spec.plugins.{name}: {flag!r:.80} is not one of its flags, and is ignored" for flag in ignored)
        yield from plugin.check(job)


def _configure(name: str, arguments: list[str]) -> tuple[JobPlugin, list[str]]:
    """Reads flags as Go does: `--flag=value`, `--flag value` or a bare switch, with one dash or two."""
    types = {field.encode_name: field.type for field in msgspec.structs.fields(PLUGINS[name])}
    values, ignored = {}, []
    rest = iter(arguments)
    for argument in rest:
        written, assigns, value = argument.partition("=")
        flag = written.lstrip("-")
        if flag == written or flag not in types:
            ignored.append(written)
        else:
            values[flag] = value if assigns else "true" if types[flag] is bool else next(rest, "")
    return convert(f"spec.plugins.{name}", values, PLUGINS[name], strict=False), ignored
