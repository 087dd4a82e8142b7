//! Connects a host to the daemon: a shim, or entries in its settings.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use sandwire_hooks_proto::{Kind, Provider};
use serde_json::json;

/// How long Claude Code is told to wait.
const CLAUDE_SECONDS: u32 = 60;

/// By which our entries are known again.
const CLAUDE_ARGUMENTS: &str = " hooks run --provider claude ";

/// Why nothing was installed.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Syntax(#[from] jsonc_parser::errors::ParseError),
    #[error("expected an object whose `hooks` is an object of lists")]
    Shape,
    #[error("an MCP server needs no shim; give it --policy")]
    NoShim,
    #[error(transparent)]
    Quote(#[from] shlex::QuoteError),
}

/// What [`install`] did.
#[derive(Debug)]
pub struct Installed {
    /// The file, or the directory of OpenClaw's plugin.
    pub path: PathBuf,
    /// False if all was in place already.
    pub changed: bool,
}

/// Makes the host in `project` ask `program`, which is `sandwire-guardian`, under `policy`. Both
/// paths should be absolute.
pub fn install(
    provider: Provider,
    project: &Path,
    program: &str,
    policy: &str,
) -> Result<Installed, Error> {
    let shim = |host: &str| {
        let command =
            json!([program, "hooks", "serve", "--provider", provider, "--policy", policy]);
        let host: Vec<_> =
            host.lines().filter(|line| !line.ends_with(r#"from "./daemon.js";"#)).collect();
        // OpenCode would load a named export as a second plugin.
        let daemon = include_str!("../shims/daemon.js").replace("\nexport ", "\n");
        format!(
            "// Written by `sandwire-guardian hooks install`, which overwrites it.\n{daemon}\nconst COMMAND = {command};\n{}\n",
            host.join("\n")
        )
    };
    let path = project.join(match provider {
        Provider::OpenCode => ".opencode/plugin/sandwire.ts",
        Provider::OpenClaw => "sandwire-openclaw",
        Provider::Claude => ".claude/settings.json",
        Provider::Mcp => ".mcp.json",
    });
    let changed = match provider {
        Provider::OpenCode => update(&path, |_| Ok(shim(include_str!("../shims/opencode.js"))))?,
        Provider::Claude => update(&path, |old| claude_settings(old, program, policy))?,
        Provider::Mcp => update(&path, |_| Err(Cause::NoShim))?,
        Provider::OpenClaw => {
            let version = env!("CARGO_PKG_VERSION");
            let manifest = json!({
                "id": "sandwire", "name": "sandwire", "version": version,
                "description": "Gates tool calls and prompts by a sandwire policy",
                "configSchema": {"type": "object", "properties": {}, "additionalProperties": false},
                "activation": {"onStartup": true},
            });
            let package = json!({"name": "sandwire", "version": version, "type": "module", "private": true, "openclaw": {"extensions": ["./index.js"]}});
            update(&path.join("openclaw.plugin.json"), |_| Ok(format!("{manifest:#}\n")))?
                | update(&path.join("package.json"), |_| Ok(format!("{package:#}\n")))?
                | update(&path.join("index.js"), |_| {
                    Ok(shim(include_str!("../shims/openclaw.js")))
                })?
        }
    };
    Ok(Installed { path, changed })
}

/// Edits the text in place, so that the user's order and layout stay.
fn claude_settings(old: &str, program: &str, policy: &str) -> Result<String, Cause> {
    let root = CstRootNode::parse(old.trim_start_matches('\u{feff}'), &Default::default())?;
    let hooks = root
        .object_value_or_create()
        .and_then(|root| root.object_value_or_create("hooks"))
        .ok_or(Cause::Shape)?;
    let run = format!(
        "{}{CLAUDE_ARGUMENTS}--timeout {CLAUDE_SECONDS}s --policy {}",
        shlex::try_quote(program)?,
        shlex::try_quote(policy)?
    );
    // These two fire for each piece of a reply, or need a list of files to watch.
    for (name, kind) in Provider::Claude
        .hooks()
        .iter()
        .filter(|hook| !matches!(hook.1, Kind::ModelResponse | Kind::FileEdited))
    {
        // A version that ignores `onFailure` blocks on status 2 alone, and not if the program has gone.
        let command = if kind.is_gate() { format!("{run} || exit 2") } else { run.clone() };
        let groups = hooks.array_value_or_create(name).ok_or(Cause::Shape)?;
        let mut entry = vec![
            ("type".into(), "command".into()),
            ("command".into(), command.as_str().into()),
            ("timeout".into(), CLAUDE_SECONDS.into()),
        ];
        // Without this, a gate that is late or prints rubbish lets the call through.
        if kind.is_gate() {
            entry.push(("onFailure".into(), "block".into()));
        }
        let entry = CstInputValue::Object(entry);
        match own_entry(&groups) {
            Some(old) if is_current(&old, &command, *kind) => {}
            Some(old) => _ = old.replace_with(entry),
            None => {
                _ = groups.append(CstInputValue::Object(vec![(
                    "hooks".into(),
                    CstInputValue::Array(vec![entry]),
                )]))
            }
        }
    }
    Ok(root.to_string())
}

fn own_entry(groups: &CstArray) -> Option<CstObject> {
    let lists =
        groups.elements().into_iter().filter_map(|group| group.as_object()?.array_value("hooks"));
    let mut entries = lists.flat_map(|list| list.elements()).filter_map(|entry| entry.as_object());
    entries.find(|entry| text_of(entry, "command").contains(CLAUDE_ARGUMENTS))
}

fn is_current(entry: &CstObject, command: &str, kind: Kind) -> bool {
    text_of(entry, "command") == command
        && (!kind.is_gate() || text_of(entry, "onFailure") == "block")
}

/// Empty unless the member is a string.
fn text_of(entry: &CstObject, name: &str) -> String {
    let literal = entry.get(name).and_then(|member| member.value()?.as_string_lit());
    literal.and_then(|literal| literal.decoded_value().ok()).unwrap_or_default()
}

/// Replaces a file's text atomically, through a link and with its mode. Returns whether it differed.
fn update(path: &Path, edit: impl FnOnce(&str) -> Result<String, Cause>) -> Result<bool, Error> {
    let updated = || {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let (old, permissions) = match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                (String::new(), PermissionsExt::from_mode(0o644))
            }
            found => (std::fs::read_to_string(&path)?, found?.permissions()),
        };
        let new = edit(&old)?;
        if new != old {
            let folder = path.with_file_name("");
            std::fs::create_dir_all(&folder)?;
            let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
            file.write_all(new.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(path).map_err(io::Error::from)?;
        }
        Ok(new != old)
    };
    updated().map_err(|cause| Error { path: path.into(), cause })
}
