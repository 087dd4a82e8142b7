use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use sandwire::fs::{Client, CopyOptions};
use sandwire::{Address, Connector};
use sandwire_testkit::process::Signal;
use sandwire_testkit::{Daemon, tree};

use super::{Footprint, Tally};

const FILES: usize = 8;

pub(super) fn run(home: &Path, tally: &mut Tally) -> Result<()> {
    let start = || {
        let mut serve = std::process::Command::new(crate::binary("sandwire-remote"));
        Daemon::listening(
            serve
                .args(["serve", "--listen", "unix:files.sock"])
                .current_dir(home)
                .env("HOME", home),
        )
    };
    let mut server = start();
    let runtime = crate::measure::runtime()?;
    let mut before = None;
    let connector = Connector::new(Address::Unix(home.join("files.sock")));
    let [source, copy] = ["source", "copy"].map(|name| home.join(name));
    let contents = |folder: &Path| {
        (0..FILES)
            .map(|name| std::fs::read(folder.join(name.to_string())).unwrap_or_default())
            .collect::<Vec<_>>()
    };
    std::fs::create_dir(&source)?;
    for round in 0..1000 {
        for name in 0..FILES {
            let mut bytes = vec![0; fastrand::usize(..1 << fastrand::u32(..20))];
            fastrand::fill(&mut bytes);
            std::fs::write(source.join(name.to_string()), bytes)?;
        }
        let transfer = async || {
            let client = Client::connect(&connector).await?;
            let options = CopyOptions::tree();
            if round % 2 == 0 {
                client.put(&source, &copy, &options).await
            } else {
                client.get(&source, &copy, &options).await
            }
        };
        if fastrand::u8(..4) == 0 {
            let old = contents(&copy);
            let moment = Duration::from_micros(fastrand::u64(..5000));
            // The last half leaves the server alive, so that a leak can show.
            let kills = round < 500 && fastrand::bool();
            let mut transfer = Box::pin(transfer());
            if runtime
                .block_on(async { tokio::time::timeout(moment, &mut transfer).await })
                .is_err()
            {
                tally.faults += 1;
                if kills {
                    server.stop(Signal::KILL);
                    server = start();
                }
            }
            runtime.block_on(async { drop(transfer) });
            for ((found, old), new) in contents(&copy).iter().zip(old).zip(contents(&source)) {
                tally.compare(found, if *found == old { &old } else { &new });
            }
        }
        runtime.block_on(transfer())?;
        contents(&copy)
            .iter()
            .zip(contents(&source))
            .for_each(|(found, new)| tally.compare(found, &new));
        if round == 700 {
            runtime.block_on(tokio::task::yield_now());
            before = Some(Footprint::at_rest(server.id()));
        }
    }
    drop(runtime);
    before.into_iter().for_each(|before| tally.weigh(server.id(), before));
    ensure!(
        tree::names(&copy) == tree::names(&source),
        "files were left behind: {}",
        tree::names(&copy)
    );
    Ok(())
}
