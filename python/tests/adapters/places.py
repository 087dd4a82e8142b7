"""Places for the adapters to work in, none of which can change this machine."""

import shlex
import socket
import subprocess
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BINARIES = Path(sysconfig.get_path("scripts"))
SYSTEM_PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# The binaries are mounted first, since the venv may be in a directory that is hidden afterwards.
_PREPARE_MACHINE = """
mount -t tmpfs -o mode=755 tmpfs /usr/local/bin
for binary in "$@"; do
    touch "/usr/local/bin/${binary##*/}"
    mount --bind -o ro "$binary" "/usr/local/bin/${binary##*/}"
done
mount -t tmpfs tmpfs /mnt
cp -a /etc /mnt/etc
mount --bind /mnt/etc /etc
for directory in /home /root /run /var; do mount -t tmpfs -o mode=755 tmpfs "$directory"; done
mkdir -m 1777 /var/tmp /var/log /var/mail
mount -t tmpfs tmpfs /tmp
useradd --create-home tester
echo ready
read -r _
"""


@contextmanager
def private_machine(*, with_binaries: bool = True) -> Iterator[str]:
    """Give the address of a machine with its own accounts, homes, /tmp and processes, and the user `tester`."""
    names = ("agent", "guardian", "remote") if with_binaries else ()
    unshare = ["unshare", "--mount", "--propagation=private", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = [*unshare, "sh", "-ec", _PREPARE_MACHINE, "sh", *(BINARIES / f"sandwire-{name}" for name in names)]
    # Leaving the block closes its stdin. Its first process then ends, and the kernel ends all the others.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PATH": SYSTEM_PATH}, cwd="/"
    ) as holder:
        assert holder.stdout.readline() == b"ready\n", "these tests must run as root"
        spaces = f"/proc/{holder.pid}/ns"
        yield f"cmd:nsenter --mount={spaces}/mnt --pid={spaces}/pid_for_children env -i HOME=/root PATH={SYSTEM_PATH}"


def unprivileged_address(home: Path) -> str:
    """Give an address on this machine that has the venv's `python`, and where even root must heed file modes."""
    setpriv = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    return "cmd:" + shlex.join([*setpriv, "env", "-i", f"HOME={home}", f"PATH={BINARIES}:{SYSTEM_PATH}"])


def bare_address(root: Path) -> str:
    """Give the address of a root directory that has only a shell, our binaries and their libraries."""
    programs = {"/bin/sh": Path("/bin/sh")}
    programs |= {f"/bin/sandwire-{name}": BINARIES / f"sandwire-{name}" for name in ("agent", "remote")}
    files = dict(programs)
    for program in programs.values():
        libraries = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
        files |= {word: Path(word) for word in libraries.split() if word.startswith("/")}
    files["/dev/null"] = Path("/dev/null")
    for directory in ("proc", "app"):
        (root / directory).mkdir(parents=True)
    mounts = []
    for inside, source in files.items():
        target = root / inside.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
        mounts.append(shlex.join(["mount", "--bind", "-o", "ro", str(source), str(target)]))
    mounts.append(shlex.join(["mount", "-t", "proc", "proc", str(root / "proc")]))
    enter = f'exec env -i HOME=/app PATH=/bin /usr/sbin/chroot {shlex.quote(str(root))} "$@"'
    script = "\n".join([*mounts, enter])
    return "cmd:" + shlex.join(["unshare", "--mount", "--propagation=private", "sh", "-ec", script, "sh"])


@contextmanager
def loopback_sshd(directory: Path) -> Iterator[Path]:
    """Run an sshd whose home is `directory`. Give a folder with an `ssh` that knows it as `box`."""
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (directory / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {directory}/host_key\nAuthorizedKeysFile {directory}/user_key.pub\n"
        "StrictModes no\nUsePAM no\nPasswordAuthentication no\nPidFile none\n"
        f"SetEnv HOME={directory} PATH={BINARIES}:{SYSTEM_PATH}\n"
    )
    (directory / "ssh_config").write_text(
        f"Host box\nHostName 127.0.0.1\nPort {port}\nIdentityFile {directory}/user_key\n"
        "UserKnownHostsFile /dev/null\nStrictHostKeyChecking no\nLogLevel error\nBatchMode yes\n"
    )
    ssh = directory / "bin/ssh"
    ssh.parent.mkdir()
    ssh.write_text(f'#!/bin/sh\nexec /usr/bin/ssh -F {shlex.quote(str(directory))}/ssh_config "$@"\n')
    ssh.chmod(0o755)
    # sshd insists on /run/sshd, which only its service would make.
    start = 'mount -t tmpfs tmpfs /run && mkdir /run/sshd && exec /usr/sbin/sshd -D -e -f "$1"'
    unshare = ["unshare", "--mount", "--propagation=private", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = [*unshare, "sh", "-c", start, "sh", directory / "sshd_config"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("Server listening" in line for line in server.stderr)
            yield ssh.parent
        finally:
            server.kill()
