"""From what callers pass to what the native module takes, and back."""

import errno
import functools
import os
import posixpath
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from . import _errors
from ._native import Sandbox
from ._records import Result, Usage

StrPath: TypeAlias = str | os.PathLike[str]
AnyPath: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Args: TypeAlias = AnyPath | Sequence[AnyPath]
Data: TypeAlias = bytes | bytearray | memoryview
Globs: TypeAlias = str | Iterable[str]

MAX_OUTPUT = 64 << 20


class ConnectOptions(TypedDict, total=False):
    """How a sandbox is reached."""

    cwd: AnyPath | None
    """Where relative paths, commands and new sessions begin. For `local` the default is the current directory.

    Otherwise files and sessions begin in the home directory, and commands where the agent was started.
    """
    user: str | int | None
    """As whom commands run and files are touched. The agent must be root."""
    far_bin: str | None
    """The path of one of sandwire's binaries there, if they are not on `PATH`."""
    timeout: float | None
    """For how many seconds to wait for a far end that is not there yet."""
    silence: float | None
    """After how many seconds without a sign of life the link counts as lost; 30 by default."""
    reconnect: float
    """For how many seconds sessions, copies and watches try to get a lost link back; 300 by default."""


class CommandOptions(TypedDict, total=False):
    """How a command is started."""

    shell: bool
    """Whether `args` is text for `/bin/sh`."""
    cwd: AnyPath | None
    """Where it runs."""
    env: Mapping[str, StrPath] | None
    """Variables on top of the sandbox's own. Unlike in `subprocess`, they do not replace those."""
    user: str | int | None
    """As whom it runs: a name or number, and optionally `:GROUP`. The agent must be root."""
    timeout: float | None
    """After so many seconds the sandbox ends it and its descendants, and `TimeoutError` is raised."""
    tty: bool | tuple[int, int]
    """Whether it has a terminal, or that terminal's rows and columns. All its output is then stdout."""
    memory_limit: int | None
    """The most bytes of memory for it and its descendants. Where that cannot be enforced, nothing runs."""
    pids_limit: int | None
    """The same for their number."""


class JobOptions(TypedDict, total=False):
    """How a command is started in a session."""

    input: str | Data | None
    """Its stdin."""
    cwd: AnyPath | None
    """Where the shell changes to first. It stays there."""
    env: Mapping[str, StrPath] | None
    """What the shell exports first. It keeps that."""
    key: str | None
    """A name under which it runs at most once in its session. A repeat finds the first run."""
    timeout: float | None
    """After so many seconds the sandbox ends it, whether or not a client is there."""
    tty: bool
    """Whether it has a terminal. All its output is then stdout."""


class SearchOptions(TypedDict, total=False):
    """Which files a search visits. By default it passes over hidden files, links and what git ignores."""

    glob: Globs
    """Lines of a `.gitignore` that select files, or with `!` leave them out."""
    type: Globs
    """ripgrep's file types to select, such as `py`."""
    cwd: AnyPath | None
    """Where paths and globs begin."""
    hidden: bool
    """Whether to visit names that begin with a dot."""
    no_ignore: bool
    """Whether to disregard `.gitignore` and its like."""
    follow_links: bool
    """Whether to follow symbolic links."""
    sort: bool
    """Whether to give files in order, at the price of using one core."""
    max_depth: int | None
    """How many levels to descend."""
    max_results: int | None
    """After how many matching lines or files to stop. The search's `truncated` says if there were more."""
    ignore_errors: bool
    """Whether a path that cannot be searched is only listed in the search's `errors`."""


class CopyOptions(TypedDict, total=False):
    """What a copy leaves alone, and what else it does."""

    exclude: Globs
    """Lines of a `.gitignore`. What they match is left alone at both ends."""
    gitignore: bool
    """Whether to leave alone what git ignores."""
    delete: bool
    """Whether to remove from the target what the source does not have."""
    update: bool
    """Whether to leave a file alone that is newer at the target."""
    dry_run: bool
    """Whether to change nothing, and only count."""
    unsafe_links: bool
    """Whether `get` may make links that point outside the copy."""
    max_bytes: int | None
    """The most that the source's files may add up to."""
    max_files: int | None
    """The most names that the source may have."""


