import json
import re
from pathlib import Path

import pytest

import muster.codec
from muster.codec.kinds import BY_NAME, KINDS
from muster.codec.snapshot_fields import METADATA
from muster.explain.pruning import parse, prune
from muster.explain.snapshot import Snapshot
from tests.explain.all_fields_fixture import SECRET, objects_with_every_field
from tests.explain.builders import NOW, snapshot, stored
from tests.world import configuration

FORMAT_1 = Path(__file__).with_name("snapshot-format-1.json")
"""Never write it again: it stands for the files that people have."""


@pytest.mark.parametrize(
    "body", stored(objects_with_every_field()), ids=lambda body: f"{body['kind']}-{body['metadata']['name']}"
)
def test_pruning_does_not_change_what_is_decoded(body):
    kind = body["apiVersion"], body["kind"]
    pruned = parse(kind, json.dumps(body).encode())
    assert pruned == prune(kind, body)
    assert BY_NAME[kind].decode(pruned) == BY_NAME[kind].decode(body)


def field_names(fields):
    if isinstance(fields, dict):
        return set(fields) | field_names(list(fields.values()))
    return set().union(*map(field_names, fields)) if isinstance(fields, list) else set()


def test_every_kind_is_tested_above_and_every_field_that_a_decoder_reads_is_a_snapshot_field():
    """This fails when a decoder reads a new field that has not been added to its kind's `snapshot_fields`."""
    assert {kind.name for kind in KINDS} - {"StatefulSet", "DaemonSet"} == {
        each["kind"] for each in objects_with_every_field()
    }
    source = "".join(path.read_text() for path in Path(muster.codec.__file__).parent.glob("*.py"))
    asked = set(re.findall(r'\b(?:body|meta|spec|status|container|volume)(?:\.get\(|\[)"(\w+)"', source))
    allowed = field_names([{"metadata": METADATA}, *(kind.snapshot_fields for kind in KINDS)])
    # Slices and taint rules are kept whole, and the configuration of devices is left out, since it may be secret.
    of_devices = "config counters deviceSelector devices driver perDeviceNodeSelection pool sharedCounters taint"
    assert asked - {"apiVersion", "kind", *of_devices.split()} - allowed == set()


def test_no_secret_is_saved():
    config = configuration("", "proportion", f"name: extender, arguments: {{extender.urlPrefix: {SECRET}}}")
    config += f"metrics: {{elasticsearch.password: {SECRET}}}\n# {SECRET}\n"
    for text in config, f"{config}: [":
        assert SECRET.encode() not in snapshot(objects_with_every_field(), config=text).encode()


def test_a_saved_snapshot_reads_back_the_same(tmp_path):
    taken = snapshot(objects_with_every_field(), config="actions: allocate\n")
    taken.save(tmp_path / "snapshot")
    assert Snapshot.load(tmp_path / "snapshot") == taken
    assert [each.name for each in tmp_path.iterdir()] == ["snapshot"]


def test_format_1_can_still_be_read(muster):
    unreadable = []
    old = Snapshot.load(FORMAT_1)
    assert (old.time, len(list(old.objects(unreadable))), unreadable) == (NOW, 23, [])
    assert "Insufficient cpu" in muster("why", "train", "--snapshot", FORMAT_1).out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_snapshot_that_windows_has_saved_is_the_same(tmp_path, encoding):
    (tmp_path / "snapshot").write_text(FORMAT_1.read_text(), encoding, newline="\r\n")
    assert Snapshot.load(tmp_path / "snapshot") == Snapshot.load(FORMAT_1)


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: "", "is not a snapshot"),
        (lambda text: '{"objects": ' + "[" * 100_000, "is damaged"),
        (lambda text: text.replace('"priority": 5', f'"priority": {10**30}'), "spec.priority"),
        (lambda text: '{"kind": "List"}', "is not a snapshot"),
        (lambda text: text.replace('"version": 1', '"version": 2, "other": 1'), "format 2"),
        (lambda text: text.replace('"priority": 5', '"priority": "5"'), "spec.priority"),
        (lambda text: text.replace('"uid": "uid-1",', ""), "no uid"),
        (lambda text: text.replace('"time": "2027', '"time": "x'), "is not a time"),
    ],
)
def test_a_damaged_or_newer_snapshot_gets_one_line(muster, tmp_path, damage, said):
    (tmp_path / "snapshot").write_text(damage(FORMAT_1.read_text()))
    result = muster("queues", "--snapshot", tmp_path / "snapshot")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert said in result.err


def test_a_snapshot_past_the_size_limit_gets_one_line(muster, monkeypatch):
    monkeypatch.setattr("muster.explain.snapshot.MAX_BYTES", 1000)
    result = muster("queues", "--snapshot", FORMAT_1)
    assert (result.status, result.err) == (2, f"muster: {FORMAT_1}: it is past the limit of 1,000 bytes\n")
