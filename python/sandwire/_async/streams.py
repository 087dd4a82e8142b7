"""Iterators over what the sandbox sends as it happens."""

from collections import deque
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from .. import _errors
from .._event_loop import finish
from .._native import Feed

T = TypeVar("T")

_MAX_ERRORS = 1000


async def next_item(feed: Feed, timeout: float | None = None) -> Any:
    """Wait for a feed's next item, and give `None` at its end."""
    while (item := feed.take()) is None and not feed.is_exhausted:
        if not await finish(feed.ready(timeout)):
            raise _errors.timed_out(f"nothing has come for {timeout} seconds", None, timeout)
    return item


class AsyncStream(Generic[T]):
    """An iterator and a context manager. A wait that is interrupted loses no item.

    The sandbox waits while the stream is not read, and stops when it is closed or dropped.
    """

    def __init__(self, feed: Feed, record: Callable[..., T]) -> None:
        self._feed = feed
        self._record = record
        self._items: deque[T] = deque()

    async def next(self, timeout: float | None = None) -> T | None:
        """Give the next item, or `None` at the end. Raise `TimeoutError` if none comes in time."""
        while True:
            try:
                return self._items.popleft()
            except IndexError:
                pass
            batch = await next_item(self._feed, timeout)
            if batch is None:
                self._end()
                return None
            self._add(batch)

    def _add(self, batch: Any) -> None:
        self._items.append(self._record(*batch) if isinstance(batch, tuple) else batch)

    def _end(self) -> None:
        """Do what is due after the last item."""

    async def close(self) -> None:
        """Stop the stream, and drop what has not been read."""
        self._feed.close()
        self._items.clear()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        item = await self.next()
        if item is None:
            raise StopAsyncIteration
        return item

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncSearch(AsyncStream[T]):
    """The results of `grep` or `find`, as they are found.

    If a path cannot be searched, the others still are. The first such error is raised after the last
    result, unless the search has `ignore_errors`.
    """

    truncated: bool
    """Whether there were more results than `max_results`. It is known after the last result."""

    errors: list[_errors.Error]
    """One for each path that could not be searched, up to 1,000."""

    def __init__(self, feed: Feed, record: Callable[..., T], *, ignore_errors: bool) -> None:
        super().__init__(feed, record)
        self._ignore_errors = ignore_errors
        self.truncated = False
        self.errors = []

    def _add(self, batch: Any) -> None:
        results, errors, is_capped = batch
        self._items.extend(self._record(*fields) for fields in results)
        self.errors += errors[: _MAX_ERRORS - len(self.errors)]
        self.truncated |= is_capped

    def _end(self) -> None:
        if self.errors and not self._ignore_errors:
            self._ignore_errors = True
            raise self.errors[0]
