//! A whole ensemble in one thread, on a virtual clock, network and disk.
//!
//! The [`World`] runs the production protocol, election, file log and snapshot store, and checks
//! Zab's guarantees at every step. A broken guarantee is a panic. The same seed and the same calls
//! give the same run.
//!
//! An [`Ensemble`] stages one story by hand. A [`campaign`] draws ensembles, ZooKeeper clients and
//! faults from seeds.

mod agenda;
mod application;
pub mod campaign;
mod checker;
mod coverage;
mod ensemble;
mod journal;
mod stores;
mod trace;
mod world;
mod zookeeper;

pub use application::{Application, Port};
pub use coverage::{Coverage, Path};
pub use ensemble::Ensemble;
pub use journal::Journal;
pub use trace::Note;
pub use world::{Ending, Phase, World, roster};
