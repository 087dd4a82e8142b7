//! From an address to a stream: every way in which sandwire reaches a sandbox.
//!
//! ```
//! use sandwire_connect::Connector;
//! use sandwire_exec::Command;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // Or "hvsock:/run/vm/v.sock:1024", "ssh:build@ci", "cmd:docker exec -i box".
//! let sandbox = Connector::new("local".parse()?);
//! let output = Command::new("echo").arg("hello").output(sandbox.agent().await?).await?;
//! assert_eq!(output.stdout, b"hello\n");
//! # Ok(()) }
//! ```

#![forbid(unsafe_code)]

mod address;
mod backoff;
mod connector;
mod error;
mod tunnel;

pub use address::{Address, AddressError};
pub use backoff::Backoff;
pub use connector::{Connector, FarEnd};
pub use error::Error;
