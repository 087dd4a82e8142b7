# Made from _async/jobs.py by generate_sync.py. Edit that file instead.
"""Shells and jobs that outlive any connection."""

import signal as signals
import threading
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, overload

from .. import _errors
from .._arguments import MAX_OUTPUT, Connection, Data, JobOptions, encoded, result, signal_name
from .._blocking import finish
from .._native import Lease, Sessions, errno_in
from .._records import Chunk, JobInfo, Result
from .streams import Stream

if TYPE_CHECKING:
    from .._native import _JobOutput


def _failure(
    state: str, job_id: str, command: str | None, timeout: float | None, output: tuple[bytes, bytes]
) -> _errors.Error:
    """Make the exception for a job that has ended without a return code."""
    stdout, stderr = output
    if state == "timed_out":
        error: _errors.Error = _errors.timed_out("the job was ended when its time was up", command, timeout, *output)
    elif state == "not_started":
        reason = (stdout + stderr).decode(errors="replace").strip()
        error = _errors.build(None, errno_in(reason), f"the job did not start: {reason!r}", never_started=True)
    else:
        message = "the job's session has died, so it may have run only in part"
        error = _errors.build(None, None, message, stdout=stdout, stderr=stderr)
    error.job_id = job_id
    return error


def _result(command: str | None, timeout: float | None, output: "_JobOutput", errors: str | None) -> Result[Any]:
    job_id, (state, returncode), stdout, stderr, usage, notices = output
    if returncode is None:
        raise _failure(state, job_id, command, timeout, (stdout, stderr))
    made = result(command, returncode, (stdout, stderr), usage, errors)
    made.job_id = job_id
    made.notices = notices
    return made


