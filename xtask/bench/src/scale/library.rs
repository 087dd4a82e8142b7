//! The facade's calls.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use sandwire::session::proto::action::{Action, ActionParams};
use sandwire::session::proto::{Snapshot, call};
use sandwire::{Address, Connector, Sandbox, Stream, exec, session};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Place, ROUNDS, grow};
use crate::measure::{bare_spawn, race, runtime};
use crate::session::spawn_bash;

fn connector(place: &Place) -> Connector {
    Connector::new(Address::AgentUnix(place.dir.path().join("agent.sock")))
}

fn case(
    (measure, size): (&str, usize),
    ours: impl AsyncFn(&Sandbox, &Place, usize) -> Result<()>,
    (name, floor): (&str, impl Fn(&Place, usize) -> Result<()>),
) -> Result<()> {
    grow(measure, size, name, |place, size| {
        let (runtime, sandbox) = (runtime()?, Sandbox::new(connector(place)));
        let mut ours = || runtime.block_on(ours(&sandbox, place, size));
        race(ROUNDS, [&mut ours, &mut || floor(place, size)])
    })
}

pub(super) fn run() -> Result<()> {
    commands()?;
    forwards()?;
    sessions()?;
    files()
}

fn commands() -> Result<()> {
    case(
        ("`Sandbox::output`, $N at once", 50),
        async |sandbox, _, size| {
            let command = exec::Command::new("true");
            Ok(try_join_all((0..size).map(|_| sandbox.output(&command))).await.map(drop)?)
        },
        ("bare spawns", |_, size| (0..size).try_for_each(|_| bare_spawn())),
    )?;
    case(
        ("`Sandbox::spawn`, $N one-byte writes to `cat`", 20_000),
        async |sandbox, _, size| {
            let mut child = sandbox.spawn(&exec::Command::new("cat")).await?;
            let (mut stdin, mut stdout) =
                child.stdin.take().zip(child.stdout.take()).expect("piped");
            let write = async move {
                for _ in 0..size {
                    stdin.write_u8(0).await?;
                }
                stdin.shutdown().await
            };
            let mut echo = Vec::new();
            ensure!(tokio::try_join!(write, stdout.read_to_end(&mut echo))?.1 == size);
            Ok(())
        },
        ("a pipe", |place, size| {
            place.run("dd if=/dev/zero bs=1 count=$N status=none | cat", size)
        }),
    )
}

fn forwards() -> Result<()> {
    let server = TcpListener::bind("127.0.0.1:0")?;
    let address = server.local_addr()?;
    std::thread::spawn(move || {
        server.incoming().try_for_each(|client| client?.write_all(b"hello"))
    });
    case(
        ("`exec::forward`, $N connections in turn", 100),
        async |_, place, size| {
            for _ in 0..size {
                let ((mut near, far), agent) = (Stream::pair()?, connector(place).agent().await?);
                let (input, output, _) = far.split();
                near.shutdown().await?;
                exec::forward(agent, &sandwire::Endpoint::Port(address.port()), input, output)
                    .await?;
                ensure!(near.read_to_end(&mut Vec::new()).await? == 5);
            }
            Ok(())
        },
        ("direct", |_, size| {
            (0..size).try_for_each(|_| Ok(TcpStream::connect(address)?.read_exact(&mut [0; 5])?))
        }),
    )
}

fn sessions() -> Result<()> {
    let bashes = |_: &Place, size| (0..size).try_for_each(|_| spawn_bash());
    case(
        ("`session::Client::output`, $N commands in one session", 200),
        async |sandbox, _, size| {
            for _ in 0..size {
                sandbox.sessions().output("s", &session::Command::new("echo a line")).await?;
            }
            Ok(())
        },
        ("`bash -c true`", bashes),
    )?;
    case(
        ("`shell.run_action`, a line of $N quoted words", 2_000),
        async |sandbox, place, size| {
            let action = Action::command(format!(": {}", r#""a"$b "#.repeat(size)));
            let snapshot = Snapshot::new("s", place.dir.path().to_string_lossy());
            let params = ActionParams::new(snapshot, action, String::new());
            let result =
                sandbox.sessions().call::<call::RunAction>(&params, Duration::from_secs(15));
            ensure!(result.await?.state.is_some_and(|state| state.exit_code == Some(0)));
            Ok(())
        },
        ("`bash`", |place, size| place.run(r#"eval ": $(printf '"a"$b %.0s' $(seq $N))""#, size)),
    )
}

fn files() -> Result<()> {
    case(
        ("`fs::Client`, `stat` and `read` of $N files at once", 1_000),
        async |sandbox, place, size| {
            fs::write(place.dir.path().join("file"), "text")?;
            let files = sandbox.files().await?;
            let both = |_| futures::future::try_join(files.stat("file"), files.read("file", 0, 9));
            Ok(try_join_all((0..size).map(both)).await.map(drop)?)
        },
        ("`std::fs`", |place, size| {
            (0..size).try_for_each(|_| Ok(fs::read(place.dir.path().join("file")).map(drop)?))
        }),
    )?;
    case(
        ("`fs::Client`, $N one-byte `append`s in turn", 1_000),
        async |sandbox, _, size| {
            let files = sandbox.files().await?;
            files.write("log", "").await?;
            for _ in 0..size {
                files.append("log", "x").await?;
            }
            ensure!(files.read_to_end("log", size).await?.len() == size);
            Ok(())
        },
        ("`>>`", |place, size| place.run("for i in $(seq $N); do printf x >>log; done", size)),
    )
}
