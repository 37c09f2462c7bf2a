//! Random requests, of every opcode.

use crate::call::*;
use crate::inputs::{CREDENTIALS, Inputs, QUOTA_NODES, UNKNOWN_USER, WITH_QUOTA, open_acl};

/// What a client mostly sends, with weights. None of these ends its connection.
#[rustfmt::skip]
const MIX: [(Op, u32); 26] = [
    (CREATE, 24), (CREATE2, 14), (CREATE_CONTAINER, 5), (CREATE_TTL, 5), (DELETE, 26), (SET_DATA, 26),
    (SET_ACL, 8), (MULTI, 20), (RECONFIG, 1), (EXISTS, 14), (GET_DATA, 16), (GET_CHILDREN, 10),
    (GET_CHILDREN2, 10), (GET_ACL, 8), (MULTI_READ, 5), (GET_EPHEMERALS, 3), (WHO_AM_I, 1),
    (GET_ALL_CHILDREN_NUMBER, 3), (ADD_WATCH, 8), (CHECK_WATCHES, 8), (REMOVE_WATCHES, 6),
    (SET_WATCHES, 1), (SET_WATCHES2, 1), (SYNC, 2), (PING, 2), (AUTH, 1),
];

const MULTI_STEPS: [Op; 10] = [
    CREATE,
    CREATE,
    CREATE2,
    CREATE_CONTAINER,
    CREATE_TTL,
    DELETE,
    SET_DATA,
    SET_DATA,
    CHECK,
    CHECK,
];

const LIMITS: &str = "/zookeeper_limits";
const USAGE: &str = "/zookeeper_stats";

/// Long enough that no node is reaped, up to the largest allowed.
pub const LONG_TTLS: [i64; 2] = [1 << 32, (1 << 40) - 1];

pub fn create(op: Op, path: impl Into<Text>, data: impl Into<Text>, flags: i32) -> Call {
    Call::at(op, path).text("data", data).with("acl", open_acl()).int("flags", flags)
}

pub fn multi(op: Op, steps: Vec<Call>) -> Call {
    Call::new(op).with("steps", Field::Steps(steps))
}

impl Inputs {
    /// Any request after which the connection stays open.
    pub fn request(&mut self) -> Call {
        if self.percent(4) {
            return self.quota_request();
        }
        let mut ticket = self.rng.u32(..MIX.iter().map(|(_, weight)| weight).sum::<u32>());
        let drawn = MIX
            .iter()
            .find(|(_, weight)| ticket.checked_sub(*weight).map(|t| ticket = t).is_none());
        let mut call = self.call(drawn.unwrap().0);
        call.damage = match self.rng.u32(..100) {
            0 if call.op != AUTH && !call.fields.is_empty() => Some(self.cut()),
            1 => Some(Damage::Surplus(self.rng.usize(1..10))),
            _ => None,
        };
        call
    }

    fn cut(&mut self) -> Damage {
        Damage::Cut(self.rng.usize(1..40))
    }

    /// A request after which the server may close the connection.
    pub fn last_request(&mut self) -> Call {
        match self.rng.u32(..6) {
            0 => Call::auth(self.one_of(&["world", "auth", "sasl", "super", "other", ""]), "a:b"),
            1 => Call { damage: Some(self.cut()), ..self.call(AUTH) },
            2 => Call::new(SASL).text("token", self.one_of(&["", "nonsense"])),
            3 => Call { damage: Some(self.cut()), ..Call::new(SASL).text("token", "a") },
            4 => self.call(CHECK),
            _ => {
                Call::new(self.one_of(&[UNKNOWN, Op(0), Op(-1), Op(10), Op(20), Op(-10), Op(108)]))
            }
        }
    }

    /// A whole SASL exchange, which may fail at its end.
    pub fn login(&mut self) -> Vec<Call> {
        let (user, password) = self.one_of(&[
            ("alice", "secret"),
            ("alice", "secret"),
            ("super", "secret"),
            ("alice", "wrong"),
            (UNKNOWN_USER, "secret"),
        ]);
        let step = |token| Call::new(SASL).with("token", token);
        vec![step(Field::Text("".into())), step(Field::Proof(user, password))]
    }

    pub fn call(&mut self, op: Op) -> Call {
        let call = match op {
            _ if op.is_create() => self.create(op),
            DELETE | CHECK | SET_DATA | SET_ACL => {
                let path = self.path();
                self.change(op, path)
            }
            EXISTS | GET_DATA | GET_CHILDREN | GET_CHILDREN2 => {
                Call::at(op, self.path()).with("watch", Field::Flag(self.percent(60)))
            }
            GET_ACL | GET_ALL_CHILDREN_NUMBER | SYNC => Call::at(op, self.path()),
            GET_EPHEMERALS => {
                let prefix = if self.rng.bool() {
                    self.path()
                } else {
                    self.one_of(&["/", "/a", ""]).into()
                };
                Call::at(op, prefix)
            }
            ADD_WATCH => {
                let mode = self.mostly(&[0, 1], &[-1, 2]);
                Call::at(op, self.path()).int("mode", mode)
            }
            CHECK_WATCHES | REMOVE_WATCHES => {
                let kind = self.mostly(&[1, 2, 3, 4, 5], &[0, 6]);
                Call::at(op, self.path()).int("kind", kind)
            }
            SET_WATCHES | SET_WATCHES2 => self.set_watches(op),
            MULTI => self.multi(op, &MULTI_STEPS),
            MULTI_READ => self.multi(op, &[GET_DATA, GET_CHILDREN]),
            RECONFIG => Call::new(op)
                .text("joining", Text::NULL)
                .text("leaving", self.one_of(&["7", "", "x"]))
                .text("members", Text::NULL)
                .with("from", Field::Long(self.one_of(&[-1, 5]))),
            AUTH => {
                let odd = ["alice".into(), ":".into(), "a:b:c".into(), "".into(), Text::NULL];
                let credential = self.mostly(&CREDENTIALS.map(Text::from), &odd);
                Call::auth(self.mostly(&["digest"], &["ip"]), credential)
            }
            _ => Call::new(op),
        };
        // Most clients give these a special xid, and Go's does not.
        let xid = match op {
            PING if self.rng.bool() => -2,
            AUTH if self.rng.bool() => -4,
            SET_WATCHES | SET_WATCHES2 if self.rng.bool() => -8,
            _ => self.rng.i32(0..),
        };
        Call { xid, ..call }
    }

