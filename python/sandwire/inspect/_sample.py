"""What one sample holds: a sandbox, a login there, and a directory."""

import contextlib
import logging
import posixpath
import uuid
from collections.abc import Mapping

import anyio
from inspect_ai.util._sandbox._cli import SANDBOX_CLI

from .._async import AsyncSandbox
from .._errors import NotInstalledError
from . import _host
from ._config import SandwireConfig

logger = logging.getLogger(__name__)

# A sandbox that hangs must not hold up the end of a run. Inspect's tool server takes up to 45 s to stop.
_CLEANUP_SECONDS = 60


async def log_in(config: SandwireConfig, address: str) -> AsyncSandbox:
    """Reach a sandbox as the login's own user, and install our binaries if they are missing."""
    login = await AsyncSandbox.connect(address, far_bin=config.far_bin, timeout=config.connect_timeout)
    try:
        # An image may have the agent alone, so only a file call shows that nothing is missing.
        await login.stat("/")
    except NotInstalledError:
        if not config.install:
            raise
        await login.install(None if config.far_bin is None else posixpath.dirname(config.far_bin))
    return login


class SampleSandbox:
    """A sample's place. `close` undoes as much of `open` as has happened."""

    sandbox: AsyncSandbox
    """The connection as the default user, once it is open."""

    def __init__(self, config: SandwireConfig, task_name: str, metadata: Mapping[str, object]) -> None:
        self.config = config
        self.id = f"sandwire-{uuid.uuid4().hex[:16]}"
        self.directory = config.cwd or posixpath.join(config.scratch, self.id)
        self._variables = _host.sample_variables(self.id, task_name, metadata)
        # The login's own user is `None`. The others share its link.
        self._by_user: dict[str | None, AsyncSandbox] = {}
        self._has_own_directory = False
        self._tool_server_users: set[str | None] = set()

    async def open(self) -> None:
        """Bring the sandbox up if it is the sample's own, log in, and make the directory."""
        address = self.config.address or await self._bring_up()
        self._by_user[None] = await log_in(self.config, address)
        self.sandbox = self.as_user(None)
        self._has_own_directory = self.config.cwd is None
        await self.sandbox.makedirs(self.directory)

    async def _bring_up(self) -> str:
        assert self.config.up is not None
        output = await _host.run("up", self.config.up, self._variables, self.config.command_timeout)
        if not output:
            raise RuntimeError("the sandbox's `up` command has printed no address")
        address = output.rpartition("\n")[2].strip()
        self._variables["SANDWIRE_ADDRESS"] = address
        return address

    def path(self, path: str) -> str:
        """Begin a relative path in the sample's directory."""
        return posixpath.join(self.directory, path)

    def as_user(self, user: str | None) -> AsyncSandbox:
        """Give the sandbox with the permissions of `user`, or of the default user."""
        user = self.config.user if user is None else user
        if user is not None and user not in self._by_user:
            self._by_user[user] = self._by_user[None].as_user(user)
        return self._by_user[user]

    def variables_for(self, command: list[str], user: str | None) -> dict[str, str]:
        """Give the variables that keep a command apart from those of other samples.

        Tools such as `bash_session` talk to a server of Inspect's in the sandbox. If samples shared one,
        all their shells would start in the directory of the first.
        """
        if self.config.address is None or command[:1] != [SANDBOX_CLI]:
            return {}
        self._tool_server_users.add(user)
        return {"INSPECT_SANDBOX_TOOLS_DIR": self._tool_server_directory}

    @property
    def _tool_server_directory(self) -> str:
        return posixpath.join(self.config.scratch, f"{self.id}-tools")

    async def close(self) -> None:
        """Remove what was made for the sample, even in a cancelled task. A failure is logged."""
        with anyio.CancelScope(shield=True):
            try:
                if self.config.down is not None:
                    await _host.run("down", self.config.down, self._variables, self.config.command_timeout)
                else:
                    with anyio.fail_after(_CLEANUP_SECONDS):
                        await self._stop_tool_server()
                        await self._remove_directory()
            except (OSError, RuntimeError) as error:
                # Raising would replace the sample's result, or the error that has ended it.
                logger.warning("sandwire could not clean up %s: %r", self, error)
            finally:
                await self.disconnect()

    async def _stop_tool_server(self) -> None:
        for user in self._tool_server_users:
            variables = {"INSPECT_SANDBOX_TOOLS_DIR": self._tool_server_directory}
            await self.sandbox.exec([SANDBOX_CLI, "stop-server"], cwd="/", env=variables, user=user)
            await self.sandbox.exec(["/bin/rm", "-rf", self._tool_server_directory], cwd="/", user=user)

    async def _remove_directory(self) -> None:
        if not self._has_own_directory:
            return
        # The login can also remove what commands have made as other users.
        with contextlib.suppress(FileNotFoundError):
            await self._by_user[None].rmtree(self.directory)

    async def disconnect(self) -> None:
        """End the login, and leave the sandbox as it is."""
        for connection in self._by_user.values():
            await connection.close()

    def __str__(self) -> str:
        if self.config.address is not None:
            return f"the directory {self.directory!r} at {self.config.address!r}"
        return f"the sandbox {self.id} at {self._variables.get('SANDWIRE_ADDRESS')!r}"
