"""Child processes and their files, which never outlive the process that started them."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import tempfile
from collections import Counter, deque
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from muster.model.errors import MusterError

# The reaper's input closes when this process ends, even by SIGKILL. It then removes the folder and kills its group.
_REAPER = 'trap "" HUP INT TERM; read _; rm -rf -- "$0"; kill -KILL 0'


class Process:
    """A running program whose output goes to a file."""

    def __init__(self, command: list[str], log: Path, environment: Mapping[str, str], group: int) -> None:
        self.log = log
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **environment},
                process_group=group,
            )
        self.pid = self._child.pid

    @property
    def status(self) -> int | None:
        """Its exit status, or None while it runs."""
        return self._child.poll()

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def require_alive(self) -> None:
        if self.status is not None:
            last_lines = " | ".join(self.output().splitlines()[-3:])
            raise MusterError(f"{self.log.stem} exited with status {self.status}: {last_lines}")

    def send(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()


class Workspace:
    """A private folder and the processes that work in it. Closing it removes them all."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="muster-"))
        self.processes: list[Process] = []
        self._started: Counter[str] = Counter()
        self._reaper = subprocess.Popen(["sh", "-c", _REAPER, self.folder], stdin=subprocess.PIPE, process_group=0)

    def spawn(self, name: str, *command: str | Path, environment: Mapping[str, str] = {}) -> Process:
        self._started[name] += 1
        log = self.folder / f"{name}-{self._started[name]}.log"
        self.processes.append(Process([str(word) for word in command], log, environment, self._reaper.pid))
        return self.processes[-1]

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        return path

    def close(self) -> None:
        for process in reversed(self.processes):
            process.kill()
        self._reaper.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


_RECENT_PORTS: deque[int] = deque(maxlen=100)
"""Their servers may not be listening yet."""


def free_port() -> int:
    """Finds a free loopback port below the ephemeral range, so that no outgoing connection can take it first."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            if port not in _RECENT_PORTS:
                _RECENT_PORTS.append(port)
                return port
