"""What calls return. The native module gives each record's fields in this order."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import AnyStr, Literal, TypeAlias

JobState: TypeAlias = Literal["queued", "running", "exited", "stopped", "timed_out", "not_started", "lost"]


@dataclass(frozen=True, slots=True)
class Usage:
    """What a command has used."""

    cpu_seconds: float
    """In user and kernel mode together."""

    peak_memory: int | None
    """In bytes, if it is known."""

    out_of_memory: bool
    """Whether the kernel has killed it for lack of memory."""


class Result(subprocess.CompletedProcess[AnyStr]):
    """A command that has ended, with `args`, `returncode`, `stdout` and `stderr` as in `subprocess`.

    A negative `returncode` is the number of the signal that has ended the command.
    """

    usage: Usage | None = None
    """What it has used, if that is known."""

    job_id: str | None = None
    """Its id, if it ran in a session."""

    notices: Sequence[str] = ()
    """What the session has to say, such as that the command got a new shell."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A file, a directory or anything else that has a name. A link is described by its target."""

    name: str
    """The last part of its path."""

    kind: Literal["file", "dir", "other"]

    size: int
    """In bytes."""

    mtime: float
    """Its modification time, as `time.time` counts."""

    mode: int
    """Its permission bits."""

    link_target: str | None
    """Where it points, if it is a symbolic link."""

    def is_file(self) -> bool:
        """Whether it is a regular file, or links to one."""
        return self.kind == "file"

    def is_dir(self) -> bool:
        """Whether it is a directory, or links to one."""
        return self.kind == "dir"

    def is_symlink(self) -> bool:
        """Whether it is a symbolic link."""
        return self.link_target is not None


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Some lines of a file, and facts about that same version of the whole file."""

    data: bytes
    """The lines, with their line ends."""

    offset: int
    """Where they begin in the file."""

    truncated: bool
    """Whether `max_bytes` has cut them short, perhaps inside a line."""

    hash: str
    """Of the whole file, for `if_hash`."""

    size: int
    """Of the whole file, in bytes."""

    total_lines: int


@dataclass(frozen=True, slots=True)
class Edit:
    """One replacement of exact text. A `str` stands for its UTF-8."""

    old: str | bytes

    new: str | bytes

    all: bool = False
    """Whether to replace every occurrence. Otherwise there must be exactly one."""


@dataclass(frozen=True, slots=True)
class Edited:
    """What an edit has done."""

    hash: str
    """Of the new content, for `if_hash`."""

    counts: Sequence[int]
    """How often each edit has replaced its text."""


@dataclass(frozen=True, slots=True)
class Match:
    """A line that `grep` has found, or several that one match spans."""

    path: str
    """It begins with the path that was searched."""

    line: int
    """Its number, from 1."""

    data: bytes
    """As it is in the file, with its line end."""

    is_context: bool
    """Whether it only stands near a match."""

    @property
    def text(self) -> str:
        """The line without its end. Bytes that are not UTF-8 are replaced."""
        return self.data.removesuffix(b"\n").removesuffix(b"\r").decode(errors="replace")


@dataclass(frozen=True, slots=True)
class FoundFile:
    """A file that `find` has found. It can be passed wherever a path can."""

    path: str
    """It begins with the path that was searched."""

    is_dir: bool

    size: int
    """In bytes."""

    mtime: float
    """Its modification time, as `time.time` counts."""

    def __fspath__(self) -> str:
        return self.path


@dataclass(frozen=True, slots=True)
class Change:
    """What `watch` has seen. After `missed`, some changes are not listed, so look at the tree again."""

    kind: Literal["created", "modified", "removed", "missed"]

    path: str
    """An absolute path if the sandbox has a `cwd`. Otherwise it begins with the watched path."""


@dataclass(frozen=True, slots=True)
class CopyReport:
    """What a copy, or one round of a mirror, has done."""

    copied: int
    """Files and links that were written."""

    unchanged: int

    deleted: int

    bytes_sent: int
    """What crossed the link for the files' contents."""

    failed: Sequence[tuple[str, str]]
    """The paths that a round could not copy, each with the reason. A single copy raises instead."""


@dataclass(frozen=True, slots=True)
class Chunk:
    """A piece of a job's output."""

    stream: Literal["stdout", "stderr", "gap"]
    """A `gap` has no data, and stands for output that the sandbox no longer keeps."""

    data: bytes

    offset: int
    """Where a later reader would go on."""


@dataclass(frozen=True, slots=True)
class JobInfo:
    """A job on record."""

    session: str

    id: str

    key: str | None

    command: str | None
    """The beginning of its text."""

    state: JobState

    returncode: int | None

    started: float
    """As `time.time` counts."""

    seconds: float | None
    """From its start to its end, or until now."""


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """A live session."""

    name: str

    cwd: str
    """Its shell's directory."""

    busy: bool
    """Whether a command runs in that shell."""


@dataclass(frozen=True, slots=True)
class Listener:
    """A socket that listens in the sandbox."""

    protocol: Literal["tcp", "udp", "unix"]

    address: str
    """An IP address, or a Unix socket's path."""

    port: int | None

    pid: int | None
    """A process that holds it, if the agent may inspect one."""

    program: str | None
