//! Random values for requests' fields: mostly ones that work, and often enough ones that do not.

use fastrand::Rng;

use crate::answer::{Answer, Part, code};
use crate::call::*;

/// No quota is set outside this node.
pub const WITH_QUOTA: &str = "/q";
pub const QUOTA_NODES: &str = "/zookeeper/quota";

/// Not in the JAAS file.
pub const UNKNOWN_USER: &str = "nobody";
pub const SUPER_CREDENTIAL: &str = "super:secret";
pub const SUPER_DIGEST: &str = "super:lK75jTNcA+U9vtVEw5vB51mj/w4=";
pub const CREDENTIALS: [&str; 4] = ["alice:secret", "bob:secret", "alice:wrong", SUPER_CREDENTIAL];

const ALL_PERMISSIONS: i32 = 31;
const NAMES: [&str; 5] = ["a", "b", "ab", "q", "é\u{4e16}"];
const MAX_DEPTH: usize = 4;

const GRANTEES: [(&str, &str); 9] = [
    ("world", "anyone"),
    ("world", "anyone"),
    ("auth", ""),
    ("digest", "alice:aYXlLOpEooaV1cRAvUL1fp9Qt7E="),
    ("digest", "bob:fyVmFCwVbTJYrznoSu1koqYEYF0="),
    ("ip", "127.0.0.1"),
    ("ip", "127.8.0.0/12"),
    ("ip", "127.8.0.0/13"),
    ("sasl", "alice"),
];

#[rustfmt::skip]
const ODD_GRANTEES: [(&str, &str); 24] = [
    ("world", ""), ("world", "someone"), ("auth", "anyone"), ("", ""), ("super", ""),
    ("digest", ""), ("digest", "alice"), ("digest", "alice:"), ("digest", ":a"), ("digest", "a:b:"),
    ("digest", "a:b:c"), ("digest", "a::b"), ("ip", ""), ("ip", "0.0.0.0/0"), ("ip", "127.0.0.1/"),
    ("ip", "127.0.0.1/33"), ("ip", "127.0.0"), ("ip", "127.0.0.256"), ("ip", "127.0.0.01"),
    ("ip", "localhost"), ("x509", "CN=a"), ("sasl", "a/b@C"), ("sasl", "a@b@c"), ("other", "a"),
];

#[rustfmt::skip]
const ODD_PATHS: [&[u8]; 9] = [
    b"", b"/", b"a", b"//", b" ", b" / ", b"/zookeeper", b"/zookeeper/quota", b"/zookeeper/config",
];

/// Endings that spoil a path, or nearly do.
#[rustfmt::skip]
const ODD_ENDINGS: [&[u8]; 21] = [
    b"/", b"//a", b"/.", b"/..", b"/./a", b"/...", b"/.a", b"\0", b"/\0/a", b"\x1f", b" ", b"\x7f",
    "\u{9f}".as_bytes(), "\u{a0}".as_bytes(), "\u{d7ff}".as_bytes(), "\u{f8ff}".as_bytes(),
    "\u{f900}".as_bytes(), "\u{ffef}".as_bytes(), "\u{fff0}".as_bytes(), "\u{1f600}".as_bytes(),
    b"/a/a/a",
];

pub struct Inputs {
    pub rng: Rng,
    /// Nodes that probably exist, oldest first.
    nodes: Vec<Node>,
    /// An ensemble's configuration node is unlike a standalone server's.
    may_read_config: bool,
    /// The path of the one quota, which is [`WITH_QUOTA`] or a child of it.
    pub quota: String,
}

struct Node {
    path: Text,
    version: i32,
    acl_version: i32,
}

pub fn open_acl() -> Field {
    let grant = Grant { permissions: ALL_PERMISSIONS, scheme: "world".into(), id: "anyone".into() };
    Field::Acl(Some(vec![grant]))
}

impl Inputs {
    pub fn new(seed: u64, may_read_config: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let quota = format!("{WITH_QUOTA}{}", if rng.u8(..4) == 0 { "/a" } else { "" });
        Self { rng, nodes: Vec::new(), may_read_config, quota }
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.rng.u32(..100) < chance
    }

    pub fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Notes which nodes an answer shows to exist, and at which versions.
    pub fn learn(&mut self, call: &Call, answer: &Answer) {
        let Some(error) = answer.error() else { return };
        if call.op != MULTI {
            return self.learn_step(call, error, answer.parts());
        }
        for (step, result) in call.steps().iter().zip(answer.parts()) {
            if let Part::Step(Op(0..), error, parts) = result {
                self.learn_step(step, *error, parts);
            }
        }
    }

