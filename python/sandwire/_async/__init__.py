"""The classes. Those in `_sync` are made from those in `_async`."""

from .jobs import AsyncJob, AsyncSession
from .process import AsyncPipe, AsyncProcess, AsyncStdin
from .sandbox import AsyncForward, AsyncSandbox
from .streams import AsyncSearch, AsyncStream

__all__ = [
    "AsyncForward",
    "AsyncJob",
    "AsyncPipe",
    "AsyncProcess",
    "AsyncSandbox",
    "AsyncSearch",
    "AsyncSession",
    "AsyncStdin",
    "AsyncStream",
]
