//! `install`: puts the binaries on a far end that has a shell and nothing of ours.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sandwire_cli::ConnectArgs;
use sandwire_connect::{Address, Connector, FarEnd, Local};
use sandwire_transport::Stream;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::NAME;

const BINARIES: [&str; 3] = ["sandwire-agent", "sandwire-guardian", NAME];

/// Start-up files may print before this.
const READY: &str = "sandwire is ready";

const MAX_ANSWER_BYTES: u64 = 1 << 20;

/// A script may take this many times the limit on silence, and as long again for each MiB it is sent.
const SHELL_PATIENCE: u32 = 4;

/// Clients look here over ssh, whatever `PATH` says.
const IN_HOME: &str = r#"d=$HOME/.local/bin"#;

/// Elsewhere no shell stands between a client and the binary, so it must be on `PATH`.
const ON_PATH: &str = r#"d=$HOME/.local/bin
case :$PATH: in
*:"$d":*) ;;
*:/usr/local/bin:*) if [ -w /usr/local/bin ] || [ -w / ]; then d=/usr/local/bin; fi ;;
esac"#;

/// The binaries wait in `$s`, the nearest directory that exists. From there the new helper does what
/// would take `mkdir`, `mv`, `sync` and `rm`.
const PRELUDE: &str = r#"case $d in /*) ;; *) d=$PWD/$d ;; esac
s=$d; until [ -d "$s/" ]; do s=${s%/*}; done
helper() { r=$s/.sandwire-remote.$n; "$r" "$@" --connect local --far-bin "$r"; }"#;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An archive from `cargo xtask dist`, or a directory of binaries [default: those beside this one]
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,

    /// Where to put them [default: ~/.local/bin, or /usr/local/bin if only that is on PATH]
    #[arg(long, value_name = "DIR")]
    dir: Option<String>,

    #[command(flatten)]
    connect: ConnectArgs,
}

impl Args {
    pub(crate) async fn run(self) -> Result<u8> {
        let binaries = self.binaries()?;
        let connector = self.connect.connector()?.far_bin("sh");
        let is_ssh = matches!(connector.address(), Address::Ssh(_));
        let place = match (&self.dir, connector.address()) {
            (_, Address::Unix(_)) => bail!("a unix: address has no shell to install with"),
            (Some(dir), _) => format!("d={}", shlex::try_quote(dir)?),
            (None, Address::Ssh(_) | Address::Local) => IN_HOME.into(),
            (None, _) => ON_PATH.into(),
        };
        let prelude = format!("{place}\nn={}\n{PRELUDE}", std::process::id());
        let shell = async |script: &str, input: &[u8]| {
            far_shell(&connector, &format!("{prelude}\n{script}"), input).await
        };
        check_processor(&shell("cat /bin/sh", b"").await?, &binaries)?;

        let staged = |name: &str| format!(r#""$s/.{name}.$n""#);
        let names = || binaries.iter().map(|(name, _)| *name);
        let synced = |name: &str| format!(r#""$d/.{name}.$n.new""#);
        let all = names().map(staged).chain(names().map(synced)).collect::<Vec<_>>().join(" ");
        // To `cat` a broken link looks like the end of the file, so nothing moves until all have run.
        let uploaded = async {
            for (name, bytes) in &binaries {
                let file = staged(name);
                let script = format!("cat >{file}; command -p chmod 755 {file}; {file} --version");
                let version = shell(&script, bytes)
                    .await
                    .with_context(|| format!("cannot install {name}"))?;
                ensure!(version.starts_with(name.as_bytes()), "{name} does not run on the far end");
            }
            let mut script = format!("trap 'helper rm -f {all}' EXIT\n");
            script.extend(names().map(|it| format!("helper put {} {}\n", staged(it), synced(it))));
            // Unlike `put`, this replaces a link and leaves its target alone.
            script.extend(names().map(|it| format!("helper mv -f {} \"$d/{it}\"\n", synced(it))));
            shell(&(script + r#"printf '%s\n%s' "$d" "$PATH""#), b"").await
        }
        .await;
        if uploaded.is_err() {
            _ = shell(&format!("command -p rm -f {all}"), b"").await;
        }
        // A shared link would go on to the old agent.
        sandwire_connect::holder::retire(connector.address())?;
        let answer = String::from_utf8_lossy(&uploaded?).into_owned();
        let (dir, path) = answer.split_once('\n').context("the far end did not confirm")?;
        sandwire_cli::print_table(
            &binaries
                .iter()
                .map(|(name, _)| [format!("installed {dir}/{name}")])
                .collect::<Vec<_>>(),
        )?;
        if !(is_ssh && self.dir.is_none() || path.split(':').any(|entry| entry == dir)) {
            sandwire_cli::warn(
                NAME,
                format_args!("{dir} is not on PATH there: add it, or give clients --far-bin"),
            );
        }
        Ok(0)
    }

    fn binaries(&self) -> Result<Vec<(&'static str, Vec<u8>)>> {
        let unpacked = tempfile::tempdir()?;
        let folder = match &self.from {
            None => std::env::current_exe()?.with_file_name(""),
            Some(folder) if folder.is_dir() => folder.clone(),
            Some(archive) => unpack(archive, unpacked.path())
                .with_context(|| format!("cannot unpack {}", archive.display()))?,
        };
        let present = BINARIES.into_iter().filter(|name| folder.join(name).exists());
        let binaries: Vec<_> = present
            .map(|name| Ok((name, std::fs::read(folder.join(name))?)))
            .collect::<Result<_>>()?;
        ensure!(
            folder.join(NAME).exists(),
            "{} holds no {NAME}",
            self.from.as_ref().unwrap_or(&folder).display()
        );
        Ok(binaries)
    }
}

fn unpack(archive: &Path, into: &Path) -> Result<PathBuf> {
    let status = Command::new("tar")
        .args(["-xzf", "-", "--strip-components=1"])
        .stdin(std::fs::File::open(archive)?)
        .current_dir(into)
        .status()?;
    ensure!(status.success(), "tar ended with {status}");
    Ok(into.join("bin"))
}

/// The header of any program there names the processor, and needs no `uname`.
fn check_processor(far_program: &[u8], binaries: &[(&str, Vec<u8>)]) -> Result<()> {
    let theirs = machine(far_program).context("the far end is not Linux")?;
    for (name, bytes) in binaries {
        let ours = machine(bytes)
            .with_context(|| format!("{name} here is not a Linux program; pass --from ARCHIVE"))?;
        ensure!(
            ours == theirs,
            "{name} is for {ours}, but the far end is {theirs}; pass --from an archive for it"
        );
    }
    Ok(())
}

/// The processor that an ELF file is for.
fn machine(file: &[u8]) -> Option<String> {
    Some(match file.strip_prefix(b"\x7fELF")?.get(14..16)? {
        [62, 0] => "x86_64".into(),
        [183, 0] => "aarch64".into(),
        other => format!("ELF machine {other:?}"),
    })
}

/// Runs `script` on `input`, and returns the start of its output. The script goes on stdin too, since
/// some prefixes split their arguments again.
async fn far_shell(connector: &Connector, script: &str, input: &[u8]) -> Result<Vec<u8>> {
    let stream: Stream =
        connector.far_end(&FarEnd { program: "sh", arguments: &[], local: Local::Spawn }).await?;
    // A shell sends no sign of life while it works, so the whole exchange has a limit.
    let mebibytes = (input.len() >> 20) as u32;
    let limit = stream.patience().first_limit().saturating_mul(SHELL_PATIENCE * (1 + mebibytes));
    let exchange = tokio::time::timeout(limit, run_script(stream, script, input));
    exchange.await.with_context(|| format!("the far end's shell has not finished in {limit:?}"))?
}

async fn run_script(stream: Stream, script: &str, input: &[u8]) -> Result<Vec<u8>> {
    let (reader, mut writer, _hangup) = stream.split();
    let mut reader = BufReader::new(reader).take(MAX_ANSWER_BYTES);
    let mut output = Vec::new();
    // The reader has the reason for any failure.
    _ = writer.write_all(format!("{{ set -e; echo {READY}\n{script}\nexit; }}\n").as_bytes()).await;
    // A shell reads ahead, so the input must wait until it has all of the script.
    while !output.ends_with(format!("{READY}\n").as_bytes()) {
        ensure!(reader.read_until(b'\n', &mut output).await? > 0, "the far end has no shell");
    }
    output.clear();
    let write = async move {
        writer.write_all(input).await?;
        writer.shutdown().await
    };
    let (written, read) = tokio::join!(write, reader.read_to_end(&mut output));
    read?;
    if !input.is_empty() {
        written?;
    }
    Ok(output)
}
