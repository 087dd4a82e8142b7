"""The backend's calls that list, change and move whole files."""

import posixpath

from deepagents.backends.protocol import (
    FILE_NOT_FOUND,
    INVALID_PATH,
    IS_DIRECTORY,
    PERMISSION_DENIED,
    DeleteResult,
    EditResult,
    FileDownloadResponse,
    FileUploadResponse,
    LsResult,
    WriteResult,
)

from .._errors import EditError
from .._records import Entry
from ._base import FAILURES, Base, file_info, reason

_CODES: list[tuple[type[Exception], str]] = [
    (FileNotFoundError, FILE_NOT_FOUND),
    (PermissionError, PERMISSION_DENIED),
    (IsADirectoryError, IS_DIRECTORY),
    (NotADirectoryError, INVALID_PATH),
    (ValueError, INVALID_PATH),
]


class Files(Base):
    """The part of the backend that works on whole files."""

    def ls(self, path: str) -> LsResult:
        """List a directory, in the order of the names."""
        try:
            return _listing(path, self._blocking.scandir(path))
        except FAILURES as error:
            return LsResult(error=f"Cannot list '{path}': {reason(error)}")

    async def als(self, path: str) -> LsResult:
        """Do as `ls`."""
        try:
            return _listing(path, await self._async.scandir(path))
        except FAILURES as error:
            return LsResult(error=f"Cannot list '{path}': {reason(error)}")

    def write(self, file_path: str, content: str) -> WriteResult:
        """Make or replace a file atomically, with any directories that are missing."""
        try:
            self._blocking.write_text(file_path, content, parents=True)
        except FAILURES as error:
            return WriteResult(error=f"Cannot write '{file_path}': {reason(error)}")
        return WriteResult(path=file_path)

    async def awrite(self, file_path: str, content: str) -> WriteResult:
        """Do as `write`."""
        try:
            await self._async.write_text(file_path, content, parents=True)
        except FAILURES as error:
            return WriteResult(error=f"Cannot write '{file_path}': {reason(error)}")
        return WriteResult(path=file_path)

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        """Replace exact text atomically. The file keeps its mode and line ends."""
        try:
            edited = self._blocking.edit(file_path, old_string, new_string, all=replace_all)
        except FAILURES as error:
            return _failed_edit(file_path, error)
        return EditResult(path=file_path, occurrences=edited.counts[0])

    async def aedit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        """Do as `edit`."""
        try:
            edited = await self._async.edit(file_path, old_string, new_string, all=replace_all)
        except FAILURES as error:
            return _failed_edit(file_path, error)
        return EditResult(path=file_path, occurrences=edited.counts[0])

    def delete(self, file_path: str) -> DeleteResult:
        """Remove a file or a whole tree. The home directory and all above it are refused."""
        try:
            self._blocking.rmtree(file_path)
        except FAILURES as error:
            return DeleteResult(error=f"Cannot delete '{file_path}': {reason(error)}")
        return DeleteResult(path=file_path)

    async def adelete(self, file_path: str) -> DeleteResult:
        """Do as `delete`."""
        try:
            await self._async.rmtree(file_path)
        except FAILURES as error:
            return DeleteResult(error=f"Cannot delete '{file_path}': {reason(error)}")
        return DeleteResult(path=file_path)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        """Write files at absolute paths, in order. One that fails does not stop the others."""
        responses = []
        for path, content in files:
            try:
                self._blocking.write_bytes(_absolute(path), content, parents=True)
                responses.append(FileUploadResponse(path))
            except FAILURES as error:
                responses.append(FileUploadResponse(path, error=_code(error)))
        return responses

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        """Do as `upload_files`."""
        responses = []
        for path, content in files:
            try:
                await self._async.write_bytes(_absolute(path), content, parents=True)
                responses.append(FileUploadResponse(path))
            except FAILURES as error:
                responses.append(FileUploadResponse(path, error=_code(error)))
        return responses

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        """Read files of up to 1 GiB at absolute paths. One that fails does not stop the others."""
        responses = []
        for path in paths:
            try:
                responses.append(FileDownloadResponse(path, self._blocking.read_bytes(_absolute(path))))
            except FAILURES as error:
                responses.append(FileDownloadResponse(path, error=_code(error)))
        return responses

    async def adownload_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        """Do as `download_files`."""
        responses = []
        for path in paths:
            try:
                responses.append(FileDownloadResponse(path, await self._async.read_bytes(_absolute(path))))
            except FAILURES as error:
                responses.append(FileDownloadResponse(path, error=_code(error)))
        return responses


def _listing(path: str, entries: list[Entry]) -> LsResult:
    infos = [
        file_info(posixpath.join(path, entry.name), entry.size, entry.mtime, is_dir=entry.is_dir()) for entry in entries
    ]
    return LsResult(entries=infos)


def _failed_edit(path: str, error: Exception) -> EditResult:
    if not isinstance(error, EditError):
        why = reason(error)
    elif error.count == 0:
        why = "old_string was not found in it"
    else:
        lines = ", ".join(map(str, error.lines))
        why = (
            f"old_string occurs multiple times ({error.count}, on lines {lines}). "
            "Include more of the text around it, or set replace_all"
        )
    return EditResult(error=f"Cannot edit '{path}': {why}")


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError("the path is not absolute")
    return path


def _code(error: Exception) -> str:
    """Give deepagents' name for a failed transfer, if it has one."""
    return next((code for kind, code in _CODES if isinstance(error, kind)), reason(error))
