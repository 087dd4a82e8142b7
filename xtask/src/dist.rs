//! The archive for operators, and a trial of it.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use sandwire_testkit::process::Signal;
use sandwire_testkit::{Daemon, Run};
use xshell::{Shell, cmd};

use crate::tools::{BINARIES, MCP, build_static, target_dir};

/// The largest sizes of the two binaries that go into every image.
const MAX_BYTES: [(&str, u64); 2] = [("sandwire-agent", 4_000_000), ("sandwire-remote", 7_000_000)];

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let built = build_static(sh, &[MCP])?;
    let binaries = [&BINARIES[..], &[MCP]].concat();
    let name = format!("sandwire-{}-{}-linux", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let (dist, archive) = (target_dir().join("dist"), format!("{name}.tar.gz"));
    let tree = dist.join(&name);
    sh.remove_path(&dist)?;
    let bin = sh.create_dir(tree.join("bin"))?;
    for &binary in &binaries {
        sh.copy_file(built.join(binary), &bin)?;
        cmd!(sh, "cargo run --quiet --features sandwire-cli/manual --bin {binary}")
            .env("SANDWIRE_MANUAL", &tree)
            .run()?;
    }
    cmd!(sh, "cp -r README.md CHANGELOG.md LICENSE docs {tree}").run()?;
    cmd!(sh, "cp -r deploy {tree}/systemd").run()?;
    sh.change_dir(&tree);
    sh.write_file(
        "SHA256SUMS",
        cmd!(sh, "find bin -type f -exec sha256sum '{}' +").read()? + "\n",
    )?;
    sh.change_dir(&dist);
    cmd!(sh, "tar --create --gzip --sort=name --owner=0 --group=0 --file {archive} {name}")
        .run()?;
    sh.write_file("SHA256SUMS", cmd!(sh, "sha256sum {archive}").read()? + "\n")?;
    try_out(&bin, &dist.join(&archive))?;
    println!("{}", dist.join(archive).display());
    for &binary in &binaries {
        let bytes = bin.join(binary).metadata()?.len();
        println!("{binary}: {bytes} bytes");
        if let Some((_, most)) = MAX_BYTES.iter().find(|(name, _)| *name == binary) {
            ensure!(bytes < *most, "that is over {most}");
        }
    }
    Ok(())
}

/// Installs from the archive, works through an agent, and upgrades under a live session. The daemons
/// are stopped as the units stop them: by SIGTERM to the main process alone.
fn try_out(bin: &Path, archive: &Path) -> Result<()> {
    let home = tempfile::tempdir()?;
    let command = |script: &str| {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-ec", script])
            .current_dir(&home)
            .env_clear()
            .env("HOME", home.path())
            .env("UNPACKED", bin)
            .env("ARCHIVE", archive);
        command
            .env("PATH", format!("{}/.local/bin:/usr/bin:/bin", home.path().display()))
            .env("SANDWIRE_CONNECT", "agent:unix:agent.sock");
        command
    };
    let agent =
        || Daemon::listening(&mut command("exec sandwire-agent serve --listen unix:agent.sock"));
    command(r#""$UNPACKED/sandwire-remote" install --connect cmd:env --from "$ARCHIVE""#)
        .run()
        .ok();
    command(r#""$UNPACKED/sandwire-mcp" --version; test ! -e .local/bin/sandwire-mcp"#).run().ok();
    let mut first = agent();
    command("echo text >a; sandwire-remote put a b; sandwire-guardian run s 'KEPT=$(cat ~/b)'; sandwire-remote install --from \"$ARCHIVE\"").run().ok();
    first.stop(Signal::TERM);
    let _second = agent();
    command("sandwire-guardian shutdown --connect local").run().ok();
    Daemon::listening(&mut command("exec sandwire-guardian serve")).stop(Signal::TERM);
    let kept = command("trap 'sandwire-guardian shutdown --all --connect local' EXIT; sandwire-guardian run s 'echo $KEPT'").run().ok();
    ensure!(kept.starts_with("text\n"), "the session was lost: {kept:?}");
    Ok(())
}
