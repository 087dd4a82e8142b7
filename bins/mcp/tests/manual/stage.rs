//! Scratch directories that stand for a reader's machine and sandbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sandwire_testkit::{PATIENCE, Run, tree, write_script};
use tempfile::TempDir;

use crate::page::{Block, Page};

const SERVERS: [&str; 3] = ["sandwire-agent", "sandwire-guardian", "sandwire-remote"];

/// The address that pages get unless they set one.
const ADDRESS: &str = "cmd:docker exec -i box";

/// Runs the command with the sandbox's home, where only what was installed is on `PATH`.
const DOCKER: &str = r#"[ "$1 $2 $3" = 'exec -i box' ] || exit 1
shift 3
cd "$STAGE/sandbox" && exec env -i HOME="$PWD" PATH="$PWD/.local/bin:/usr/bin:/bin" "$@""#;

/// The test run has built the binaries already, and must not start itself again.
const CARGO: &str = r#"case "$*" in
    build | 'test --workspace') ;;
    'run -p sandwire-agent -- '*) shift 4; exec sandwire-agent "$@" ;;
    *) echo "no stand-in for cargo $*" >&2; exit 1 ;;
esac"#;

/// No example may reach another machine.
const SSH: &str = "echo 'an example that needs ssh belongs in a text block' >&2; exit 255";

pub(crate) struct Stage {
    scratch: TempDir,
    page: PathBuf,
}

fn binaries() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_sandwire-mcp")).parent().unwrap()
}

impl Stage {
    pub(crate) fn for_page(page: &Page) -> Self {
        let stage = Self { scratch: TempDir::new().unwrap(), page: page.path.clone() };
        for directory in ["tools", "printed", "sandbox/.local/bin"] {
            fs::create_dir_all(stage.path(directory)).unwrap();
        }
        tree::make(&stage.path("home/checkout"), &[("docs/recipes.md", "a microVM\n")]);
        if page.path.ends_with("search.md") {
            tree::make(&stage.path("sandbox"), &[("project/auth.py", "def new_token():\n")]);
        }
        for (name, script) in [("docker", DOCKER), ("cargo", CARGO), ("ssh", SSH)] {
            write_script(&stage.path("tools").join(name), script);
        }
        let installs_by_itself = page.text.contains("\nsandwire-remote install");
        for name in SERVERS {
            let binary = binaries().join(name);
            assert!(binary.exists(), "these tests need {name}; run `cargo build` first");
            if !installs_by_itself {
                let installed = stage.path("sandbox/.local/bin").join(name);
                std::os::unix::fs::symlink(binary, installed).unwrap();
            }
        }
        stage
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// A shell on the reader's machine. `timeout` ends it and its process group if it hangs.
    fn shell(&self, script: &str) -> Command {
        let path =
            format!("{}:{}:/usr/bin:/bin", self.path("tools").display(), binaries().display());
        let mut shell = Command::new("timeout");
        shell
            .arg((2 * PATIENCE).as_secs().to_string())
            .args(["bash", "--norc", "-c", script])
            .current_dir(self.path("home/checkout"))
            .env_clear()
            .env("HOME", self.path("home"))
            .env("PATH", path)
            .env("STAGE", self.scratch.path())
            .env("SANDWIRE_CONNECT", ADDRESS);
        shell
    }

    /// Runs the blocks that hold commands, and returns what each block has printed.
    pub(crate) fn run(&self, blocks: &[Block]) -> Vec<String> {
        let mut script =
            String::from("set -o pipefail; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n");
        for (index, block) in blocks.iter().enumerate() {
            let (on_error, commands, redirect_stderr) = match block.language.as_str() {
                "sh" => ("-e", block.text.clone(), ""),
                "console" => ("+e", block.typed_commands(), "2>&1"),
                _ => continue,
            };
            script += &format!("echo '== line {}' >&2; set {on_error}\n", block.line);
            script += &format!("{{\n{commands}}} >\"$STAGE/printed/{index}\" {redirect_stderr}\n");
        }
        script += "exit 0";
        let ran = self.shell(&script).run();
        assert_eq!(
            ran.code,
            0,
            "{} fails in its last block here:\n{}",
            self.page.display(),
            ran.stderr
        );
        let printed = |index| fs::read_to_string(self.path(&format!("printed/{index}")));
        (0..blocks.len()).map(|index| printed(index).unwrap_or_default()).collect()
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let script = "for home in home sandbox; do
            HOME=$STAGE/$home sandwire-guardian shutdown --all --connect local
        done";
        self.shell(script).run();
    }
}