class Connection:
    """What a sandbox shares with its sessions and jobs."""

    def __init__(self, address: str, options: ConnectOptions) -> None:
        refuse_unknown(options, ConnectOptions)
        user = options.get("user")
        settings = {
            "user": None if user is None else str(user),
            "far_bin": options.get("far_bin"),
            "local_binaries": binaries() if address == "local" else None,
            "timeout": options.get("timeout"),
            "silence": options.get("silence", 30),
            "reconnect": options.get("reconnect", 300),
        }
        self.sandbox: Sandbox | None = Sandbox(address, settings)
        # Files and commands each have a default of their own, so a relative `cwd` gets one for both.
        self.cwd: str | None = str(Path.cwd()) if address == "local" else "~/"
        cwd = options.get("cwd")
        if cwd is not None:
            self.cwd = self.path(cwd)
        elif address != "local":
            self.cwd = None

    @property
    def native(self) -> Sandbox:
        """The native sandbox, unless it is closed."""
        sandbox = self.sandbox
        if sandbox is None:
            raise ValueError("the sandbox is closed")
        return sandbox

    def path(self, path: AnyPath) -> str:
        """Give a path in the sandbox its beginning."""
        text = checked(path)
        if not text:
            raise _errors.build(None, errno.ENOENT, "no such file or directory", "", never_started=True)
        if self.cwd is None or text == "~" or text.startswith("~/"):
            return text
        return posixpath.join(self.cwd, text)

    def directory(self, path: AnyPath | None) -> str | None:
        """Like `path`, for a directory that need not be given."""
        return self.cwd if path is None else self.path(path)

    def command(self, args: Args, options: CommandOptions) -> dict[str, object]:
        """Describe a command."""
        refuse_unknown(options, CommandOptions)
        words = [args] if isinstance(args, str | bytes | os.PathLike) else list(args)
        if options.get("shell"):
            words = ["/bin/sh", "-c", *words]
        user = options.get("user")
        tty = options.get("tty")
        return {
            "args": [checked(word) for word in words],
            "cwd": self.directory(options.get("cwd")),
            "env": variables(options.get("env")),
            "user": None if user is None else str(user),
            "timeout": options.get("timeout"),
            "tty": (24, 80) if tty is True else tty or None,
            "memory_limit": options.get("memory_limit"),
            "pids_limit": options.get("pids_limit"),
        }

    def job(self, command: str, options: JobOptions) -> dict[str, object]:
        """Describe a command of a session."""
        refuse_unknown(options, JobOptions)
        if not isinstance(command, str):
            raise TypeError("a session runs shell text, which is a str; shlex.join makes that from a list")
        cwd = options.get("cwd")
        data = options.get("input")
        return {
            "command": command,
            "workspace": self.cwd,
            "cwd": None if cwd is None else self.path(cwd),
            "env": variables(options.get("env")),
            "input": None if data is None else encoded(data),
            "key": options.get("key"),
            "timeout": options.get("timeout"),
            "tty": options.get("tty", False),
        }

    def selection(self, paths: Iterable[AnyPath], options: SearchOptions) -> dict[str, object]:
        """Describe which files a search visits."""
        refuse_unknown(options, SearchOptions)
        flags = ("hidden", "no_ignore", "follow_links", "sort")
        return {name: options.get(name, False) for name in flags} | {
            "directory": self.directory(options.get("cwd")) or "",
            "paths": [checked(path) for path in paths],
            "globs": listed(options.get("glob", ())),
            "types": listed(options.get("type", ())),
            "max_depth": options.get("max_depth"),
            "max_results": options.get("max_results"),
        }

    def copy(self, source: AnyPath, target: AnyPath, options: CopyOptions, *, is_put: bool) -> dict[str, object]:
        """Describe a copy."""
        refuse_unknown(options, CopyOptions)
        flags = ("gitignore", "delete", "update", "dry_run", "unsafe_links")
        return {name: options.get(name, False) for name in flags} | {
            "is_put": is_put,
            "source": checked(source) if is_put else self.path(source),
            "target": self.path(target) if is_put else checked(target),
            "exclude": listed(options.get("exclude", ())),
            "max_bytes": options.get("max_bytes"),
            "max_files": options.get("max_files"),
        }


def refuse_unknown(options: Mapping[str, object], known: type) -> None:
    """Raise what Python does for a keyword that a function lacks."""
    for name in options:
        if name not in known.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")


def checked(path: AnyPath) -> str:
    """Give the text of a path or an argument, which no system call takes with a NUL."""
    text = os.fsdecode(path)
    if "\0" in text:
        raise ValueError("embedded null byte")
    return text


def endpoint(where: int | AnyPath, path: Callable[[AnyPath], str] = checked) -> int | str:
    """Give a port, or the path of a socket."""
    if isinstance(where, int):
        if where not in range(1 << 16):
            raise ValueError("a port is from 0 to 65535")
        return where
    if isinstance(where, str) and "/" not in where:
        raise ValueError(f"{where!r} is neither a port, which is an int, nor a socket's path with a / in it")
    return path(where)


def variables(env: Mapping[str, StrPath] | None) -> dict[str, str]:
    """Give the texts of variables."""
    texts = {checked(name): checked(value) for name, value in env.items()} if env else {}
    if any(not name or "=" in name for name in texts):
        raise ValueError("illegal environment variable name")
    return texts


def encoded(data: str | Data) -> bytes:
    """Give bytes that nobody can change while they are sent."""
    if isinstance(data, str):
        return data.encode()
    return data if isinstance(data, bytes) else memoryview(data).tobytes()


def listed(globs: Globs) -> list[str]:
    """Take one text for a list of one."""
    return [globs] if isinstance(globs, str) else list(globs)


def signal_name(number: int) -> str:
    """Give a signal's name without `SIG`, since its number may differ in the sandbox."""
    return signal.Signals(number).name.removeprefix("SIG")


def result(
    args: object,
    returncode: int,
    output: tuple[bytes, bytes],
    usage: tuple[float, int | None, bool] | None,
    errors: str | None,
) -> Result[Any]:
    """Make a command's result. With `errors`, its output is decoded in that way."""
    stdout, stderr = output if errors is None else (data.decode(errors=errors) for data in output)
    made: Result[Any] = Result(args, returncode, stdout, stderr)  # type: ignore[arg-type]
    made.usage = None if usage is None else Usage(*usage)
    return made


@functools.cache
def binaries() -> str:
    """Give the directory into which pip has put the wheel's binaries. It need not be on `PATH`."""
    from importlib import metadata  # noqa: PLC0415 - slow to import, and seldom needed

    for file in metadata.files("sandwire") or ():
        if file.name == "sandwire-guardian":
            return str(Path(str(file.locate())).resolve().parent)
    raise _errors.build(None, errno.ENOENT, "this build of sandwire carries no binaries", never_started=True)
