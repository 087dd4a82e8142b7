//! Which holder a client may use. Its name is a hash of all that decides where ssh would lead now,
//! so that a changed configuration never reaches the old machine.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Stdio;

use super::Request;
use crate::ssh;

/// They differ from one command line to the next, and tell a proxy nothing.
const VOLATILE: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

/// A jump host can have one of its own.
const MAX_JUMPS: usize = 8;

/// ssh's settings for a destination, as it has resolved them.
pub(super) struct Place(String);

fn hash(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

impl Place {
    /// `None` if ssh will not say.
    pub(super) fn of(destination: &str) -> Option<Self> {
        let output = ssh::to(destination, &["-G"]).stdin(Stdio::null()).output().ok()?;
        let place = Self(String::from_utf8_lossy(&output.stdout).into());
        (output.status.success() && place.values("hostname").next().is_some()).then_some(place)
    }

    fn values(&self, setting: &str) -> impl Iterator<Item = &str> {
        self.0.lines().filter_map(move |line| line.strip_prefix(setting)?.strip_prefix(' '))
    }

    /// The same for every alias of one login.
    fn prefix(&self) -> String {
        // A home may be shared by several machines.
        let machine = rustix::system::uname();
        let login = ["user", "hostname", "port"].map(|setting| self.values(setting).next());
        hash((machine.nodename(), login))
    }

    pub(super) fn has_file(&self, name: &str) -> bool {
        name.starts_with(&self.prefix())
    }

    pub(super) fn holder_name(&self, request: &Request) -> String {
        let has_proxy_command = self.values("proxycommand").next().is_some();
        let is_sent = |name: &str| self.values("sendenv").any(|pattern| may_match(pattern, name));
        let mut environment = BTreeMap::from_iter(std::env::vars_os());
        environment.retain(|name, _| {
            let name = name.to_string_lossy();
            name == "SSH_AUTH_SOCK"
                || is_sent(&name)
                || has_proxy_command && !VOLATILE.contains(&&*name)
        });
        // A proxy command is often ssh again, with settings that these do not show.
        let own_settings = std::env::home_dir()
            .filter(|_| has_proxy_command)
            .and_then(|home| std::fs::read(home.join(".ssh/config")).ok());
        let settings = (&self.0, self.jump_hosts(MAX_JUMPS), own_settings, environment);
        let variant =
            hash((settings, &request.far_bin, request.silence, env!("CARGO_PKG_VERSION")));
        format!("{}-{variant}", self.prefix())
    }

    /// The settings of each.
    fn jump_hosts(&self, depth: usize) -> Vec<String> {
        let hosts = self.values("proxyjump").filter(|_| depth > 0).flat_map(|list| list.split(','));
        let places = hosts.filter_map(|host| Self::of(host.trim_start_matches("ssh:")));
        places.flat_map(|place| [place.jump_hosts(depth - 1), vec![place.0]].concat()).collect()
    }
}

/// By the part before its first wildcard, which errs towards a holder of one's own.
fn may_match(pattern: &str, name: &str) -> bool {
    match pattern.split_once(['*', '?']) {
        Some((start, _)) => name.starts_with(start),
        None => name == pattern,
    }
}
