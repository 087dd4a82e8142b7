"""`exec` and `spawn`."""

import errno
import os
import pickle
import signal
import subprocess
from pathlib import Path

import pytest

import sandwire
from sandwire import Sandbox

from .support import BINARIES, PATIENCE, Far, await_pid, eventually, is_gone


def test_exec_is_like_subprocess_run(sandbox: Sandbox, home: Path) -> None:
    (home / "sub dir").mkdir()
    script = 'cat; pwd; printf "%s|" "$NAME" "$@" >&2; exit 3'
    args = ["sh", "-c", script, "sh", Path("a b"), b"\xff", "$(x)"]
    ran = sandbox.exec(args, input=bytearray(b"\0in\n"), cwd=Path("sub dir"), env={"NAME": "é"})
    assert isinstance(ran, subprocess.CompletedProcess)
    assert (ran.args, ran.returncode) == (args, 3)
    assert ran.stdout == b"\0in\n" + os.fsencode(home / "sub dir") + b"\n"
    assert ran.stderr == "é|a b|".encode() + b"\xff|$(x)|"
    assert ran.usage is not None
    assert sandbox.exec("tr a-z A-Z | rev", shell=True, input="abc\n", text=True).stdout == "CBA\n"
    assert sandbox.exec(["printf", r"\377"], text=True, errors="replace").stdout == "\ufffd"
    assert sandbox.exec("kill -TERM $$", shell=True).returncode == -signal.SIGTERM
    assert sandbox.exec(["stty", "size"], tty=(30, 100)).stdout == b"30 100\r\n"
    with pytest.raises(subprocess.CalledProcessError):
        sandbox.exec(["false"], check=True)


def test_a_command_has_none_of_pythons_ignored_signals(sandbox: Sandbox) -> None:
    ignored = int(sandbox.exec(["grep", "SigIgn", "/proc/self/status"]).stdout.split()[1], 16)
    assert ignored & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1) == 0


def test_a_failure_to_start_is_the_usual_exception_and_says_that_nothing_ran(sandbox: Sandbox, home: Path) -> None:
    (home / "plain").touch()
    for args, cwd, kind in [
        (["absent"], None, FileNotFoundError),
        (["./plain"], None, PermissionError),
        (["true"], "absent", FileNotFoundError),
        (["true"], "plain", NotADirectoryError),
    ]:
        with pytest.raises(kind) as raised:
            sandbox.exec(args, cwd=cwd)
        copy = pickle.loads(pickle.dumps(raised.value))
        assert isinstance(copy, sandwire.Error)
        assert isinstance(copy, kind)
        assert copy.never_started


def test_bad_arguments_are_refused(sandbox: Sandbox) -> None:
    for args in ([], ["a\0b"]):
        with pytest.raises(ValueError, match=r"empty|null byte"):
            sandbox.exec(args)
    with pytest.raises(TypeError, match="timout"):
        sandbox.exec(["true"], timout=1)
    with pytest.raises(TypeError):
        sandbox.exec(["cat"], input=5)
    with pytest.raises(ValueError, match="expected"):
        Sandbox("box")
    sandbox.close()
    with pytest.raises(ValueError, match="closed"):
        sandbox.exec(["true"])


def test_a_timeout_ends_the_command(sandbox: Sandbox) -> None:
    with pytest.raises(TimeoutError) as raised:
        sandbox.exec(["sleep", "600"], timeout=0.05)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copy, subprocess.TimeoutExpired)
    assert (copy.cmd, copy.timeout, copy.stdout, copy.never_started) == (["sleep", "600"], 0.05, b"", False)
    assert str(copy) == "the command was ended after 0.05 seconds"


def test_too_much_output_is_an_error_that_keeps_its_start(sandbox: Sandbox) -> None:
    with pytest.raises(sandwire.Error) as raised:
        sandbox.exec(["yes"], max_output=6)
    assert (raised.value.errno, raised.value.stdout) == (errno.EFBIG, b"y\ny\ny\n")


def test_a_lost_link_says_that_the_command_may_have_run_and_the_next_call_works(far: Far) -> None:
    sandbox = Sandbox.connect(far.address)
    process = sandbox.spawn("echo begun; exec cat", shell=True)
    assert process.stdout.readline() == b"begun\n"
    far.cut()
    with pytest.raises(ConnectionError):
        process.stdout.read()
    with pytest.raises(ConnectionResetError) as raised:
        process.wait()
    assert not raised.value.never_started
    assert sandbox.exec(["true"]).returncode == 0
    assert sandbox.stat(".").is_dir()
    assert len(far.logins()) == 2

    with pytest.raises(ConnectionRefusedError) as refused:
        Sandbox.connect("agent:unix:nobody.sock")
    assert refused.value.never_started


