"""The exceptions. Each is an `Error`, and also the built-in `OSError` that fits, if one does."""

import builtins
import errno
import subprocess
from collections.abc import Sequence


class Error(OSError):
    """A call has failed, in the sandbox or on the way there."""

    never_started: bool = False
    """True if the call certainly had no effect, so that it is safe to repeat. Otherwise it may have."""

    stdout: bytes = b""
    """What a command had written by then."""

    stderr: bytes = b""
    """The same for its standard error."""

    job_id: str | None = None
    """The job, if one has started. `Session.job` finds it again."""

    def __str__(self) -> str:
        if self.errno is None and self.strerror is not None:
            return self.strerror if self.filename is None else f"{self.strerror}: {self.filename!r}"
        return super().__str__()


class FileNotFoundError(Error, builtins.FileNotFoundError):
    """An `Error` with `errno.ENOENT`."""


class PermissionError(Error, builtins.PermissionError):
    """An `Error` with `errno.EACCES`."""


class FileExistsError(Error, builtins.FileExistsError):
    """An `Error` with `errno.EEXIST`."""


class NotADirectoryError(Error, builtins.NotADirectoryError):
    """An `Error` with `errno.ENOTDIR`."""


class IsADirectoryError(Error, builtins.IsADirectoryError):
    """An `Error` with `errno.EISDIR`."""


class BrokenPipeError(Error, builtins.BrokenPipeError):
    """An `Error` with `errno.EPIPE`."""


class ConnectionRefusedError(Error, builtins.ConnectionRefusedError):
    """An `Error` with `errno.ECONNREFUSED`."""


class ConnectionResetError(Error, builtins.ConnectionResetError):
    """An `Error` with `errno.ECONNRESET`."""


class ConnectionAbortedError(Error, builtins.ConnectionAbortedError):
    """An `Error` with `errno.ECONNABORTED`."""


class NotInstalledError(ConnectionRefusedError):
    """The far end was reached, and lacks sandwire's binaries. `Sandbox.install` puts them there."""


class UserError(PermissionError):
    """There is no such user in the sandbox, or its agent may not become that user."""


class FileChangedError(Error):
    """A file no longer has the hash that `if_hash` asked for. Nothing was changed."""

    hash: str | None = None
    """Its hash now, or `None` if it has been removed."""


class EditError(Error, ValueError):
    """The text of an edit is absent, or is not unique. Nothing was changed."""

    index: int = 0
    """Which of the edits, from 0."""

    count: int = 0
    """How often its text occurs."""

    lines: Sequence[int] = ()
    """The lines on which the first 20 occurrences begin."""


class TimeoutExpired(Error, TimeoutError, subprocess.TimeoutExpired):  # noqa: N818 - as in subprocess
    """A time is up. It is a `TimeoutError` and a `subprocess.TimeoutExpired`."""

    stdout: bytes
    stderr: bytes

    def __init__(self, message: str) -> None:
        OSError.__init__(self, message)


def timed_out(
    message: str, command: object, timeout: float | None, stdout: bytes = b"", stderr: bytes = b""
) -> TimeoutExpired:
    """Make the exception, with the attributes that `subprocess` gives it."""
    error = TimeoutExpired(message)
    vars(error).update(cmd=command, timeout=timeout, output=stdout, stdout=stdout, stderr=stderr)
    return error


_BY_NAME: dict[str | None, type[Error]] = {
    error.__name__: error for error in (NotInstalledError, UserError, FileChangedError, EditError)
}

_BY_NUMBER: dict[int | None, type[Error]] = {
    errno.ENOENT: FileNotFoundError,
    errno.EACCES: PermissionError,
    errno.EEXIST: FileExistsError,
    errno.ENOTDIR: NotADirectoryError,
    errno.EISDIR: IsADirectoryError,
    errno.EPIPE: BrokenPipeError,
    errno.ECONNREFUSED: ConnectionRefusedError,
    errno.ECONNRESET: ConnectionResetError,
    errno.ECONNABORTED: ConnectionAbortedError,
}


def build(
    name: str | None, number: int | None, message: str, filename: str | None = None, **attributes: object
) -> Error:
    """Make the exception for a failure of the native module."""
    kind = _BY_NAME.get(name) or _BY_NUMBER.get(number, Error)
    error = kind(number, message) if filename is None else kind(number, message, filename)
    vars(error).update(attributes)
    return error
