"""The backend's `grep` and `glob`."""

from typing import Any

from deepagents.backends.protocol import GlobResult, GrepResult

from .._async import AsyncSearch
from .._sync import Search
from ._base import FAILURES, Base, reason
from ._queries import MAX_LINE_BYTES, GlobQuery, GrepQuery


class Searching(Base):
    """The part of the backend that searches. It gives absolute paths, and heeds no `.gitignore`."""

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        """Find the regular files that match, beneath `path` or the working directory."""
        try:
            query = GlobQuery(self._root(path), pattern)
            search = self._blocking.find(**query.options)
            _collect(search, query)
        except FAILURES as error:
            return GlobResult(error=_failure(path, error))
        return query.result(search.errors)

    async def aglob(self, pattern: str, path: str | None = None) -> GlobResult:
        """Do as `glob`."""
        try:
            query = GlobQuery(await self._aroot(path), pattern)
            search = self._async.find(**query.options)
            await _acollect(search, query)
        except FAILURES as error:
            return GlobResult(error=_failure(path, error))
        return query.result(search.errors)

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
        ignore_case: bool = False,
    ) -> GrepResult:
        """Find literal text in a file or a tree, passing over binary files and `.git`."""
        try:
            root = self._root(path)
            query = GrepQuery(root, glob, max_count, is_dir=self._blocking.stat(root).is_dir())
            search = self._blocking.grep(
                pattern,
                *query.paths,
                literal=True,
                ignore_case=ignore_case,
                multiline="\n" in pattern,
                max_line_bytes=MAX_LINE_BYTES,
                **query.options,
            )
            _collect(search, query)
        except FAILURES as error:
            return GrepResult(error=_failure(path, error))
        return query.result(search.errors)

    async def agrep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
        ignore_case: bool = False,
    ) -> GrepResult:
        """Do as `grep`."""
        try:
            root = await self._aroot(path)
            query = GrepQuery(root, glob, max_count, is_dir=(await self._async.stat(root)).is_dir())
            search = self._async.grep(
                pattern,
                *query.paths,
                literal=True,
                ignore_case=ignore_case,
                multiline="\n" in pattern,
                max_line_bytes=MAX_LINE_BYTES,
                **query.options,
            )
            await _acollect(search, query)
        except FAILURES as error:
            return GrepResult(error=_failure(path, error))
        return query.result(search.errors)

    def _root(self, path: str | None) -> str:
        return path if path and path.startswith("/") else self._blocking.realpath(path or ".")

    async def _aroot(self, path: str | None) -> str:
        return path if path and path.startswith("/") else await self._async.realpath(path or ".")


def _collect(search: Search[Any], query: GlobQuery | GrepQuery) -> None:
    """Read results until they end, or the query is out of room or time. That stops the sandbox's search."""
    with search:
        try:
            while not query.is_cut_short and (found := search.next(query.seconds_left())) is not None:
                query.add(found)
        except TimeoutError:
            query.is_cut_short = True


async def _acollect(search: AsyncSearch[Any], query: GlobQuery | GrepQuery) -> None:
    async with search:
        try:
            while not query.is_cut_short and (found := await search.next(query.seconds_left())) is not None:
                query.add(found)
        except TimeoutError:
            query.is_cut_short = True


def _failure(path: str | None, error: Exception) -> str:
    return f"Cannot search '{path or '.'}': {reason(error)}"
