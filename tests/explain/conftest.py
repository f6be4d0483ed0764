import json
import sys
from types import SimpleNamespace

import pytest

from muster.cli.main import main
from tests.explain.builders import snapshot


@pytest.fixture
def muster(monkeypatch, capsys):
    """Runs a command in this process, with no cluster to reach."""
    monkeypatch.setenv("KUBECONFIG", "/dev/null")
    monkeypatch.setattr("muster.cli.readonly_common.postpone_garbage_collection", lambda: None)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["muster", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(status=end.value.code, out=printed.out, err=printed.err)

    return run


@pytest.fixture
def why(muster, tmp_path):
    def ask(bodies, *words, config=""):
        snapshot(*bodies, config=config).save(tmp_path / "snapshot")
        return muster("why", *words, "--snapshot", tmp_path / "snapshot")

    return ask


@pytest.fixture
def answer(why):
    return lambda bodies, *words, **options: json.loads(why(bodies, *words, "-o", "json", **options).out)
