use std::fmt;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use zeroize::Zeroizing;

use crate::kernel::{Kernel, Linux};

/// The kernel's pool holds no more.
const MAX_ENTROPY_BYTES: usize = 512;

/// A machine that may be changed.
pub struct Machine {
    root: PathBuf,
    kernel: Box<dyn Kernel>,
}

/// The steps of a reseed that failed, one a line.
#[derive(Debug, thiserror::Error)]
pub struct ReseedError(Vec<(Step, io::Error)>);

#[derive(Debug, Clone, Copy, strum::Display)]
enum Step {
    #[strum(to_string = "open /dev/urandom")]
    Open,
    #[strum(to_string = "add entropy: ioctl RNDADDENTROPY")]
    AddEntropy,
    #[strum(to_string = "reseed crng: ioctl RNDRESEEDCRNG")]
    ReseedCrng,
    #[strum(to_string = "remove systemd random seed")]
    RemoveSeed,
    #[strum(to_string = "regen machine id")]
    MachineId,
    #[strum(to_string = "set clock")]
    Clock,
}

impl fmt::Display for ReseedError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(|(step, cause)| format!("{step}: {cause}")).collect();
        formatter.write_str(&lines.join("\n"))
    }
}

impl Machine {
    /// The machine that this process runs on.
    pub fn this() -> Self {
        Self::new("/", Linux)
    }

    /// A stand-in, whose files are under `root`.
    pub fn new(root: impl Into<PathBuf>, kernel: impl Kernel + 'static) -> Self {
        Self { root: root.into(), kernel: Box::new(kernel) }
    }

    /// Parts this machine's randomness, and its id if asked, from its clones', and sets its `clock`
    /// if given. Every step is tried.
    pub fn reseed(
        &self,
        entropy: &[u8],
        regen_machine_id: bool,
        clock: Option<std::time::SystemTime>,
    ) -> Result<(), ReseedError> {
        let mut steps = Vec::from_iter(clock.map(|now| (Step::Clock, self.kernel.set_clock(now))));
        match File::options().write(true).open(self.root.join("dev/urandom")) {
            Ok(urandom) => {
                if !entropy.is_empty() {
                    let added = self.kernel.add_entropy(&urandom, &pool_info(entropy));
                    steps.push((Step::AddEntropy, added));
                }
                steps.push((Step::ReseedCrng, self.kernel.reseed_crng(&urandom)));
            }
            Err(error) => steps.push((Step::Open, Err(error))),
        }
        let seed = self.root.join("var/lib/systemd/random-seed");
        steps.push((Step::RemoveSeed, unless_missing(fs::remove_file(seed))));
        if regen_machine_id {
            steps.push((Step::MachineId, unless_missing(self.regen_machine_id())));
        }
        let failures: Vec<_> =
            steps.into_iter().filter_map(|(step, result)| Some((step, result.err()?))).collect();
        if failures.is_empty() { Ok(()) } else { Err(ReseedError(failures)) }
    }

    fn regen_machine_id(&self) -> io::Result<()> {
        // In place, because the file is often a mount point.
        let mut file = File::options().write(true).open(self.root.join("etc/machine-id"))?;
        let mut id = [0; 16];
        getrandom::fill(&mut id)?;
        let line = format!("{:032x}\n", u128::from_be_bytes(id));
        file.write_all(line.as_bytes())?;
        file.set_len(line.len() as u64)?;
        file.set_permissions(Permissions::from_mode(0o444))?;

        // A link leads to the new id, but a copy would keep the old one alive.
        let dbus = self.root.join("var/lib/dbus/machine-id");
        if dbus.symlink_metadata().is_ok_and(|copy| copy.is_file())
            && let Err(error) = fs::remove_file(&dbus)
        {
            tracing::warn!("cannot remove {}: {error}", dbus.display());
        }
        Ok(())
    }
}

/// `struct rand_pool_info`: the bits to credit, the length, and the bytes.
fn pool_info(entropy: &[u8]) -> Zeroizing<Vec<u8>> {
    let entropy = &entropy[..entropy.len().min(MAX_ENTROPY_BYTES)];
    let len = entropy.len() as u32;
    Zeroizing::new([&(8 * len).to_ne_bytes(), &len.to_ne_bytes(), entropy].concat())
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
