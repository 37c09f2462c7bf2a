//! Seeded histories of random requests.

use fastrand::Rng;
use zab_core::{Requests, Snapshot, Zxid};
use zab_server::tree::{
    Change, Credentials, Handshake, Preparer, Rules, Submission, Tree, TreeSnapshot,
};
use zab_server::wire::{Password, SessionId};

use crate::ensemble::{Ensemble, bytes_of};
use crate::requests::*;

fn path(rng: &mut Rng) -> String {
    (0..rng.usize(1..4)).map(|_| ["/a", "/b"][rng.usize(..2)]).collect()
}

fn preparer() -> Preparer {
    Preparer::new(Rules { allow_ttl_nodes: true, ..Rules::default() })
}

fn operation(rng: &mut Rng) -> Request {
    let path = path(rng);
    let acl = [OPEN, OPEN, OPEN, &[(29, "world", "anyone")], &[(31, "ip", "10.0.0.0/8")]];
    let (acl, version) = (acl[rng.usize(..acl.len())], rng.i32(-3..2).max(-1));
    match rng.usize(..20) {
        0 => container(&path),
        1 => create_ttl(&path, TTL, rng.i64(1..30)),
        2..7 => create_as(&path, rng.i32(0..2), acl),
        7 => create_as(&path, rng.i32(2..4), acl),
        8..13 => delete(&path, version),
        13..17 => set(&path, &"x".repeat(rng.usize(..3)), version),
        17 => set_acl(&path, acl, version),
        _ => check(&path, version),
    }
}

/// A leader's tree and preparer, and the changes between them.
struct Leader {
    tree: Tree,
    preparer: Preparer,
    changes: Vec<Vec<u8>>,
}

impl Leader {
    fn new() -> Self {
        Self { tree: Tree::default(), preparer: preparer(), changes: Vec::new() }
    }

    fn prepare(&mut self, submission: &[u8]) {
        let (zxid, mut change) = (Zxid::new(1, self.changes.len() as u32 + 1), Vec::new());
        self.preparer.prepare(&self.tree, zxid, zxid.counter.into(), submission, &mut change);
        self.changes.push(change);
    }

    fn apply(&mut self, at_most: usize) {
        let applied = self.tree.last_zxid().counter as usize;
        for (change, counter) in self.changes.iter().zip(1..).skip(applied).take(at_most) {
            let change = Change::decode(change).unwrap();
            self.tree.apply(Zxid::new(1, counter), &change, &mut ()).unwrap();
        }
    }
}

/// The next submission of some client, given all that has been decided.
fn submission(rng: &mut Rng, tree: &Tree) -> Vec<u8> {
    let mut sessions: Vec<_> = tree.sessions().map(|(id, known)| (id, known.attachment)).collect();
    sessions.sort();
    let (session, attachment) = rng.choice(sessions).unwrap_or((SessionId(1), Zxid::ZERO));
    let password = Password([rng.u8(..9).min(1); 16]);
    let handshake = Handshake { token: 1, last_zxid_seen: Zxid::ZERO, timeout_ms: 1, password };
    let request = match rng.usize(..100) {
        0 => close(),
        1..30 => multi((0..rng.usize(..4)).map(|_| operation(rng)).collect::<Vec<_>>()),
        _ => operation(rng),
    };
    let credentials = Credentials::new([10, 0, 0, 1].into(), false);
    let (caller, opcode, body) = (credentials.identities(), request.opcode, &request.body[..]);
    let (path, mut bytes) = (path(rng), Vec::new());
    match rng.usize(..100) {
        0..4 => Submission::Open { handshake, server: 1 },
        4 => Submission::Resume { handshake, session },
        5..7 => Submission::Expire(session),
        7..15 => Submission::Reap(path.as_bytes()),
        _ => Submission::Write { session, attachment, caller, opcode, body },
    }
    .encode(&mut bytes);
    bytes
}

#[test]
fn preparing_ahead_decides_what_preparing_one_at_a_time_does() {
    let mut successes = 0;
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (mut serial, mut pipelined) = (Leader::new(), Leader::new());
        for _ in 0..400 {
            let submission = submission(rng, &serial.tree);
            // With a new preparer each time, only the tree has a say.
            serial.preparer = preparer();
            serial.prepare(&submission);
            serial.apply(1);
            pipelined.prepare(&submission);
            assert_eq!(pipelined.changes.last(), serial.changes.last(), "seed {seed}");
            if rng.u64(..=seed % 30) == 0 {
                pipelined.apply(rng.usize(..40));
            }
        }
        let is_success =
            |change: &&Vec<u8>| matches!(Change::decode(change), Ok(Change::Written { .. }));
        successes += serial.changes.iter().filter(is_success).count();
    }
    assert!(successes > 5_000, "only {successes} writes got past the checks");
}

