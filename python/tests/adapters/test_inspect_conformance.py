"""Inspect's own checks of a sandbox provider, all of them."""

from collections.abc import AsyncIterator

import pytest
from inspect_ai.util import SandboxEnvironment
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

from sandwire.inspect import SandwireConfig, SandwireEnvironment


@pytest.fixture
async def sandbox_env(machine: str) -> AsyncIterator[SandboxEnvironment]:
    # The checks of permissions need a default user other than root, and those of users need root too.
    config = SandwireConfig(address=machine, user="tester")
    environments = await SandwireEnvironment.sample_init("self_check", config, {})
    yield environments["default"]
    await SandwireEnvironment.sample_cleanup("self_check", config, environments, interrupted=False)
