//! Every tool that a host publishes or offers to a model must be in our catalog.

use std::fs;

use sandwire_hooks::proto::Tool;
use serde_json::{Value, json};

use super::opencode::Version;
use super::project::{Project, call};
use super::{Hosts, claude, openclaw, opencode};

/// The types of Claude Code's inputs that are not named after their tools.
const CLAUDE_NAMES: [(&str, &str); 7] = [
    ("FileEdit", "Edit"),
    ("FileRead", "Read"),
    ("FileWrite", "Write"),
    ("ListMcpResources", "ListMcpResourcesTool"),
    ("ProposeSkills", "propose_skills"),
    ("ReadMcpResource", "ReadMcpResourceTool"),
    ("ReadMcpResourceDir", "ReadMcpResourceDirTool"),
];

/// `expected` shows that the list was really read: a host that moves it must not pass with none.
#[track_caller]
fn assert_classified(names: &[String], expected: &str) {
    assert!(names.iter().any(|name| name == expected), "no {expected} among {names:?}");
    let unknown: Vec<_> = names.iter().filter(|name| !Tool::is_known(name)).collect();
    assert!(unknown.is_empty(), "add {unknown:?} to crates/hooks-proto/src/tool/catalog.rs");
}

/// What stands between `before` and `after` on a line.
fn between(text: &str, before: &str, after: &str) -> Vec<String> {
    let inner = |line: &str| Some(line.split_once(before)?.1.split_once(after)?.0.to_owned());
    text.lines().filter_map(inner).collect()
}

pub(super) fn claude(hosts: &Hosts) {
    let types = fs::read_to_string(&hosts.claude_types).unwrap();
    let (_, union) = types.split_once("type ToolInputSchemas =").unwrap();
    let (union, _) = union.split_once(';').unwrap();
    let mut names = between(union, "| ", "Input");
    // It stands for the tools of every server.
    names.retain(|name| name != "Mcp");
    for name in &mut names {
        if let Some((_, tool)) = CLAUDE_NAMES.iter().find(|(r#type, _)| r#type == name) {
            *name = (*tool).to_owned();
        }
    }
    assert_classified(&names, "Artifact");

    let project = Project::new(hosts, "claude", "");
    assert_classified(&project.play(claude::host(hosts, &project, &[]), &[]).offered, "PowerShell");
}

pub(super) fn openclaw(hosts: &Hosts) {
    let entries = |folder| fs::read_dir(hosts.openclaw.join(folder)).unwrap().map(Result::unwrap);
    let core = entries("dist")
        .find(|file| file.file_name().to_string_lossy().starts_with("core-tool-factory-descr"))
        .expect("the list of core tools has moved");
    let core = fs::read_to_string(core.path()).unwrap();
    assert_classified(&between(&core, "name: \"", "\""), "process");

    let mut bundled = Vec::new();
    for plugin in entries("dist/extensions") {
        // Some folders are libraries, with no manifest.
        if let Ok(manifest) = fs::read(plugin.path().join("openclaw.plugin.json")) {
            let manifest: Value = serde_json::from_slice(&manifest).unwrap();
            let tools = manifest["contracts"]["tools"].as_array().into_iter().flatten();
            bundled.extend(tools.map(|name| name.as_str().unwrap().to_owned()));
        }
    }
    assert_classified(&bundled, "file_write");

    let project = Project::new(hosts, "openclaw", "");
    let host = openclaw::host(hosts, &project, &openclaw::config(&project));
    assert_classified(&project.play(host, &[]).offered, "terminal");
}

/// OpenCode's published types name no tools, so the host itself is asked.
fn offered_by_opencode(hosts: &Hosts, version: Version, model: &str) -> Vec<String> {
    let project = Project::new(hosts, "opencode", "");
    let mut host = opencode::host(hosts, &project, version, model);
    host.env("OPENCODE_EXPERIMENTAL", "true");
    project.play(host, &[]).offered
}

pub(super) fn opencode_1(hosts: &Hosts) {
    assert_classified(&offered_by_opencode(hosts, Version::One, "scripted"), "lsp");
    assert_classified(&offered_by_opencode(hosts, Version::One, "gpt-5"), "apply_patch");
}

pub(super) fn opencode_2(hosts: &Hosts) {
    assert_classified(&offered_by_opencode(hosts, Version::Two, "scripted"), "shell");
    assert_classified(&offered_by_opencode(hosts, Version::Two, "gpt-5"), "patch");

    // Some tools can be reached from Code Mode alone.
    let code = "const { items } = await search({ query: '', limit: 100 });
        return items.map((item) => `<${item.path}>`).join('');";
    let project = Project::new(hosts, "opencode", "");
    let host = opencode::host(hosts, &project, Version::Two, "scripted");
    let listed = project.play(host, &[call("execute", json!({"code": code}))]).results.concat();
    let paths = between(&listed.replace('>', ">\n"), "<tools.", ">");
    let names: Vec<_> = paths.iter().map(|path| path.replace('.', "_")).collect();
    assert_classified(&names, "opencode_models");
}
