"""What `grep` and `glob` ask of the sandbox, and which of its answers they keep."""

import posixpath
import re
import time
from collections.abc import Sequence

from deepagents.backends.protocol import FileInfo, GlobResult, GrepMatch, GrepResult
from deepagents.backends.utils import compile_grep_include_glob

from .._arguments import SearchOptions
from .._errors import Error
from .._records import FoundFile, Match
from ._base import file_info, reason

# The middleware gives up on a glob after 10 s, and a partial answer is better than none.
GLOB_SECONDS = 5
GREP_SECONDS = 15

# These bound this process's memory, and are far more than a model can read.
MAX_FILES = 10_000
MAX_MATCHES = 100_000
MAX_LINE_BYTES = 2000

# A name that means the same in deepagents' globs and in ripgrep's.
_PLAIN_NAME = re.compile(r"(?!.*\*\*)[\w.*-]+")

_KERNEL_TREES = ["!/proc/", "!/sys/", "!/dev/"]


class _Query:
    """The files beneath `root` that match a glob in deepagents' dialect.

    The dialects differ, as in how they treat a leading dot. So the sandbox gets a glob that selects at
    least those files, and deepagents' own matcher has the last word.
    """

    def __init__(self, root: str, glob: str | None, left_out: list[str], seconds: float) -> None:
        self._root = root
        self._matcher = None if glob is None else compile_grep_include_glob(glob)
        self._deadline = time.monotonic() + seconds
        self.is_cut_short = False
        self.options = SearchOptions(cwd=root, hidden=True, no_ignore=True, ignore_errors=True)
        name = posixpath.basename(glob or "")
        selected = [name] if _PLAIN_NAME.fullmatch(name) else []
        self.options["glob"] = selected + left_out + (_KERNEL_TREES if root == "/" else [])
        if glob and "/" in glob and "**" not in glob:
            self.options["max_depth"] = glob.count("/") + 1

    def seconds_left(self) -> float:
        """Give the time for the next result, or raise `TimeoutError`."""
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    def _selects(self, path: str) -> bool:
        return self._matcher is None or self._matcher(path)


class GlobQuery(_Query):
    """One call of `glob`."""

    def __init__(self, root: str, pattern: str) -> None:
        super().__init__(root, pattern, [], GLOB_SECONDS)
        self._files: list[FileInfo] = []

    def add(self, found: FoundFile) -> None:
        """Keep a file, if it matches and there is room."""
        if not self._selects(found.path):
            return
        if len(self._files) == MAX_FILES:
            self.is_cut_short = True
        else:
            self._files.append(file_info(posixpath.join(self._root, found.path), found.size, found.mtime, is_dir=False))

    def result(self, errors: Sequence[Error]) -> GlobResult:
        """Give the files in order, and the reason if some may be missing."""
        files = sorted(self._files, key=lambda file: file["path"])
        if self.is_cut_short:
            return GlobResult(matches=files, truncated=True, truncation_reason="budget")
        if errors:
            return GlobResult(matches=files, truncated=True, truncation_reason="unreadable")
        return GlobResult(matches=files)


class GrepQuery(_Query):
    """One call of `grep`."""

    def __init__(self, root: str, glob: str | None, max_count: int | None, *, is_dir: bool) -> None:
        # A file that is named is searched whatever the glob says, as in ripgrep.
        directory = root if is_dir else posixpath.dirname(root)
        super().__init__(directory, glob if glob and is_dir else None, ["!.git/"], GREP_SECONDS)
        self.paths = [] if is_dir else [root]
        self._limit = MAX_MATCHES if max_count is None else min(max_count, MAX_MATCHES)
        self._matches: list[GrepMatch] = []

    def add(self, match: Match) -> None:
        """Keep a line, if its file matches and there is room."""
        if not self._selects(match.path):
            return
        if len(self._matches) >= self._limit:
            self.is_cut_short = True
        else:
            path = posixpath.join(self._root, match.path)
            self._matches.append(GrepMatch(path=path, line=match.line, text=match.text))

    def result(self, errors: Sequence[Error]) -> GrepResult:
        """Give the lines in order, and name a path that could not be searched."""
        matches = sorted(self._matches, key=lambda match: (match["path"], match["line"]))
        error = None
        if errors:
            error = f"Cannot search {len(errors)} path(s), such as '{errors[0].filename}': {reason(errors[0])}"
        return GrepResult(error=error, matches=matches, truncated=self.is_cut_short)
