"""A command that runs, and its streams."""

import errno
import io
import signal
import threading
from typing import Any, Self

from .. import _errors, _native
from .._arguments import Args, Data, encoded, signal_name
from .._event_loop import finish
from .streams import next_item


async def collect(feed: _native.Feed, max_output: int) -> tuple[Any, bytes, bytes]:
    """Give how a command has ended, and its stdout and stderr. Any exception ends the command."""
    stdout = io.BytesIO()
    stderr = io.BytesIO()
    try:
        while True:
            descriptor, data = await next_item(feed)
            if descriptor == 0:
                return data, stdout.getvalue(), stderr.getvalue()
            output = stdout if descriptor == 1 else stderr
            if output.write(data[: max_output - output.tell()]) < len(data):
                name = "stdout" if output is stdout else "stderr"
                message = f"the command was ended, because it wrote more than max_output={max_output} bytes to {name}"
                raise _errors.build(None, errno.EFBIG, message)
    except _errors.Error as error:
        error.stdout = stdout.getvalue()
        error.stderr = stderr.getvalue()
        raise
    finally:
        feed.close()


class AsyncPipe:
    """A command's stdout or stderr. It reads like a binary file, and iterating gives lines.

    A read that is interrupted loses nothing. If the link is lost, reading raises an error and does not
    seem to end.
    """

    def __init__(self, feed: _native.Feed, process: _native.Process) -> None:
        # The command runs for as long as anything of it is held.
        self._process = process
        self._feed = feed
        self._buffer = bytearray()
        self._lock = threading.Lock()

    async def _fill(self) -> bool:
        """Add to the buffer. Give false at the end."""
        while True:
            with self._lock:
                piece = self._feed.take()
                if piece is not None:
                    self._buffer += piece
                    return True
            if self._feed.is_exhausted:
                return False
            await finish(self._feed.ready(None))

    def _take(self, size: int) -> bytes:
        with self._lock:
            data = bytes(self._buffer[:size])
            del self._buffer[:size]
        return data

    async def read(self, size: int = -1) -> bytes:
        """Read `size` bytes, or all if that is negative. It gives fewer only at the end."""
        while (size < 0 or len(self._buffer) < size) and await self._fill():
            pass
        return self._take(len(self._buffer) if size < 0 else size)

    async def read1(self) -> bytes:
        """Read whatever has come, once anything has. It gives `b""` at the end."""
        if self._buffer:
            return self._take(len(self._buffer))
        piece: bytes | None = await next_item(self._feed)
        return piece or b""

    async def readline(self) -> bytes:
        """Read a line with its end. It gives `b""` at the end."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            if not await self._fill():
                return self._take(searched)
        return self._take(end + 1)

    async def close(self) -> None:
        """Discard all further output, so that it does not hold the command up."""
        self._feed.close()
        self._take(len(self._buffer))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        line = await self.readline()
        if not line:
            raise StopAsyncIteration
        return line


class AsyncStdin:
    """A command's standard input."""

    def __init__(self, process: _native.Process) -> None:
        self._process = process

    async def write(self, data: str | Data) -> int:
        """Send all of `data`, and give its length in bytes. It waits while the command does not read."""
        data = encoded(data)
        await finish(self._process.write(data))
        return len(data)

    async def flush(self) -> None:
        """Do nothing, since `write` holds nothing back."""

    async def close(self) -> None:
        """End the input."""
        await finish(self._process.close_stdin())


class AsyncProcess:
    """A command that runs, much like a `subprocess.Popen` whose three streams are pipes.

    As with any pipes, an output that is not read holds the command up once it is full. Close the one
    that you do not need.

    Leaving a `with` block closes the streams and waits for the command. If an exception leaves it, or
    the process is dropped, the sandbox ends the command and its descendants.
    """

    args: Args
    """As they were given."""

    pid: int | None
    """Its process id in the sandbox."""

    stdin: AsyncStdin
    stdout: AsyncPipe
    stderr: AsyncPipe

    returncode: int | None
    """Set by `wait` and `poll` once it has ended. A negative one is the number of a signal."""

    def __init__(
        self, args: Args, timeout: float | None, native: tuple[_native.Process, _native.Feed, _native.Feed]
    ) -> None:
        self._process, stdout, stderr = native
        self._timeout = timeout
        self.args = args
        self.pid = self._process.pid
        self.stdin = AsyncStdin(self._process)
        self.stdout = AsyncPipe(stdout, self._process)
        self.stderr = AsyncPipe(stderr, self._process)
        self.returncode = None

    async def wait(self, timeout: float | None = None) -> int:
        """Wait for its end. After `timeout` seconds, raise `TimeoutError` and leave it running."""
        returncode = await self._wait(timeout)
        if returncode is None:
            raise _errors.timed_out(f"the command still runs after {timeout} seconds", self.args, timeout)
        return returncode

    async def poll(self) -> int | None:
        """Give its return code, or `None` if it still runs."""
        return await self._wait(0)

    async def _wait(self, timeout: float | None) -> int | None:
        if self.returncode is None:
            has_ended, self.returncode = await finish(self._process.wait(timeout))
            if has_ended and self.returncode is None:
                self.returncode = -signal.SIGKILL.value
                message = f"the command was ended after {self._timeout} seconds"
                raise _errors.timed_out(message, self.args, self._timeout)
        return self.returncode

    def send_signal(self, number: int) -> None:
        """Send `SIGHUP`, `SIGINT`, `SIGQUIT`, `SIGKILL`, `SIGUSR1`, `SIGUSR2` or `SIGTERM` to its process group."""
        self._process.signal(signal_name(number))

    def terminate(self) -> None:
        """Send `SIGTERM`."""
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        """Send `SIGKILL`."""
        self.send_signal(signal.SIGKILL)

    def resize(self, rows: int, columns: int) -> None:
        """Resize its terminal, if it has one."""
        self._process.resize(rows, columns)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            await self.stdout.close()
            await self.stderr.close()
            if kind is None:
                await self.stdin.close()
                await self.wait()
        finally:
            self._process.abandon()
