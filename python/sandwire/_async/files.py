"""A sandbox's calls on files."""

import sys
from collections.abc import Iterable
from typing import Literal, Unpack

from .._arguments import AnyPath, Connection, CopyOptions, Data, Globs, SearchOptions, encoded, listed
from .._event_loop import finish, opens
from .._native import Copies, Files, Searches
from .._records import Change, CopyReport, Edit, Edited, Entry, Excerpt, FoundFile, Match
from .streams import AsyncSearch, AsyncStream

_MAX_READ = 1 << 30
_MAX_EXCERPT = 4 << 20


class AsyncFileCalls:
    """The part of a sandbox that works on files."""

    _connection: Connection

    async def read_bytes(self, path: AnyPath, *, max_bytes: int | None = _MAX_READ) -> bytes:
        """Read one version of a whole file. Past `max_bytes`, raise an `Error` with `errno.EFBIG`."""
        limit = sys.maxsize if max_bytes is None else max_bytes
        return await finish(Files.read(self._connection.native, self._connection.path(path), limit))

    async def read_text(
        self,
        path: AnyPath,
        encoding: str = "utf-8",
        errors: str = "strict",
        *,
        max_bytes: int | None = _MAX_READ,
    ) -> str:
        """Read and decode a whole file. Its line ends stay as they are."""
        return (await self.read_bytes(path, max_bytes=max_bytes)).decode(encoding, errors)

    @opens
    async def read_chunks(self, path: AnyPath, start: int = 0, end: int | None = None) -> AsyncStream[bytes]:
        """Read a file of any size in pieces, from the offset `start` up to `end`."""
        feed = await finish(Files.stream(self._connection.native, self._connection.path(path), start, end))
        return AsyncStream(feed, bytes)

    async def read_lines(
        self, path: AnyPath, first: int = 1, last: int | None = None, *, max_bytes: int = _MAX_EXCERPT
    ) -> Excerpt:
        """Read the lines from `first` to `last`, counted from 1, with the whole file's hash and line count.

        Only those lines are transferred, and no more than 4 MiB of them.
        """
        if first < 1:
            raise ValueError("lines are counted from 1")
        limit = min(max_bytes, _MAX_EXCERPT)
        path = self._connection.path(path)
        return Excerpt(*await finish(Files.excerpt(self._connection.native, path, first, last, limit)))

    async def write_bytes(
        self,
        path: AnyPath,
        data: Data,
        *,
        parents: bool = False,
        exist_ok: bool = True,
        if_hash: str | None = None,
        force: bool = False,
    ) -> str:
        """Make or replace a file, atomically and durably, and give its hash. A file keeps its mode.

        Args:
            path: The file. A link to it is followed.
            data: Its content, of any size.
            parents: Whether to make the directories that are missing.
            exist_ok: Whether a file may be there already. Otherwise `FileExistsError` is raised.
            if_hash: The hash that the file must still have. Otherwise `FileChangedError` is raised.
            force: Whether to replace a file that is not writable.
        """
        conditions = {"parents": parents, "exist_ok": exist_ok, "if_hash": if_hash, "force": force}
        path = self._connection.path(path)
        return await finish(Files.write(self._connection.native, path, encoded(data), conditions))

    async def write_text(
        self,
        path: AnyPath,
        text: str,
        encoding: str = "utf-8",
        errors: str = "strict",
        *,
        parents: bool = False,
        exist_ok: bool = True,
        if_hash: str | None = None,
        force: bool = False,
    ) -> str:
        """Encode `text`, and write it as `write_bytes` does."""
        data = text.encode(encoding, errors)
        return await self.write_bytes(path, data, parents=parents, exist_ok=exist_ok, if_hash=if_hash, force=force)

    async def append(self, path: AnyPath, data: str | Data) -> None:
        """Add up to 32 MiB to a file that exists."""
        await finish(Files.append(self._connection.native, self._connection.path(path), encoded(data)))

    async def edit(
        self,
        path: AnyPath,
        old: str | bytes,
        new: str | bytes,
        *,
        all: bool = False,
        if_hash: str | None = None,
    ) -> Edited:
        """Replace exact text, atomically and durably. The file keeps its mode, owner and line ends.

        Raise `EditError` if `old` is absent, or occurs more than once without `all`. Raise
        `FileChangedError` if the file no longer has `if_hash`.
        """
        return await self.edit_many(path, [Edit(old, new, all)], if_hash=if_hash)

    async def edit_many(self, path: AnyPath, edits: Iterable[Edit], *, if_hash: str | None = None) -> Edited:
        """Apply several edits in turn, as one step: all of them, or none."""
        texts = [(encoded(edit.old), encoded(edit.new), edit.all) for edit in edits]
        return Edited(*await finish(Files.edit(self._connection.native, self._connection.path(path), texts, if_hash)))

    async def stat(self, path: AnyPath) -> Entry:
        """Describe a path."""
        return Entry(*await finish(Files.stat(self._connection.native, self._connection.path(path))))

    async def exists(self, path: AnyPath) -> bool:
        """Say whether there is anything of this name, be it only a broken link."""
        try:
            await self.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    async def scandir(self, path: AnyPath = ".") -> list[Entry]:
        """Describe a directory's entries, in the order of their names."""
        entries = await finish(Files.list(self._connection.native, self._connection.path(path)))
        return [Entry(*entry) for entry in entries]

    async def listdir(self, path: AnyPath = ".") -> list[str]:
        """List a directory's names, in order."""
        return [entry.name for entry in await self.scandir(path)]

    async def realpath(self, path: AnyPath) -> str:
        """Give the absolute path of something that exists, with all links resolved."""
        return await finish(Files.realpath(self._connection.native, self._connection.path(path)))

    async def mkdir(self, path: AnyPath) -> None:
        """Make a new directory in one that exists."""
        await finish(Files.mkdir(self._connection.native, self._connection.path(path), parents=False))

    async def makedirs(self, path: AnyPath, *, exist_ok: Literal[True] = True) -> None:
        """Make a directory and all that are missing above it. One that exists is fine; `mkdir` refuses it."""
        if not exist_ok:
            raise ValueError("makedirs accepts a directory that exists; use mkdir to refuse one")
        await finish(Files.mkdir(self._connection.native, self._connection.path(path), parents=True))

    async def remove(self, path: AnyPath) -> None:
        """Remove a file, a link or an empty directory."""
        await finish(Files.remove(self._connection.native, self._connection.path(path), recursive=False))

    async def rmtree(self, path: AnyPath) -> None:
        """Remove a file or a whole tree. The home directory and all above it are refused."""
        await finish(Files.remove(self._connection.native, self._connection.path(path), recursive=True))

    async def rename(self, source: AnyPath, target: AnyPath) -> None:
        """Move something to a name that is free."""
        source, target = self._connection.path(source), self._connection.path(target)
        await finish(Files.rename(self._connection.native, source, target, replace=False))

    async def replace(self, source: AnyPath, target: AnyPath) -> None:
        """Move something to a name that is free, or a file over one that exists."""
        source, target = self._connection.path(source), self._connection.path(target)
        await finish(Files.rename(self._connection.native, source, target, replace=True))

    async def chmod(self, path: AnyPath, mode: int) -> None:
        """Set a regular file's permission bits."""
        await finish(Files.chmod(self._connection.native, self._connection.path(path), mode))

    def find(self, *paths: AnyPath, dirs: bool = False, **options: Unpack[SearchOptions]) -> AsyncSearch[FoundFile]:
        """List files as `rg --files` does, passing over hidden files, links and what git ignores.

        Args:
            *paths: Files and trees; by default all of `cwd`.
            dirs: Whether to list directories too.
            **options: `glob`, `type`, `cwd`, `hidden`, `no_ignore`, `follow_links`, `sort`, `max_depth`,
                `max_results` and `ignore_errors`.
        """
        feed = Searches.find(self._connection.native, self._connection.selection(paths, options), dirs)
        return AsyncSearch(feed, FoundFile, ignore_errors=options.get("ignore_errors", False))

    def grep(
        self,
        pattern: str,
        *paths: AnyPath,
        literal: bool = False,
        ignore_case: bool = False,
        word: bool = False,
        invert: bool = False,
        multiline: bool = False,
        context: int = 0,
        max_per_file: int | None = None,
        max_line_bytes: int | None = None,
        **options: Unpack[SearchOptions],
    ) -> AsyncSearch[Match]:
        """Search the text files that `find` would list, as ripgrep does, on all the sandbox's cores.

        Args:
            pattern: A regular expression in ripgrep's syntax.
            *paths: Files and trees; by default all of `cwd`.
            literal: Whether the pattern is plain text.
            ignore_case: Whether upper and lower case are the same.
            word: Whether only whole words match.
            invert: Whether to give the lines that do not match.
            multiline: Whether a match may span lines.
            context: How many lines to give before and after each match.
            max_per_file: After how many matching lines to stop in each file.
            max_line_bytes: A longer line is cut to the stretch around its first match.
            **options: Those of `find`.
        """
        query = {
            "pattern": pattern,
            "literal": literal,
            "ignore_case": ignore_case,
            "word": word,
            "invert": invert,
            "multiline": multiline,
            "context": context,
            "max_per_file": max_per_file,
            "max_line_bytes": max_line_bytes,
        }
        feed = Searches.grep(self._connection.native, self._connection.selection(paths, options), query)
        return AsyncSearch(feed, Match, ignore_errors=options.get("ignore_errors", False))

    async def put(self, source: AnyPath, target: AnyPath, **options: Unpack[CopyOptions]) -> CopyReport:
        """Copy a file or a tree into the sandbox, and return once it is on disk there.

        Only what differs is sent, and a lost link is dialled again. However a copy ends, each file of the
        target is old or whole.

        Args:
            source: A path on this machine.
            target: What becomes its copy. If that ends in `/`, the copy goes inside it.
            **options: `exclude`, `gitignore`, `delete`, `update`, `dry_run`, `max_bytes` and `max_files`.
        """
        copy = self._connection.copy(source, target, options, is_put=True)
        return CopyReport(*await finish(Copies.copy(self._connection.native, copy)))

    async def get(self, source: AnyPath, target: AnyPath, **options: Unpack[CopyOptions]) -> CopyReport:
        """Copy a file or a tree out of the sandbox, as `put` does.

        Nothing is written outside `target`. A link that points outside is refused, unless `unsafe_links`.
        """
        copy = self._connection.copy(source, target, options, is_put=False)
        return CopyReport(*await finish(Copies.copy(self._connection.native, copy)))

    def mirror(
        self, source: AnyPath, target: AnyPath, *, outward: bool = False, **options: Unpack[CopyOptions]
    ) -> AsyncStream[CopyReport]:
        """Do a `put`, or with `outward` a `get`, and then copy each change while the stream is held.

        The stream has a report for each round, of which the first is the whole copy. The copying does not
        wait for it to be read; past 1,000 unread reports, further ones are dropped.
        """
        copy = self._connection.copy(source, target, options, is_put=not outward)
        return AsyncStream(Copies.mirror(self._connection.native, copy), CopyReport)

    @opens
    async def watch(self, path: AnyPath = ".", *, exclude: Globs = (), gitignore: bool = False) -> AsyncStream[Change]:
        """Watch a file or a tree. Each change after this returns is in the stream, or it says `missed`.

        It passes over what the lines of a `.gitignore` in `exclude` match, and if asked, what git ignores.
        """
        path = self._connection.path(path)
        return AsyncStream(await finish(Files.watch(self._connection.native, path, listed(exclude), gitignore)), Change)
