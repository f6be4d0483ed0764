"""Follows each page of docs/howto/ in `muster sandbox`, and compares what its commands print with what the page shows.

A `yaml` block is saved under the name in its first line. In a `console` block, a line that begins with `$ ` is a
command, and the lines below it are its output. There `...` stands for any text, and spacing does not matter.
"""

import asyncio
import re
import shlex
import time
from pathlib import Path

import pytest

PAGES = sorted((Path(__file__).parents[1] / "docs" / "howto").glob("*.md"))
READS = ("kubectl get", "muster why", "muster queues", "muster usage", "muster jobs")
"""These are repeated until the cluster has caught up. Every other command runs once."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), flags=re.S | re.M)


def commands(page):
    """Returns each command with the output that the page shows for it."""
    return [each.split("\n", 1) for block in blocks(page, "console") for each in re.split(r"(?m)^\$ ", block)[1:]]


def matches(shown, printed):
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
    return re.fullmatch(pattern, " ".join(printed.split()))


async def follow(cluster, command, shown):
    deadline = time.monotonic() + (60 if command.startswith(READS) else 0)
    while True:
        result = await cluster.run(*shlex.split(command))
        if (result.returncode == 0 and matches(shown, result.stdout)) or time.monotonic() > deadline:
            return result
        await asyncio.sleep(0.3)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
async def test_the_commands_print_what_the_page_shows(page, sandbox, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "yaml"):
        (tmp_path / re.match(r"# (\S+\.yaml)\n", block)[1]).write_text(block)

    assert commands(page)
    for command, shown in commands(page):
        result = await follow(sandbox.cluster, command, shown)
        assert result.returncode == 0, f"$ {command}\n{result.stdout}{result.stderr}"
        assert matches(shown, result.stdout), f"$ {command}\n{result.stdout}"
