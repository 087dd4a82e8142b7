use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

/// A place where sandwire can work.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Address {
    /// `local`: this machine, where nothing needs to be running.
    Local,
    /// `ssh:[USER@]HOST[:PORT]`: the far-end binary, started by the user's own `ssh`.
    Ssh(String),
    /// `cmd:PREFIX`: the far-end binary, started by these words, which must pass stdio on.
    Command(Vec<String>),
    /// `vsock:CID:PORT`: an agent, over `AF_VSOCK`.
    Vsock {
        /// The guest's context id.
        cid: u32,
        /// The agent's port.
        port: u32,
    },
    /// `hvsock:PATH:PORT`: an agent, through Firecracker's or Cloud Hypervisor's Unix socket.
    Hvsock {
        /// The VMM's socket.
        path: PathBuf,
        /// The agent's port.
        port: u32,
    },
    /// `agent:unix:PATH`: an agent on a Unix socket.
    AgentUnix(PathBuf),
    /// `unix:PATH`: the wanted server itself, on a Unix socket.
    Unix(PathBuf),
    /// What a [dialer](crate::Connector::with_dialer) of this name reaches. It has no written form.
    Dialed(String),
}

/// A text is no [`Address`].
#[derive(Debug, thiserror::Error)]
#[error("expected {expected}")]
pub struct AddressError {
    expected: &'static str,
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let filled = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let path = |text: &str| filled(text).map(PathBuf::from);
        let (scheme, rest) = text.split_once(':').unwrap_or((text, ""));
        let (address, expected) = match scheme {
            "local" => ((text == scheme).then_some(Self::Local), "local"),
            "ssh" => (
                crate::ssh::split_port(rest).map(|_| Self::Ssh(rest.into())),
                "ssh:[USER@]HOST[:PORT]",
            ),
            "cmd" => (
                shlex::split(rest).filter(|words| !words.is_empty()).map(Self::Command),
                "cmd:PREFIX, a command with balanced quotes",
            ),
            "vsock" => (
                with_port(rest)
                    .and_then(|(cid, port)| Some(Self::Vsock { cid: cid.parse().ok()?, port })),
                "vsock:CID:PORT",
            ),
            "hvsock" => (
                with_port(rest).and_then(|(at, port)| Some(Self::Hvsock { path: path(at)?, port })),
                "hvsock:PATH:PORT",
            ),
            "agent" => {
                (rest.strip_prefix("unix:").and_then(path).map(Self::AgentUnix), "agent:unix:PATH")
            }
            "unix" => (path(rest).map(Self::Unix), "unix:PATH"),
            _ => (
                None,
                "local, ssh:[USER@]HOST[:PORT], cmd:PREFIX, vsock:CID:PORT, hvsock:PATH:PORT, \
                 agent:unix:PATH or unix:PATH",
            ),
        };
        address.ok_or(AddressError { expected })
    }
}

fn with_port(text: &str) -> Option<(&str, u32)> {
    let (place, port) = text.rsplit_once(':')?;
    Some((place, port.parse().ok()?))
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local => formatter.write_str("local"),
            Self::Ssh(destination) => write!(formatter, "ssh:{destination}"),
            Self::Command(words) => write!(formatter, "cmd:{}", shell_line(words)),
            Self::Vsock { cid, port } => write!(formatter, "vsock:{cid}:{port}"),
            Self::Hvsock { path, port } => write!(formatter, "hvsock:{}:{port}", path.display()),
            Self::AgentUnix(path) => write!(formatter, "agent:unix:{}", path.display()),
            Self::Dialed(name) => formatter.write_str(name),
            Self::Unix(path) => write!(formatter, "unix:{}", path.display()),
        }
    }
}

/// The line that a shell splits into `words`. A NUL passes here, and fails when it is run.
pub(crate) fn shell_line(words: &[impl AsRef<str>]) -> String {
    shlex::Quoter::new().allow_nul(true).join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_reads_back_as_written() {
        let forms = [
            "local",
            "ssh:me@host",
            "cmd:docker exec -i 'my box'",
            "vsock:3:1024",
            "hvsock:/run/a:b/v.sock:1024",
            "agent:unix:/run/agent.sock",
            "unix:relative.sock",
        ];
        for form in forms {
            assert_eq!(form.parse::<Address>().unwrap().to_string(), form);
        }
    }

    #[test]
    fn a_bad_form_is_told_the_right_one() {
        let forms = [
            "ssh:-oProxyCommand=x",
            "cmd:'",
            "vsock:3",
            "hvsock::1",
            "agent:/a",
            "unix:",
            "tcp:h:1",
        ];
        let complaints = forms.map(|form| form.parse::<Address>().unwrap_err().to_string());
        insta::assert_snapshot!(complaints.join("\n"), @"
        expected ssh:[USER@]HOST[:PORT]
        expected cmd:PREFIX, a command with balanced quotes
        expected vsock:CID:PORT
        expected hvsock:PATH:PORT
        expected agent:unix:PATH
        expected unix:PATH
        expected local, ssh:[USER@]HOST[:PORT], cmd:PREFIX, vsock:CID:PORT, hvsock:PATH:PORT, agent:unix:PATH or unix:PATH
        ");
    }
}
