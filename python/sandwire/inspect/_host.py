"""Running the configuration's `up` and `down` on this machine."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from typing import IO

import anyio

# Enough for an address, or for the reason of a failure.
_TAIL_BYTES = 4096

# Linux starts no program that has a variable of 128 KiB, and metadata can hold whole patches.
_MAX_VARIABLE_BYTES = 32 << 10


def sample_variables(sandbox_id: str, task_name: str, metadata: Mapping[str, object]) -> dict[str, str]:
    """Describe a sample to `up` and `down`. As variables, a data set's texts never become shell syntax."""
    variables = {"SANDWIRE_SANDBOX_ID": sandbox_id, "SANDWIRE_TASK": task_name}
    for key, value in metadata.items():
        if not isinstance(value, str | int | float):
            continue
        text = str(value)
        if "\0" in text or len(text.encode(errors="replace")) > _MAX_VARIABLE_BYTES:
            continue
        if key == "__sample_id__":
            variables["SANDWIRE_SAMPLE_ID"] = text
        else:
            variables["SAMPLE_METADATA_" + re.sub("[^A-Z0-9]", "_", key.upper())] = text
    return variables


async def run(name: str, command: str, variables: Mapping[str, str], timeout: float) -> str:
    """Run shell text and give the end of its stdout. A timeout or cancelling kills its process group."""
    # These are files, since a virtual machine left in the background would hold a pipe open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        # In a session of its own, `down` is not cut short by the terminal's Ctrl-C.
        process = await anyio.open_process(
            ["/bin/sh", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env={**os.environ, **variables},
            start_new_session=True,
        )
        try:
            with anyio.move_on_after(timeout) as timer:
                await process.wait()
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                with anyio.CancelScope(shield=True):
                    await process.wait()
        if timer.cancelled_caught:
            raise RuntimeError(f"the sandbox's `{name}` command was killed after {timeout} seconds: {_tail(stderr)!r}")
        if process.returncode != 0:
            raise RuntimeError(f"the sandbox's `{name}` command exited with {process.returncode}: {_tail(stderr)!r}")
        return _tail(stdout)


def _tail(file: IO[bytes]) -> str:
    # A background process shares the file's offset, so leave that alone.
    start = max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0)
    return os.pread(file.fileno(), _TAIL_BYTES, start).decode(errors="replace").strip()
