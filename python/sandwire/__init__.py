"""Run commands, keep shells alive and move files in a microVM, a container or an ssh host.

Start with `Sandbox`, or with `AsyncSandbox` under asyncio:

    with Sandbox.connect("ssh:box") as sandbox:
        print(sandbox.exec(["uname", "-a"], text=True).stdout)
"""

import atexit

from . import _native
from ._async import (
    AsyncForward,
    AsyncJob,
    AsyncPipe,
    AsyncProcess,
    AsyncSandbox,
    AsyncSearch,
    AsyncSession,
    AsyncStdin,
    AsyncStream,
)
from ._errors import EditError, Error, FileChangedError, NotInstalledError, TimeoutExpired, UserError
from ._records import (
    Change,
    Chunk,
    CopyReport,
    Edit,
    Edited,
    Entry,
    Excerpt,
    FoundFile,
    JobInfo,
    Listener,
    Match,
    Result,
    SessionInfo,
    Usage,
)
from ._sync import Forward, Job, Pipe, Process, Sandbox, Search, Session, Stdin, Stream

__all__ = [
    "AsyncForward",
    "AsyncJob",
    "AsyncPipe",
    "AsyncProcess",
    "AsyncSandbox",
    "AsyncSearch",
    "AsyncSession",
    "AsyncStdin",
    "AsyncStream",
    "Change",
    "Chunk",
    "CopyReport",
    "Edit",
    "EditError",
    "Edited",
    "Entry",
    "Error",
    "Excerpt",
    "FileChangedError",
    "Forward",
    "FoundFile",
    "Job",
    "JobInfo",
    "Listener",
    "Match",
    "NotInstalledError",
    "Pipe",
    "Process",
    "Result",
    "Sandbox",
    "Search",
    "Session",
    "SessionInfo",
    "Stdin",
    "Stream",
    "TimeoutExpired",
    "Usage",
    "UserError",
]

atexit.register(_native.shutdown)
