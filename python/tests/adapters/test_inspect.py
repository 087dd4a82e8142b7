"""The Inspect provider beyond Inspect's checks: configuration, the life of a sample, and limits."""

import asyncio
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest
from inspect_ai import Task, eval_async
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalLog, read_eval_log_async
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import bash_session
from inspect_ai.util import (
    SandboxEnvironment,
    SandboxEnvironmentSpec,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandbox,
)
from inspect_ai.util._sandbox.limits import override_max_exec_output_size

from sandwire import AsyncSandbox, NotInstalledError
from sandwire.inspect import SandwireConfig, SandwireEnvironment

from .places import BINARIES, SYSTEM_PATH, private_machine

Step = Callable[[TaskState], Awaitable[None]]


@solver
def doing(step: Step) -> Solver:
    async def solve(state: TaskState, _: Generate) -> TaskState:
        await step(state)
        return state

    return solve


async def nothing(_: TaskState) -> None:
    pass


async def evaluate(config: SandwireConfig | str, samples: list[Sample], step: Step, **options: object) -> EvalLog:
    task = Task(dataset=samples, solver=doing(step), sandbox=SandboxEnvironmentSpec("sandwire", config))
    (log,) = await eval_async(task, model="mockllm/model", max_samples=len(samples), **options)
    return log


@asynccontextmanager
async def one_sample(config: SandwireConfig | str) -> AsyncIterator[SandboxEnvironment]:
    environments = await SandwireEnvironment.sample_init("task", config, {})
    try:
        yield environments["default"]
    finally:
        await SandwireEnvironment.sample_cleanup("task", config, environments, interrupted=False)


class Lifecycle:
    """A configuration whose `up` and `down` leave a record."""

    def __init__(self, directory: Path, then: str = "echo local", **settings: object) -> None:
        self.directory = directory
        enter = f"cd {shlex.quote(str(directory))}"
        self.config = SandwireConfig(
            up=f'{enter}; echo "$SANDWIRE_SANDBOX_ID" >> up; {then}',
            down=f'{enter}; echo "$SANDWIRE_SANDBOX_ID" >> down; echo "$SANDWIRE_ADDRESS" > address',
            scratch=str(directory),
            **settings,
        )

    def ids(self, name: str) -> list[str]:
        return sorted((self.directory / name).read_text().split())

    def assert_each_went_down_once(self, count: int) -> None:
        assert len(set(self.ids("up"))) == count
        assert self.ids("down") == self.ids("up")


@pytest.mark.parametrize(
    "settings",
    [{}, {"up": "x"}, {"address": "local", "down": "x"}, {"address": "local", "up": "x", "down": "x"}, {"adress": "x"}],
)
def test_a_configuration_names_exactly_one_place(settings: dict[str, str]) -> None:
    with pytest.raises(ValueError, match="SandwireConfig"):
        SandwireConfig(**settings)


