//! Nodes that share the test's runtime.

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;
use std::time::Duration;

use zab_core::{Backends, Config, LogStore, Node, NodeError, ServerId, Snapshotter, Status};
use zab_election::FastLeaderElection;
use zab_net::MemoryNetwork;
use zab_storage::disk::SimulatedDisk;
use zab_storage::log::LogOptions;
use zab_storage::{FileLog, MemoryLog, MemorySnapshots};

use super::ledger::Ledger;
use super::wire::{Tap, TappedTransport};
use crate::story::voters;

/// Fails a test that would otherwise hang.
pub async fn in_time<T>(work: impl Future<Output = T>) -> T {
    let patience = Duration::from_secs(60);
    tokio::time::timeout(patience, work).await.expect("what the test waits for never happens")
}

/// Waits for something that no channel announces.
pub async fn eventually(condition: impl Fn() -> bool) {
    let mut polls = tokio::time::interval(Duration::from_millis(2));
    in_time(async {
        while !condition() {
            polls.tick().await;
        }
    })
    .await;
}

pub type Stores = (Arc<dyn LogStore>, Arc<dyn Snapshotter>);

/// Opens the same storage again each time.
pub type Storage = Box<dyn Fn() -> Stores>;

pub fn in_memory() -> Storage {
    let (log, snapshots) = (MemoryLog::default(), MemorySnapshots::default());
    Box::new(move || (Arc::new(log.clone()), Arc::new(snapshots.clone())))
}

/// A file log on a disk that the test can break.
pub fn on_disk(disk: &SimulatedDisk) -> Storage {
    let (disk, snapshots) = (disk.clone(), MemorySnapshots::default());
    Box::new(move || {
        let options = LogOptions { segment_bytes: 64 << 10, seed: fastrand::u64(..) };
        let log = FileLog::open_on(Arc::new(disk.clone()), "/zab".as_ref(), options).unwrap();
        (Arc::new(log), Arc::new(snapshots.clone()))
    })
}

pub struct Server {
    pub config: Config,
    pub storage: Storage,
    pub ledger: Ledger,
    pub tap: Arc<Tap>,
    pub node: Option<Node<usize>>,
}

#[derive(Default)]
pub struct Cluster {
    pub network: MemoryNetwork,
    servers: BTreeMap<ServerId, Server>,
}

impl Cluster {
    /// So many voters, all starting.
    pub async fn of(size: u64) -> Self {
        Self::with(size, |_| {}).await
    }

    pub async fn with(size: u64, adjust: impl Fn(&mut Server)) -> Self {
        let mut cluster = Self::unstarted(size);
        cluster.servers.values_mut().for_each(adjust);
        cluster.start_all().await;
        cluster
    }

    pub fn unstarted(size: u64) -> Self {
        let mut cluster = Self::default();
        (1..=size).for_each(|id| cluster.add(ServerId(id), size));
        cluster
    }

    /// Adds an empty server that is configured with servers 1 to `size`.
    pub fn add(&mut self, id: ServerId, size: u64) {
        let mut config = Config::new(id, voters(1..=size));
        // Quick beats, and a timeout that a busy machine does not run into.
        config.heartbeat = Duration::from_millis(10);
        config.peer_timeout = Duration::from_secs(5);
        let (ledger, tap) = Default::default();
        self.servers.insert(id, Server { config, storage: in_memory(), ledger, tap, node: None });
    }

    pub fn server(&mut self, id: ServerId) -> &mut Server {
        self.servers.get_mut(&id).unwrap()
    }

    pub fn ledger(&self, id: ServerId) -> &Ledger {
        &self.servers[&id].ledger
    }

    pub async fn try_start(&mut self, id: ServerId) -> Result<(), NodeError> {
        let (transport, server) = (self.network.join(id), self.server(id));
        let transport = Arc::new(TappedTransport(transport, server.tap.clone()));
        let (log, snapshots) = (server.storage)();
        server.ledger = Ledger::default();
        let (config, backends) = (server.config.clone(), Backends { transport, log, snapshots });
        let election = FastLeaderElection::default();
        server.node = Some(Node::start(config, backends, election, server.ledger.clone()).await?);
        Ok(())
    }

    pub async fn start(&mut self, id: ServerId) {
        self.try_start(id).await.unwrap();
    }

    pub async fn start_all(&mut self) {
        for id in self.ids(|server| server.node.is_none()) {
            self.start(id).await;
        }
    }

    pub async fn stop(&mut self, id: ServerId) {
        in_time(self.server(id).node.take().unwrap().shutdown()).await.unwrap();
    }

    pub async fn stop_all(&mut self) {
        for id in self.running() {
            self.stop(id).await;
        }
    }

    pub fn status(&self, id: ServerId) -> Status {
        self[id].status().borrow().clone()
    }

    /// Waits until the running servers serve one leader, and returns that and then the others.
    pub async fn cast<const N: usize>(&self) -> [ServerId; N] {
        let mut ids = self.running();
        let serves = |id: &_, leader| {
            let status = self.status(*id);
            status.serving && status.leader == Some(leader)
        };
        let leader =
            |ids: &[_]| ids.iter().copied().find(|it| ids.iter().all(|id| serves(id, *it)));
        eventually(|| leader(&ids).is_some()).await;
        let leader = leader(&ids);
        ids.sort_by_key(|id| Some(*id) != leader);
        ids.try_into().expect("the test names every running server")
    }

    /// Replicates a line through server `id`, and returns its number.
    pub async fn write(&self, id: ServerId, line: &str) -> usize {
        in_time(self[id].propose(line.as_bytes())).await.unwrap()
    }

    /// A linearizable read on server `id`.
    pub async fn read(&self, id: ServerId) -> Vec<String> {
        in_time(self[id].barrier()).await.unwrap();
        self.ledger(id).lines()
    }

    pub async fn assert_all_read(&self, lines: &[impl AsRef<str>]) {
        let lines: Vec<_> = lines.iter().map(AsRef::as_ref).collect();
        for id in self.running() {
            assert_eq!(self.read(id).await, lines, "on server {id}");
        }
    }

    fn running(&self) -> Vec<ServerId> {
        self.ids(|server| server.node.is_some())
    }

    fn ids(&self, test: impl Fn(&Server) -> bool) -> Vec<ServerId> {
        self.servers.iter().filter(|(_, server)| test(server)).map(|(id, _)| *id).collect()
    }
}

impl Index<ServerId> for Cluster {
    type Output = Node<usize>;

    fn index(&self, id: ServerId) -> &Node<usize> {
        self.servers[&id].node.as_ref().expect("the server is running")
    }
}