#[test]
fn a_snapshot_holds_its_moment_and_a_tree_restored_from_it_keeps_step() {
    for seed in 0..30 {
        let (rng, mut leader) = (&mut Rng::with_seed(seed), Leader::new());
        let mut run = |leader: &mut Leader| {
            for _ in 0..300 {
                leader.prepare(&submission(rng, &leader.tree));
                leader.apply(1);
            }
        };
        run(&mut leader);
        let frozen = leader.tree.snapshot();
        let at_that_moment = bytes_of(&frozen);
        run(&mut leader);
        assert_eq!(bytes_of(&frozen), at_that_moment, "seed {seed}");

        let expected = bytes_of(&leader.tree.snapshot());
        let counts = |tree: &Tree| (tree.node_count(), tree.ephemeral_count(), tree.data_bytes());
        let original = std::mem::replace(&mut leader.tree, frozen.into());
        leader.apply(usize::MAX);
        assert_eq!(bytes_of(&leader.tree.snapshot()), expected, "seed {seed}");
        assert_eq!(counts(&leader.tree), counts(&original), "seed {seed}");
    }
}

#[test]
fn the_count_of_descendants_is_what_a_walk_finds() {
    fn walk(tree: &Tree, path: &[u8]) -> usize {
        let children = tree.children(tree.get(path).unwrap());
        let count = children.map(|child| 1 + walk(tree, &[path, child.name()].join(&b'/'))).sum();
        assert_eq!(tree.descendant_count(path), count);
        count
    }
    let (rng, mut leader) = (&mut Rng::with_seed(1), Leader::new());
    for _ in 0..2_000 {
        leader.prepare(&submission(rng, &leader.tree));
        leader.apply(1);
        walk(&leader.tree, b"");
    }
}

#[test]
fn a_wide_and_deep_tree_survives_a_snapshot() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.ok(multi((0..5_000).map(|number| create(&format!("/{number}")))));
    client.ok(multi((0..5_000).step_by(2).map(|number| delete(&format!("/{number}"), -1))));
    client.ok(multi((1..300).map(|depth| create(&"/d".repeat(depth)))));
    ensemble.restore(1, &bytes_of(&ensemble.snapshot(0)));
    let mut restored = ensemble.client(1);
    assert_eq!(restored.ok(children("/", false)).body, client.ok(children("/", false)).body);
    restored.ok(exists(&"/d".repeat(299), false));
    assert_eq!(ensemble.service(1).stats().node_count, 5 + 2_500 + 299);
}

#[test]
fn a_damaged_snapshot_is_refused_or_is_a_sound_tree() {
    let ensemble = Ensemble::new();
    ensemble.client(0).ok(multi([create("/a"), create_as("/a/b", EPHEMERAL, &[(1, "ip", "::1")])]));
    let bytes = bytes_of(&ensemble.snapshot(0));
    assert!(TreeSnapshot::read_from(&mut &[&bytes[..], b"x"].concat()[..]).is_err());
    for offset in 0..bytes.len() {
        assert!(TreeSnapshot::read_from(&mut &bytes[..offset]).is_err(), "cut at {offset}");
        let mut damaged = bytes.clone();
        damaged[offset] ^= 0x10;
        if let Ok(snapshot) = TreeSnapshot::read_from(&mut &damaged[..]) {
            assert_eq!(bytes_of(&snapshot), damaged, "flip at {offset}");
        }
    }
}

#[test]
fn a_snapshot_with_two_nodes_on_one_path_is_refused() {
    let ensemble = Ensemble::new();
    ensemble.client(0).ok(multi([create("/a"), create("/b")]));
    let mut bytes = bytes_of(&ensemble.snapshot(0));
    *bytes.last_mut().unwrap() = b'a';
    let error = TreeSnapshot::read_from(&mut &bytes[..]).unwrap_err();
    assert_eq!(error.to_string(), "malformed data: two nodes have one path");
}

#[test]
fn mangled_submissions_still_become_changes_that_apply() {
    let (rng, ensemble) = (&mut Rng::with_seed(1), Ensemble::new());
    for _ in 0..20_000 {
        let mut bytes = ensemble.service(0).read_tree(|tree| submission(rng, tree));
        let offset = rng.usize(..bytes.len());
        match rng.usize(..4) {
            0 => bytes.truncate(offset),
            1 => bytes[offset] = rng.u8(..),
            2 => bytes[offset] = b'/',
            _ => {}
        }
        let mut requests = Requests::default();
        requests.push(&bytes);
        ensemble.prepare(Some(1), &requests);
        ensemble.commit_some(rng.usize(..3));
    }
    assert_eq!(bytes_of(&ensemble.snapshot(0)), bytes_of(&ensemble.snapshot(1)));
}
