"""Ctrl-C, `fork` and the interpreter's exit, each in an interpreter of its own."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from .support import BINARIES, PATIENCE, await_pid, eventually, is_gone, start_python

ENDLESS = "sh -c 'echo $$ >pid; exec sleep 600'"


@pytest.mark.parametrize(
    "call",
    [
        f'sandwire.Sandbox("local").exec("{ENDLESS}", shell=True)',
        f'sandwire.Sandbox("local").spawn("{ENDLESS}", shell=True).stdout.read()',
        f'sandwire.Sandbox("local").session("s").run("{ENDLESS}")',
        f'import asyncio; asyncio.run(sandwire.AsyncSandbox("local").session("s").run("{ENDLESS}"))',
    ],
)
def test_ctrl_c_ends_the_program_and_its_command(home: Path, call: str) -> None:
    python = start_python(call)
    pid = await_pid(home / "pid")
    python.send_signal(signal.SIGINT)
    assert python.communicate(timeout=PATIENCE)[1].endswith("KeyboardInterrupt\n")
    eventually(lambda: is_gone(pid))


def test_the_exit_is_clean_while_calls_are_under_way(home: Path) -> None:
    python = start_python(f"""
        import os, threading, time
        sandbox = sandwire.Sandbox("local")
        watch = sandbox.watch(".")
        flood = sandbox.spawn(["yes"])
        def churn():
            while True:
                sandbox.stat(".")
        threading.Thread(target=churn, daemon=True).start()
        threading.Thread(target=lambda: sandbox.exec("{ENDLESS}", shell=True), daemon=True).start()
        while not (os.path.exists("pid") and os.path.getsize("pid")):
            time.sleep(0.005)
    """)
    assert python.communicate(timeout=PATIENCE) == ("", "")
    assert python.returncode == 0
    eventually(lambda: is_gone(await_pid(home / "pid")))


def test_use_after_fork_is_an_error_and_leaves_the_parent_alone(home: Path) -> None:
    python = start_python("""
        import os, sys, warnings
        warnings.simplefilter("ignore")
        sandbox = sandwire.Sandbox.connect("local")
        process = sandbox.spawn(["cat"])
        if os.fork() == 0:
            for call in (lambda: sandbox.stat("."), process.stdout.read, lambda: sandwire.Sandbox.connect("local")):
                try:
                    call()
                except RuntimeError as error:
                    print(str(error)[:34], flush=True)
            sys.exit()
        assert os.wait()[1] == 0
        process.stdin.write("still there")
        process.stdin.close()
        print(process.stdout.read().decode())
    """)
    assert python.communicate(timeout=PATIENCE) == ("sandwire cannot be used after fork\n" * 3 + "still there\n", "")


def test_the_usual_limit_on_descriptors_does_not_limit_commands(home: Path) -> None:
    python = start_python("""
        import asyncio, resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        async def main():
            sandbox = sandwire.AsyncSandbox("local")
            results = await asyncio.gather(*(sandbox.exec("ulimit -n", shell=True) for _ in range(100)))
            print({result.stdout for result in results})
        asyncio.run(main())
    """)
    assert python.communicate(timeout=PATIENCE) == ("{b'64\\n'}\n", "")


def test_the_wheel_has_the_command_lines() -> None:
    for name in ("agent", "guardian", "remote", "mcp"):
        assert subprocess.check_output([BINARIES / f"sandwire-{name}", "--version"], text=True).startswith("sandwire-")


def test_the_examples_of_the_manual_work(home: Path) -> None:
    package = Path(__file__).parent.parent
    for page in (package / "README.md", package.parent / "docs/python.md"):
        examples = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
        assert examples
        python = start_python("\n".join(examples))
        assert python.communicate(timeout=PATIENCE)[1] == ""
        assert python.returncode == 0
