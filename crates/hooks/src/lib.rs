//! Gates for coding agents: a [`Daemon`] that answers every hook in time, whatever its [`Handler`]
//! does, and a [`Policy`] file as such a handler.
//!
//! ```
//! use sandwire_hooks::proto::Provider;
//! use sandwire_hooks::{Daemon, Policy};
//!
//! # tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
//! let policy = Policy::parse("[[rule]]\nruns = 'git push'\ndecision = 'deny'\nreason = 'no'", "policy.toml".as_ref())?;
//! let frame = r#"{"seq":1,"hook":"tool.execute.before","input":{"tool":"bash"},"output":{"args":{"command":"sudo git push"}}}"#;
//! let mut replies = Vec::new();
//! Daemon::new(Provider::OpenCode, policy).serve(frame.as_bytes(), &mut replies).await?;
//! assert_eq!(replies, b"{\"seq\":1,\"error\":\"no\"}\n");
//! # Ok::<(), Box<dyn std::error::Error>>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod daemon;
mod handler;
pub mod install;
mod policy;

pub use daemon::Daemon;
pub use handler::{Fail, Failure, Handler, HandlerError};
pub use policy::{Finding, Policy, PolicyError};
pub use sandwire_hooks_proto as proto;
