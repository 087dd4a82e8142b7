"""What the parts of the backend share."""

import uuid
from datetime import UTC, datetime
from typing import TypeVar

from deepagents.backends.protocol import FileInfo, SandboxBackendProtocol

from .._async import AsyncSandbox
from .._sync import Sandbox

Twin = TypeVar("Twin", Sandbox, AsyncSandbox)

# A `ValueError` comes of a model's argument, such as a path with a NUL.
FAILURES = (OSError, ValueError)


class Base(SandboxBackendProtocol):
    """The backend's connection and settings."""

    def __init__(
        self, sandbox: Sandbox | AsyncSandbox, *, timeout: float | None = 120, max_output: int = 1 << 20
    ) -> None:
        """Use a sandbox of either kind, which stays the caller's to close.

        Args:
            sandbox: Its `cwd`, or else the home directory, is where commands and relative paths begin.
            timeout: For how many seconds a command may run, unless the call says otherwise.
            max_output: How many bytes of a command's output to keep.
        """
        if max_output < 1:
            raise ValueError("max_output must be positive")
        self._blocking = _twin(Sandbox, sandbox)
        self._async = _twin(AsyncSandbox, sandbox)
        self._timeout = timeout
        self._max_output = max_output
        self._id = f"sandwire-{uuid.uuid4().hex[:16]}"

    @property
    def id(self) -> str:
        """A name that no other backend has."""
        return self._id


def _twin(kind: type[Twin], sandbox: Sandbox | AsyncSandbox) -> Twin:
    """Give a sandbox of this kind on the same login."""
    twin = kind.__new__(kind)
    vars(twin).update(vars(sandbox))
    return twin


def reason(error: Exception) -> str:
    """Say what has gone wrong, for a message that names the path itself."""
    if isinstance(error, FileNotFoundError):
        return "not found"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error)


def file_info(path: str, size: int, mtime: float, *, is_dir: bool) -> FileInfo:
    """Describe a file as deepagents does."""
    info = FileInfo(path=path, is_dir=is_dir, size=size)
    try:
        info["modified_at"] = datetime.fromtimestamp(mtime, UTC).isoformat()
    except (ValueError, OverflowError, OSError):
        # A file can be dated after the year 9999.
        return info
    return info
