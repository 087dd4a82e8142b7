//! Jobs that run exactly once, however often their caller dies: both sides of the start-or-attach
//! adapter protocol.
//!
//! An [`Adapter`] calls any adapter program. [`Jobs`] is sandwire's own, in which a job is a
//! guardian session.
//!
//! ```no_run
//! use sandwire_adapter::{Adapter, proto::Execution};
//!
//! # async fn example(mut execution: Execution) -> Result<(), Box<dyn std::error::Error>> {
//! let adapter = Adapter::new("/usr/local/bin/build-adapter", "/")?;
//! execution.session_id = adapter.resolve(&execution).await?;
//! let mut running = adapter.execute(&execution)?;
//! while let Some(checkpoint) = running.progress().await? {
//!     println!("{}", checkpoint.phase);
//! }
//! println!("{:?}", running.finish().await?.artifact_refs);
//! # Ok(()) }
//! ```

#![forbid(unsafe_code)]

mod caller;
mod error;
mod invocation;
mod jobs;
mod reports;

pub use caller::{Adapter, Running};
pub use error::Error;
pub use jobs::{Jobs, Refusal};
pub use sandwire_adapter_proto as proto;
