//! Tool calls.

use serde::Serialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use strum::{IntoStaticStr, VariantArray};

use crate::Session;
use crate::json::{Json, object, repair};

/// What a tool does, whatever its host calls it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "lowercase")]
pub enum Class {
    /// Runs a command line.
    Shell,
    /// Reads a file.
    #[strum(serialize = "file.read")]
    FileRead,
    /// Makes a file.
    #[strum(serialize = "file.write")]
    FileWrite,
    /// Changes a file.
    #[strum(serialize = "file.edit")]
    FileEdit,
    /// Finds files, or text in them.
    Search,
    /// Reads the web.
    Fetch,
    /// Starts a subagent.
    Task,
    /// Belongs to an MCP server.
    Mcp,
    /// Anything else.
    Other,
}

impl Class {
    fn of_native(name: &str) -> Self {
        match &*name.to_lowercase() {
            "bash" | "exec" | "local_shell" | "run_shell_command" | "run_terminal_cmd"
            | "shell" | "terminal" | "monitor" | "powershell" | "gateway_exec" => Self::Shell,
            "notebookread" | "read" | "read_file" | "read_many_files" | "readfile"
            | "view_file" => Self::FileRead,
            "create_file" | "save_file" | "write" | "write_file" | "writefile" => Self::FileWrite,
            "apply_patch" | "edit" | "edit_file" | "multiedit" | "notebookedit" | "patch"
            | "replace" | "search_replace" | "str_replace" | "strreplacefile" => Self::FileEdit,
            "codebase_search"
            | "file_search"
            | "find_files"
            | "glob"
            | "glob_file_search"
            | "grep"
            | "grep_search"
            | "list_directory"
            | "ls"
            | "search"
            | "search_file_content" => Self::Search,
            "fetch" | "google_web_search" | "web_fetch" | "web_search" | "webfetch"
            | "websearch" => Self::Fetch,
            "agent" | "subagent" | "task" => Self::Task,
            _ => Self::Other,
        }
    }

    /// Whether its subjects are paths.
    pub fn takes_paths(self) -> bool {
        matches!(self, Self::FileRead | Self::FileWrite | Self::FileEdit | Self::Search)
    }
}

/// What a shell call's command lines are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// Bash, or a shell like it.
    Bash,
    /// PowerShell.
    PowerShell,
}

/// Where an MCP tool lives.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Mcp {
    /// The server's name.
    pub server: String,
    /// The server's name for the tool.
    pub tool: String,
    /// A remote server's address.
    pub url: String,
    /// A local server's command.
    pub command: String,
}

impl Mcp {
    fn of(name: &str) -> Option<Self> {
        let split = |prefix, separator| {
            name.strip_prefix(prefix)
                .map(|rest: &str| rest.split_once(separator).unwrap_or(("", rest)))
        };
        let unnamed = || Some(("", name.strip_prefix("MCP:")?));
        let (server, tool) =
            split("mcp__", "__").or_else(unnamed).or_else(|| split("mcp_", "_"))?;
        Some(Self { server: server.into(), tool: tool.into(), ..Self::default() })
    }
}

/// A call, and its outcome if it has one.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Tool {
    /// The host's id for the call, or one derived from its content.
    pub id: String,
    /// The host's name for the tool.
    pub name: String,
    /// What it does.
    pub class: Class,
    /// Always an object.
    pub input: Box<RawValue>,
    /// For [`Class::Mcp`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp: Option<Mcp>,
    /// What it returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Box<RawValue>>,
    /// Why it failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub error: String,
    /// How long it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<f64>,
}

impl Tool {
    /// A call of the tool `name`. An empty `id` is derived.
    pub fn new(session: &Session, mut id: String, name: String, input: Option<&RawValue>) -> Self {
        let (input, mcp) = (as_object(Json(input)), Mcp::of(&name));
        if id.is_empty() {
            let digest =
                Sha256::digest([&*session.id, &session.turn, &name, input.get()].join("|"));
            id = format!("hook_synth_{}", hex::encode(&digest[..8]));
        }
        let class = if mcp.is_some() { Class::Mcp } else { Class::of_native(&name) };
        Self { id, name, class, input, mcp, output: None, error: String::new(), duration_ms: None }
    }

