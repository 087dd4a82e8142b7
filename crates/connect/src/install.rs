//! Putting the binaries on a far end that has a shell and nothing of ours.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sandwire_transport::{LinkError, Printable, Stream, os_reason};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::far_end::BINARIES;
use crate::{Address, Connector, FarEnd, Local, holder};

/// It does the last steps of an installation, so it cannot be left out.
const HELPER: &str = "sandwire-remote";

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

/// What [`Connector::install`] has done.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Installed {
    /// Where the binaries are now.
    pub directory: String,
    /// Their names.
    pub binaries: Vec<&'static str>,
    /// Whether clients find them there without [`Connector::far_bin`].
    pub is_on_path: bool,
    /// Reaches the new binaries. The connector that has installed them may still have a link to
    /// the old ones.
    pub connector: Connector,
}

/// Why an installation has failed. The binaries that were there are still whole.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InstallError {
    /// A binary cannot be read on this machine.
    #[error("cannot read {}: {}", .path.display(), os_reason(.cause))]
    Source {
        /// Which.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// The directory's name holds a NUL.
    #[error("the directory's name holds a NUL")]
    Directory,
    /// The address gives no shell.
    #[error("the far end has no shell to install with")]
    NoShell,
    /// The far end has no Linux programs.
    #[error("the far end is not Linux")]
    NotLinux,
    /// A binary is for another system.
    #[error("{binary} is for {ours}, but the far end is {theirs}; install from an archive for it")]
    WrongProcessor {
        /// Which.
        binary: &'static str,
        /// What it is for.
        ours: String,
        /// The far end's processor.
        theirs: String,
    },
    /// A binary did not arrive, or does not run there.
    #[error("cannot install {binary}: {cause}")]
    Upload {
        /// Which.
        binary: &'static str,
        /// Why.
        cause: Box<InstallError>,
    },
    /// The far end's shell has not given the answer that it should.
    #[error("the far end did not confirm")]
    Unconfirmed,
    /// The far end's shell is too slow.
    #[error("the far end's shell has not finished in {0:?}")]
    TimedOut(Duration),
    /// The far end was not reached.
    #[error(transparent)]
    Link(#[from] LinkError),
    /// The link or a script has failed.
    #[error("{}", Printable(os_reason(.0)))]
    Io(io::Error),
}

struct Binary {
    name: &'static str,
    bytes: Vec<u8>,
}

impl Connector {
    /// Installs the binaries in the directory `from` on the far end, which needs only `sh` and `cat`.
    ///
    /// They go `into` the given directory, or else into `~/.local/bin`, or `/usr/local/bin` if only
    /// that is on `PATH`. None replaces an old one until all have arrived and run there.
    pub async fn install(
        &self,
        from: &Path,
        into: Option<&str>,
    ) -> Result<Installed, InstallError> {
        let binaries = read_binaries(from)?;
        let place = match (into, self.address()) {
            (_, Address::Unix(_)) => return Err(InstallError::NoShell),
            (Some(dir), _) => {
                format!("d={}", shlex::try_quote(dir).map_err(|_| InstallError::Directory)?)
            }
            (None, Address::Ssh(_) | Address::Local) => IN_HOME.into(),
            (None, _) => ON_PATH.into(),
        };
        // Installations that run at once, also from one process, must not share their files.
        let shell = Shell {
            connector: self.for_shell(),
            prelude: format!("{place}\nn={}\n{PRELUDE}", fastrand::u32(..)),
        };
        check_processor(&shell.run("cat /bin/sh", b"").await?, &binaries)?;
        let answer = shell.upload(&binaries).await;
        if answer.is_err() {
            _ = shell.run(&format!("command -p rm -f {}", temporary_files(&binaries)), b"").await;
        }
        // A shared link would go on to the old agent.
        holder::retire(self.address()).map_err(InstallError::Io)?;

        let answer = String::from_utf8_lossy(&answer?).into_owned();
        let (directory, path) = answer.split_once('\n').ok_or(InstallError::Unconfirmed)?;
        let is_where_ssh_looks = matches!(self.address(), Address::Ssh(_)) && into.is_none();
        Ok(Installed {
            directory: directory.into(),
            binaries: binaries.iter().map(|binary| binary.name).collect(),
            is_on_path: is_where_ssh_looks || path.split(':').any(|entry| entry == directory),
            connector: self.clone().far_bin(format!("{directory}/{HELPER}")),
        })
    }
}

fn read_binaries(folder: &Path) -> Result<Vec<Binary>, InstallError> {
    let mut binaries = Vec::new();
    for name in BINARIES {
        let path = folder.join(name);
        match std::fs::read(&path) {
            Ok(bytes) => binaries.push(Binary { name, bytes }),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && name != HELPER => {}
            Err(cause) => return Err(InstallError::Source { path, cause }),
        }
    }
    Ok(binaries)
}

/// The header of any program there names the processor, and needs no `uname`.
fn check_processor(far_program: &[u8], binaries: &[Binary]) -> Result<(), InstallError> {
    let theirs = processor(far_program).ok_or(InstallError::NotLinux)?;
    for Binary { name, bytes } in binaries {
        let ours = processor(bytes).unwrap_or_else(|| "another system than Linux".into());
        if ours != theirs {
            return Err(InstallError::WrongProcessor { binary: name, ours, theirs });
        }
    }
    Ok(())
}

/// The processor that an ELF file is for.
fn processor(file: &[u8]) -> Option<String> {
    Some(match file.strip_prefix(b"\x7fELF")?.get(14..16)? {
        [62, 0] => "x86_64".into(),
        [183, 0] => "aarch64".into(),
        other => format!("ELF machine {other:?}"),
    })
}

impl Binary {
    /// Where it arrives, as a word of the shell.
    fn staged(&self) -> String {
        format!(r#""$s/.{}.$n""#, self.name)
    }

    /// Where it is put on disk, beside its final name.
    fn synced(&self) -> String {
        format!(r#""$d/.{}.$n.new""#, self.name)
    }
}

fn temporary_files(binaries: &[Binary]) -> String {
    let files = binaries.iter().flat_map(|binary| [binary.staged(), binary.synced()]);
    files.collect::<Vec<_>>().join(" ")
}

struct Shell {
    connector: Connector,
    prelude: String,
}

impl Shell {
    /// Returns the directory and the far end's `PATH`, on a line each.
    async fn upload(&self, binaries: &[Binary]) -> Result<Vec<u8>, InstallError> {
        // To `cat` a broken link looks like the end of the file, so nothing moves until all have run.
        for binary in binaries {
            let file = binary.staged();
            let script = format!("cat >{file}; command -p chmod 755 {file}; {file} --version");
            let cause = match self.run(&script, &binary.bytes).await {
                Ok(version) if version.starts_with(binary.name.as_bytes()) => continue,
                Ok(_) => InstallError::Unconfirmed,
                Err(cause) => cause,
            };
            return Err(InstallError::Upload { binary: binary.name, cause: cause.into() });
        }
        let mut script = format!("trap 'helper rm -f {}' EXIT\n", temporary_files(binaries));
        for binary in binaries {
            script += &format!("helper put {} {}\n", binary.staged(), binary.synced());
        }
        for binary in binaries {
            // Unlike `put`, this replaces a link and leaves its target alone.
            script += &format!("helper mv -f {} \"$d/{}\"\n", binary.synced(), binary.name);
        }
        self.run(&(script + r#"printf '%s\n%s' "$d" "$PATH""#), b"").await
    }

    /// Runs `script` on `input`, and returns the start of its output. The script goes on stdin too,
    /// since some prefixes split their arguments again.
    async fn run(&self, script: &str, input: &[u8]) -> Result<Vec<u8>, InstallError> {
        let shell = FarEnd { program: "sh", arguments: &[], local: Local::Spawn };
        let stream = self.connector.far_end(&shell).await?;
        // A shell sends no sign of life while it works, so the whole exchange has a limit.
        let mebibytes = (input.len() >> 20) as u32;
        let limit =
            stream.patience().first_limit().saturating_mul(SHELL_PATIENCE * (1 + mebibytes));
        let script = format!("{}\n{script}", self.prelude);
        let exchange = tokio::time::timeout(limit, exchange(stream, &script, input));
        exchange.await.map_err(|_| InstallError::TimedOut(limit))?
    }
}

async fn exchange(stream: Stream, script: &str, input: &[u8]) -> Result<Vec<u8>, InstallError> {
    let (reader, mut writer, _hangup) = stream.split();
    let mut reader = BufReader::new(reader).take(MAX_ANSWER_BYTES);
    let mut output = Vec::new();
    // The reader has the reason for any failure.
    _ = writer.write_all(format!("{{ set -e; echo {READY}\n{script}\nexit; }}\n").as_bytes()).await;
    // A shell reads ahead, so the input must wait until it has all of the script.
    while !output.ends_with(format!("{READY}\n").as_bytes()) {
        if reader.read_until(b'\n', &mut output).await.map_err(InstallError::Io)? == 0 {
            return Err(InstallError::NoShell);
        }
    }
    output.clear();
    let write = async move {
        writer.write_all(input).await?;
        writer.shutdown().await
    };
    let (written, read) = tokio::join!(write, reader.read_to_end(&mut output));
    read.map_err(InstallError::Io)?;
    if !input.is_empty() {
        written.map_err(InstallError::Io)?;
    }
    Ok(output)
}
