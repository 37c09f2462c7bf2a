//! The requests that are not pipelined.

use crate::call::*;
use crate::inputs::{QUOTA_NODES, WITH_QUOTA};

/// Whether ZooKeeper's answers depend on how far `earlier` has got when `later` arrives.
pub fn must_wait(earlier: &Call, later: &Call) -> bool {
    let writes = |call: &Call, concerns: &dyn Fn(&[u8]) -> bool| {
        call.op.is_write() && call.steps().iter().any(|step| concerns(step.path().bytes()))
    };
    let path = earlier.path().bytes();
    let is_at_or_just_below = |other: &[u8]| {
        let slash = other.iter().rposition(|&byte| byte == b'/');
        other == path || slash.is_some_and(|slash| other[..slash.max(1)] == *path)
    };
    let has_quota = |path: &[u8]| is_under(WITH_QUOTA, path) || is_under(QUOTA_NODES, path);

    // These are answered ahead of the queue. [ZooKeeperServer.processPacket, submitRequestNow]
    let overtakes = matches!(later.op, AUTH | SASL) || !later.op.is_known();
    // A pending change keeps the node's old ACL. [PrepRequestProcessor]
    let follows_set_acl = earlier.op == SET_ACL && writes(later, &is_at_or_just_below);
    // Only applied writes count towards a quota. [ZooKeeperServer.checkQuota]
    let shares_quota = writes(earlier, &has_quota) && writes(later, &has_quota);
    // This node is ephemeral while pending, and then a container. [PrepRequestProcessor]
    let follows_hybrid =
        earlier.op == CREATE_CONTAINER && matches!(earlier.number("flags"), Some(1 | 3));
    // The watch that `reconcile` may have to remove would show.
    let precedes_repair = (earlier.op, earlier.number("watch")) == (EXISTS, Some(1))
        && matches!(later.op, SET_ACL | CHECK_WATCHES | REMOVE_WATCHES)
        && later.path() == earlier.path();
    // No race, but a proof needs the challenge.
    let needs_challenge = earlier.op == SASL;
    overtakes
        || follows_set_acl
        || shares_quota
        || follows_hybrid
        || precedes_repair
        || needs_challenge
}

pub fn is_under(top: &str, path: &[u8]) -> bool {
    matches!(path.strip_prefix(top.as_bytes()), Some([] | [b'/', ..]))
}
