"""Awaiting the native module's operations under asyncio."""

import asyncio
import functools
import itertools
import weakref
from collections.abc import Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager
from types import TracebackType
from typing import Any, Generic, ParamSpec, TypeVar

from ._native import Notifier, Operation

T = TypeVar("T")
Handle = TypeVar("Handle", bound=AbstractAsyncContextManager[Any, None])
P = ParamSpec("P")


class _Waiters:
    """The tasks of one event loop that wait for an operation."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.notifier = Notifier()
        self.numbers = itertools.count()
        self.futures: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self.notifier.fileno(), self.wake)

    def wake(self) -> None:
        for number in self.notifier.take():
            future = self.futures.get(number)
            if future is not None and not future.done():
                future.set_result(None)


_waiters: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Waiters] = weakref.WeakKeyDictionary()


async def finish(operation: "Operation[T]") -> T:
    """Wait for the result. Cancelling the task cancels the operation."""
    loop = asyncio.get_running_loop()
    waiters = _waiters.get(loop)
    if waiters is None:
        waiters = _waiters[loop] = _Waiters(loop)
    number = next(waiters.numbers)
    future = waiters.futures[number] = loop.create_future()
    try:
        operation.notify(waiters.notifier, number)
        await future
    except BaseException:
        operation.cancel()
        raise
    finally:
        del waiters.futures[number]
    return operation.result()


class Opening(Coroutine[Any, Any, Handle], Generic[Handle]):
    """A coroutine that gives a handle. It can also be used directly in `async with`."""

    def __init__(self, coroutine: Coroutine[Any, Any, Handle]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Generator[Any, None, Handle]:
        return self._coroutine.__await__()

    def send(self, value: None) -> object:
        """Go on, as any coroutine does."""
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> object:
        """Raise an exception inside, as any coroutine does."""
        return self._coroutine.throw(*exception)

    def close(self) -> None:
        """Give up, as any coroutine does."""
        self._coroutine.close()

    async def __aenter__(self) -> Handle:
        self._handle = await self._coroutine
        await self._handle.__aenter__()
        return self._handle

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self._handle.__aexit__(kind, error, traceback)


def opens(function: Callable[P, Coroutine[Any, Any, Handle]]) -> Callable[P, Opening[Handle]]:
    """Let callers write `async with f()` as well as `await f()`."""

    @functools.wraps(function)
    def open_handle(*args: P.args, **kwargs: P.kwargs) -> Opening[Handle]:
        return Opening(function(*args, **kwargs))

    return open_handle
