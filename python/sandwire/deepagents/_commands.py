"""The backend's `execute`."""

from deepagents.backends.protocol import ExecuteResponse

from .._arguments import CommandOptions
from .._errors import TimeoutExpired
from ._base import FAILURES, Base

# Models write for bash. With one pipe for both streams, the output is in the order in which it was written.
_LAUNCHER = 'exec 2>&1; command -v bash >/dev/null && exec bash -c -- "$1"; exec /bin/sh -c -- "$1"'

# That of the `timeout` program.
_TIMED_OUT = 124


class _Output:
    """Keeps the beginning and the end of a command's output, where the first error and the summary are."""

    def __init__(self, limit: int) -> None:
        self._head_limit = limit // 2
        self._tail_limit = limit - self._head_limit
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped = 0

    def add(self, piece: bytes) -> None:
        room = self._head_limit - len(self._head)
        self._head += piece[:room]
        self._tail += piece[room:]
        excess = max(len(self._tail) - self._tail_limit, 0)
        del self._tail[:excess]
        self._dropped += excess

    def exited(self, returncode: int) -> ExecuteResponse:
        # A death by a signal is counted as shells do.
        return self._response(128 - returncode if returncode < 0 else returncode, "")

    def failed(self, error: Exception) -> ExecuteResponse:
        if isinstance(error, TimeoutExpired):
            return self._response(_TIMED_OUT, f"[timed out: {error}]")
        detail = getattr(error, "strerror", None) or error
        if isinstance(error, ValueError) or getattr(error, "never_started", False):
            return self._response(None, f"[the command did not run: {detail}]")
        return self._response(None, f"[the command may have run in part: {detail}]")

    def _response(self, exit_code: int | None, notice: str) -> ExecuteResponse:
        gap = f"\n[{self._dropped} bytes were dropped here]\n" if self._dropped else ""
        text = (self._head + gap.encode() + self._tail).decode(errors="replace")
        if notice and text and not text.endswith("\n"):
            text += "\n"
        return ExecuteResponse(output=text + notice, exit_code=exit_code, truncated=self._dropped > 0)


class Commands(Base):
    """The part of the backend that runs commands."""

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """Run shell text in a new shell with no input. A `timeout` of 0 means none.

        Too much output does not end the command: the middle is dropped, and a line says how much.
        """
        output = _Output(self._max_output)
        try:
            with self._blocking.spawn(_arguments(command), **self._options(timeout)) as process:
                process.stdin.close()
                while piece := process.stdout.read1():
                    output.add(piece)
                return output.exited(process.wait())
        except FAILURES as error:
            return output.failed(error)

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """Do as `execute`. Cancelling ends the command and its descendants."""
        output = _Output(self._max_output)
        try:
            async with self._async.spawn(_arguments(command), **self._options(timeout)) as process:
                await process.stdin.close()
                while piece := await process.stdout.read1():
                    output.add(piece)
                return output.exited(await process.wait())
        except FAILURES as error:
            return output.failed(error)

    def _options(self, timeout: int | None) -> CommandOptions:
        seconds = self._timeout if timeout is None else timeout
        # Without a `cwd` the file calls begin in the home directory, so commands must too.
        return CommandOptions(cwd=self._blocking.cwd or "~/", timeout=seconds or None)


def _arguments(command: str) -> list[str]:
    return ["/bin/sh", "-c", _LAUNCHER, "sh", command]
