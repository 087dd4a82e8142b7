//! The MCP servers in OpenCode's files, for a shim that could not ask the host.

use std::collections::BTreeMap;
use std::path::Path;

use sandwire_hooks_proto::{Inventory, Server};
use serde::Deserialize;

const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) fn configured(project: &Path) -> Inventory {
    let home = std::env::var_os("XDG_CONFIG_HOME").filter(|home| !home.is_empty()).map(Into::into);
    let user = home
        .or_else(|| Some(std::env::home_dir()?.join(".config")))
        .map(|home| home.join("opencode"));
    let folders =
        [project].into_iter().filter(|project| project.is_absolute()).chain(user.as_deref());
    let files = folders
        .flat_map(|folder| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name)));
    // The first file to name a server wins, so it is added last.
    Inventory::new(files.rev().filter_map(|file| read(&file)).flatten().collect(), false)
}

fn read(file: &Path) -> Option<BTreeMap<String, Server>> {
    #[derive(Deserialize)]
    struct Config {
        mcp: BTreeMap<String, Server>,
    }
    // The agent can write here, and a pipe would stall every gate.
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)?;
    let text = std::fs::read_to_string(file).ok()?;
    let config = jsonc_parser::parse_to_serde_value::<Config>(
        text.trim_start_matches('\u{feff}'),
        &Default::default(),
    );
    Some(config.ok()?.mcp)
}
