//! Tool calls.

mod catalog;
mod keyboard;
mod path;

use serde::Serialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use strum::{IntoStaticStr, VariantArray};

use self::catalog::{Entry, Use};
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
    /// The [unfinished line](Self::unfinished_line) that earlier calls left where this one types.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub typed_before: String,
    #[serde(skip)]
    pub(crate) entry: Entry,
}

impl Tool {
    /// A call of the tool `name`. An empty `id` is derived.
    pub fn new(session: &Session, id: String, name: String, input: Option<&RawValue>) -> Self {
        Self::from_json(session, id, name, Json::of(input))
    }

    /// A call of one of sandwire-mcp's tools, as that server sees it.
    pub fn of_mcp_server(session: &Session, id: String, name: String, input: &RawValue) -> Self {
        let mut tool = Self::new(session, id, name, Some(input));
        if let Some(entry) = catalog::find_own(&tool.name) {
            tool.entry = entry;
            tool.class = class_of(entry, tool.json());
        }
        tool
    }

    pub(crate) fn from_json(session: &Session, mut id: String, name: String, input: Json) -> Self {
        let input = as_object(input);
        let mcp = Mcp::of(&name);
        if id.is_empty() {
            let digest =
                Sha256::digest([&*session.id, &session.turn, &name, input.get()].join("|"));
            id = format!("hook_synth_{}", hex::encode(&digest[..8]));
        }
        let entry = match mcp {
            Some(_) => Entry::Plain(Class::Mcp),
            None => catalog::find(&name).unwrap_or(Entry::Plain(Class::Other)),
        };
        Self {
            id,
            name,
            class: class_of(entry, Json::of(Some(&input))),
            input,
            mcp,
            output: None,
            error: String::new(),
            duration_ms: None,
            typed_before: String::new(),
            entry,
        }
    }

    /// Whether a host's own tool of this name has been classified. Any other is [`Class::Other`].
    pub fn is_known(name: &str) -> bool {
        catalog::find(name).is_some()
    }

    /// Whether, in OpenCode, it could belong to an MCP server. A native tool cannot, or a server
    /// named `read` would take `read_file` away from the rules for files.
    pub fn may_be_mcp(&self) -> bool {
        match self.class {
            Class::Other | Class::Mcp => true,
            _ => !catalog::is_common(&self.name) && catalog::is_only_openclaws(&self.name),
        }
    }

    /// Whether it uploads or publishes the files that it reads, so that leave to read them is not
    /// leave to run it.
    pub fn sends_files(&self) -> bool {
        self.class == Class::FileRead && catalog::is_sender(&self.name)
    }

    /// Overrules what the tool's name says.
    pub(crate) fn set_class(&mut self, class: Class) {
        self.class = class;
        self.entry = Entry::Plain(class);
    }

    pub(crate) fn set_input(&mut self, input: Box<RawValue>) {
        self.input = input;
        self.class = class_of(self.entry, self.json());
    }

