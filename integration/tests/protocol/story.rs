//! The vocabulary that stories share.

use std::time::Duration;

pub use integration::sim::Note::*;
pub use integration::sim::{Ending, Ensemble, Note, Path, roster};
pub use zab_core::protocol::Message::*;
pub use zab_core::protocol::Report::*;
pub use zab_core::protocol::{CatchUp, Departure, PeerFault, Refusal, Write};
pub use zab_core::{Member, Role, Roster, ServerId, Stance};

/// Long enough for anything that can happen to do so, and too short for any timeout.
pub const A_MOMENT: Duration = Duration::from_millis(400);
/// Several peer timeouts, and less than a disk or a link may stall.
pub const A_WHILE: Duration = Duration::from_secs(5);

/// A pattern as a test of a note, a message or a write.
macro_rules! is {
    ($pattern:pat $(if $guard:expr)?) => {
        |it| matches!(it, $pattern $(if $guard)?)
    };
}
pub(crate) use is;

/// Voters with these ids.
pub fn voters(ids: impl IntoIterator<Item = u64>) -> Roster {
    roster(ids.into_iter().map(|id| (id, Member::voter())))
}

/// Servers 1, 2, ... in these places, all starting.
pub fn ensemble_of(members: impl IntoIterator<Item = Member>) -> Ensemble {
    let mut ensemble = Ensemble::unstarted(roster((1..).zip(members)), |_| {});
    ensemble.start_all();
    ensemble
}

/// Three voters, and then so many observers.
pub fn with_observers(count: usize) -> Ensemble {
    ensemble_of([vec![Member::voter(); 3], vec![Member::observer(); count]].concat())
}

/// So many voters that take a snapshot every few entries.
pub fn snapshotting(voters: u64) -> Ensemble {
    Ensemble::with(voters, |config| config.snapshot_entries = Some(4))
}

/// Has the leader log a request that reaches nobody else, and leaves it cut off.
#[track_caller]
pub fn log_in_isolation(ensemble: &mut Ensemble, leader: ServerId, line: &str) {
    ensemble.isolate(leader);
    ensemble.propose_at(leader, line);
    ensemble.await_logged(leader, line);
    // Or the links would deliver it once the network heals.
    ensemble.reset_links(leader);
}

/// Leaves the leader down with a tail that the others have gone on without, to commit "after".
#[track_caller]
pub fn leave_divergent(ensemble: &mut Ensemble, leader: ServerId) {
    log_in_isolation(ensemble, leader, "orphan");
    ensemble.power_off(leader);
    ensemble.heal();
    ensemble.commit("after");
}

/// Leaves a follower down, and so far behind that the leader's log no longer reaches it.
#[track_caller]
pub fn leave_behind_the_log(ensemble: &mut Ensemble, follower: ServerId) {
    ensemble.crash(follower, Ending::Kill);
    ensemble.commit_through_snapshots(3);
}

/// Checks that `leader` leads, and has not left that role since the notes were last forgotten.
#[track_caller]
pub fn assert_still_leads(ensemble: &Ensemble, leader: ServerId) {
    assert_eq!(ensemble.leader(), Some(leader));
    assert!(!ensemble.has_noted(leader, is!(Reported(Departed(_)))));
}

/// Checks that no server has looked for a leader since the notes were last forgotten.
#[track_caller]
pub fn assert_no_election(ensemble: &Ensemble) {
    for server in ensemble.servers() {
        let has_looked = ensemble.has_noted(server, is!(Voted(_, _, Stance::Looking(_))));
        assert!(!has_looked, "server {server} has looked for a leader");
    }
}
