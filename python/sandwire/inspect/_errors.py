"""From sandwire's exceptions to those that Inspect tells apart."""

from collections.abc import Iterator
from contextlib import contextmanager

from inspect_ai.util import SandboxUnavailableError, SandboxUserUnsupportedError

from .._errors import UserError


@contextmanager
def translated() -> Iterator[None]:
    """Raise Inspect's exceptions for an impossible user and for a failed link. Others pass as they are."""
    try:
        yield
    except UserError as error:
        raise SandboxUserUnsupportedError(str(error)) from error
    except ConnectionError as error:
        # The message says whether the command may have run.
        raise SandboxUnavailableError(str(error)) from error