def test_a_process_has_pipes(sandbox: Sandbox) -> None:
    with sandbox.spawn("cat; echo end >&2", shell=True) as process:
        process.stdin.write("one\ntwo\nthree\nrest")
        assert process.stdout.read(2) == b"on"
        assert process.stdout.readline() == b"e\n"
        assert process.poll() is None
        with pytest.raises(TimeoutError):
            process.wait(0.01)
        process.stdin.close()
        assert list(process.stdout) == [b"two\n", b"three\n", b"rest"]
        assert process.stderr.read() == b"end\n"
        eventually(lambda: process.poll() is not None)
    assert process.returncode == 0


def test_much_output_arrives_whole(sandbox: Sandbox) -> None:
    data = os.urandom(5 << 20)
    assert sandbox.exec(["cat"], input=data).stdout == data
    sandbox.write_bytes("data", data)
    assert sandbox.read_bytes("data") == data
    assert sandbox.exec(["true"], input=data).returncode == 0
    with sandbox.spawn(["cat", "data"]) as process:
        assert b"".join(iter(process.stdout.read1, b"")) == data


def test_leaving_a_block_waits_unless_an_exception_does_it(sandbox: Sandbox, home: Path) -> None:
    with sandbox.spawn("head -c 5000000 /dev/zero; cat >kept", shell=True) as process:
        process.stdin.write(b"text")
    assert (home / "kept").read_text() == "text"

    with pytest.raises(KeyError), sandbox.spawn("sleep 600 & echo $! >pid; wait", shell=True):
        raise KeyError(await_pid(home / "pid"))
    eventually(lambda: is_gone(await_pid(home / "pid")))


def test_a_process_takes_signals_and_ends_when_it_is_dropped(sandbox: Sandbox) -> None:
    process = sandbox.spawn(["sleep", "600"])
    process.terminate()
    assert process.wait(PATIENCE) == -signal.SIGTERM
    pid = sandbox.spawn(["sleep", "600"]).pid
    eventually(lambda: is_gone(pid))


def test_a_far_end_with_only_a_shell_gets_the_wheels_binaries(home: Path) -> None:
    tools = home / "tools"
    tools.mkdir()
    for tool in ("sh", "cat"):
        (tools / tool).symlink_to(f"/bin/{tool}")
    sandbox = Sandbox.connect(f"cmd:env -i HOME={home} PATH={tools}:{home}/.local/bin")
    with pytest.raises(sandwire.NotInstalledError):
        sandbox.exec(["cat"])
    assert sandbox.install() == f"{home}/.local/bin"
    sandbox.write_text("f", "needle")
    assert sandbox.exec(["cat", "f"]).stdout == b"needle"
    assert sandbox.listdir(".local/bin") == ["sandwire-agent", "sandwire-guardian", "sandwire-remote"]

    off_path = Sandbox.connect(f"cmd:env -i HOME={home}/other PATH={tools}")
    with pytest.warns(UserWarning, match="not on PATH"):
        off_path.install(home / "elsewhere")
    assert off_path.exec(["cat"], input="text").stdout == b"text"


def test_another_user_shares_the_login(far: Far) -> None:
    sandbox = Sandbox.connect(far.address, cwd="/")
    assert sandbox.as_user("12345:678").exec("id -u; id -g", shell=True).stdout == b"12345\n678\n"
    assert int(sandbox.exec(["id", "-u"]).stdout) == os.getuid()
    assert len(far.logins()) == 1


def test_a_user_that_cannot_be_had_has_an_exception_of_its_own(sandbox: Sandbox) -> None:
    stranger = sandbox.as_user("no-such-user")
    for call in (lambda: stranger.exec(["true"]), lambda: stranger.stat("/"), lambda: stranger.session().run("true")):
        with pytest.raises(sandwire.UserError) as raised:
            call()
        assert raised.value.never_started
    assert sandbox.as_user(os.getuid()).stat("/").is_dir()


def test_connect_installs_whatever_is_missing(home: Path) -> None:
    tools = home / "tools"
    tools.mkdir()
    for tool in ("/bin/sh", "/bin/cat"):
        (tools / Path(tool).name).symlink_to(tool)
    sandbox = Sandbox.connect(f"cmd:env -i HOME={home}/a PATH={tools}", install=True, user=os.getuid())
    assert sandbox.stat("/").is_dir()
    (tools / "sandwire-agent").symlink_to(BINARIES / "sandwire-agent")
    assert Sandbox.connect(f"cmd:env -i HOME={home}/b PATH={tools}", install=True).stat("/").is_dir()
