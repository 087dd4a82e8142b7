"""The backend's `read`."""

import base64
import codecs
import errno

from deepagents.backends.protocol import FileData, ReadResult
from deepagents.backends.sandbox import MAX_BINARY_BYTES, MAX_OUTPUT_BYTES

# The middleware decides by the same function whether to show a file as an image, a sound or the like.
from deepagents.backends.utils import _get_backend_read_file_type, normalize_read_bounds

from .._records import Excerpt
from ._base import FAILURES, Base, reason

# So much of a file's beginning tells text from binary data. A stray byte later in a log does not hide the log.
_SNIFFED_BYTES = 8192

# A model may ask for any number, and the protocol has 64 bits for it.
_MAX_LINE = 1 << 62


class Reading(Base):
    """The part of the backend that reads for a model."""

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        """Give `limit` lines after the first `offset`, or all of a binary file in base64."""
        first, last = _window(offset, limit)
        if last < first:
            return _no_lines()
        try:
            if _get_backend_read_file_type(file_path) == "text":
                excerpt = self._blocking.read_lines(file_path, first, last, max_bytes=MAX_OUTPUT_BYTES)
                if not _is_binary(excerpt):
                    return _page(file_path, first, excerpt)
            return _binary(self._blocking.read_bytes(file_path, max_bytes=MAX_BINARY_BYTES))
        except FAILURES as error:
            return _failure(file_path, error)

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        """Do as `read`."""
        first, last = _window(offset, limit)
        if last < first:
            return _no_lines()
        try:
            if _get_backend_read_file_type(file_path) == "text":
                excerpt = await self._async.read_lines(file_path, first, last, max_bytes=MAX_OUTPUT_BYTES)
                if not _is_binary(excerpt):
                    return _page(file_path, first, excerpt)
            return _binary(await self._async.read_bytes(file_path, max_bytes=MAX_BINARY_BYTES))
        except FAILURES as error:
            return _failure(file_path, error)


def _window(offset: int, limit: int) -> tuple[int, int]:
    """Give the first and the last line, counted from 1."""
    offset, limit = normalize_read_bounds(offset, limit)
    return min(offset + 1, _MAX_LINE), min(offset + limit, _MAX_LINE)


def _is_binary(excerpt: Excerpt) -> bool:
    if excerpt.offset >= _SNIFFED_BYTES:
        return False
    try:
        # This decoder accepts a character that is cut off at the end.
        codecs.getincrementaldecoder("utf-8")().decode(excerpt.data[: _SNIFFED_BYTES - excerpt.offset])
    except UnicodeDecodeError:
        return True
    return False


def _page(path: str, first: int, excerpt: Excerpt) -> ReadResult:
    if excerpt.size == 0:
        return ReadResult(file_data=FileData(content="", encoding="utf-8"))
    if not excerpt.data:
        return ReadResult(error=f"File '{path}': it has only {excerpt.total_lines} lines, so the offset is too large")
    *whole_lines, rest = excerpt.data.decode(errors="replace").split("\n")
    lines = [line.removesuffix("\r") for line in whole_lines]
    if excerpt.truncated and not lines:
        lines.append(f"{rest} [the line is cut here, after {len(excerpt.data)} bytes]")
    elif rest and not excerpt.truncated:
        lines.append(rest)
    # Any other line that was cut is left for the next page.
    last = first + len(lines) - 1
    return ReadResult(
        file_data=FileData(content="\n".join(lines), encoding="utf-8"),
        total_lines=excerpt.total_lines,
        start_line=first,
        end_line=last,
        next_offset=last if last < excerpt.total_lines else None,
    )


def _no_lines() -> ReadResult:
    return ReadResult(file_data=FileData(content="", encoding="utf-8"), no_lines_requested=True)


def _binary(data: bytes) -> ReadResult:
    return ReadResult(file_data=FileData(content=base64.b64encode(data).decode(), encoding="base64"))


def _failure(path: str, error: Exception) -> ReadResult:
    if isinstance(error, OSError) and error.errno == errno.EFBIG:
        # The conformance suite asks for exactly these words.
        return ReadResult(error=f"File '{path}': Binary file exceeds maximum preview size of {MAX_BINARY_BYTES} bytes")
    return ReadResult(error=f"File '{path}': {reason(error)}")
