//! The command line for the user's own `ssh`.

use std::process::Command;

use crate::address::shell_line;

/// What is meant for a person's login would break a link, or make it somebody's ControlMaster. scp
/// turns off the same.
const SETTINGS: [&str; 7] = [
    "-T",
    "-x",
    "-oRemoteCommand=none",
    "-oRequestTTY=no",
    "-oPermitLocalCommand=no",
    "-oClearAllForwardings=yes",
    "-oControlMaster=no",
];

/// `install` puts the binaries where few shells look without a login. The user's shell may be fish
/// or tcsh, so all that it gets to see is one quoted word for `sh`.
const WITH_INSTALLED_PATH: &str = r#"exec sh -c 'PATH=$HOME/.local/bin:$PATH; exec "$0" "$@"' "#;

/// `[USER@]HOST` and the port of `[USER@]HOST[:PORT]`. An IPv6 address needs brackets before a port.
pub(crate) fn split_port(destination: &str) -> Option<(String, Option<u16>)> {
    let destination = destination.strip_prefix("//").unwrap_or(destination);
    let (user, host) = destination.split_at(destination.rfind('@').map_or(0, |at| at + 1));
    let (host, port) = match (host.strip_prefix('['), host.split_once(':')) {
        (Some(bracketed), _) => match bracketed.split_once(']')? {
            (host, "") => (host, None),
            (host, rest) => (host, Some(rest.strip_prefix(':')?)),
        },
        (None, Some((host, port))) if !port.contains(':') => (host, Some(port)),
        (None, _) => (host, None),
    };
    let port = port.map(str::parse).transpose().ok()?;
    let login = format!("{user}{host}");
    (!host.is_empty() && !login.starts_with('-') && port != Some(0)).then_some((login, port))
}

/// `ssh` with `options`, up to the destination.
pub(crate) fn to(destination: &str, options: &[&str]) -> Command {
    let (login, port) = split_port(destination).unwrap_or((destination.into(), None));
    let mut command = Command::new("ssh");
    command.args(SETTINGS).args(options);
    if let Some(port) = port {
        command.args(["-p", &port.to_string()]);
    }
    command.args(["--", &login]);
    command
}

/// Runs `argv` at `destination`. A program without a slash is also looked for where `install` puts it.
pub(crate) fn running(destination: &str, argv: &[&str]) -> Command {
    // The far end's shell splits the line again. A leading `~/` is left for it to expand.
    let line = match argv[0].strip_prefix("~/") {
        Some(rest) => format!("~/{}", shell_line(&[&[rest], &argv[1..]].concat())),
        None if argv[0].starts_with("sandwire-") => {
            format!("{WITH_INSTALLED_PATH}{}", shell_line(argv))
        }
        None => shell_line(argv),
    };
    let mut command = to(destination, &[]);
    command.arg(line);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_told_from_an_ipv6_address() {
        let split = |login: &str, port| Some((login.to_owned(), port));
        assert_eq!(split_port("box"), split("box", None));
        assert_eq!(split_port("me@corp@box:2222"), split("me@corp@box", Some(2222)));
        assert_eq!(split_port("//me@box:22"), split("me@box", Some(22)));
        assert_eq!(split_port("me@fe80::1"), split("me@fe80::1", None));
        assert_eq!(split_port("me@[::1]:22"), split("me@::1", Some(22)));
        for wrong in
            ["", "box:", "box:0", "box:path", "box:70000", "[::1", "[::1]2", "-oX", "//-oX"]
        {
            assert_eq!(split_port(wrong), None, "{wrong}");
        }
    }
}
