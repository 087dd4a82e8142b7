"""The deepagents backend beyond LangChain's tests. Each test runs with the blocking and the asyncio methods."""

import asyncio
import base64
import os
import select
import signal
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any, Self

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from deepagents.backends.sandbox import MAX_OUTPUT_BYTES
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage

from sandwire import AsyncSandbox, Sandbox
from sandwire.deepagents import SandwireBackend, _queries

from .places import bare_address, unprivileged_address


class Caller:
    """Calls a backend's blocking method, or its twin."""

    def __init__(self, backend: SandwireBackend, prefix: str) -> None:
        self._backend = backend
        self._prefix = prefix

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        async def call(*args: object, **kwargs: object) -> Any:
            result = getattr(self._backend, self._prefix + name)(*args, **kwargs)
            return await result if self._prefix else result

        return call


@pytest.fixture(params=["", "a"], ids=["blocking", "asyncio"])
def prefix(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def sandbox(tmp_path: Path) -> Iterator[Sandbox]:
    with Sandbox.connect(unprivileged_address(tmp_path)) as connection:
        yield connection


@pytest.fixture
def backend(sandbox: Sandbox, prefix: str, monkeypatch: pytest.MonkeyPatch) -> Caller:
    # A busy machine must not cut a test's search short.
    monkeypatch.setattr(_queries, "GLOB_SECONDS", 3600)
    monkeypatch.setattr(_queries, "GREP_SECONDS", 3600)
    return Caller(SandwireBackend(sandbox), prefix)


def make_files(root: Path, *names: str) -> None:
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("needle\n")


def wait_for_end(pid: int) -> None:
    try:
        descriptor = os.pidfd_open(pid)
    except ProcessLookupError:
        return
    ready, _, _ = select.select([descriptor], [], [], 60)
    os.close(descriptor)
    assert ready


def test_no_method_is_left_to_the_defaults_that_use_threads() -> None:
    inherited = [
        name
        for name in dir(SandwireBackend)
        if not name.startswith("_") and name != "id" and "sandwire" not in getattr(SandwireBackend, name).__module__
    ]
    assert inherited == []


async def test_output_is_in_the_order_in_which_it_was_written(backend: Caller) -> None:
    ran = await backend.execute("for n in {1..500}; do echo out $n; echo err $n >&2; done; exit 7")
    assert (ran.output, ran.exit_code) == ("".join(f"out {n}\nerr {n}\n" for n in range(1, 501)), 7)


async def test_a_command_is_passed_as_it_is_and_has_no_input(backend: Caller, tmp_path: Path) -> None:
    assert (await backend.execute("cat; echo $# '$1' \"$PWD\"")).output == f"0 $1 {tmp_path}\n"
    assert "syntax error" in (await backend.execute("if then")).output
    assert (await backend.execute("--version")).exit_code == 127
    assert (await backend.execute("kill -TERM $$")).exit_code == 143
    refused = await backend.execute("echo \0")
    assert (refused.exit_code, "did not run" in refused.output) == (None, True)


async def test_too_much_output_loses_only_the_middle(sandbox: Sandbox, prefix: str) -> None:
    backend = Caller(SandwireBackend(sandbox, max_output=10), prefix)
    ran = await backend.execute("printf first; head -c 3000000 /dev/zero; printf 'last!'; exit 5")
    assert (ran.output, ran.exit_code, ran.truncated) == ("first\n[3000000 bytes were dropped here]\nlast!", 5, True)
    exact = await backend.execute("printf 'ééééé'")
    assert (exact.output, exact.truncated) == ("ééééé", False)


async def test_a_timeout_keeps_the_output_and_ends_the_descendants(backend: Caller) -> None:
    # A slow machine may not get to the `echo` in time, and then gets longer.
    for timeout in (1, 10, 100):
        ran = await backend.execute("sleep infinity & echo $!; wait", timeout=timeout)
        if ran.output[:1].isdigit():
            break
    pid, notice = ran.output.splitlines()
    assert (ran.exit_code, "timed out" in notice) == (124, True)
    wait_for_end(int(pid))


async def test_a_timeout_of_zero_lifts_the_default(sandbox: Sandbox, prefix: str) -> None:
    backend = Caller(SandwireBackend(sandbox, timeout=0.01), prefix)
    assert (await backend.execute("sleep infinity")).exit_code == 124
    assert (await backend.execute("sleep 0.1", timeout=0)).exit_code == 0


async def test_a_background_server_neither_holds_the_call_nor_dies(backend: Caller) -> None:
    started = await backend.execute("mkfifo in out; while read -r x < in; do echo log; echo $x > out; done & echo $!")
    try:
        assert (await backend.execute("echo ping > in; cat out")).output == "ping\n"
    finally:
        os.kill(int(started.output), signal.SIGKILL)


async def test_cancelling_ends_the_command(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "started")
    async with AsyncSandbox.connect(unprivileged_address(tmp_path)) as sandbox:
        call = asyncio.create_task(SandwireBackend(sandbox).aexecute("echo $$ > started; exec sleep infinity"))
        pid = int(await asyncio.to_thread((tmp_path / "started").read_text))
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        await asyncio.to_thread(wait_for_end, pid)


async def test_a_sandbox_that_is_not_there_is_an_error_in_the_result(tmp_path: Path, prefix: str) -> None:
    backend = Caller(SandwireBackend(Sandbox(f"agent:unix:{tmp_path}/missing")), prefix)
    assert "did not run" in (await backend.execute("true")).output
    for result in (await backend.read("/a"), await backend.glob("*", "/a"), *await backend.download_files(["/a"])):
        assert "cannot reach" in result.error


async def test_pages_that_are_cut_by_size_skip_no_line(backend: Caller, tmp_path: Path) -> None:
    lines = [f"{n} {'é' * 999}" for n in range(600)]
    (tmp_path / "big").write_bytes("\r\n".join(lines).encode())
    pages = [await backend.read("big", offset=-1, limit=10**30)]
    while pages[-1].next_offset is not None:
        pages.append(await backend.read("big", offset=pages[-1].next_offset))
    assert [page.total_lines for page in pages] == [600] * 3
    assert "\n".join(page.file_data["content"] for page in pages) == "\n".join(lines)


async def test_reading_odd_files(backend: Caller, tmp_path: Path) -> None:
    (tmp_path / "long").write_text("x" * (MAX_OUTPUT_BYTES + 1) + "\nnext\n")
    page = await backend.read("long")
    assert ("is cut here" in page.file_data["content"][-60:], page.next_offset) == (True, 1)
    (tmp_path / "data").write_bytes(b"\xff\n\x00")
    assert base64.b64decode((await backend.read("data")).file_data["content"]) == b"\xff\n\x00"
    (tmp_path / "log").write_bytes(b"fine\n" * 1999 + b"\xff\n")
    assert (await backend.read("log")).file_data["content"].endswith("fine\n\N{REPLACEMENT CHARACTER}")
    assert "only 2000 lines" in (await backend.read("log", offset=2000)).error
    assert (await backend.read("log", limit=0)).no_lines_requested
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in (await backend.read("pipe")).error


async def test_writing_editing_and_deleting(backend: Caller, tmp_path: Path) -> None:
    await backend.write("dir/file", "old")
    assert (await backend.write("dir/file", "a\r\nb\r\na\r\n")).error is None
    assert "on lines 1, 3" in (await backend.edit("dir/file", "a", "c")).error
    assert "empty" in (await backend.edit("dir/file", "", "c")).error
    assert (await backend.edit("dir/file", "a\nb", "c\nd")).occurrences == 1
    assert (tmp_path / "dir/file").read_bytes() == b"c\r\nd\r\na\r\n"
    assert (await backend.delete("dir")).path == "dir"
    assert "not found" in (await backend.delete("dir")).error
    assert (await backend.delete(str(tmp_path))).error is not None
    assert tmp_path.exists()


async def test_one_failed_transfer_does_not_stop_the_others(backend: Caller, tmp_path: Path) -> None:
    paths = ["relative", str(tmp_path), "/nul\0", f"{tmp_path}/good"]
    expected = ["invalid_path", "is_directory", "invalid_path", None]
    assert [sent.error for sent in await backend.upload_files([(path, b"x") for path in paths])] == expected
    assert [got.error for got in await backend.download_files(paths)] == expected


async def test_globs_select_what_deepagents_own_backend_does(backend: Caller, tmp_path: Path) -> None:
    make_files(tmp_path, "a.py", ".b.py", "é.py", "!c", "src/d.py", "src/e/f.rs", ".ci/g.yml", "x.py/h", ".gitignore")
    (tmp_path / ".ignore").write_text("src\n")
    reference = FilesystemBackend(tmp_path, virtual_mode=False)
    patterns = "* .* *.py ?.py /*.py **/*.yml *.yml src/* src/** */*/* *.{py,rs} {src/e/f.rs,a.py} [!a].py !c .ci/*"
    for pattern in patterns.split():
        expected = sorted(match["path"] for match in reference.glob(pattern, str(tmp_path)).matches)
        assert [match["path"] for match in (await backend.glob(pattern)).matches] == expected, pattern
        with_needle = [path for path in expected if not path.endswith("/.ignore")]
        assert [match["path"] for match in (await backend.grep("needle", glob=pattern)).matches] == with_needle, pattern
    assert (await backend.glob("../*")).error is not None
    assert "not found" in (await backend.glob("*", f"{tmp_path}/missing")).error


async def test_grep_takes_its_options(backend: Caller, tmp_path: Path) -> None:
    make_files(tmp_path, "a", "b", ".git/config")
    for max_count, expected in [(None, (2, False)), (2, (2, False)), (1, (1, True)), (0, (0, True))]:
        found = await backend.grep("NEEDLE", ignore_case=True, max_count=max_count)
        assert (len(found.matches), found.truncated) == expected
    assert len((await backend.grep("needle", ".git")).matches) == 1
    (tmp_path / "c").write_text("one\ntwo\n")
    assert (await backend.grep("one\ntwo", "c")).matches == [{"path": f"{tmp_path}/c", "line": 1, "text": "one\ntwo"}]


async def test_a_search_says_why_it_is_partial(
    backend: Caller, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    make_files(tmp_path, "a", "b", "locked/c")
    (tmp_path / "locked").chmod(0)
    files = await backend.glob("*")
    assert (len(files.matches), files.truncation_reason) == (2, "unreadable")
    lines = await backend.grep("needle")
    assert (len(lines.matches), "locked" in lines.error) == (2, True)
    monkeypatch.setattr(_queries, "MAX_FILES", 1)
    files = await backend.glob("*")
    assert (len(files.matches), files.truncation_reason) == (1, "budget")
    monkeypatch.setattr(_queries, "GREP_SECONDS", 0)
    assert (await backend.grep("needle")).truncated


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_: object, **__: object) -> Self:
        return self


async def test_a_deep_agent_works_where_there_is_only_a_shell(tmp_path: Path, prefix: str) -> None:
    script = [
        ("execute", {"command": "echo /bin/*"}, "/bin/sandwire-agent /bin/sandwire-remote /bin/sh\n"),
        ("write_file", {"file_path": "/app/src/hi.sh", "content": "echo helo\n"}, "/app/src/hi.sh"),
        ("ls", {"path": "/app"}, "/app/src"),
        ("glob", {"pattern": "*.sh"}, "/app/src/hi.sh"),
        ("grep", {"pattern": "helo", "glob": "src/*.sh"}, "/app/src/hi.sh"),
        ("read_file", {"file_path": "/app/src/hi.sh"}, "echo helo"),
        ("edit_file", {"file_path": "/app/src/hi.sh", "old_string": "helo", "new_string": "hello"}, "1"),
        ("execute", {"command": "sh src/hi.sh"}, "hello"),
        ("delete", {"file_path": "/app/src"}, "/app/src"),
    ]
    calls = [{"name": name, "args": args, "id": f"call{n}"} for n, (name, args, _) in enumerate(script)]
    model = ScriptedModel(messages=iter([*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage("done")]))
    with Sandbox.connect(bare_address(tmp_path)) as sandbox:
        backend = SandwireBackend(sandbox)
        agent = create_deep_agent(model, backend=backend)
        state = await Caller(agent, prefix).invoke({"messages": [("user", "Mend the greeting.")]})
        await Caller(backend, prefix).upload_files([("/app/data", b"\xff")])
        (downloaded,) = await Caller(backend, prefix).download_files(["/app/data"])
    results = [message for message in state["messages"] if isinstance(message, ToolMessage)]
    for result, (_, _, expected) in zip(results, script, strict=True):
        assert (result.status, expected in result.text) == ("success", True), result
    assert downloaded.content == b"\xff"
    assert [path.name for path in (tmp_path / "app").iterdir()] == ["data"]
