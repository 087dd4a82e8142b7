"""The example, run as its docstring says."""

import os
import subprocess
import sys
from pathlib import Path

from .places import loopback_sshd

EXAMPLE = Path(__file__).parents[2] / "examples/inspect_over_ssh.py"


def test_the_example_solves_its_task_over_ssh(tmp_path: Path) -> None:
    with loopback_sshd(tmp_path) as ssh_directory:
        # It does not import sandwire, so this also shows that Inspect finds the entry point.
        ran = subprocess.run(
            [sys.executable, EXAMPLE, "ssh:box"],
            cwd=tmp_path,
            env={**os.environ, "PATH": f"{ssh_directory}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            check=False,
        )
    assert (ran.returncode, ran.stdout.strip()) == (0, "accuracy: 1.0"), ran.stderr
