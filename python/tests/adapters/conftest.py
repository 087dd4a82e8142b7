"""Fixtures of the adapters' tests."""

from collections.abc import Iterator

import pytest

from .places import private_machine


@pytest.fixture(autouse=True, scope="package")
def scratch_home_for_frameworks(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keep the frameworks' logs and caches, and sandwire's state, out of the real home."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        for name in ("STATE", "DATA", "CACHE", "CONFIG"):
            patch.setenv(f"XDG_{name}_HOME", str(home / name.lower()))
        patch.setenv("INSPECT_LOG_DIR", str(home / "logs"))
        patch.setenv("INSPECT_DISPLAY", "none")
        patch.setenv("LANGSMITH_TRACING", "false")
        yield


@pytest.fixture(scope="module")
def machine() -> Iterator[str]:
    with private_machine() as address:
        yield address
