"""LangChain's tests of a sandbox backend, all of them."""

import posixpath
from collections.abc import Iterator

import pytest
from deepagents.backends.protocol import GlobResult
from langchain_tests.integration_tests import SandboxIntegrationTests

from sandwire import Sandbox
from sandwire.deepagents import SandwireBackend

from .places import unprivileged_address

WANT_RELATIVE_PATHS = [
    "test_glob",
    "test_glob_basic_pattern",
    "test_glob_hidden_files_explicitly",
    "test_glob_with_character_class",
    "test_glob_with_question_mark",
]

# The suite is older than deepagents' `BackendProtocol`. Where the two disagree, the backend follows the protocol.
CONTRADICTIONS = {
    "test_write_existing_file_fails": "deepagents' `write` replaces a file that exists",
    "test_glob_with_directories": "deepagents' `glob` gives only regular files",
    **dict.fromkeys(WANT_RELATIVE_PATHS, "deepagents' `glob` gives absolute paths"),
}


class RelativeGlobs(SandwireBackend):
    """Lets the tests that want relative paths check which files are found."""

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        result = super().glob(pattern, path)
        for match in result.matches:
            match["path"] = posixpath.relpath(match["path"], path)
        return result


@pytest.fixture(scope="module")
def connection(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sandbox]:
    home = tmp_path_factory.mktemp("sandbox")
    with Sandbox.connect(unprivileged_address(home), cwd=home) as sandbox:
        yield sandbox


class TestBackend(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, connection: Sandbox) -> SandwireBackend:
        return SandwireBackend(connection)

    @pytest.fixture(autouse=True)
    def sandbox_test_root(self, request: pytest.FixtureRequest, connection: Sandbox) -> str:
        if reason := CONTRADICTIONS.get(request.node.name):
            request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
        return f"{connection.cwd}/{request.node.name}"


@pytest.mark.parametrize("name", WANT_RELATIVE_PATHS)
def test_the_form_of_the_paths_is_all_that_fails(name: str, connection: Sandbox) -> None:
    check = getattr(TestBackend(), name)
    check(RelativeGlobs(connection), f"{connection.cwd}/relative-{name}")
