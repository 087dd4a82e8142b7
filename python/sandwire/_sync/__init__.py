# Made from _async/__init__.py by generate_sync.py. Edit that file instead.
"""The classes. Those in `_sync` are made from those in `_async`."""

from .jobs import Job, Session
from .process import Pipe, Process, Stdin
from .sandbox import Forward, Sandbox
from .streams import Search, Stream

__all__ = [
    "Forward",
    "Job",
    "Pipe",
    "Process",
    "Sandbox",
    "Search",
    "Session",
    "Stdin",
    "Stream",
]