    /// A shell's command line, a file tool's paths, a fetch's URL or a task's prompt, decoded. For
    /// other tools, the input's JSON.
    pub fn subjects(&self) -> Vec<String> {
        let input = Json(Some(&self.input));
        fn strings<const N: usize>(members: [Json; N]) -> Vec<String> {
            members.into_iter().filter_map(Json::parse).collect()
        }
        match self.class {
            Class::Shell => {
                let line = |command: Json| {
                    command.parse().or_else(|| {
                        let words: Vec<String> = command.parse()?;
                        shlex::Quoter::new()
                            .allow_nul(true)
                            .join(words.iter().map(String::as_str))
                            .ok()
                    })
                };
                input.members(["command", "cmd", "value"]).into_iter().filter_map(line).collect()
            }
            Class::Fetch => strings(input.members(["url", "query"])),
            Class::Task => strings(input.members(["prompt"])),
            Class::Mcp | Class::Other => vec![self.input.get().to_owned()],
            Class::FileRead | Class::FileWrite | Class::FileEdit | Class::Search => {
                let [many, patches @ .., a, b, c, d] = input.members([
                    "paths",
                    "patchText",
                    "patch",
                    "input",
                    "file_path",
                    "filePath",
                    "path",
                    "notebook_path",
                ]);
                let mut paths = strings([a, b, c, d]);
                paths.extend(many.items().filter_map(Json::parse));
                paths.extend(
                    strings(patches)
                        .iter()
                        .flat_map(|patch| patch.lines())
                        .filter_map(patched_path),
                );
                paths
            }
        }
    }

    /// A search's file-name globs. The text that it searches for is not among them.
    pub fn filters(&self) -> Vec<String> {
        if self.class != Class::Search {
            return Vec::new();
        }
        let [glob, include, pattern] =
            Json(Some(&self.input)).members(["glob", "include", "pattern"]);
        let filter =
            if self.name.eq_ignore_ascii_case("glob") { pattern } else { glob.or(include) };
        filter.parse().into_iter().collect()
    }

    /// The working directory that a shell call names.
    pub fn directory(&self) -> Option<String> {
        let [workdir, cwd] = Json(Some(&self.input)).members(["workdir", "cwd"]);
        workdir.or(cwd).parse().filter(|directory: &String| !directory.is_empty())
    }

    /// What a shell call's command lines are written in.
    pub fn language(&self) -> Language {
        if self.name.eq_ignore_ascii_case("powershell") {
            Language::PowerShell
        } else {
            Language::Bash
        }
    }

    /// Whether rules can tell what the call is.
    pub(crate) fn is_legible(&self) -> bool {
        let command = || Json(Some(&self.input)).get("command");
        !self.name.is_empty()
            && (self.class != Class::Shell
                || command().is_none_or(&['"'])
                || command().parse::<Vec<String>>().is_some())
    }
}

fn patched_path(line: &str) -> Option<String> {
    let (verb, path) = line.trim().strip_prefix("*** ")?.split_once(':')?;
    matches!(verb, "Add File" | "Update File" | "Delete File" | "Move to")
        .then(|| path.trim().to_owned())
}

fn as_object(input: Json) -> Box<RawValue> {
    let unwrapped = || {
        let text = input.parse::<String>().filter(|text| text.trim_start().starts_with('{'))?;
        serde_json::from_str(&repair(text.as_bytes())).ok()
    };
    let made = if input.is_none_or(&['{']) {
        input.owned()
    } else {
        unwrapped().or_else(|| object([("value", input.owned())]))
    };
    made.unwrap_or_else(|| RawValue::from_string("{}".into()).expect("it is JSON"))
}
