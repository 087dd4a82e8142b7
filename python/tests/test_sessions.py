"""Sessions, jobs and ports."""

import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import sandwire
from sandwire import Sandbox

from .support import PATIENCE, Far, await_pid, eventually, is_gone


def test_a_shell_keeps_its_state_and_outlives_its_client(sandbox: Sandbox, home: Path) -> None:
    sandbox.mkdir("sub")
    with sandbox.session("s") as shell:
        shell.run("cd sub; NAME=kept", check=True)
    ran = Sandbox.connect(sandbox.address).session("s").run("echo $NAME; cat >&2; false", input="in", text=True)
    assert (ran.stdout, ran.stderr, ran.returncode) == ("kept\n", "in", 1)
    assert sandbox.sessions() == [sandwire.SessionInfo("s", str(home / "sub"), busy=False)]
    assert [(job.state, job.returncode) for job in shell.jobs()] == [("exited", 0), ("exited", 1)]
    assert shell.job(ran.job_id).result().stdout == b"kept\n"


def test_a_session_without_a_name_ends_with_its_block(sandbox: Sandbox, home: Path) -> None:
    with sandbox.session():
        pass
    with sandbox.session() as shell:
        shell.start("sleep 600 & echo $! >pid; wait")
        pid = await_pid(home / "pid")
    assert is_gone(pid)
    assert sandbox.sessions() == []


def test_a_job_is_fed_followed_and_ended(sandbox: Sandbox) -> None:
    shell = sandbox.session("s")
    job = shell.start("echo ready on 80; cat; echo bye >&2; exit 4", key="k")
    assert job.wait_for(r"on \d+", PATIENCE) == "ready on 80"
    assert job.poll() is None
    with pytest.raises(TimeoutError):
        job.wait(0.01)
    job.send("fed\n", eof=True)
    chunks = list(job.output())
    assert b"".join(chunk.data for chunk in chunks if chunk.stream == "stdout") == b"ready on 80\nfed\n"
    assert [chunk.data for chunk in chunks if chunk.stream == "stderr"] == [b"bye\n"]
    assert list(job.output(offset=chunks[-1].offset)) == []
    assert shell.job("k").wait() == 4
    with pytest.raises(EOFError, match="return code 4"):
        job.wait_for("absent")
    with shell.start("sleep 600") as endless:
        pass
    assert endless.wait() == -signal.SIGTERM
    with pytest.raises(FileNotFoundError):
        shell.job("absent").wait()


def test_a_job_without_a_return_code_raises_the_reason(sandbox: Sandbox) -> None:
    shell = sandbox.session("s")
    with pytest.raises(FileNotFoundError) as refused:
        shell.run("touch ran", cwd="absent")
    assert refused.value.never_started
    with pytest.raises(TimeoutError) as late:
        shell.run("sleep 600", timeout=1)
    assert late.value.job_id is not None
    assert not sandbox.exists("ran")


def test_a_command_runs_once_and_loses_nothing_when_the_link_is_cut(far: Far, home: Path) -> None:
    shell = Sandbox.connect(far.address).session("s")
    with ThreadPoolExecutor() as threads:
        running = threads.submit(shell.run, "echo a; echo $$ >>ran; until [ -e go ]; do sleep .01; done; echo b")
        await_pid(home / "ran")
        far.cut()
        (home / "go").touch()
        assert running.result().stdout == b"a\nb\n"
    assert len((home / "ran").read_text().split()) == 1


def test_threads_share_a_sandbox_and_take_turns_in_a_session(sandbox: Sandbox) -> None:
    shell = sandbox.session("s")

    def work(number: int) -> list[bytes]:
        sandbox.write_text(f"f{number}", f"{number}\n")
        commands = [sandbox.exec(["cat", f"f{number}"]), shell.run(f"cat f{number}")]
        return [ran.stdout for ran in commands] + [sandbox.read_bytes(f"f{number}")]

    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(work, range(64))) == [[b"%d\n" % number] * 3 for number in range(64)]


def test_a_server_in_the_sandbox_is_found_and_reached(sandbox: Sandbox) -> None:
    sandbox.write_text("page", "content")
    with sandbox.session("s").start(f"{sys.executable} -u -m http.server --bind 127.0.0.1 0") as server:
        port = int(server.wait_for(r"port \d+ ", PATIENCE).split()[5])
        sandbox.wait_for_port(port, PATIENCE)
        assert port in [listener.port for listener in sandbox.ports()]
        with sandbox.forward(port) as forward, socket.create_connection(forward.address) as client:
            client.sendall(b"GET /page HTTP/1.0\r\n\r\n")
            assert client.makefile("rb").read().endswith(b"content")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(forward.address)
    with pytest.raises(TimeoutError):
        sandbox.wait_for_port(port, 0)


def test_the_sandbox_reaches_a_server_here(sandbox: Sandbox) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server, sandbox.reverse_forward(server.getsockname()[1]) as forward:

        def answer() -> None:
            with server.accept()[0] as client:
                client.sendall(b"hello")

        threading.Thread(target=answer).start()
        assert sandbox.exec(["bash", "-c", f"cat </dev/tcp/127.0.0.1/{forward.port}"]).stdout == b"hello"
        with pytest.raises(sandwire.Error, match="in use"):
            sandbox.forward(1, here=server.getsockname()[1])


def test_a_session_without_a_name_ends_when_nothing_holds_it(sandbox: Sandbox, home: Path) -> None:
    job = sandbox.session().start("echo $$ >pid; exec sleep 600")
    pid = await_pid(home / "pid")
    assert job.poll() is None
    del job
    eventually(lambda: is_gone(pid) and sandbox.sessions() == [])


def test_closing_ends_every_call_and_handle_and_hides_no_exception(sandbox: Sandbox, home: Path) -> None:
    process = sandbox.spawn(["sleep", "600"])
    forward = sandbox.forward(1)
    with ThreadPoolExecutor() as threads:
        calls = [
            threads.submit(sandbox.exec, "echo $$ >pid; exec sleep 600", shell=True),
            threads.submit(list, sandbox.watch("/bin/sh")),
            threads.submit(sandbox.wait_for_port, 1),
        ]
        pid = await_pid(home / "pid")
        with pytest.raises(KeyError), sandbox.session("s").start("sleep 600"):
            sandbox.close()
            raise KeyError
        assert [str(call.exception(PATIENCE)) for call in calls] == ["the sandbox is closed"] * 3
    eventually(lambda: is_gone(pid) and is_gone(process.pid))
    after = Sandbox("local")
    eventually(lambda: forward.port not in [listener.port for listener in after.ports()])
    assert [job.state for job in after.jobs()] == ["stopped"]
