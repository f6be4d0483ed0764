"""`muster check` validates files or the cluster, or plans the move from Volcano."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from typer import Exit, Option

from muster.cli import readonly_common
from muster.cli.options import CONFIGMAP, ConfigMap, Context, Kubeconfig, SchedulerNames, split_configmap
from muster.cli.readonly_common import Format, Output, SnapshotFile
from muster.model.errors import InputError, MusterError

if TYPE_CHECKING:
    from muster.explain.check.report import CheckReport
    from muster.explain.snapshot import Snapshot
    from muster.kube.client import ApiClient


def check(
    filename: Annotated[
        list[str] | None,
        Option(
            "--filename",
            "-f",
            metavar="FILE",
            help="A file, a folder or -. Repeatable. Default: the cluster.",
        ),
    ] = None,
    offline: Annotated[bool, Option("--offline", help="Check the files by themselves, with no cluster.")] = False,
    migrate: Annotated[bool, Option("--migrate", help="Plan the move from Volcano, and the way back.")] = False,
    namespace: Annotated[
        str | None,
        Option("--namespace", "-n", help="For objects that name none. Without -f: check only this one."),
    ] = None,
    output: Output = Format.TEXT,
    snapshot: SnapshotFile = None,
    configmap: ConfigMap = CONFIGMAP,
    scheduler_name: SchedulerNames = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Check Queues, Jobs, PodGroups and the scheduler's configuration. Exits with 1 on a fault."""
    if migrate and (filename or offline or snapshot or namespace):
        raise InputError("--migrate reads the whole cluster, and goes with none of -f, -n, --offline and --snapshot")
    if offline and (snapshot or not filename):
        raise InputError("--offline needs -f, and does not go with --snapshot")
    from muster.explain.display import terminal
    from muster.explain.display.check import render

    source = _ClusterSource(snapshot, kubeconfig, context, configmap)
    if migrate:
        report = readonly_common.run_with_client(
            kubeconfig, context, lambda api: _migration(api, source, scheduler_name)
        )
    elif filename:
        report = _files(filename, None if offline else source, namespace, scheduler_name)
    else:
        report = _cluster(source, namespace, scheduler_name)
    if output is Format.JSON:
        terminal.show_json(report)
    else:
        terminal.show(render(report))
    raise Exit(0 if report.ok else 1)


class _ClusterSource(NamedTuple):
    snapshot: Path | None
    kubeconfig: Path | None
    context: str | None
    configmap: str

    @property
    def against(self) -> Literal["snapshot", "cluster"]:
        return "snapshot" if self.snapshot else "cluster"


def _files(
    names: list[str], source: _ClusterSource | None, namespace: str | None, schedulers: list[str] | None
) -> "CheckReport":
    from muster import shipped
    from muster.explain.check import evaluation
    from muster.explain.check.files import read_documents
    from muster.explain.check.proposal import Proposal
    from muster.explain.check.report import CheckReport
    from muster.explain.check.schemas import Schemas

    documents, settings = read_documents(names), readonly_common.settings(schedulers)
    cluster, usual = _read_for_files(source) if source else (None, "default")
    proposal = Proposal(Schemas(shipped.crds()), namespace or usual)
    for document in documents:
        proposal.add(document)
    notes = [f"Not checked: {', '.join(sorted(proposal.skipped_kinds))}."] if proposal.skipped_kinds else []
    if source and cluster:
        findings = evaluation.check_files(proposal, cluster, settings)
        return CheckReport.of(source.against, proposal.checked, findings, notes + cluster.notes)
    return CheckReport.of(
        "offline", proposal.checked, evaluation.check_files_offline(proposal, time.time(), settings), notes
    )


def _read_for_files(source: _ClusterSource) -> tuple["Snapshot", str]:
    async def read(api: "ApiClient") -> tuple["Snapshot", str]:
        return await readonly_common.take_snapshot(api, source.configmap), api.namespace

    if source.snapshot:
        return readonly_common.load_or_take_snapshot(*source), "default"
    try:
        return readonly_common.run_with_client(source.kubeconfig, source.context, read)
    except MusterError as error:
        raise InputError(f"{str(error).rstrip('.')} (--offline checks files without a cluster)") from None


def _cluster(source: _ClusterSource, namespace: str | None, schedulers: list[str] | None) -> "CheckReport":
    from muster.explain.check import evaluation
    from muster.explain.check.report import CheckReport
    from muster.explain.pruning import JOB

    if source.snapshot:
        cluster = readonly_common.load_or_take_snapshot(*source)
        jobs = cluster.items(JOB)
    else:
        cluster, jobs = readonly_common.run_with_client(
            source.kubeconfig, source.context, lambda api: _with_jobs(api, source.configmap)
        )
    findings = evaluation.check_cluster(cluster, jobs, readonly_common.settings(schedulers))
    wanted = (each for each in findings if namespace in (None, each.object.namespace))
    return CheckReport.of(source.against, evaluation.count(cluster, namespace), wanted, cluster.notes)


async def _with_jobs(api: "ApiClient", configmap: str) -> tuple["Snapshot", list[dict[str, Any]]]:
    from muster.explain.check.volcano import whole_objects
    from muster.explain.pruning import JOB

    cluster = await readonly_common.take_snapshot(api, configmap)
    return cluster, await whole_objects(api, *JOB, "jobs") if cluster.items(JOB) else []


async def _migration(api: "ApiClient", source: _ClusterSource, schedulers: list[str] | None) -> "CheckReport":
    from muster.codec.paths import path_of
    from muster.explain.check import evaluation
    from muster.explain.check.migration import check_migration
    from muster.explain.check.migration_plan import MigrationPlan
    from muster.explain.check.report import CheckReport
    from muster.explain.check.volcano import read_installation
    from muster.explain.reading import find

    volcano = await read_installation(api)
    configmap = (source.configmap == CONFIGMAP and volcano.mounted_configmap()) or source.configmap
    volcano.configmap = await find(api, path_of("v1", "configmaps", *split_configmap(configmap)))
    cluster, jobs = await _with_jobs(api, configmap)
    settings = readonly_common.settings(
        schedulers or [value for name, value in volcano.flags() if name == "scheduler-name"]
    )
    findings = [*evaluation.check_cluster(cluster, jobs, settings), *check_migration(volcano, cluster, settings)]
    report = CheckReport.of("cluster", evaluation.count(cluster), findings, cluster.notes + volcano.notes())
    choice = [f"--{flag}={value}" for flag in ("kubeconfig", "context") if (value := getattr(source, flag))]
    plan = MigrationPlan(volcano, None if configmap == CONFIGMAP else configmap, choice)
    report.steps, report.way_back = list(plan.forward(not report.ok)), list(plan.back(jobs))
    return report
