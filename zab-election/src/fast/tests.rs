//! Each test plays the peers of server 1.

use zab_core::{
    Candidacy, Election, ElectionOutput, Epoch, Incarnation, Member, Membership, Notification,
    Peer, Rank, Roster, ServerId, Stance, Vote, Zxid,
};

use super::FastLeaderElection;
use ElectionOutput::{Broadcast, Nominate, Send};

fn peer(id: u64) -> Peer {
    Peer { id: ServerId(id), incarnation: Incarnation(id) }
}

fn membership() -> Membership {
    let voter =
        |id| (ServerId(id), Member { incarnation: Some(Incarnation(id)), ..Member::voter() });
    (1..=3).map(voter).collect::<Roster>().into()
}

fn rank(epoch: u32, counter: u32) -> Rank {
    Rank { current_epoch: Epoch(epoch), last_zxid: Zxid::new(1, counter) }
}

fn looking(round: u64, candidate: u64, rank: Rank) -> Notification {
    let vote =
        Vote { candidate: ServerId(candidate), rank, last_turn: None, membership: membership() };
    Notification { round, stance: Stance::Looking(Some(vote)) }
}

fn after_failure(round: u64, candidate: u64, rank: Rank, last_turn: u64) -> Notification {
    let mut notification = looking(round, candidate, rank);
    let Stance::Looking(Some(vote)) = &mut notification.stance else { unreachable!() };
    vote.last_turn = Some(last_turn);
    notification
}

fn following(round: u64, leader: u64) -> Notification {
    Notification { round, stance: Stance::Following(ServerId(leader)) }
}

fn leading(round: u64, established: bool) -> Notification {
    Notification { round, stance: Stance::Leading { membership: membership(), established } }
}

struct Server(FastLeaderElection);

impl Server {
    /// In round 1, with rank `(2, 5)`.
    fn looking() -> Self {
        Self::looking_with(|_| {})
    }

    fn looking_with(adjust: impl FnOnce(&mut Candidacy)) -> Self {
        let mut server = Self(FastLeaderElection::default());
        server.start(adjust);
        server
    }

    fn start(&mut self, adjust: impl FnOnce(&mut Candidacy)) {
        let mut candidacy = Candidacy {
            me: peer(1),
            rank: rank(2, 5),
            membership: membership(),
            is_retry: false,
            release_ticks: 20,
            stands: true,
            absent: [].into(),
        };
        adjust(&mut candidacy);
        self.0.start(candidacy);
        assert!(matches!(self.outputs()[..], [Broadcast(_)]));
    }

    fn outputs(&mut self) -> Vec<ElectionOutput> {
        std::iter::from_fn(|| self.0.poll()).collect()
    }

    fn hears(&mut self, from: u64, notification: Notification) -> Vec<ElectionOutput> {
        self.0.on_notification(peer(from), notification);
        self.outputs()
    }

    fn ticks(&mut self, count: u32) -> Vec<ElectionOutput> {
        (0..count).for_each(|_| self.0.on_tick());
        self.outputs()
    }
}

fn nominee(outputs: Vec<ElectionOutput>) -> Option<u64> {
    outputs.iter().find_map(|output| if let Nominate(id) = output { Some(id.0) } else { None })
}

#[test]
fn votes_compare_by_epoch_then_zxid_then_id() {
    for better in [rank(3, 1), rank(2, 6), rank(2, 5)] {
        let vote = looking(1, 2, better);
        assert_eq!(Server::looking().hears(2, vote.clone()), [Broadcast(vote)]);
    }
    for worse in [rank(1, 9), rank(2, 4)] {
        let answer = Send(ServerId(2), looking(1, 1, rank(2, 5)));
        assert_eq!(Server::looking().hears(2, looking(1, 2, worse)), [answer]);
    }
}