@pytest.mark.parametrize(("config", "message"), [(None, "no default address"), ("box", "neither an address")])
async def test_there_is_no_default_address(config: str | None, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        await SandwireEnvironment.task_init("task", config)


async def test_a_file_gives_the_configuration_and_a_given_directory_is_kept(tmp_path: Path) -> None:
    file = tmp_path / "sandbox.toml"
    file.write_text(f'address = "local"\ncwd = "{tmp_path}/work"\n')
    async with one_sample(str(file)) as environment:
        await environment.write_file("made", "text")
    assert (tmp_path / "work/made").read_text() == "text"


async def test_samples_at_one_address_have_their_own_files_and_leave_none(machine: str) -> None:
    config = SandwireConfig(address=machine, user="tester", scratch="/home/tester/samples")
    all_are_set_up = asyncio.Barrier(3)
    seen = {}

    async def step(state: TaskState) -> None:
        await all_are_set_up.wait()
        seen[state.sample_id] = await sandbox().read_file("data/copy")
        assert (await sandbox().exec(["mkdir", "-p", "of/root"], user="root")).success

    setup = "cp data/given data/copy"
    samples = [Sample("", id=name, files={"data/given": f"for {name}"}, setup=setup) for name in "abc"]
    log = await evaluate(config, samples, step)
    assert log.status == "success", log.error
    assert seen == {name: f"for {name}" for name in "abc"}
    async with AsyncSandbox.connect(machine) as place:
        assert await place.listdir(config.scratch) == []
    assert (await read_eval_log_async(log.location)).eval.sandbox.config == config


async def test_inspects_lasting_shells_start_in_their_own_samples_directory(machine: str) -> None:
    first_has_its_shell = asyncio.Event()

    async def step(state: TaskState) -> None:
        if state.sample_id == 2:
            await first_has_its_shell.wait()
        try:
            await sandbox().exec(["mkfifo", "pipe"])
            directory = (await sandbox().exec(["pwd"])).stdout
            line = f"pwd > {directory.strip()}/pipe"
            _, reported = await asyncio.gather(
                bash_session(wait_for_output=1)(action="type_submit", input=line), sandbox().exec(["cat", "pipe"])
            )
            assert reported.stdout == directory
        finally:
            first_has_its_shell.set()

    log = await evaluate(machine, [Sample(""), Sample("")], step)
    assert log.status == "success", log.error
    async with AsyncSandbox.connect(machine) as place:
        assert [name for name in await place.listdir("/tmp") if name.startswith("sandwire-")] == []


async def test_each_sample_gets_a_sandbox_and_its_metadata_stays_text(tmp_path: Path) -> None:
    life = Lifecycle(tmp_path, 'printf %s "$SAMPLE_METADATA_BASE_IMAGE" > "$SANDWIRE_SAMPLE_ID"; echo wait; echo local')
    image = "$(touch ran); 'x"
    samples = [Sample("", id=name, metadata={"base-image": image, "patch": "x" * 200_000}) for name in "ab"]
    log = await evaluate(life.config, samples, nothing)
    assert log.status == "success", log.error
    life.assert_each_went_down_once(2)
    assert [(tmp_path / name).read_text() for name in ("a", "b", "address")] == [image, image, "local\n"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("then", "setup", "message"),
    [
        ("echo no capacity >&2; exit 3", None, "exited with 3: 'no capacity'"),
        ("true", None, "printed no address"),
        ('echo "agent:unix:$PWD/missing"', None, "cannot reach"),
        ("echo local", "echo bad setup >&2; exit 1", "bad setup"),
    ],
)
async def test_a_failed_start_is_taken_down(tmp_path: Path, then: str, setup: str | None, message: str) -> None:
    life = Lifecycle(tmp_path, then)
    log = await evaluate(life.config, [Sample("", setup=setup)], nothing)
    assert message in log.error.traceback
    life.assert_each_went_down_once(1)


async def test_an_up_that_hangs_is_killed() -> None:
    config = SandwireConfig(up="sleep infinity", down="true", command_timeout=0.05)
    with pytest.raises(RuntimeError, match="`up` command was killed"):
        await SandwireEnvironment.sample_init("task", config, {})


async def test_an_up_may_leave_a_process_that_holds_its_output(tmp_path: Path) -> None:
    enter = f"cd {shlex.quote(str(tmp_path))}"
    config = SandwireConfig(
        up=f"{enter}; sleep infinity & echo $! > pid; echo local", down=f'{enter}; kill "$(cat pid)"', cwd=str(tmp_path)
    )
    async with one_sample(config) as environment:
        assert (await environment.exec(["sh", "-c", 'kill -0 "$(cat pid)"'])).success


async def test_cancelling_during_up_ends_it_and_runs_down(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "started")
    life = Lifecycle(tmp_path, "echo $$ > started; exec sleep infinity")
    async with anyio.create_task_group() as group:
        group.start_soon(SandwireEnvironment.sample_init, "task", life.config, {})
        pid = int(await asyncio.to_thread((tmp_path / "started").read_text))
        group.cancel_scope.cancel()
    life.assert_each_went_down_once(1)
    assert not Path(f"/proc/{pid}").exists()


async def test_an_interrupted_run_is_taken_down(tmp_path: Path) -> None:
    life = Lifecycle(tmp_path)
    everyone = asyncio.Barrier(3)

    async def step(_: TaskState) -> None:
        await everyone.wait()
        await sandbox().exec(["sleep", "infinity"])

    async with anyio.create_task_group() as group:
        group.start_soon(evaluate, life.config, [Sample(""), Sample("")], step)
        await everyone.wait()
        group.cancel_scope.cancel()
    life.assert_each_went_down_once(2)


def test_ctrl_c_takes_the_sandbox_down(tmp_path: Path) -> None:
    life = Lifecycle(tmp_path)
    os.mkfifo(tmp_path / "started")
    setup = f"echo > {shlex.quote(str(tmp_path))}/started; sleep infinity"
    program = (
        "import signal, sys, inspect_ai, inspect_ai.dataset\n"
        # A test run in the background inherits an ignored SIGINT.
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sample = inspect_ai.dataset.Sample('', setup=sys.argv[1])\n"
        "sandbox = inspect_ai.util.SandboxEnvironmentSpec.model_validate_json(sys.argv[2])\n"
        "inspect_ai.eval(inspect_ai.Task([sample], sandbox=sandbox), model='mockllm/model')"
    )
    spec = SandboxEnvironmentSpec("sandwire", life.config).model_dump_json()
    with subprocess.Popen([sys.executable, "-c", program, setup, spec], start_new_session=True) as run:
        (tmp_path / "started").read_text()
        os.killpg(run.pid, signal.SIGINT)
    life.assert_each_went_down_once(1)


async def test_the_end_of_a_task_takes_down_what_is_left(tmp_path: Path) -> None:
    life = Lifecycle(tmp_path)
    await SandwireEnvironment.sample_init("task", life.config, {})
    await SandwireEnvironment.task_cleanup("task", life.config, cleanup=True)
    life.assert_each_went_down_once(1)


async def test_a_sandbox_that_stays_is_named(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    life = Lifecycle(tmp_path)
    await SandwireEnvironment.sample_init("task", life.config, {})
    await SandwireEnvironment.task_cleanup("task", life.config, cleanup=False)
    assert not (tmp_path / "down").exists()
    assert life.ids("up")[0] in caplog.text

    async with one_sample(SandwireConfig(up="echo local", down="echo stuck >&2; false", cwd=str(tmp_path))):
        pass
    assert "stuck" in caplog.text


async def test_missing_binaries_are_installed_unless_that_is_turned_off() -> None:
    with private_machine(with_binaries=False) as address:
        with pytest.raises(SandboxUnavailableError) as refusal:
            await SandwireEnvironment.sample_init("task", SandwireConfig(address=address, install=False), {})
        assert isinstance(refusal.value.__cause__, NotInstalledError)
        config = SandwireConfig(address=address, user="tester")
        await SandwireEnvironment.task_init("task", config)
        async with one_sample(config) as environment:
            assert (await environment.exec(["whoami"])).stdout == "tester\n"


async def test_an_image_with_only_the_agent_gets_the_rest() -> None:
    with private_machine(with_binaries=False) as address:
        async with AsyncSandbox.connect(address, install=True) as place:
            await place.exec('rm "$(command -v sandwire-remote)"', shell=True, check=True)
        async with one_sample(address) as environment:
            await environment.write_file("file", "text")
            assert await environment.read_file("file") == "text"


async def test_too_much_output_keeps_the_end_and_the_command(machine: str) -> None:
    async with one_sample(machine) as environment:
        with override_max_exec_output_size(4):
            ran = await environment.exec(["sh", "-c", "head -c 1000000 /dev/zero; echo end; echo ok >&2; exit 3"])
    assert (ran.returncode, ran.stdout, ran.stderr) == (3, "[the first 1000000 bytes were dropped]\nend\n", "ok\n")


async def test_a_timeout_is_that_of_the_command(machine: str) -> None:
    async with one_sample(machine) as environment:
        with pytest.raises(SandboxTimeoutError) as timeout:
            await environment.exec(["sleep", "infinity"], input=bytes(10 << 20), timeout=1)
    assert timeout.value.reason == "command"


async def test_what_cannot_start_or_does_not_read_is_a_result(machine: str) -> None:
    async with one_sample(machine) as environment:
        missing = await environment.exec(["no-such-program"])
        assert (missing.returncode, "no-such-program" in missing.stderr) == (127, True)
        assert "nowhere" in (await environment.exec(["true"], cwd="nowhere")).stderr
        assert (await environment.exec(["true"], input=bytes(10 << 20))).success
        assert (await environment.exec(["printf", "\\377"])).stdout == "\N{REPLACEMENT CHARACTER}"


async def test_an_impossible_user_is_unsupported(machine: str) -> None:
    async with one_sample(machine) as environment:
        with pytest.raises(SandboxUserUnsupportedError):
            await environment.read_file("/etc/passwd", user="stranger")
    async with one_sample(f"{machine} setpriv --reuid=tester --regid=tester --clear-groups") as environment:
        with pytest.raises(SandboxUserUnsupportedError):
            await environment.exec(["true"], user="root")
        with pytest.raises(SandboxUserUnsupportedError):
            await environment.write_file("file", "", user="root")


async def test_a_sandbox_that_has_gone_is_unavailable(tmp_path: Path) -> None:
    socket = tmp_path / "agent"
    serve = [BINARIES / "sandwire-agent", "serve", "--listen", f"unix:{socket}"]
    with subprocess.Popen(serve, env={"HOME": str(tmp_path), "PATH": f"{BINARIES}:{SYSTEM_PATH}"}) as agent:
        try:
            config = SandwireConfig(address=f"agent:unix:{socket}", cwd=str(tmp_path), connect_timeout=60)
            async with one_sample(config) as environment:
                with pytest.raises(SandboxUnavailableError, match="unknown"):
                    await environment.exec(["sh", "-c", f"kill -KILL {agent.pid}"])
        finally:
            agent.kill()


async def test_the_connection_gives_a_shell_in_the_samples_directory(machine: str) -> None:
    async with one_sample(machine) as environment:
        await environment.exec(["chmod", "777", "."])
        command = (await environment.connection(user="tester")).command
        subprocess.run(command, shell=True, input=b"whoami > who; exit\n", capture_output=True, check=True)
        assert await environment.read_file("who") == "tester\n"
    with pytest.raises(ConnectionError):
        await environment.connection()
