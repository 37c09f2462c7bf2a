//! How the stored members stand to this server, and to the list in its file.

use std::time::Duration;

use tokio::sync::watch;
use tracing::{info, warn};
use zab_core::{Roster, ServerId, Status};

use crate::config::Ensemble;

/// For the reply to a reconfig that removed the very server that it was sent to.
const PARTING_TIME: Duration = Duration::from_millis(250);

/// Resolves when the server, having been a member, is removed. Never, if the node stops first.
pub(super) async fn removal(id: ServerId, mut status: watch::Receiver<Status>) {
    let is_member = |now: &Status| now.membership.member(id).is_some();
    let is_removed = status.wait_for(is_member).await.is_ok()
        && status
            .wait_for(|now| knows_members(now) && !is_member(now) && !now.serving)
            .await
            .is_ok();
    if !is_removed {
        std::future::pending().await
    }
    tokio::time::sleep(PARTING_TIME).await;
}

/// Logs at start-up and at each committed change of members, until the node stops.
pub(super) async fn narrate(ensemble: Ensemble, mut status: watch::Receiver<Status>) {
    let mut last = Roster::default();
    loop {
        let is_news = |now: &Status| knows_members(now) && now.membership.current.shape() != last;
        let Ok(stored) = status.wait_for(is_news).await.map(|now| now.membership.current.shape())
        else {
            return;
        };
        describe(&ensemble, &last, &stored);
        last = stored;
    }
}

/// A node that is blank, or has stopped, reports none.
fn knows_members(status: &Status) -> bool {
    !status.membership.current.0.is_empty()
}

fn describe(ensemble: &Ensemble, before: &Roster, stored: &Roster) {
    let (id, listed) = (ensemble.id, ensemble.roster().shape());
    let (members, wanted) = (list_ids(stored.0.keys()), list_ids(listed.0.keys()));
    // An observer is served whether or not it is a member.
    let observes = listed.0.get(&id).is_some_and(|member| member.vote.is_none());
    let is_outside = !stored.0.contains_key(&id) && !observes;

    if is_outside && (before.0.contains_key(&id) || ensemble.omits_this_server()) {
        warn!("this server has been removed and serves no clients; the members are {members}");
    } else if *stored == listed {
        // The node has said who the voters are.
    } else if ensemble.reconfig_enabled {
        info!(
            "the file's servers ({wanted}) differ from the stored members ({members}) in ids, \
             roles or weights; with reconfigEnabled=true only reconfig changes the members"
        );
    } else {
        let is_newcomer = |id: &ServerId| !stored.voters().any(|voter| voter == *id);
        let newcomers: Vec<_> = listed.voters().filter(is_newcomer).collect();
        let catching_up = match newcomers.is_empty() {
            true => String::new(),
            false => format!(", and for the new voters {} to catch up", list_ids(newcomers)),
        };
        info!(
            "the file's servers ({wanted}) differ from the stored members ({members}); the file's \
             list waits for a quorum of {} and a quorum of {} to run with it{catching_up}",
            list_ids(stored.voters()),
            list_ids(listed.voters()),
        );
    }
    if is_outside && before.0.is_empty() && !ensemble.omits_this_server() {
        warn!("this server is not a member, and serves no clients unless it is added");
    }
}

/// As in `1, 2, 3`.
pub(crate) fn list_ids(ids: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(ids.into_iter().map(|id| id.to_string())).join(", ")
}
