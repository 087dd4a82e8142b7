//! A whole job through the adapter program.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use sandwire_adapter::Adapter;
use sandwire_testkit::{execution, write_script};

use crate::binary;
use crate::measure::{Target, race, runtime, time_row};
use crate::session::{Control, spawn_bash};

pub(crate) fn run() -> Result<()> {
    let (controls, runtime) = ([Control::start()?, Control::start()?], runtime()?);
    let [fresh, used] = controls.each_ref().map(|control| {
        let program = control.dir.path().join("adapter");
        write_script(
            &program,
            &format!(
                "exec {} adapter --connect unix:control.sock --run true \"$1\"",
                binary("sandwire-guardian").display()
            ),
        );
        Adapter::new(program, control.dir.path())
    });
    let job = async |adapter: &Adapter| {
        let mut execution = execution(&fastrand::u64(..).to_string(), 1);
        execution.session_id = adapter.resolve(&execution).await?;
        anyhow::Ok(adapter.execute(&execution)?.finish().await.map(drop)?)
    };
    let (fresh, used) = (fresh?, used?);
    runtime.block_on(
        futures::stream::iter(0..10_000).map(Ok).try_for_each_concurrent(8, |_| job(&used)),
    )?;
    let [fresh, used, bash] = race(
        100,
        [
            &mut || runtime.block_on(job(&fresh)),
            &mut || runtime.block_on(job(&used)),
            &mut spawn_bash,
        ],
    )?;
    time_row(
        "Resolve and execute of `true`",
        fresh,
        ("`bash -c true`", bash),
        Target::AtMost(30.0),
    );
    time_row(
        "The same, with 10,000 finished jobs on record",
        used,
        ("with none", fresh),
        Target::AtMost(1.05),
    );
    Ok(())
}
