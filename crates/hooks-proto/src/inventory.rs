//! OpenCode's MCP servers, whose tools carry no marker in their names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Class, Mcp, Tool};

/// One server, as OpenCode's configuration has it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    /// A local one's program and arguments.
    pub command: Vec<String>,
    /// A remote one's address.
    pub url: String,
    /// It is, unless this says otherwise.
    #[serde(skip_serializing)]
    pub enabled: Option<bool>,
}

/// The servers that are in use.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Inventory {
    servers: BTreeMap<String, Server>,
    complete: bool,
}

impl Inventory {
    /// Those of `servers` that can run. They are `complete` if the host itself listed them.
    pub fn new(mut servers: BTreeMap<String, Server>, complete: bool) -> Self {
        servers.retain(|_, server| {
            server.enabled != Some(false) && !(server.command.is_empty() && server.url.is_empty())
        });
        Self { servers, complete }
    }

    /// Gives a tool that [may be](Tool::may_be_mcp) a server's to the one with the longest name that
    /// starts its own.
    pub fn classify(&self, tool: &mut Tool) {
        let mut owners: Vec<_> = self
            .servers
            .iter()
            .filter_map(|(name, server)| {
                let name = name.replace(' ', "_");
                let rest = tool.name.strip_prefix(&name)?.strip_prefix('_')?.into();
                Some(Mcp {
                    server: name,
                    tool: rest,
                    url: server.url.clone(),
                    command: server.command.join(" "),
                })
            })
            .collect();
        owners.sort_by_key(|owner| owner.server.len());
        if let Some(owner) = owners.pop()
            && tool.may_be_mcp()
            && owners.last().is_none_or(|next| next.server != owner.server)
        {
            tool.set_class(Class::Mcp);
            tool.mcp = Some(owner);
        }
    }
}
