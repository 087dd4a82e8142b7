"""A scratch home for each test, and sandboxes in it."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from sandwire import Sandbox

from .support import BINARIES, Far


@pytest.fixture
def home(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """Become the home and the current directory. The session daemon that a test starts there is ended."""
    path = tmp_path_factory.mktemp("home").resolve()
    monkeypatch.setenv("HOME", str(path))
    monkeypatch.setenv("PATH", os.defpath)
    for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(path)
    yield path
    if (path / ".local/state/sandwire/control.sock").exists():
        subprocess.run([BINARIES / "sandwire-guardian", "shutdown", "--all", "--connect", "local"], check=True)


@pytest.fixture
def far(home: Path) -> Far:
    """Give a far end in the scratch home, behind a link that can be cut."""
    script = f'PATH={shlex.quote(str(BINARIES))}:$PATH; echo $$ >>~/.logins; exec "$@"'
    return Far(f"cmd:sh -c {shlex.quote(script)} sh", home)


@pytest.fixture(params=["local", "link"])
def sandbox(request: pytest.FixtureRequest, far: Far) -> Iterator[Sandbox]:
    with Sandbox.connect("local" if request.param == "local" else far.address) as sandbox:
        yield sandbox
