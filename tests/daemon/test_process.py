"""The daemon's port, its log and its reading of Volcano's flags."""

import asyncio
import time
import urllib.error
import urllib.request

import pytest
from structlog.testing import capture_logs

from muster.cli.run import arguments
from muster.daemon import server
from muster.daemon.logs import _escape_control_characters
from muster.daemon.metrics import URGENCY_LABELS
from muster.kube.writer import Urgency
from muster.model.errors import MusterError


def status_of(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


async def test_health_fails_while_the_loop_is_stuck_and_recovers(monkeypatch):
    monitor = server.LoopMonitor()
    with (
        capture_logs() as logged,
        server.serving("127.0.0.1", 0, {"/healthz": lambda: server.probe_response(monitor.liveness_error())}),
    ):
        address = logged[0]["address"]
        with monkeypatch.context() as patched:
            patched.setattr(server, "STUCK_S", 0.2)
            time.sleep(0.3)
            assert status_of(f"http://{address}/healthz") == 503
        await asyncio.sleep(0.01)
        assert status_of(f"http://{address}/healthz") == 200
        assert monitor.longest_stall >= 0.19
        with pytest.raises(MusterError, match=f"cannot listen on {address}"):
            server.serving("127.0.0.1", int(address.partition(":")[2]), {}).__enter__()


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (
            "run --leader-elect=false --leader-elect --evict=True",
            "run --no-leader-elect --leader-elect --evict",
        ),
        ("run -v 3 --shadow --schedule-period=1s", "run --no-effect=v --shadow --no-effect=schedule-period"),
        ("run --logtostderr --default-queue v 2>&1", "run --no-effect=logtostderr --default-queue v"),
        ("run --leader-elect=maybe --misspelt", "run --leader-elect=maybe --misspelt"),
    ],
)
def test_volcanos_flags_are_translated_and_bad_ones_are_left_to_be_refused(given, read):
    assert arguments(given.split()) == read.split()


def test_users_text_cannot_drive_the_terminal_or_forge_a_line():
    assert _escape_control_characters(None, "info", {"event": "a\x1b[2Jb\nc"}) == {"event": "a\\x1b[2Jb c"}


def test_every_urgency_has_its_released_metric_label():
    assert {URGENCY_LABELS[each] for each in Urgency} == {"scheduling", "controllers", "status", "events"}
