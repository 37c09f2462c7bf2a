//! The `zookeeper-client` crate.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, join, join_all, select};
use integration::process::PATIENCE;
use tokio::sync::Mutex;
use zookeeper_client::{
    Acls, Client, CreateMode, CreateOptions, Error, EventType, LockClient, LockPrefix,
    OneshotWatcher,
};

use crate::servers::{Servers, on_dev, on_zookeeper};

const PERSISTENT: &CreateOptions = &CreateMode::Persistent.with_acls(Acls::anyone_all());
const EPHEMERAL: &CreateOptions = &CreateMode::Ephemeral.with_acls(Acls::anyone_all());
const TIMEOUT: Duration = Duration::from_secs(30);
const CRASHING_CLIENT_TIMEOUT: Duration = Duration::from_secs(6);

type Result<T = ()> = std::result::Result<T, Error>;

#[test]
fn does_the_four_jobs_on_dev() {
    on_dev(four_jobs);
}

#[test]
#[ignore = "needs Debian's zookeeper; integration/test.sh runs it"]
fn does_the_four_jobs_on_zookeeper() {
    on_zookeeper(four_jobs);
}

#[tokio::main(flavor = "current_thread")]
async fn four_jobs(servers: Servers) {
    let jobs = async {
        let [a, b, c] = servers.map(connect);
        let clients = [a.await?, b.await?, c.await?];
        watched_configuration(&clients).await?;
        lock(&clients).await?;
        leader_election(clients).await?;
        service_discovery(servers).await
    };
    tokio::time::timeout(PATIENCE, jobs).await.expect("the jobs finish").unwrap();
}

async fn connect(server: SocketAddr) -> Result<Client> {
    Client::connector().with_session_timeout(TIMEOUT).connect(&server.to_string()).await
}

async fn watched_configuration([writer, readers @ ..]: &[Client; 3]) -> Result {
    for reader in readers {
        reader.sync("/").await?;
        let (stat, watcher) = reader.check_and_watch_stat("/config").await?;
        assert_eq!(stat, None);
        writer.create("/config", b"red", PERSISTENT).await?;
        assert_fires(watcher, EventType::NodeCreated, "/config").await;

        let (data, stat, watcher) = reader.get_and_watch_data("/config").await?;
        assert_eq!(data, b"red");
        let written = writer.set_data("/config", b"green", Some(stat.version)).await?;
        assert_fires(watcher, EventType::NodeDataChanged, "/config").await;
        let stale = reader.set_data("/config", b"stale", Some(stat.version)).await;
        assert_eq!(stale, Err(Error::BadVersion));

        let (data, stat, watcher) = reader.get_and_watch_data("/config").await?;
        assert_eq!((&data[..], stat), (&b"green"[..], written));
        writer.delete("/config", None).await?;
        assert_fires(watcher, EventType::NodeDeleted, "/config").await;
    }
    Ok(())
}

async fn lock(clients: &[Client; 3]) -> Result {
    const ROUNDS: u8 = 10;
    let first = &clients[0];
    first.create("/lock", b"", PERSISTENT).await?;
    first.create("/counter", &[0], PERSISTENT).await?;
    let inside = Mutex::new(());
    let increment = async |client: &Client| -> Result {
        for _ in 0..ROUNDS {
            let lock = acquire(client, "/lock").await?;
            let _alone = inside.try_lock().expect("only one client holds the lock");
            let (count, _) = client.get_data("/counter").await?;
            // A multi that checks that the lock is still held.
            lock.set_data("/counter", &[count[0] + 1], None).await?;
        }
        Ok(())
    };

    let gate = acquire(first, "/lock").await?;
    let open_gate = async {
        await_children(first, "/lock", 4).await?;
        assert_eq!(first.get_data("/counter").await?.0, [0]);
        drop(gate);
        Ok(())
    };
    let (workers, opened) = join(join_all(clients.iter().map(increment)), open_gate).await;
    workers.into_iter().chain([opened]).collect::<Result>()?;
    first.sync("/").await?;
    assert_eq!(first.get_data("/counter").await?.0, [ROUNDS * 3]);
    Ok(())
}

async fn leader_election([a, b, c]: [Client; 3]) -> Result {
    a.create("/election", b"", PERSISTENT).await?;
    let a_leads = acquire(&a, "/election").await?;
    let mut b_stands = Box::pin(acquire(&b, "/election"));
    while_pending(&mut b_stands, await_children(&a, "/election", 2)).await?;
    let mut c_stands = pin!(acquire(&c, "/election"));
    let all_stand = while_pending(&mut c_stands, await_children(&a, "/election", 3));
    while_pending(&mut b_stands, all_stand).await?;

    drop(a_leads);
    let b_leads = while_pending(&mut c_stands, b_stands).await?;
    while_pending(&mut c_stands, await_children(&c, "/election", 2)).await?;
    // This leader does not resign; its node goes with its session.
    let b_node = b_leads.lock_path().to_owned();
    std::mem::forget(b_leads);
    drop(b);
    let _c_leads = c_stands.await?;
    assert_eq!(c.check_stat(&b_node).await?, None);
    Ok(())
}

async fn service_discovery(servers: Servers) -> Result {
    let (consumer, orderly) = (connect(servers[0]).await?, connect(servers[1]).await?);
    let connector = Client::connector().with_session_timeout(CRASHING_CLIENT_TIMEOUT);
    // A detached client leaves its session to expire, as one that crashes does.
    let crashing = connector.with_detached().connect(&servers[2].to_string()).await?;
    consumer.create("/services", b"", PERSISTENT).await?;

    orderly.create("/services/orderly", b"host:80", EPHEMERAL).await?;
    assert_eq!(await_children(&consumer, "/services", 1).await?, ["orderly"]);
    crashing.create("/services/crashing", b"host:81", EPHEMERAL).await?;
    assert_eq!(await_children(&consumer, "/services", 2).await?, ["crashing", "orderly"]);
    let (address, stat) = consumer.get_data("/services/crashing").await?;
    assert_eq!((&address[..], stat.ephemeral_owner), (&b"host:81"[..], crashing.session_id().0));

    drop(crashing);
    assert_eq!(await_children(&consumer, "/services", 1).await?, ["orderly"]);
    drop(orderly);
    await_children(&consumer, "/services", 0).await.map(drop)
}

async fn acquire<'a>(client: &'a Client, dir: &str) -> Result<LockClient<'a>> {
    client.lock(LockPrefix::new_curator(dir, "lock-")?, b"", Acls::anyone_all()).await
}

/// Follows `dir` with watches until it has `count` children, and returns them sorted.
async fn await_children(client: &Client, dir: &str, count: usize) -> Result<Vec<String>> {
    loop {
        let (mut names, watcher) = client.list_and_watch_children(dir).await?;
        if names.len() == count {
            names.sort();
            return Ok(names);
        }
        assert_fires(watcher, EventType::NodeChildrenChanged, dir).await;
    }
}

/// Runs `work` while driving `candidate`, which must not win meanwhile.
async fn while_pending<T>(candidate: impl Future + Unpin, work: impl Future<Output = T>) -> T {
    match select(candidate, pin!(work)).await {
        Either::Left(_) => panic!("a candidate was elected out of turn"),
        Either::Right((output, _)) => output,
    }
}

async fn assert_fires(watcher: OneshotWatcher, kind: EventType, path: &str) {
    let event = watcher.changed().await;
    assert_eq!((event.event_type, event.path.as_str()), (kind, path));
}
