"""What the tests share."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BINARIES = Path(sys.executable).parent

PATIENCE = 60
"""Only a hang takes this many seconds."""


@dataclass
class Far:
    address: str
    home: Path

    def logins(self) -> list[int]:
        return [int(pid) for pid in (self.home / ".logins").read_text().split()]

    def cut(self) -> None:
        os.kill(self.logins()[-1], signal.SIGKILL)


def eventually(holds: Callable[[], object]) -> None:
    """Wait for a state that announces itself with no event."""
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def await_pid(path: Path) -> int:
    eventually(lambda: path.exists() and path.read_text().endswith("\n"))
    return int(path.read_text())


def is_gone(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def start_python(script: str) -> subprocess.Popen[str]:
    """Start an interpreter that takes Ctrl-C, however the tests were started."""
    prelude = "import signal, sandwire\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
