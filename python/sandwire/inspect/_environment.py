"""The class that Inspect calls."""

import errno
import logging
import shlex
from typing import Any, Literal, overload

from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    sandboxenv,
)

from .._arguments import binaries
from .._errors import Error
from ._command import collect
from ._config import SandwireConfig, resolve
from ._errors import translated
from ._sample import SampleSandbox, log_in

logger = logging.getLogger(__name__)

_INTERACTIVE_SHELL = "command -v bash >/dev/null && exec bash; exec sh"

# The samples that are not cleaned up yet, each with its configuration as Inspect has passed it.
_open_samples: dict[SampleSandbox, SandboxEnvironmentConfigType | None] = {}


async def _close(sample: SampleSandbox) -> None:
    if sample in _open_samples:
        del _open_samples[sample]
        await sample.close()


@sandboxenv(name="sandwire")
class SandwireEnvironment(SandboxEnvironment):
    """One sample's sandbox, reached through sandwire."""

    def __init__(self, sample: SampleSandbox) -> None:
        super().__init__()
        self._sample = sample

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> SandwireConfig:
        """Read a configuration back from a log."""
        return SandwireConfig.model_validate(config)

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        """Check the configuration. A shared sandbox is reached, and gets its binaries, before samples race to it."""
        settings = resolve(config)
        if settings.address is not None:
            with translated():
                sandbox = await log_in(settings, settings.address)
            await sandbox.close()

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        """Prepare a sample's sandbox. If that fails or is cancelled, nothing of it is left."""
        sample = SampleSandbox(resolve(config), task_name, metadata)
        _open_samples[sample] = config
        try:
            with translated():
                await sample.open()
        except BaseException:
            await _close(sample)
            raise
        return {"default": cls(sample)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        """Take the sample's sandbox down, or remove its directory from a shared one."""
        for environment in environments.values():
            await _close(environment.as_type(cls)._sample)

    @classmethod
    async def task_cleanup(cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool) -> None:
        """Clean up after the samples that are left, or under `--no-sandbox-cleanup` say where they are."""
        for sample in [sample for sample, its_config in _open_samples.items() if its_config == config]:
            if cleanup:
                await _close(sample)
            else:
                del _open_samples[sample]
                await sample.disconnect()
                logger.warning("sandwire has left %s", sample)

    def default_polling_interval(self) -> float:
        """Let sandbox services poll often, since a command costs one round trip."""
        return 0.2

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        """Run a program once, with no wrapper around it. `timeout_retry` and `concurrency` have no effect."""
        sample = self._sample
        directory = sample.path(cwd) if cwd else sample.directory
        variables = sample.variables_for(cmd, user) | (env or {})
        try:
            with translated():
                starting = sample.sandbox.spawn(cmd, cwd=directory, env=variables, user=user, timeout=timeout)
                async with starting as process:
                    return await collect(process, input)
        except Error as error:
            if not error.never_started or isinstance(error, PermissionError):
                raise
            # Inspect wants a program that cannot start as a result. These are a shell's codes for that.
            status = 127 if isinstance(error, FileNotFoundError) else 126
            return ExecResult(success=False, returncode=status, stdout="", stderr=f"{error.strerror}\n")

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        """Make or replace a file atomically, with any directories that are missing."""
        data = contents.encode() if isinstance(contents, str) else contents
        with translated():
            sandbox = self._sample.as_user(user)
            await sandbox.write_bytes(self._sample.path(file), data, parents=True)

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        """Read a whole file, if it is within Inspect's limit."""
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        try:
            with translated():
                sandbox = self._sample.as_user(user)
                data = await sandbox.read_bytes(self._sample.path(file), max_bytes=limit)
        except Error as error:
            if error.errno == errno.EFBIG:
                raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None) from error
            raise
        return data.decode() if text else data

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        """Give the command line with which a person gets a shell in the sample's directory."""
        sample = self._sample
        if sample not in _open_samples:
            raise ConnectionError(f"{sample} is no longer in use")
        words = [f"{binaries()}/sandwire-agent", "exec", "--tty"]
        flags = {
            "connect": sample.sandbox.address,
            "far-bin": sample.config.far_bin,
            "user": user or sample.config.user,
            "cwd": sample.directory,
        }
        words += [f"--{name}={value}" for name, value in flags.items() if value is not None]
        words += ["--", "/bin/sh", "-c", _INTERACTIVE_SHELL]
        return SandboxConnection(type="sandwire", command=shlex.join(words))
