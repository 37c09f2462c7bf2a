//! A replicated key-value store with compare-and-set, on TCP and files.
//!
//! The three servers share this process, and could as well be on three machines.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use zab_core::{Backends, Change, Config, Member, Node, PeerAddress, Role, Roster, ServerId};
use zab_core::{Snapshot, StateMachine, Zxid};
use zab_election::FastLeaderElection;
use zab_net::TcpTransport;
use zab_storage::{FileLog, FileSnapshots};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// What a client asks for.
#[derive(Deserialize, Serialize)]
struct CompareAndSet {
    key: String,
    expected: Option<String>,
    value: String,
}

/// What the leader decided, and so what the log holds.
#[derive(Deserialize, Serialize)]
enum Decision {
    Set { key: String, value: String },
    Refused,
}

#[derive(Clone, Default, Deserialize, Serialize)]
struct Values(BTreeMap<String, String>);

struct Store {
    /// Shared with readers.
    applied: Arc<Mutex<Values>>,
    /// On the leader, the newest value of each key whose change is still in flight.
    prepared: BTreeMap<String, (Zxid, String)>,
}

impl StateMachine for Store {
    /// Whether the value was set.
    type Output = bool;
    type Snapshot = Values;

    /// Runs on the leader alone, so it could also read a clock or a setting.
    fn prepare(&mut self, zxid: Zxid, request: &[u8], change: &mut Vec<u8>) {
        let decision = match serde_json::from_slice(request) {
            Ok(CompareAndSet { key, expected, value }) if self.latest(&key) == expected => {
                self.prepared.insert(key.clone(), (zxid, value.clone()));
                Decision::Set { key, value }
            }
            _ => Decision::Refused,
        };
        serde_json::to_writer(change, &decision).expect("strings serialize");
    }

    fn apply(&mut self, change: Change<'_>) -> bool {
        let decision = serde_json::from_slice(change.bytes).expect("`prepare` wrote it");
        let Decision::Set { key, value } = decision else { return false };
        if self.prepared.get(&key).is_some_and(|(zxid, _)| *zxid == change.zxid) {
            self.prepared.remove(&key);
        }
        self.applied.lock().unwrap().0.insert(key, value);
        true
    }

    fn stop_leading(&mut self) {
        self.prepared.clear();
    }

    fn snapshot(&mut self) -> Values {
        self.applied.lock().unwrap().clone()
    }

    fn restore(&mut self, snapshot: Values) {
        *self.applied.lock().unwrap() = snapshot;
    }
}

impl Store {
    fn latest(&self, key: &str) -> Option<String> {
        let in_flight = self.prepared.get(key).map(|(_, value)| value.clone());
        in_flight.or_else(|| self.applied.lock().unwrap().0.get(key).cloned())
    }
}

impl Snapshot for Values {
    fn write_to(&self, out: &mut dyn io::Write) -> io::Result<()> {
        Ok(serde_json::to_writer(out, self)?)
    }

    fn read_from(input: &mut dyn io::Read) -> io::Result<Self> {
        Ok(serde_json::from_reader(input)?)
    }
}

struct Server {
    node: Node<bool>,
    values: Arc<Mutex<Values>>,
}

impl Server {
    async fn start(config: Config, transport: TcpTransport, dir: &Path) -> Outcome<Self> {
        let backends = Backends {
            transport: Arc::new(transport),
            log: Arc::new(FileLog::open(dir.join("log"))?),
            snapshots: Arc::new(FileSnapshots::open(dir.join("snapshots"))?),
        };
        let values = Arc::default();
        let store = Store { applied: Arc::clone(&values), prepared: BTreeMap::new() };
        let node = Node::start(config, backends, FastLeaderElection::default(), store).await?;
        Ok(Self { node, values })
    }

    async fn set(&self, key: &str, expected: Option<&str>, value: &str) -> Outcome<bool> {
        let expected = expected.map(Into::into);
        let request = CompareAndSet { key: key.into(), expected, value: value.into() };
        Ok(self.node.propose(&serde_json::to_vec(&request)?).await?)
    }

    /// Sees every write that was answered before the call, on whichever server.
    async fn get(&self, key: &str) -> Outcome<Option<String>> {
        self.node.barrier().await?;
        Ok(self.values.lock().unwrap().0.get(key).cloned())
    }
}

async fn start_ensemble(dir: &Path) -> Outcome<Vec<Server>> {
    let any_port = PeerAddress { host: "127.0.0.1".into(), main_port: 0, side_port: 0 };
    let (mut roster, mut transports) = (Roster::default(), Vec::new());
    for id in [1, 2, 3].map(ServerId) {
        let transport = TcpTransport::bind(&any_port).await?;
        roster.0.insert(id, Member::voter().at(transport.local_address()?));
        transports.push((id, transport));
    }
    let mut servers = Vec::new();
    for (id, transport) in transports {
        let config = Config::new(id, roster.clone());
        servers.push(Server::start(config, transport, &dir.join(id.to_string())).await?);
    }
    Ok(servers)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let dir = tempfile::tempdir()?;
    let servers = start_ensemble(dir.path()).await?;

    // Both are in flight at once, and `prepare` lets only one through.
    let (ann, bob) =
        tokio::try_join!(servers[0].set("lock", None, "Ann"), servers[1].set("lock", None, "Bob"))?;
    assert_ne!(ann, bob);
    let holder = servers[2].get("lock").await?.ok_or("nobody holds the lock")?;
    println!("{holder} holds the lock");

    let mut status = servers[0].node.status();
    let leader = status.wait_for(|now| now.serving).await?.leader.ok_or("no leader")?;
    servers[leader.0 as usize - 1].node.hand_over(Some(ServerId(1))).await?;
    status.wait_for(|now| now.role == Role::Leading && now.serving).await?;
    println!("server {leader} handed over to server 1");

    let mut roster = status.borrow().membership.current.clone();
    roster.0.remove(&ServerId(3));
    servers[0].node.reconfigure(roster).await?;
    servers[2].node.shutdown().await?;
    assert!(servers[1].set("lock", Some(&holder), "Cat").await?);
    println!("without server 3, the lock went to {:?}", servers[0].get("lock").await?);

    for server in &servers {
        server.node.shutdown().await?;
    }
    Ok(())
}

#[test]
fn the_example_runs() {
    main().unwrap();
}
