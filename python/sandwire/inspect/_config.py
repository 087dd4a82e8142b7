"""The provider's configuration."""

import re
import tomllib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

_ADDRESS = re.compile(r"local$|[a-z]+:")


class SandwireConfig(BaseModel):
    """Where samples run: all at one `address`, or each in a sandbox that `up` starts for it."""

    # Inspect uses a configuration as a key.
    model_config = ConfigDict(frozen=True, extra="forbid")

    address: str | None = Field(default=None, min_length=1)
    """A sandbox that all samples share."""

    up: str | None = Field(default=None, min_length=1)
    """Shell text, run on this machine, that starts a sandbox and prints its address as the last line."""

    down: str | None = Field(default=None, min_length=1)
    """Shell text that takes that sandbox down. It runs once for each `up`, even one that has failed."""

    command_timeout: float = Field(default=600, gt=0)
    """For how many seconds `up` and `down` may each run."""

    connect_timeout: float | None = Field(default=None, ge=0)
    """For how many seconds to wait for an agent that is still starting."""

    user: str | None = None
    """As whom commands run and files are touched, unless a call names another."""

    cwd: str | None = Field(default=None, pattern="^/")
    """A directory to work in, which is made if missing and never removed. By default each sample gets its own."""

    scratch: str = Field(default="/tmp", pattern="^/")
    """Where the samples' own directories are made."""

    install: bool = True
    """Whether to install sandwire's binaries in a sandbox that lacks them."""

    far_bin: str | None = None
    """The path of one of sandwire's binaries there, if they are not on `PATH`."""

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if (self.address is None) == (self.up is None):
            raise ValueError("give either `address`, or `up` and `down`")
        if (self.up is None) != (self.down is None):
            raise ValueError("`up` and `down` must be given together")
        return self


def resolve(config: BaseModel | str | None) -> SandwireConfig:
    """Take what Inspect passes: our configuration, an address, or the path of a TOML file."""
    if isinstance(config, SandwireConfig):
        return config
    if isinstance(config, BaseModel):
        raise TypeError(f"the sandwire sandbox takes a SandwireConfig, not a {type(config).__name__}")
    if not config:
        raise ValueError("the sandwire sandbox has no default address: give one, as in `--sandbox sandwire:ssh:box`")
    if _ADDRESS.match(config):
        return SandwireConfig(address=config)
    if not config.endswith(".toml"):
        raise ValueError(f"{config!r} is neither an address, such as `ssh:box`, nor the path of a .toml file")
    return SandwireConfig.model_validate(tomllib.loads(Path(config).read_text(encoding="utf-8")))
