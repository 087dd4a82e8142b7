"""Running a command to its end, however much it prints."""

import asyncio
import contextlib

from inspect_ai.util import ExecResult, SandboxEnvironmentLimits, SandboxTimeoutError

from .._async import AsyncPipe, AsyncProcess, AsyncStdin
from .._errors import TimeoutExpired


async def collect(process: AsyncProcess, data: str | bytes | None) -> ExecResult[str]:
    """Feed a command its input, and give its result. Of each stream, the last bytes within the limit are kept."""
    limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
    feeding = asyncio.create_task(_feed(process.stdin, data))
    reading = [asyncio.create_task(_tail(pipe, limit)) for pipe in (process.stdout, process.stderr)]
    try:
        stdout, stderr = await asyncio.gather(*reading)
        try:
            returncode = await process.wait()
        except TimeoutExpired as error:
            raise SandboxTimeoutError(str(error), stdout + stderr or None, reason="command") from error
    finally:
        for task in (feeding, *reading):
            task.cancel()
    # Inspect counts a death by a signal as shells do.
    status = 128 - returncode if returncode < 0 else returncode
    return ExecResult(success=status == 0, returncode=status, stdout=stdout, stderr=stderr)


async def _feed(stdin: AsyncStdin, data: str | bytes | None) -> None:
    # A command need not read its input, and a lost link is reported by the readers.
    with contextlib.suppress(OSError):
        if data:
            await stdin.write(data)
        await stdin.close()


async def _tail(pipe: AsyncPipe, limit: int) -> str:
    kept = bytearray()
    dropped = 0
    while piece := await pipe.read1():
        kept += piece
        excess = max(len(kept) - limit, 0)
        del kept[:excess]
        dropped += excess
    text = kept.decode(errors="replace")
    return f"[the first {dropped} bytes were dropped]\n{text}" if dropped else text
