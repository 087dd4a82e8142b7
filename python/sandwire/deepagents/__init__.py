"""A backend for deepagents. Its file tools are sandwire's own, so the sandbox needs no Python.

Pass it to an agent:

    with Sandbox.connect("ssh:box", cwd="/app") as sandbox:
        agent = create_deep_agent(model, backend=SandwireBackend(sandbox))
"""

from ._commands import Commands
from ._files import Files
from ._reading import Reading
from ._searching import Searching

__all__ = ["SandwireBackend"]


class SandwireBackend(Commands, Files, Reading, Searching):
    """Gives a deep agent a sandbox. Each method has a twin for asyncio, which uses no thread.

    As deepagents expects, a failure is returned in the result, where the model can read it.
    """
