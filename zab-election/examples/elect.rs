//! Five servers elect a leader with no node, log or network: the caller carries the messages.
//!
//! Server 2 has the newest history and wins. Server 5 is down, and nobody waits for it.

use std::collections::{BTreeMap, BTreeSet};

use zab_core::{Candidacy, Election, ElectionOutput, Epoch, Incarnation, Member, Peer, Rank};
use zab_core::{Roster, ServerId, Zxid};
use zab_election::FastLeaderElection;

/// A server draws a new incarnation whenever it loses its state. Here none does.
const INCARNATION: Incarnation = Incarnation(1);

fn peer(id: ServerId) -> Peer {
    Peer { id, incarnation: INCARNATION }
}

fn main() {
    let voter = Member { incarnation: Some(INCARNATION), ..Member::voter() };
    let roster: Roster = (1..=5).map(|id| (ServerId(id), voter.clone())).collect();
    let mut elections = BTreeMap::new();
    for (id, counter) in [(1, 7), (2, 9), (3, 8), (4, 7)] {
        let mut election = FastLeaderElection::default();
        election.start(Candidacy {
            me: peer(ServerId(id)),
            rank: Rank { current_epoch: Epoch(1), last_zxid: Zxid { epoch: Epoch(1), counter } },
            is_retry: false,
            release_ticks: 22,
            membership: roster.clone().into(),
            stands: true,
            absent: BTreeSet::from([ServerId(5)]),
        });
        elections.insert(ServerId(id), election);
    }

    let mut nominees = BTreeMap::new();
    while nominees.len() < elections.len() {
        let mut mail = Vec::new();
        for (&from, election) in &mut elections {
            while let Some(output) = election.poll() {
                match output {
                    ElectionOutput::Send(to, it) => mail.push((from, to, it)),
                    ElectionOutput::Broadcast(it) => {
                        let others = roster.voters().filter(|to| *to != from);
                        mail.extend(others.map(|to| (from, to, it.clone())));
                    }
                    ElectionOutput::Nominate(nominee) => {
                        println!("server {from} nominates server {nominee}");
                        nominees.insert(from, nominee);
                    }
                }
            }
        }
        if mail.is_empty() {
            elections.values_mut().for_each(Election::on_tick);
        }
        for (from, to, notification) in mail {
            if let Some(election) = elections.get_mut(&to) {
                election.on_notification(peer(from), notification);
            }
        }
    }
    assert!(nominees.values().all(|nominee| *nominee == ServerId(2)));
}

#[test]
fn the_example_runs() {
    main();
}
