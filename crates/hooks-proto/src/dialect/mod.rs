//! Each host's names, fields and replies.

pub(crate) mod claude;
pub(crate) mod openclaw;
pub(crate) mod opencode;

use crate::{Kind, Provider};

impl Provider {
    /// The host's names for the hooks that have a kind of their own.
    pub fn hooks(self) -> &'static [(&'static str, Kind)] {
        match self {
            Self::OpenCode => opencode::HOOKS,
            Self::OpenClaw => openclaw::HOOKS,
            Self::Claude => claude::HOOKS,
            Self::Mcp => &[],
        }
    }
}
