//! Zab with no socket, disk, clock or runtime: events go in, and [`Action`]s come out.
//!
//! Every decision is made here, so that a simulator sees all of them. [`Node`](crate::Node) is
//! the driver for real networks and disks. A driver repeats these steps:
//!
//! 1. Tell the [`Replica`] what has happened, through its `on_*` methods, and pass on requests.
//! 2. Call [`Replica::advance`], which does all that has become possible. Whatever arrived
//!    together is handled together, and this is how batches and cumulative answers form.
//! 3. Carry out what [`Replica::poll_action`] returns.
//! 4. Call [`Replica::deliver`]. If it delivered a batch, go round again without waiting.
//!
//! Time is a count of [ticks](Replica::on_tick). A paused process runs no ticks, so it never
//! mistakes its own pause for a peer's silence.

mod action;
mod contacts;
mod delivery;
mod fault;
mod follower;
mod founding;
mod history;
mod leader;
mod link;
mod origins;
mod outbox;
mod replay;
mod replica;
mod report;
mod retention;
mod server;

pub use action::{Action, LinkId, Write};
pub use fault::{Departure, Fatal, PeerFault, Refusal};
pub(crate) use origins::Origins;
pub use replay::Replay;
pub use replica::Replica;
pub use report::{CatchUp, Report};

pub use crate::image::Image;
pub use crate::message::{Beat, FollowerInfo, FrozenRequests, Message, SideBody, SideMessage};
pub use crate::storage::{ChunkReader, Entropy, Storage};
