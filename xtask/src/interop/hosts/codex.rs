//! Codex.

use std::path::Path;
use std::process::Command;

use super::project::{MODEL_URL, Project};

pub(super) fn host(codex: &Path, project: &Project) -> Command {
    // Without a long grace, it would begin without a server that is slow to start on a busy machine.
    let config = format!(
        "model = 'scripted'\nmodel_provider = 'scripted'\nmcp_optional_startup_grace_ms = 60000\n\
         [model_providers.scripted]\nname = 'scripted'\nbase_url = '{MODEL_URL}/v1'\n"
    );
    project.write(".codex/config.toml", &config);
    let mut host = project.model();
    // Otherwise it refuses the calls that it would ask a person about.
    let unasked = "--dangerously-bypass-approvals-and-sandbox";
    host.arg(codex).args(["exec", "--skip-git-repo-check", unasked, "go"]);
    host
}