#[test]
fn a_candidate_that_has_failed_gives_way_but_not_to_a_lower_rank() {
    let mut server = Server::looking_with(|candidacy| candidacy.is_retry = true);
    assert_eq!(server.hears(2, looking(1, 2, rank(2, 4))), []);
    let failed = after_failure(1, 2, rank(9, 9), 0);
    let answer = Send(ServerId(2), looking(1, 1, rank(2, 5)));
    assert_eq!(Server::looking().hears(2, failed), [answer]);
}

#[test]
fn the_candidate_that_has_waited_longest_has_the_next_turn() {
    let mut server = Server::looking_with(|candidacy| candidacy.stands = false);
    server.hears(3, after_failure(9, 3, rank(9, 9), 8));
    let next = after_failure(9, 2, rank(2, 5), 7);
    assert_eq!(server.hears(2, next.clone()), [Broadcast(next)]);
}

#[test]
fn a_candidate_that_has_failed_waits_for_every_voter_or_until_all_are_released() {
    let backed = || {
        let mut server = Server::looking_with(|candidacy| candidacy.is_retry = true);
        server.hears(2, after_failure(1, 1, rank(2, 5), 0));
        assert_eq!(nominee(server.ticks(21)), None);
        server
    };
    assert_eq!(nominee(backed().ticks(1)), Some(1));
    assert_eq!(nominee(backed().hears(3, following(1, 1))), None, "that is its last turn's backer");
    assert_eq!(nominee(backed().hears(3, after_failure(1, 1, rank(2, 5), 0))), Some(1));
}

#[test]
fn whoever_learns_that_a_candidate_has_lost_its_vote_starts_a_new_round() {
    let new_round = [Broadcast(looking(2, 1, rank(2, 5)))];
    let wiped = Notification { round: 1, stance: Stance::Looking(None) };

    let mut backer = Server::looking();
    backer.hears(2, looking(1, 3, rank(9, 9)));
    assert_eq!(backer.hears(3, wiped.clone()), new_round);

    let mut witness = Server::looking();
    witness.hears(3, wiped);
    assert_eq!(witness.hears(2, looking(1, 3, rank(9, 9))), new_round);

    assert_eq!(Server::looking().hears(2, looking(1, 1, rank(9, 9))), new_round);
}

#[test]
fn new_rounds_do_not_restart_that_wait() {
    let retry = |candidacy: &mut Candidacy| candidacy.is_retry = true;
    let mut server = Server::looking_with(retry);
    server.hears(2, after_failure(1, 1, rank(2, 5), 0));
    assert_eq!(nominee(server.ticks(10)), None);

    server.start(retry);
    server.hears(2, after_failure(2, 1, rank(2, 5), 0));
    assert_eq!(nominee(server.ticks(10)), None);

    server.hears(2, after_failure(3, 1, rank(2, 5), 0));
    assert_eq!(nominee(server.ticks(2)), Some(1));
}

#[test]
fn the_backers_of_a_candidate_that_has_failed_wait_for_its_word() {
    let mut server = Server::looking_with(|candidacy| candidacy.stands = false);
    server.hears(2, after_failure(1, 3, rank(2, 5), 0));
    assert_eq!(nominee(server.hears(3, after_failure(1, 3, rank(2, 5), 0))), None);
    assert_eq!(nominee(server.hears(3, leading(1, false))), Some(3));
}

#[test]
fn a_nominee_repeats_its_word_until_it_is_established() {
    let mut server = Server::looking();
    server.hears(2, following(1, 1));
    server.hears(3, following(1, 1));
    assert_eq!(server.ticks(1), [Broadcast(leading(1, false))]);
    server.0.settle(Some(leading(1, true).stance));
    server.outputs();
    assert_eq!(server.ticks(1), []);
}

#[test]
fn a_higher_round_starts_again_from_our_own_vote() {
    let mut server = Server::looking();
    server.hears(3, looking(1, 3, rank(9, 9)));
    assert_eq!(server.hears(2, looking(4, 2, rank(1, 1))), [Broadcast(looking(4, 1, rank(2, 5)))]);
}

