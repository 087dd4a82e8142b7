"""The Python side of `cargo xtask bench python`.

Each line on stdin names a measure and a count. It is done so often, and then a line says so.
"""

import asyncio
import logging
import socket
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from swerex.runtime.abstract import BashAction, Command, CreateBashSessionRequest, ReadFileRequest
from swerex.runtime.remote import RemoteRuntime

from sandwire import AsyncSandbox, Sandbox

GIBIBYTE = 1 << 30
FLOOD = ["head", "-c", str(GIBIBYTE), "/dev/zero"]


def start_peer() -> tuple[subprocess.Popen[bytes], int]:
    """Start SWE-ReX's server on loopback, and give its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = Path(sys.executable).with_name("swerex-remote")
    command = [str(program), "--host", "127.0.0.1", "--port", str(port), "--auth-token", "bench"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), port


def stream(sandbox: Sandbox) -> None:
    """Read the flood piece by piece."""
    with sandbox.spawn(FLOOD) as process:
        assert sum(map(len, iter(process.stdout.read1, b""))) == GIBIBYTE


async def serve(port: int, small: str) -> None:
    """Do the measures that stdin names."""
    local = Sandbox.connect("local")
    local.wait_for_port(port, 60)
    shell = local.session("bench")
    awaited = AsyncSandbox("local")
    distant = Sandbox(sys.argv[1])
    peer = RemoteRuntime(host="http://127.0.0.1", port=port, auth_token="bench")
    await peer.create_session(CreateBashSessionRequest())
    blocking: dict[str, Callable[[], object]] = {
        "exec": lambda: local.exec(["true"], check=True),
        "run": lambda: shell.run("true", check=True),
        "read": lambda: local.read_text(small),
        "stream": lambda: stream(local),
        "collect": lambda: local.exec(FLOOD, max_output=GIBIBYTE, check=True),
        "link-exec": lambda: distant.exec(["true"], check=True),
        "link-run": lambda: distant.session("bench").run("true", check=True),
        "link-read": lambda: distant.read_text(small),
    }
    asynchronous: dict[str, Callable[[], Awaitable[object]]] = {
        "async-exec": lambda: awaited.exec(["true"], check=True),
        "async-read": lambda: awaited.read_text(small),
        "many": lambda: asyncio.gather(*(awaited.exec(["true"], check=True) for _ in range(1000))),
        "peer-exec": lambda: peer.execute(Command(command=["true"], check=True)),
        "peer-run": lambda: peer.run_in_session(BashAction(command="true")),
        "peer-read": lambda: peer.read_file(ReadFileRequest(path=small)),
    }
    for line in sys.stdin:
        name, count = line.split()
        for _ in range(int(count)):
            if name in blocking:
                blocking[name]()
            else:
                await asynchronous[name]()
        print("done", flush=True)


def main() -> None:
    """Serve beside the peer."""
    logging.disable()
    peer, port = start_peer()
    try:
        with tempfile.NamedTemporaryFile("w") as small:
            print("a line of text\n" * 100, file=small, flush=True)
            asyncio.run(serve(port, small.name))
    finally:
        peer.terminate()


if __name__ == "__main__":
    main()
