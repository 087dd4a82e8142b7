use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Daemon, Run, write_script};

/// A real `sshd` on loopback, which lets this user in with a scratch home.
pub struct Sshd {
    _daemon: Daemon,
    dir: PathBuf,
    /// Where it listens.
    pub port: u16,
}

impl Sshd {
    /// Its files go in `dir`, which is also the far home. `binaries` is on the far `PATH`.
    pub fn start(dir: &Path, binaries: &Path) -> Self {
        for key in ["host_key", "user_key"] {
            Command::new("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                .arg(dir.join(key))
                .run()
                .ok();
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let home = dir.display();
        let binaries = binaries.display();
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host_key\nAuthorizedKeysFile {home}/user_key.pub\n\
             StrictModes no\nUsePAM no\nPasswordAuthentication no\nPidFile none\nSubsystem sftp internal-sftp\n\
             SetEnv HOME={home} PATH={binaries}:/usr/bin:/bin\n"
        );
        std::fs::write(dir.join("sshd_config"), settings).unwrap();
        // It insists on this, and only its service would make it.
        _ = std::fs::create_dir("/run/sshd");
        let daemon = Daemon::listening(
            Command::new("/usr/sbin/sshd").args(["-D", "-e", "-f"]).arg(dir.join("sshd_config")),
        );

        let settings = format!(
            "HostName 127.0.0.1\nIdentityFile {home}/user_key\nUserKnownHostsFile /dev/null\nStrictHostKeyChecking no\n\
             LogLevel error\nBatchMode yes\nHost box\nPort {port}\n"
        );
        std::fs::write(dir.join("ssh_config"), settings).unwrap();
        std::fs::create_dir(dir.join("bin")).unwrap();
        write_script(
            &dir.join("bin/ssh"),
            &format!("exec /usr/bin/ssh -F {home}/ssh_config \"$@\""),
        );
        Self { _daemon: daemon, dir: dir.into(), port }
    }

    /// Gives ssh another host name, with these lines of settings.
    pub fn add_host(&self, name: &str, settings: &str) {
        let path = self.dir.join("ssh_config");
        std::fs::write(
            &path,
            format!("{}Host {name}\n{settings}\n", std::fs::read_to_string(&path).unwrap()),
        )
        .unwrap();
    }

    /// The `ssh` that knows this server as `box`.
    pub fn ssh(&self) -> PathBuf {
        self.dir.join("bin/ssh")
    }

    /// `program`, with that `ssh` first on its `PATH`, and shared links of its own.
    pub fn client(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env("PATH", format!("{}/bin:/usr/bin:/bin", self.dir.display()))
            .env("XDG_STATE_HOME", self.dir.join("client-state"))
            .env("XDG_CACHE_HOME", self.dir.join("client-cache"))
            .current_dir(&self.dir);
        command
    }
}