#[test]
fn a_lower_round_is_answered_and_not_counted() {
    let mut server = Server::looking();
    let answer = Send(ServerId(2), looking(1, 1, rank(2, 5)));
    assert_eq!(server.hears(2, looking(0, 1, rank(2, 5))), [answer]);
    assert_eq!(nominee(server.ticks(50)), None);
}

#[test]
fn a_quorum_decides_after_the_finalize_wait() {
    let mut server = Server::looking();
    assert_eq!(nominee(server.hears(2, looking(1, 1, rank(2, 5)))), None);
    assert_eq!(nominee(server.ticks(1)), None);
    assert_eq!(nominee(server.ticks(1)), Some(1));
}

#[test]
fn a_better_vote_cancels_the_finalize_wait() {
    let mut server = Server::looking();
    server.hears(2, looking(1, 1, rank(2, 5)));
    server.ticks(1);
    server.hears(3, looking(1, 3, rank(2, 6)));
    assert_eq!(nominee(server.ticks(1)), None);
    assert_eq!(nominee(server.ticks(1)), Some(3));
}

#[test]
fn a_candidate_whose_backer_moves_on_keeps_its_turn() {
    let mut server = Server::looking_with(|candidacy| candidacy.is_retry = true);
    server.hears(2, after_failure(1, 1, rank(2, 5), 0));
    server.hears(2, looking(1, 3, rank(2, 4)));
    assert_eq!(nominee(server.ticks(50)), None);
}

#[test]
fn there_is_no_wait_once_all_but_the_absent_agree() {
    let mut server = Server::looking_with(|candidacy| candidacy.absent = [ServerId(3)].into());
    assert_eq!(nominee(server.hears(2, looking(1, 2, rank(2, 5)))), Some(2));
}

#[test]
fn a_voter_in_another_incarnation_is_not_counted() {
    let mut server = Server::looking();
    let wiped = Peer { incarnation: Incarnation(99), ..peer(2) };
    server.0.on_notification(wiped, looking(1, 1, rank(2, 5)));
    assert_eq!(nominee(server.ticks(50)), None);
}

#[test]
fn a_server_that_does_not_stand_backs_only_its_rank_or_better() {
    let mut server = Server::looking_with(|candidacy| candidacy.stands = false);
    assert_eq!(server.hears(2, looking(1, 2, rank(2, 4))), []);
    let equal = looking(1, 3, rank(2, 5));
    assert_eq!(server.hears(3, equal.clone()), [Broadcast(equal)]);
}

#[test]
fn a_latecomer_follows_a_quorum_of_any_rounds_whose_leader_agrees() {
    let mut server = Server::looking();
    assert_eq!(nominee(server.hears(3, leading(7, false))), None);
    assert_eq!(nominee(server.hears(2, following(4, 3))), Some(3));
}

#[test]
fn a_settled_peer_that_looks_again_withdraws_its_word() {
    let mut server = Server::looking();
    server.hears(2, following(4, 3));
    server.hears(2, looking(0, 2, rank(1, 1)));
    assert_eq!(nominee(server.hears(3, leading(7, false))), None);
}

#[test]
fn an_established_leader_is_followed_on_its_word() {
    assert_eq!(nominee(Server::looking().hears(3, leading(7, true))), Some(3));
}

#[test]
fn peers_that_settled_on_us_in_this_round_make_us_lead() {
    let mut server = Server::looking();
    server.hears(2, following(1, 1));
    assert_eq!(nominee(server.hears(3, following(1, 1))), Some(1));
}

#[test]
fn a_settled_server_answers_and_keeps_its_leader() {
    let mut server = Server::looking();
    server.hears(3, leading(1, true));
    assert_eq!(server.hears(2, looking(9, 2, rank(9, 9))), [Send(ServerId(2), following(1, 3))]);
}

#[test]
fn an_unanswered_notification_is_repeated_at_least_every_ten_ticks() {
    let mut server = Server::looking();
    for _ in 0..20 {
        assert!(server.ticks(10).contains(&Broadcast(looking(1, 1, rank(2, 5)))));
    }
}
