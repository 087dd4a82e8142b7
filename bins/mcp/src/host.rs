//! What depends on which program the host is.

use rmcp::RoleServer;
use rmcp::service::RequestContext;

/// Given a structure, these show it to their model as JSON, in which the quotes, tabs and line ends
/// of source code are escaped. Claude Code then drops the text, Codex drops the text and the
/// images, and OpenClaw shows everything twice.
const TEXT_ONLY_HOSTS: [&str; 3] = ["claude-code", "codex-mcp-client", "openclaw-bundle-mcp"];

/// A host that gets no structures must get no output schemas either, since those promise them.
pub(crate) fn gets_structures(context: &RequestContext<RoleServer>) -> bool {
    context.client_info().is_none_or(|host| !TEXT_ONLY_HOSTS.contains(&host.name.as_str()))
}