class Job:
    """A command in a session. It runs on when the link is lost or this program ends.

    Leaving a `with` block ends it.
    """

    session: str
    """The name of its session."""

    id: str
    """Its id or key, by which `Session.job` finds it again."""

    def __init__(self, session: "Session", job_id: str) -> None:
        # A session without a name lasts for as long as it is held.
        self._session = session
        self._connection = session._connection
        self.session = session.name
        self.id = job_id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r} of {self.session!r}>"

    def poll(self) -> int | None:
        """Give its return code, or `None` if it still runs."""
        return self._wait(0)

    def wait(self, timeout: float | None = None) -> int:
        """Wait for its end, and give its return code, which is -15 if it was killed through sandwire.

        After `timeout` seconds, raise `TimeoutError` and leave it running.
        """
        returncode = self._wait(timeout)
        if returncode is None:
            raise self._still_running(timeout)
        return returncode

    def _wait(self, timeout: float | None) -> int | None:
        waited = finish(Sessions.wait(self._connection.native, self.session, self.id, None, timeout))
        if waited is None:
            return None
        (_, returncode), _ = waited
        # Without a code, the result raises the reason.
        return (self.result()).returncode if returncode is None else returncode

    def _still_running(self, timeout: float | None) -> _errors.Error:
        error = _errors.timed_out(f"the job still runs after {timeout} seconds", None, timeout)
        error.job_id = self.id
        return error

    def wait_for(self, pattern: str, timeout: float | None = None) -> str:
        """Wait for a line of its output, from the first on, that matches the regular expression, and give it.

        The sandbox does the searching. Raise `EOFError` if the job ends without such a line, and
        `TimeoutError` after `timeout` seconds.
        """
        waited = finish(Sessions.wait(self._connection.native, self.session, self.id, pattern, timeout))
        if waited is None:
            raise self._still_running(timeout)
        (state, returncode), line = waited
        if line is None:
            how = state if returncode is None else f"return code {returncode}"
            raise EOFError(f"job {self.id} has ended ({how}) without a line that matches {pattern!r}")
        return line.decode(errors="replace")

    @overload
    def result(self, *, text: Literal[False] = False, max_output: int = ...) -> Result[bytes]: ...

    @overload
    def result(self, *, text: Literal[True], errors: str = ..., max_output: int = ...) -> Result[str]: ...

    @overload
    def result(self, *, text: bool, errors: str = ..., max_output: int = ...) -> Result[Any]: ...

    def result(self, *, text: bool = False, errors: str = "strict", max_output: int = MAX_OUTPUT) -> Result[Any]:
        """Wait for its end, and give all its output, as `Session.run` does."""
        output = finish(Sessions.output(self._connection.native, self.session, self.id, max_output))
        return _result(None, None, output, errors if text else None)

    def output(self, *, offset: int = 0, tail: int | None = None, follow: bool = True) -> Stream[Chunk]:
        """Read its output from `offset`, or from `tail` lines before the end, also across lost links.

        With `follow` the stream ends with the job, and otherwise with what has been printed so far.
        Close a stream that you do not read on, since the job waits for its readers.
        """
        feed = Sessions.follow(self._connection.native, self.session, self.id, offset, tail, follow)
        return Stream(feed, Chunk)

    def send(self, data: str | Data = b"", *, eof: bool = False) -> None:
        """Write to its stdin, and with `eof` end that. Each byte arrives once, also across lost links."""
        finish(Sessions.send(self._connection.native, self.session, self.id, encoded(data), eof))

    def kill(self, signal: int = signals.SIGTERM, grace: float = 10) -> None:
        """Send `signal` to its processes, kill those that are left after `grace` seconds, and wait for that."""
        finish(Sessions.terminate(self._session._native, self.session, self.id, signal_name(signal), grace))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Session:
    """A lasting shell, which keeps its directory, variables and functions between commands.

    It begins with its first command, and outlives the link and this program. One without a name ends
    instead when its `with` block is left, its sandbox is closed, or nothing holds it any more.
    """

    name: str
    """By which any client finds it."""

    def __init__(self, connection: Connection, name: str, *, is_temporary: bool) -> None:
        self._connection = connection
        # With this it can be killed after the sandbox is closed, as when blocks are left out of order.
        self._native = connection.native
        self._is_temporary = is_temporary
        self._lease: Lease | None = None
        self._leasing = threading.Lock()
        self.name = name

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def _prepare(self, command: str, options: JobOptions) -> dict[str, object]:
        job = self._connection.job(command, options)
        with self._leasing:
            if self._is_temporary and self._lease is None:
                self._lease = Lease(self._connection.native, self.name)
        return job

    @overload
    def run(
        self,
        command: str,
        *,
        text: Literal[False] = False,
        check: bool = ...,
        max_output: int = ...,
        **options: Unpack[JobOptions],
    ) -> Result[bytes]: ...

    @overload
    def run(
        self,
        command: str,
        *,
        text: Literal[True],
        errors: str = ...,
        check: bool = ...,
        max_output: int = ...,
        **options: Unpack[JobOptions],
    ) -> Result[str]: ...

    @overload
    def run(
        self,
        command: str,
        *,
        text: bool,
        errors: str = ...,
        check: bool = ...,
        max_output: int = ...,
        **options: Unpack[JobOptions],
    ) -> Result[Any]: ...

    def run(
        self,
        command: str,
        *,
        text: bool = False,
        errors: str = "strict",
        check: bool = False,
        max_output: int = MAX_OUTPUT,
        **options: Unpack[JobOptions],
    ) -> Result[Any]:
        """Run shell text, after any that runs already, and give its output.

        It runs once and none of its output is lost, however often the link is. Ctrl-C or cancelling
        ends it, unless it has a `key`.

        Args:
            command: Any shell text.
            text: Whether to decode the output as UTF-8.
            errors: What to do then with other bytes, as in `bytes.decode`.
            check: Whether to raise `subprocess.CalledProcessError` unless the return code is 0.
            max_output: The most bytes to collect. Past that an `Error` with the `job_id` is raised.
            **options: `input`, `cwd`, `env`, `key`, `timeout` and `tty`. As after `cd` and `export`, the
                shell keeps `cwd` and `env` for later commands. A relative `cwd` begins at the sandbox's.
        """
        job = self._prepare(command, options)
        output = finish(Sessions.run(self._connection.native, self.name, job, max_output))
        ran = _result(command, options.get("timeout"), output, errors if text else None)
        if check:
            ran.check_returncode()
        return ran

    def start(
        self,
        command: str,
        *,
        memory_limit: int | None = None,
        pids_limit: int | None = None,
        **options: Unpack[JobOptions],
    ) -> Job:
        """Start shell text in the background, in a copy of the shell with its directory and exported variables.

        It takes the options of `run`, and the limits of `Sandbox.exec`. Without `input`, its stdin stays
        open for `Job.send`. If this call is interrupted, the job is ended, unless it has a `key`.
        """
        job = self._prepare(command, options)
        job_id, lease = finish(Sessions.start(self._connection.native, self.name, job, memory_limit, pids_limit))
        if lease is not None:
            lease.release()
        return self.job(job_id)

    def job(self, id_or_key: str) -> Job:
        """Give the handle of a job that runs or has ended, whoever has started it."""
        return Job(self, id_or_key)

    def jobs(self) -> list[JobInfo]:
        """List its jobs, oldest first."""
        return [JobInfo(*job) for job in finish(Sessions.jobs(self._connection.native, self.name))]

    def kill(self, signal: int = signals.SIGTERM, grace: float = 10) -> None:
        """End it and its processes, as `Job.kill` does. Its jobs' output and records are kept."""
        finish(Sessions.terminate(self._native, self.name, None, signal_name(signal), grace))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._lease is not None:
            self.kill()
            self._lease.release()
            self._lease = None
