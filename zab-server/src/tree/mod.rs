//! The replicated state: znodes, their ACLs, and sessions.
//!
//! A server wraps what a client asks for in a [`Submission`]. The leader's [`Preparer`] makes
//! every check and turns it into a [`Change`], which holds only results. Each server then gives
//! that to [`Tree::apply`]. Nothing here does I/O or reads a clock.

mod acl;
mod apply;
mod change;
mod child_lists;
mod config_node;
mod grants;
mod identity;
mod index;
mod overlay;
mod path;
mod prepare;
mod prepare_step;
mod slab;
mod snapshot;
mod state;
mod submission;
mod znode;

pub use acl::{Acl, MAX_ACL_BYTES};
pub use apply::Observer;
pub use change::{Change, Refusal, Step, Steps};
pub use identity::{Credentials, Identities, MAX_IDENTITY_BYTES};
pub use prepare::{Lease, Preparer};
pub use snapshot::TreeSnapshot;
pub use state::{Session, Tree};
pub use submission::{Handshake, Submission};
pub use znode::Znode;
