import shlex

from muster.explain.check.migration import check_migration
from muster.explain.check.migration_plan import MigrationPlan
from muster.explain.check.report import CheckReport
from muster.explain.check.volcano import Installation
from muster.explain.display import check, terminal
from muster.sandbox.objects import deployment, manifest, pods
from muster.state.settings import Settings
from tests.explain.builders import job, snapshot

WEBHOOK = manifest("v1", "ValidatingWebhookConfiguration", "jobs", webhooks=[{"name": "job.volcano.sh"}])


def volcano(app, replicas=1, *args):
    made = deployment(app, replicas, namespace="volcano-system", spec={"containers": [{"args": list(args)}]})
    made["metadata"]["labels"] = {"app": app}
    return made


def found(installation, *bodies):
    return [(each.level, each.message) for each in check_migration(installation, snapshot(*bodies), Settings())]


def test_webhooks_whose_server_is_gone_are_an_error_unless_they_fail_open():
    [(level, message)] = found(Installation([volcano("volcano-admission", 0)], [WEBHOOK]))
    assert (level, "is not running" in message) == ("fault", True)
    lenient = WEBHOOK | {"webhooks": [{"name": "job.volcano.sh", "failurePolicy": "Ignore"}]}
    assert found(Installation([], [lenient])) == []


def test_a_scheduler_runs_until_its_last_pod_has_gone():
    stopped = volcano("volcano-scheduler", 0)
    assert found(Installation([stopped])) == []
    assert "stands by" in found(Installation([stopped | {"status": {"replicas": 1}}]))[0][1]


def test_many_uses_of_one_thing_that_we_lack_are_one_finding():
    shard = manifest("shard.volcano.sh/v1alpha1", "NodeShard", "volcano")
    marked = pods("p", 3, annotations={"volcano.sh/revocable-zone": "*"})
    (first, _), (second, message) = found(Installation(sharding=[shard]), marked)
    assert (first, second) == ("warning", "warning")
    assert message.endswith("The same goes for 2 more.")


def test_the_schedulers_flags_are_carried_over_as_words_and_not_as_shell():
    scheduler = volcano("volcano-scheduler", 1, "-v=3", "--scheduler-name", "batch", "--default-queue=$(id);")
    steps = MigrationPlan(Installation([scheduler]), None, ["--context=a b"]).forward(has_errors=False)
    [shadow] = [each for step in steps for each in step.commands if "--shadow" in each]
    assert shlex.split(shadow)[3:] == ["--context=a b", "--scheduler-name=batch", "--default-queue=$(id);"]


def test_the_way_back_prints_no_argument_of_a_plugin_and_breaks_no_command(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "60")
    plugins = {"ssh": ["--ssh-private-key=hunter2"], "mpi": ["--master=worker", "--worker=worker"]}
    steps = list(MigrationPlan(Installation(), None, []).back([job("bare", 2, plugins=plugins)]))
    terminal.show(check.render(CheckReport(True, "cluster", 1, [], way_back=steps)))
    [command] = steps[0].commands
    assert command in capsys.readouterr().out
    assert ("/spec/plugins/svc" in command, "hunter2" in command) == (True, False)
