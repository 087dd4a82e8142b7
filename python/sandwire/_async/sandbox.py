"""The sandbox itself: connecting, commands and ports."""

import copy
import os
import warnings
from typing import Any, Literal, Self, Unpack, overload

from .. import _errors, _native
from .._arguments import (
    MAX_OUTPUT,
    AnyPath,
    Args,
    CommandOptions,
    Connection,
    ConnectOptions,
    Data,
    binaries,
    checked,
    encoded,
    endpoint,
    result,
)
from .._event_loop import finish, opens
from .._records import JobInfo, Listener, Result, SessionInfo
from .files import AsyncFileCalls
from .jobs import AsyncSession
from .process import AsyncProcess, collect


class AsyncForward:
    """Passes connections on until it is closed or dropped. Leaving a `with` block closes it."""

    address: tuple[str, int] | str
    """Where it listens: a host and a port on loopback, or a Unix socket's path."""

    port: int | None
    """Its port, unless it listens on a Unix socket."""

    def __init__(self, native: _native.Forward) -> None:
        self._native = native
        where = native.endpoint
        self.address = ("127.0.0.1", where) if isinstance(where, int) else where
        self.port = where if isinstance(where, int) else None

    async def close(self) -> None:
        """Stop listening, and end its connections."""
        await finish(self._native.close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncSandbox(AsyncFileCalls):
    """A place to run commands and keep files in.

    All its calls share one login, which is made again when it is lost. Any number of threads and tasks
    may use it at once. Leaving a `with` block closes it.
    """

    address: str
    """As it was given."""

    def __init__(self, address: str, **options: Unpack[ConnectOptions]) -> None:
        """Prepare for `address` as `connect` does, but open nothing until the first call."""
        self.address = address
        self._connection = Connection(address, options)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.address!r}>"

    @classmethod
    @opens
    async def connect(cls, address: str, *, install: bool = False, **options: Unpack[ConnectOptions]) -> "AsyncSandbox":
        """Reach a sandbox, or raise a `ConnectionError`.

        A far end without sandwire counts as reached. Its calls raise `NotInstalledError` until `install`.

        Args:
            address: `local`, `ssh:[USER@]HOST[:PORT]`, `cmd:PREFIX` as in `cmd:docker exec -i box`,
                `vsock:CID:PORT`, `hvsock:PATH:PORT` or `agent:unix:PATH`.
            install: Whether to install sandwire's binaries there if they are missing.
            **options: `cwd`, `user`, `far_bin`, `timeout`, `silence` and `reconnect`.
        """
        sandbox = cls(address, **options)
        try:
            await finish(sandbox._connection.native.greet())
            if install:
                # An image may have the agent alone.
                await sandbox.exists("/")
        except _errors.NotInstalledError:
            if install:
                await sandbox._install(None, None)
        return sandbox

    @property
    def cwd(self) -> str | None:
        """Where relative paths begin, if that was given or the address is `local`."""
        return self._connection.cwd

    def as_user(self, user: str | int) -> Self:
        """Give the same sandbox, on the same login, for another user. Its agent must be root."""
        other = copy.copy(self)
        other._connection = copy.copy(self._connection)
        other._connection.sandbox = self._connection.native.as_user(str(user))
        return other

    async def install(self, directory: AnyPath | None = None, *, source: AnyPath | None = None) -> str:
        """Put sandwire's binaries on a far end that has only a shell, and use them from now on.

        Args:
            directory: Where; by default `~/.local/bin`, or `/usr/local/bin` if only that is on `PATH`.
            source: A directory of binaries for the far end's processor; by default this package's own.

        Returns:
            The directory.
        """
        installed, is_on_path = await self._install(directory, source)
        if not is_on_path:
            message = f"{installed!r} is not on PATH there, so later connections need far_bin"
            warnings.warn(message, stacklevel=2)
        return installed

    async def _install(self, directory: AnyPath | None, source: AnyPath | None) -> tuple[str, bool]:
        source = binaries() if source is None else checked(source)
        into = None if directory is None else checked(directory)
        self._connection.sandbox, installed, is_on_path = await finish(self._connection.native.install(source, into))
        return installed, is_on_path

    async def close(self) -> None:
        """End its calls on all threads, its streams, processes and forwards, and then its login.

        Those calls raise `ValueError`, as later ones do. Sessions that have names live on.
        """
        native = self._connection.sandbox
        self._connection.sandbox = None
        if native is not None:
            native.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @overload
    async def exec(
        self,
        args: Args,
        *,
        input: str | Data | None = ...,
        text: Literal[False] = False,
        check: bool = ...,
        max_output: int = ...,
        **options: Unpack[CommandOptions],
    ) -> Result[bytes]: ...

    @overload
    async def exec(
        self,
        args: Args,
        *,
        input: str | Data | None = ...,
        text: Literal[True],
        errors: str = ...,
        check: bool = ...,
        max_output: int = ...,
        **options: Unpack[CommandOptions],
    ) -> Result[str]: ...

    @overload
    async def exec(
        self,
        args: Args,
        *,
        input: str | Data | None = ...,
        text: bool,
        errors: str = ...,
        check: bool = ...,
        max_output: int = ...,
        **options: Unpack[CommandOptions],
    ) -> Result[Any]: ...

    async def exec(
        self,
        args: Args,
        *,
        input: str | Data | None = None,
        text: bool = False,
        errors: str = "strict",
        check: bool = False,
        max_output: int = MAX_OUTPUT,
        **options: Unpack[CommandOptions],
    ) -> Result[Any]:
        """Run a program and give its output, like `subprocess.run` with `capture_output`.

        Ctrl-C, cancelling or a lost link ends the program and its descendants. For a command that must
        outlive those, use a `session`. If it leaves a background process that holds its output open, the
        call returns 2 seconds after the program's own end, and what that process prints later is dropped.

        Args:
            args: The program and its arguments, or with `shell` the text for `/bin/sh`.
            input: Its stdin, which is otherwise empty.
            text: Whether to decode the output as UTF-8.
            errors: What to do then with other bytes, as in `bytes.decode`.
            check: Whether to raise `subprocess.CalledProcessError` unless the return code is 0.
            max_output: The most bytes to collect of each stream. Past that the program is ended, and an
                `Error` with `errno.EFBIG` is raised.
            **options: `shell`, `cwd`, `env`, `user`, `timeout`, `tty`, `memory_limit` and `pids_limit`.
                `env` adds to the sandbox's variables.

        Raises:
            FileNotFoundError: There is no such program or directory.
            PermissionError: The program may not be run.
            TimeoutError: Its time was up. The exception has its `stdout` and `stderr`.
            ConnectionError: The link has failed. `never_started` says whether it may have run.
        """
        command = self._connection.command(args, options)
        feed = _native.Commands.run(self._connection.native, command, b"" if input is None else encoded(input))
        (returncode, usage), stdout, stderr = await collect(feed, max_output)
        if returncode is None:
            timeout = options.get("timeout")
            raise _errors.timed_out(f"the command was ended after {timeout} seconds", args, timeout, stdout, stderr)
        ran = result(args, returncode, (stdout, stderr), usage, errors if text else None)
        if check:
            ran.check_returncode()
        return ran

    @opens
    async def spawn(self, args: Args, **options: Unpack[CommandOptions]) -> AsyncProcess:
        """Start a program with the options of `exec`, and give its streams once it runs."""
        command = self._connection.command(args, options)
        native = await finish(_native.Commands.spawn(self._connection.native, command))
        return AsyncProcess(args, options.get("timeout"), native)

    def session(self, name: str | None = None) -> AsyncSession:
        """Give the lasting shell of this name, or without a name a new one for a `with` block."""
        if name is None:
            return AsyncSession(self._connection, f"python_{os.urandom(8).hex()}", is_temporary=True)
        return AsyncSession(self._connection, name, is_temporary=False)

    async def sessions(self) -> list[SessionInfo]:
        """List the live sessions."""
        return [SessionInfo(*info) for info in await finish(_native.Sessions.list(self._connection.native))]

    async def jobs(self) -> list[JobInfo]:
        """List the jobs of all sessions, live or ended, oldest first."""
        return [JobInfo(*job) for job in await finish(_native.Sessions.jobs(self._connection.native, None))]

    async def ports(self) -> list[Listener]:
        """List the sockets that listen in the sandbox."""
        return [Listener(*socket) for socket in await finish(_native.Ports.list(self._connection.native))]

    async def wait_for_port(self, port: int, timeout: float | None = None) -> None:
        """Wait until something listens on the TCP port. Raise `TimeoutError` after `timeout` seconds."""
        if not await finish(_native.Ports.wait(self._connection.native, port, timeout)):
            raise _errors.timed_out(f"nothing listens on port {port} after {timeout} seconds", None, timeout)

    @opens
    async def forward(self, there: int | AnyPath, *, here: int | AnyPath = 0) -> AsyncForward:
        """Listen on this machine, and join each connection to a port or a Unix socket in the sandbox.

        `here` is a port on loopback, of which 0 picks a free one, or a Unix socket's path.
        """
        far = endpoint(there, self._connection.path)
        return AsyncForward(await finish(_native.Ports.forward(self._connection.native, endpoint(here), far)))

    @opens
    async def reverse_forward(self, here: int | AnyPath, *, there: int | AnyPath = 0) -> AsyncForward:
        """Listen in the sandbox, and join each connection to a port or a Unix socket on this machine."""
        far = endpoint(there, self._connection.path)
        return AsyncForward(await finish(_native.Ports.reverse_forward(self._connection.native, far, endpoint(here))))
