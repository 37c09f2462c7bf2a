//! Real `zab-server` processes on loopback, under faults and operators' mistakes.

mod catch_up;
mod crashes;
mod dev;
mod failover;
mod load;
mod malformed_frames;
mod monitoring;
mod sessions;
mod start_up;
mod support;
mod topologies;
