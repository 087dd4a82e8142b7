"""Waiting for the native module's operations on the calling thread."""

from typing import TypeVar

from ._native import Operation

T = TypeVar("T")


def finish(operation: "Operation[T]") -> T:
    """Wait for the result, without the GIL. Ctrl-C cancels the operation."""
    return operation.wait()
