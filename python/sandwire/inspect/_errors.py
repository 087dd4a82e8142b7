"""From sandwire's exceptions to those that Inspect tells apart."""

from collections.abc import Iterator
from contextlib import contextmanager

from inspect_ai.util import SandboxUnavailableError, SandboxUserUnsupportedError

from .._errors import Error


def lacks_agent(error: Error) -> bool:
    """Whether a change of user was refused because no agent is there to make it."""
    return error.never_started and "only an agent can change the user" in str(error)


def is_about_user(error: Error) -> bool:
    """Whether the sandbox could not become the user that was asked for."""
    return lacks_agent(error) or (error.never_started and ": change user: " in str(error))


@contextmanager
def translated() -> Iterator[None]:
    """Raise Inspect's exceptions for an impossible user and for a failed link. Others pass as they are."""
    try:
        yield
    except Error as error:
        if is_about_user(error):
            raise SandboxUserUnsupportedError(str(error)) from error
        if isinstance(error, ConnectionError):
            # The message says whether the command may have run.
            raise SandboxUnavailableError(str(error)) from error
        raise
