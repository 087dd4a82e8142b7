"""What is particular to `AsyncSandbox`. The blocking classes are made from the same source."""

import asyncio
import gc
from pathlib import Path

import pytest

from sandwire import AsyncSandbox, Sandbox

from .support import Far, await_pid, eventually, is_gone


async def test_handles_work_with_await_and_with_async_with(far: Far) -> None:
    async with AsyncSandbox.connect(far.address) as sandbox:
        async with sandbox.spawn(["seq", "2"]) as process:
            assert [line async for line in process.stdout] == [b"1\n", b"2\n"]
        await sandbox.write_text("f", "needle")
        assert [match.text async for match in sandbox.grep("needle")] == ["needle"]
        async with await sandbox.session("s").start("echo hi") as job:
            assert (await job.result(text=True)).stdout == "hi\n"
    await asyncio.create_task(AsyncSandbox.connect("local"))


async def test_many_commands_run_at_once_over_one_login(far: Far) -> None:
    sandbox = AsyncSandbox(far.address)
    results = await asyncio.gather(*(sandbox.exec(["echo", str(number)]) for number in range(200)))
    assert [int(ran.stdout) for ran in results] == list(range(200))
    assert len(far.logins()) == 1


@pytest.mark.parametrize("in_session", [False, True])
async def test_cancelling_ends_the_command(far: Far, home: Path, in_session: bool) -> None:
    sandbox = AsyncSandbox(far.address)
    shell = sandbox.session("s")
    script = "sleep 600 & echo $! >pid; wait"
    task = asyncio.create_task(shell.run(f"sh -c '{script}'") if in_session else sandbox.exec(script, shell=True))
    pid = await asyncio.to_thread(await_pid, home / "pid")
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    eventually(lambda: is_gone(pid))
    assert (await shell.run("echo next")).stdout == b"next\n"


async def test_cancelling_leaves_a_job_that_has_a_key(home: Path) -> None:
    shell = AsyncSandbox("local").session("s")
    script = "echo $$ >>pid; until [ -e go ]; do sleep .01; done; echo done"
    task = asyncio.create_task(shell.run(script, key="k"))
    await asyncio.to_thread(await_pid, home / "pid")
    task.cancel()
    await asyncio.wait([task])
    (home / "go").touch()
    assert (await shell.run(script, key="k")).stdout == b"done\n"
    assert len((home / "pid").read_text().split()) == 1


async def test_reads_that_are_cancelled_lose_nothing(home: Path) -> None:
    lines = []
    async with AsyncSandbox("local").spawn("for i in $(seq 300); do printf $i; /bin/echo; done", shell=True) as process:
        while not lines or lines[-1]:
            read = asyncio.create_task(process.stdout.readline())
            for _ in range(3):
                await asyncio.sleep(0)
            if not read.cancel():
                lines.append(read.result())
            await asyncio.wait([read])
    assert lines == [b"%d\n" % number for number in range(1, 301)] + [b""]


def test_a_sandbox_serves_one_event_loop_after_another_without_a_leak(home: Path) -> None:
    sandbox = AsyncSandbox("local")

    def descriptors_after(loops: int) -> int:
        for _ in range(loops):
            assert asyncio.run(sandbox.stat(".")).is_dir()
        gc.collect()
        return len(list(Path("/proc/self/fd").iterdir()))

    before = descriptors_after(1)
    assert descriptors_after(20) <= before


@pytest.mark.parametrize("is_late", [False, True])
async def test_a_start_that_is_cancelled_leaves_no_job(home: Path, is_late: bool) -> None:
    shell = AsyncSandbox("local").session("s")
    task = asyncio.create_task(shell.start("echo $$ >pid; exec sleep 600"))
    await asyncio.sleep(0)
    if is_late:
        # This blocks the event loop, so the answer waits unseen.
        await_pid(home / "pid")
    task.cancel()
    await asyncio.wait([task])
    watcher = Sandbox("local")
    eventually(lambda: [job.state for job in watcher.jobs()] == ["stopped"])
