//! Real server processes on loopback: `zab-server`, or Debian's ZooKeeper from the same `zoo.cfg`.
//!
//! ```no_run
//! # fn main() -> std::io::Result<()> {
//! use integration::{client::Client, process::Ensemble};
//!
//! let mut ensemble = Ensemble::builder().config("tickTime=500").start()?;
//! let old_leader = ensemble.await_leader()?;
//! ensemble[old_leader].kill();
//! let leader = ensemble.await_leader()?;
//! let client = Client::connect(ensemble[leader].client_address());
//! # Ok(())
//! # }
//! ```
//!
//! Dropping an [`Ensemble`] ends its processes and prints the tail of their logs, which the test
//! runner shows if the test failed.

mod backends;
mod child;
mod ensemble;
mod host;
mod monitoring;
mod ports;
mod program;
mod server;
mod shell;
mod wait;

pub(crate) use backends::run;
pub use backends::{Backends, Peers, Store};
pub use child::Process;
pub use ensemble::{Builder, Ensemble};
pub use host::Host;
pub use monitoring::{Metrics, Mode, Srvr, four_letter_word, http_get, http_post};
pub use ports::Ports;
pub use program::{Program, zab_server_binary};
pub use rustix::process::Signal;
pub use server::Server;
pub use shell::Shell;
pub use wait::{PATIENCE, wait_for, wait_until, wait_within};