    fn learn_step(&mut self, call: &Call, error: i32, parts: &[Part]) {
        match (error, parts) {
            (code::OK, [Part::Text(path), ..])
                if call.op.is_create() && !path.bytes().starts_with(b"/zookeeper") =>
            {
                self.nodes.push(Node { path: path.clone(), version: 0, acl_version: 0 });
            }
            (code::OK, [.., Part::Stat(stat)]) => {
                for node in self.nodes.iter_mut().filter(|node| node.path == *call.path()) {
                    (node.version, node.acl_version) = (stat.version, stat.aversion);
                }
            }
            _ if error == code::NO_NODE || (error, call.op) == (code::OK, DELETE) => {
                self.nodes.retain(|node| node.path != *call.path());
            }
            _ => {}
        }
    }

    /// Mostly a node that exists.
    pub fn path(&mut self) -> Text {
        match self.rng.u32(..100) {
            ..78 => self.node(),
            78..95 => self.child(),
            _ => self.odd_path(),
        }
    }

    /// Mostly one that could be created.
    pub fn new_path(&mut self) -> Text {
        if self.percent(85) { self.child() } else { self.path() }
    }

    fn node(&mut self) -> Text {
        if self.nodes.is_empty() || self.percent(3) {
            return self.one_of(&["/", "/a", WITH_QUOTA]).into();
        }
        // Favouring a few nodes makes requests meet each other.
        let among = if self.rng.bool() { self.nodes.len().min(3) } else { self.nodes.len() };
        self.nodes[self.nodes.len() - 1 - self.rng.usize(..among)].path.clone()
    }

    fn child(&mut self) -> Text {
        let node = self.node();
        let depth = node.bytes().iter().filter(|&&byte| byte == b'/').count();
        let is_at_top = node.bytes() == b"/" || depth >= MAX_DEPTH || self.percent(20);
        let parent = if is_at_top { b"" } else { node.bytes() };
        [parent, b"/", self.one_of(&NAMES).as_bytes()].concat().into()
    }

    fn odd_path(&mut self) -> Text {
        let path = match self.rng.u32(..20) {
            0 => return Text::NULL,
            1..10 => self.one_of(&ODD_PATHS).to_vec(),
            _ => [self.node().bytes(), self.one_of(&ODD_ENDINGS)].concat(),
        };
        if path == b"/zookeeper/config" && !self.may_read_config { "/".into() } else { path.into() }
    }

    pub fn data(&mut self) -> Text {
        let length = match self.rng.u32(..200) {
            ..20 => return Text::NULL,
            20..40 => 0,
            40 => self.one_of(&[4096, 4097, 70_000]),
            _ => self.rng.usize(1..12),
        };
        let mut data = vec![0; length];
        self.rng.fill(&mut data);
        data.into()
    }

    /// Only nodes made under this seed get a guess that may be right, so that a seed replays alone.
    pub fn version(&mut self, op: Op, path: &Text) -> i32 {
        let node = self.nodes.iter().find(|node| node.path == *path);
        let known = node.map(|node| if op == SET_ACL { node.acl_version } else { node.version });
        match (self.rng.u32(..100), known) {
            (..25, Some(version)) => version,
            (25..32, Some(version)) => version + 1,
            (32..36, _) => self.one_of(&[-2, i32::MIN, i32::MAX]),
            _ => -1,
        }
    }

    pub fn acl(&mut self, percent_open: u32) -> Field {
        if self.percent(percent_open) {
            return open_acl();
        }
        Field::Acl(match self.rng.u32(..40) {
            0 => None,
            1 => Some(Vec::new()),
            2 => Some(vec![self.grant(); 2]),
            _ => Some((0..self.rng.usize(1..=4)).map(|_| self.grant()).collect()),
        })
    }

    fn grant(&mut self) -> Grant {
        let pool = if self.percent(8) { &ODD_GRANTEES[..] } else { &GRANTEES };
        let (scheme, id) = self.one_of(pool);

        let permissions = match self.rng.u32(..20) {
            0 => self.one_of(&[0, 32, -1]),
            1..6 => ALL_PERMISSIONS,
            _ => self.rng.i32(..=ALL_PERMISSIONS) & ALL_PERMISSIONS,
        };
        let mut text =
            |s: &str| if s.is_empty() && self.rng.bool() { Text::NULL } else { s.into() };
        Grant { permissions, scheme: text(scheme), id: text(id) }
    }

    /// The text of a quota's limits, as zkCli.sh writes it.
    pub fn limits(&mut self) -> Text {
        let (count, bytes) = (self.rng.u32(..6), self.rng.u32(..40));
        self.one_of(&[
            format!("count={count},bytes=-1"),
            format!("count=-1,bytes={bytes}"),
            format!("count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit={count}"),
            format!("count=-1,bytes=-1=;byteHardLimit={bytes};countHardLimit=-1"),
            format!("count=1,bytes=1=;byteHardLimit={bytes};countHardLimit={count}"),
        ])
        .into()
    }
}
