"""The sandbox provider `sandwire` for Inspect, which finds it by this package's entry point.

A task names an address, or gives a `SandwireConfig`:

    Task(..., sandbox=("sandwire", "ssh:box"))
"""

from ._config import SandwireConfig
from ._environment import SandwireEnvironment

__all__ = ["SandwireConfig", "SandwireEnvironment"]
