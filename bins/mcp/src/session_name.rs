//! Which session a server works in.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::sync::OnceLock;

use sandwire::Address;
use sandwire::session::proto::{RpcError, ThreadId};
use sandwire::session::state_dir;
use sha2::{Digest, Sha256};

pub(crate) enum SessionName {
    Given(String),
    /// The first of `STEM`, `STEM_2` and so on that no other server on this machine holds. So a
    /// restarted server gets its shell back, and a second window gets one of its own.
    FirstFree {
        stem: String,
        claim: OnceLock<Claim>,
    },
}

pub(crate) struct Claim {
    name: String,
    _lock: Option<File>,
}

impl SessionName {
    pub(crate) fn given(name: String) -> Result<Self, RpcError> {
        ThreadId::new(&name)?;
        Ok(Self::Given(name))
    }

    /// Hosts start their servers in the user's project, so that directory tells projects apart.
    pub(crate) fn for_project(address: &Address, project: &str) -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let digest = Sha256::digest(format!("{address}\0{}\0{project}", here.display()));
        let stem = format!("mcp_{}", hex::encode(&digest[..4]));
        Self::FirstFree { stem, claim: OnceLock::new() }
    }

    /// A name is claimed at its first use, since hosts also start a server just to list its tools.
    pub(crate) fn get(&self) -> &str {
        let (stem, claim) = match self {
            Self::Given(name) => return name,
            Self::FirstFree { stem, claim } => (stem, claim),
        };
        let claim = claim.get_or_init(|| {
            claim_first_free(stem).unwrap_or_else(|error| {
                tracing::error!("other servers may share the session {stem}: {error}");
                Claim { name: stem.clone(), _lock: None }
            })
        });
        &claim.name
    }
}

fn claim_first_free(stem: &str) -> io::Result<Claim> {
    let folder = state_dir()?.join("mcp");
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let mut name = stem.to_owned();
    let mut number = 1;
    loop {
        let file = File::create(folder.join(&name))?;
        match file.try_lock() {
            Ok(()) => return Ok(Claim { name, _lock: Some(file) }),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => number += 1,
        }
        name = format!("{stem}_{number}");
    }
}
