//! Three nodes replicate a counter: `cargo run -p integration --example counter`.
//!
//! They share one process and keep their history in memory. For servers on separate machines, use
//! `TcpTransport`, `FileLog` and `FileSnapshots` instead, and give each member its address.

use std::error::Error;
use std::sync::Arc;

use zab_core::{
    Backends, Change, Config, Member, Node, PeerAddress, Roster, ServerId, StateMachine,
};
use zab_election::FastLeaderElection;
use zab_net::MemoryNetwork;
use zab_storage::{MemoryLog, MemorySnapshots};

/// Each request is an amount to add, and is answered with the new total.
#[derive(Default)]
struct Counter(u64);

impl StateMachine for Counter {
    type Output = u64;
    type Snapshot = Vec<u8>;

    fn apply(&mut self, change: Change<'_>) -> u64 {
        // Every server applies every change, so one that makes no sense must not panic.
        let amount = change.bytes.try_into().map_or(0, u64::from_le_bytes);
        self.0 = self.0.saturating_add(amount);
        self.0
    }

    fn snapshot(&mut self) -> Vec<u8> {
        self.0.to_le_bytes().into()
    }

    fn restore(&mut self, snapshot: Vec<u8>) {
        self.0 = u64::from_le_bytes(snapshot.try_into().expect("`snapshot` wrote it"));
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    // The in-process network finds servers by id, so any address will do.
    let address = PeerAddress { host: "localhost".into(), main_port: 0, side_port: 0 };
    let ids = [1, 2, 3].map(ServerId);
    let roster: Roster =
        ids.into_iter().map(|id| (id, Member::voter().at(address.clone()))).collect();

    let (network, mut nodes) = (MemoryNetwork::new(), Vec::new());
    for id in ids {
        let backends = Backends {
            transport: Arc::new(network.join(id)),
            log: Arc::new(MemoryLog::default()),
            snapshots: Arc::new(MemorySnapshots::default()),
        };
        let (config, election) = (Config::new(id, roster.clone()), FastLeaderElection::default());
        nodes.push(Node::start(config, backends, election, Counter::default()).await?);
    }

    // Any node takes requests, and holds them until there is a leader.
    for (id, node) in ids.iter().zip(&nodes) {
        let total = node.propose(&10_u64.to_le_bytes()).await?;
        println!("server {id} added 10: the counter is {total}");
    }

    nodes[2].shutdown().await?;
    let total = nodes[0].propose(&1_u64.to_le_bytes()).await?;
    println!("server 1 added 1 while server 3 was down: the counter is {total}");
    assert_eq!(total, 31);
    Ok(())
}
