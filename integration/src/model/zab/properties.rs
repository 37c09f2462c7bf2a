//! What must hold in every state, and what must hold in some.

use stateright::Property;

use super::{SERVERS, State, Zab};

type Check = Property<Zab>;

pub fn safety() -> Vec<Check> {
    vec![
        Check::always("agreement", |_, it| !it.world.ledger.has_diverged),
        Check::always("integrity", |_, it| it.world.ledger.has_integrity()),
        Check::always("primary order", |_, it| it.world.ledger.is_in_primary_order()),
        Check::always("requests take effect once, in order", |_, it| {
            it.world.ledger.has_each_request_once_in_order()
        }),
        Check::always("no request is left behind", leaves_no_request_behind),
        Check::always("one leader per epoch", |_, it| !it.world.ledger.has_rival_leaders),
        Check::always("what is delivered is durable on a quorum", is_durable_on_a_quorum),
        Check::always("later leaders hold what is delivered", |_, it| {
            it.world.ledger.leaders_hold_all_earlier_entries()
        }),
        Check::always("no server fails", |_, it| it.world.ledger.failure.is_none()),
    ]
}

fn is_durable_on_a_quorum(_: &Zab, State { world, .. }: &State) -> bool {
    let holders = world.servers.iter().filter(|it| it.logged.starts_with(&world.ledger.delivered));
    2 * holders.count() > SERVERS
}

/// Once nothing is under way, a server that serves has delivered all that it was given.
fn leaves_no_request_behind(_: &Zab, State { world, .. }: &State) -> bool {
    !(0..SERVERS).all(|server| world.is_at_rest(server))
        || !world.servers.iter().any(|it| it.is_serving && it.has_unanswered_requests())
}

pub fn a_commit() -> Check {
    Check::sometimes("a commit", |_, it| !it.world.ledger.delivered.is_empty())
}

pub fn a_second_epoch() -> Check {
    Check::sometimes("a second epoch", |_, it| it.world.ledger.established.len() > 1)
}

pub fn a_third_epoch() -> Check {
    Check::sometimes("a third epoch", |_, it| it.world.ledger.established.len() > 2)
}

pub fn a_trunc() -> Check {
    Check::sometimes("a TRUNC that cuts an entry", |_, it| it.world.ledger.has_truncated)
}

pub fn a_resend() -> Check {
    Check::sometimes("a resend of what the leader has", |_, it| it.world.ledger.has_deduplicated)
}