    fn mostly<T: Clone>(&mut self, usual: &[T], odd: &[T]) -> T {
        let choices = if self.percent(6) { odd } else { usual };
        self.one_of(choices)
    }

    fn create(&mut self, op: Op) -> Call {
        let usual: &[i32] = match op {
            CREATE_CONTAINER => &[4],
            CREATE_TTL => &[5, 5, 6],
            _ => &[0, 0, 0, 0, 0, 1, 1, 2, 3],
        };
        let call = Call::at(op, self.new_path())
            .text("data", self.data())
            .with("acl", self.acl(80))
            .int("flags", self.mostly(usual, &[-1, 0, 1, 2, 3, 4, 5, 6, 7]));
        if op == CREATE_TTL {
            return call.with("ttl", Field::Long(self.mostly(&LONG_TTLS, &[-1, 0, 1 << 40])));
        }
        call
    }

    fn change(&mut self, op: Op, path: Text) -> Call {
        let version = self.version(op, &path);
        match op {
            SET_DATA => Call::at(op, path).text("data", self.data()),
            SET_ACL => Call::at(op, path).with("acl", self.acl(35)),
            _ => Call::at(op, path),
        }
        .int("version", version)
    }

    fn multi(&mut self, op: Op, usual_steps: &[Op]) -> Call {
        let mut steps: Vec<Call> = Vec::new();
        for _ in 0..self.one_of(&[0, 1, 1, 2, 2, 2, 3, 3, 4, 6]) {
            let odd_steps = [GET_DATA, DELETE, SET_ACL, EXISTS, UNKNOWN];
            let choices = if self.percent(1) { &odd_steps } else { usual_steps };
            let step = match (self.one_of(choices), steps.last()) {
                (op @ (DELETE | SET_DATA | CHECK), Some(last)) if self.rng.bool() => {
                    self.change(op, last.path().clone())
                }
                (op, _) => self.call(op),
            };
            steps.push(step);
        }
        multi(op, steps)
    }

    fn set_watches(&mut self, op: Op) -> Call {
        let lists = ["data", "exist", "child", "persistent", "recursive"];
        let seen = match self.rng.u32(..10) {
            0 => Field::Long(self.one_of(&[0, -1, i64::MAX])),
            _ => Field::ZxidAgo(self.rng.usize(..30)),
        };
        let count = if op == SET_WATCHES { 3 } else { 5 };
        lists[..count].iter().fold(Call::new(op).with("seen", seen), |call, list| {
            let mut paths: Vec<Text> = (0..self.rng.usize(..3)).map(|_| self.path()).collect();
            paths.retain(|path| *path != Text::NULL);
            call.with(list, Field::Paths((!self.percent(1)).then_some(paths)))
        })
    }

    /// What zkCli.sh's `setquota` sends.
    pub fn set_quota(&mut self) -> Vec<Call> {
        vec![
            create(CREATE, WITH_QUOTA, self.data(), 0),
            create(CREATE, format!("{QUOTA_NODES}{WITH_QUOTA}"), Text::NULL, 0),
            create(CREATE, self.quota_node(""), Text::NULL, 0),
            create(CREATE, self.quota_node(LIMITS), self.limits(), 0),
            self.create_usage(),
        ]
    }

    fn quota_node(&self, name: &str) -> String {
        format!("{QUOTA_NODES}{}{name}", self.quota)
    }

    fn create_usage(&self) -> Call {
        create(CREATE, self.quota_node(USAGE), "count=0,bytes=0", 0)
    }

    fn quota_request(&mut self) -> Call {
        let (limits, usage) = (self.quota_node(LIMITS), self.quota_node(USAGE));
        let delete = |path| Call::at(DELETE, path).int("version", -1);
        match self.rng.u32(..20) {
            0 => multi(MULTI, vec![delete(usage), delete(limits)]),
            1..4 => {
                multi(MULTI, vec![create(CREATE, limits, self.limits(), 0), self.create_usage()])
            }
            4..7 => Call::at(SET_DATA, limits).text("data", self.limits()).int("version", -1),
            7..13 => {
                let name = self.one_of(&["", "/a", "/b", "/a/a"]);
                let path = format!("{}{name}", self.quota);
                create(CREATE, path, self.data(), self.one_of(&[0, 0, 0, 1, 2]))
            }
            _ => Call::at(GET_DATA, usage).with("watch", Field::Flag(self.rng.bool())),
        }
    }
}
