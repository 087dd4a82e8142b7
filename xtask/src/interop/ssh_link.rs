//! The link that command lines share over a real `sshd`, and the hosts that people really have.

use std::fs;
use std::process::Command;

use sandwire_testkit::{Daemon, Ran, Run, Sshd, Terminal, eventually, write_script};

use super::Home;

pub(super) fn run(home: &Home) -> anyhow::Result<()> {
    crate::checks::run(
        "ssh link",
        home,
        &[
            ("60 calls at once take one login", one_login),
            ("an idle holder ends", idle_holder),
            ("a changed configuration leads to the new machine", changed_configuration),
            ("settings for a person's login are left out", login_settings),
            ("fish and tcsh, with a banner", other_shells),
            ("a key that may start only one server", forced_command),
            ("a ControlMaster outlives its users", control_master),
            ("prompts for a host key and a passphrase", prompts),
        ],
    )
}

/// An sshd of its own, with the far home `name`.
struct Host<'a> {
    sshd: Sshd,
    home: &'a Home,
    dir: std::path::PathBuf,
}

impl<'a> Host<'a> {
    fn start(home: &'a Home, name: &str) -> Self {
        let dir = home.path(name);
        fs::create_dir(&dir).unwrap();
        Self { sshd: Sshd::start(&dir, &home.binaries), home, dir }
    }

    fn client(&self, binary: &str, address: &str) -> Command {
        let mut command = self.sshd.client(self.home.binaries.join(binary));
        command.env("SANDWIRE_CONNECT", address);
        command
    }

    fn sh(&self, address: &str, script: &str) -> Ran {
        self.client("sandwire-agent", address).args(["exec", "sh", "-c", script]).run()
    }

    /// The client's port tells one login from another.
    fn login(&self, address: &str) -> String {
        self.sh(address, "echo $SSH_CONNECTION").ok()
    }

    fn edit(&self, file: &str, edit: impl FnOnce(String) -> String) {
        let path = self.dir.join(file);
        fs::write(&path, edit(fs::read_to_string(&path).unwrap())).unwrap();
    }
}

fn one_login(home: &Home) {
    let host = Host::start(home, "one");
    let logins = std::thread::scope(|scope| {
        let calls: Vec<_> = (0..60).map(|_| scope.spawn(|| host.login("ssh:box"))).collect();
        calls.into_iter().map(|call| call.join().unwrap()).collect::<Vec<_>>()
    });
    assert!(logins.iter().all(|login| *login == logins[0]), "{logins:?}");
    let mut cat = host.client("sandwire-remote", "ssh:box");
    assert!(cat.args(["cat", "/proc/self/environ"]).run().ok().contains(logins[0].trim()));

    let mut unshared = host.client("sandwire-agent", "ssh:box");
    unshared.args(["exec", "--link-idle", "0", "printenv", "SSH_CONNECTION"]);
    assert_ne!(unshared.run().ok(), logins[0]);
    assert_eq!(host.login("ssh:box"), logins[0]);
    host.client("sandwire-remote", "ssh:box").arg("install").run().ok();
    assert_ne!(host.login("ssh:box"), logins[0]);
}

fn idle_holder(home: &Home) {
    let host = Host::start(home, "idle");
    let mut exec = host.client("sandwire-agent", "ssh:box");
    let agent = exec.args(["exec", "--link-idle", "1s", "sh", "-c", "echo $PPID"]).run().ok();
    sandwire_testkit::process::await_end(agent.trim().parse().unwrap());
    let mut files = fs::read_dir(host.dir.join("client-state/sandwire/links")).unwrap();
    assert!(files.all(|file| file.unwrap().path().extension().unwrap() == "lock"));
}

fn changed_configuration(home: &Home) {
    let old = Host::start(home, "old");
    let new = Host::start(home, "new");
    fs::copy(old.dir.join("user_key.pub"), new.dir.join("user_key.pub")).unwrap();
    let far_home = |address: &str| old.sh(address, "basename $HOME").ok();
    assert_eq!(far_home("ssh:box"), "old\n");
    assert_eq!(far_home(&format!("ssh:box:{}", new.sshd.port)), "new\n");
    let port = |host: &Host| format!("Port {}", host.sshd.port);
    old.edit("ssh_config", |text| text.replace(&port(&old), &port(&new)));
    assert_eq!(far_home("ssh:box"), "new\n");
}

fn login_settings(home: &Home) {
    let host = Host::start(home, "settings");
    let settings = "RemoteCommand tmux attach\nRequestTTY force\nPermitLocalCommand yes\n\
                    LocalCommand echo local";
    host.sshd.add_host("box", settings);
    assert_eq!(host.sh("ssh:box", "echo plain").ok(), "plain\n");
}

fn other_shells(home: &Home) {
    for shell in ["fish", "tcsh"] {
        let host = Host::start(home, shell);
        let script = format!("echo Welcome; exec {shell} -c \"$SSH_ORIGINAL_COMMAND\"");
        write_script(&host.dir.join("login"), &script);
        host.edit("user_key.pub", |key| format!("command=\"{}/login\" {key}", host.dir.display()));
        assert_eq!(host.sh("ssh:box", "echo 'a  $b!'").ok(), "a  $b!\n", "{shell}");
        host.client("sandwire-remote", "ssh:box").args(["stat", "login"]).run().ok();
    }
}

fn forced_command(home: &Home) {
    let servers = [
        ("sandwire-remote", "serve --stdio --root ~", &["stat", "user_key"][..]),
        ("sandwire-guardian", "serve --listen stdio", &["shutdown", "--all"]),
    ];
    for (binary, serve, arguments) in servers {
        let host = Host::start(home, binary);
        host.edit("user_key.pub", |key| format!("command=\"{binary} {serve}\" {key}"));
        host.client(binary, "ssh:box").args(arguments).run().ok();
    }
}

fn control_master(home: &Home) {
    let host = Host::start(home, "master");
    let socket = host.dir.join("socket");
    host.sshd.add_host("box", &format!("ControlMaster auto\nControlPath {}", socket.display()));
    let ssh = || Command::new(host.sshd.ssh());
    let unshared = || {
        let mut exec = host.client("sandwire-agent", "ssh:box");
        exec.args(["exec", "--link-idle", "0", "sh", "-c", "ls ~ | grep -cx socket; :"]).run().ok()
    };
    assert_eq!(unshared(), "0\n");
    let _master = Daemon::spawn(ssh().args(["-N", "box"]));
    eventually("the master listens", || socket.exists());
    assert_eq!(unshared(), "1\n");
    ssh().args(["-O", "check", "box"]).run().ok();
}

fn prompts(home: &Home) {
    let host = Host::start(home, "prompts");
    let mut lock = Command::new("ssh-keygen");
    lock.args(["-q", "-p", "-P", "", "-N", "open sesame", "-f"]).arg(host.dir.join("user_key"));
    lock.run().ok();
    host.edit("ssh_config", |text| format!("BatchMode no\nStrictHostKeyChecking ask\n{text}"));
    let mut exec = host.client("sandwire-agent", "ssh:box");
    let mut terminal =
        Terminal::open(exec.args(["exec", "sh", "-c", "echo in; read a; echo $a$a"]));
    terminal.expect("continue connecting").press("yes\r");
    terminal.expect("passphrase").press("open sesame\r");
    terminal.expect("\nin").press("typed\r").expect("typedtyped");
    assert_eq!(terminal.wait(), Some(0));
    assert_eq!(host.sh("ssh:box", "echo unasked").ok(), "unasked\n");
}