    pub(crate) fn json(&self) -> Json<'_> {
        Json::of(Some(&self.input))
    }

    /// A shell's command lines, a file tool's or a search's paths, a fetch's URL or a task's prompt,
    /// decoded. For other tools, the input's JSON.
    pub fn subjects(&self) -> Vec<String> {
        let input = self.json();
        match (self.class, self.entry) {
            (Class::Mcp | Class::Other, _) => vec![self.input.get().to_owned()],
            (Class::Shell, _) => self.command_lines(),
            (class, Entry::ByMember(uses)) if class.takes_paths() => {
                let uses = uses.iter().filter(|(class, _)| class.takes_paths());
                let paths = uses.flat_map(|usage| subjects_of(usage, input));
                paths.flat_map(|written| path::readings(&written)).collect()
            }
            (class, Entry::ByMember(uses)) => {
                let uses = uses.iter().filter(|usage| usage.0 == class);
                uses.flat_map(|usage| subjects_of(usage, input)).collect()
            }
            (Class::Fetch, _) => {
                input.members(["url", "query"]).into_iter().filter_map(Json::parse).collect()
            }
            (Class::Task, _) => input.get("prompt").parse().into_iter().collect(),
            (Class::FileRead | Class::FileWrite | Class::FileEdit | Class::Search, _) => {
                let paths = path::in_usual_members(input);
                paths.iter().flat_map(|written| path::readings(written)).collect()
            }
        }
    }

    fn command_lines(&self) -> Vec<String> {
        let input = self.json();
        if let Entry::ByMember(uses) = self.entry {
            let uses = uses.iter().filter(|(class, _)| *class == Class::Shell);
            return uses.flat_map(|usage| subjects_of(usage, input)).collect();
        }
        let commands = input.members(["command", "cmd", "value"]);
        let mut lines: Vec<_> = commands.into_iter().filter_map(command_line).collect();
        if let Some(keystrokes) = self.keystrokes() {
            // The program may have taken the earlier keys as they came, so this text counts alone too.
            lines.push(keyboard::lines(&keystrokes));
            if !self.typed_before.is_empty() {
                lines.push(keyboard::lines(&(self.typed_before.clone() + &keystrokes)));
            }
            lines.retain(|line| !line.trim().is_empty());
        }
        lines
    }

    fn keystrokes(&self) -> Option<String> {
        let is_keyboard = matches!(self.entry, Entry::Keyboard(_));
        is_keyboard.then(|| keyboard::keystrokes(self.json())).filter(|keys| !keys.is_empty())
    }

    /// The host's id for the running program that the call types into.
    pub fn types_into(&self) -> Option<String> {
        self.keystrokes().map(|_| self.json().get("sessionId").text())
    }

    /// What has been typed since the last Enter, once this call has run.
    pub fn unfinished_line(&self) -> String {
        let keystrokes = self.typed_before.clone() + &self.keystrokes().unwrap_or_default();
        keyboard::lines(&keystrokes).rsplit('\n').next().unwrap_or_default().to_owned()
    }

    /// A search's file-name globs. The text that it searches for is not among them, nor is a glob
    /// that only leaves files out.
    pub fn filters(&self) -> Vec<String> {
        if self.class != Class::Search {
            return Vec::new();
        }
        let [list, include, pattern] = self.json().members(["glob", "include", "pattern"]);
        let mut filters = path::split_globs(&list.text());
        filters.push(include.text());
        if catalog::is_among(&["glob", "find"], &self.name) {
            filters.push(pattern.text());
        }
        filters.retain(|filter| !filter.is_empty() && !filter.starts_with('!'));
        filters
    }

    /// The working directory that a shell call names.
    pub fn directory(&self) -> Option<String> {
        let [workdir, cwd, job] = self.json().members(["workdir", "cwd", "job"]);
        let directory = workdir.or(job.get("schedule").get("cwd")).or(cwd).text();
        (!directory.is_empty()).then_some(directory)
    }

    /// The text that a shell call gives its command as stdin. A shell would run it.
    pub fn stdin(&self) -> Option<String> {
        let [stdin, terminal] = self.json().members(["stdin", "terminal"]);
        let text = stdin.string()?;
        Some(if terminal.parse() == Some(true) { keyboard::lines(&text) } else { text })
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
        let is_shell_legible = || {
            let command = self.json().get("command");
            command.is_none_or(&['"']) || command.parse::<Vec<String>>().is_some()
        };
        !self.name.is_empty() && (self.class != Class::Shell || is_shell_legible())
    }
}

fn class_of(entry: Entry, input: Json) -> Class {
    match entry {
        Entry::Plain(class) => class,
        Entry::Keyboard(idle) if keyboard::keystrokes(input).is_empty() => idle,
        Entry::Keyboard(_) => Class::Shell,
        Entry::ByMember(uses) => {
            let shown = uses.iter().find(|usage| !subjects_of(usage, input).is_empty());
            shown.map_or(Class::Other, |(class, _)| *class)
        }
    }
}

fn subjects_of((class, members): &Use, input: Json) -> Vec<String> {
    let values = members.iter().flat_map(|member| input.descend(member));
    let mut subjects: Vec<String> = match class {
        Class::Shell => values.filter_map(command_line).collect(),
        _ => values.flat_map(Json::one_or_many).filter_map(Json::parse).collect(),
    };
    // Models fill unused members with empty text, and a member for media may hold an address.
    subjects.retain(|text| !(text.is_empty() || class.takes_paths() && path::is_web_url(text)));
    subjects
}

/// A line as it stands, or a list of words as the line that would run them.
fn command_line(command: Json) -> Option<String> {
    command.string().or_else(|| {
        let words: Vec<String> = command.parse()?;
        shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str)).ok()
    })
}

pub(crate) fn as_object(input: Json) -> Box<RawValue> {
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
