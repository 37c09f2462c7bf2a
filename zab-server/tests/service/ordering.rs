//! A session's requests take effect, and are answered, in the order sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Wake;

use crate::client::{Client, Reply, Session};
use crate::ensemble::Ensemble;
use crate::requests::*;

#[test]
fn a_read_sees_its_sessions_earlier_writes_and_none_of_the_later() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    client.ok(create("/a"));
    // The long values are shared with the tree, and must not be overwritten in place.
    let values = ["1".into(), "2".into(), "3".repeat(9_000), "4".repeat(9_000)];
    client.send(values.iter().flat_map(|value| [set("/a", value, -1), get("/a", false)]));
    assert_eq!(client.replies(), []);
    ensemble.commit();
    let replies = client.replies();
    assert!(replies.iter().map(|reply| reply.xid).eq(2..10));
    assert!(replies.iter().skip(1).step_by(2).filter_map(Reply::text).eq(&values));
}

#[test]
fn pings_errors_and_auth_keep_their_place() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.send([
        create_as("/a", PERSISTENT, &[(31, "digest", "a:b")]),
        ping(),
        Request::new(5),
        auth("digest", "c:d"),
        get("/", false),
    ]);
    assert_eq!(client.replies(), []);
    ensemble.commit();
    assert_eq!(client.summaries(), ["reply 1", "reply -2", "error -5", "reply 4", "reply 5"]);
}

#[test]
fn syncs_that_arrived_together_share_a_barrier_and_later_ones_do_not() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(1);
    client.send([sync(), create("/a"), sync()]);
    assert!(client.connection.take_barrier());
    client.send([sync()]);
    ensemble.commit();
    assert!(!client.connection.take_barrier());
    assert_eq!((client.replies(), ensemble.service(1).stats().node_count), (vec![], 5));

    client.connection.barrier_passed();
    client.pump();
    ensemble.commit();
    assert_eq!(client.summaries(), ["reply 1", "reply 2", "reply 3"]);
    assert!(client.connection.take_barrier());
    client.connection.barrier_passed();
    assert_eq!(client.summaries(), ["reply 4"]);
}

#[test]
fn requests_behind_the_handshake_wait_for_the_session() {
    let ensemble = Ensemble::new();
    let mut client = Client::new(&ensemble, 0);
    client.greet(&Session::default(), 0, false);
    client.send([ping()]);
    assert_eq!(client.read_bytes(), b"");
    ensemble.commit();
    assert_eq!(client.read_bytes().len(), (4 + 36) + (4 + 16));
}

#[derive(Default)]
struct WakeCount(AtomicUsize);

impl Wake for WakeCount {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn a_batch_wakes_a_connection_once_and_so_does_the_return_of_a_leader() {
    let ensemble = Ensemble::new();
    let (mut client, wakes) = (ensemble.client(1), Arc::new(WakeCount::default()));
    client.connection.register(&wakes.clone().into());
    client.send((0..10).map(|_| set("/", "", -1)));
    ensemble.commit();
    assert_eq!((client.replies().len(), wakes.0.load(Relaxed)), (10, 1));

    ensemble.service(1).set_serving(false);
    client.connection.register(&wakes.clone().into());
    client.send([get("/", false)]);
    ensemble.pass_ms(1_000);
    assert_eq!(client.replies(), []);
    ensemble.service(1).set_serving(true);
    assert_eq!((client.summaries(), wakes.0.load(Relaxed)), (vec!["reply 11".into()], 2));
}
