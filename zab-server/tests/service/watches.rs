//! When watches fire.

use zab_server::wire::opcode;

use crate::ensemble::Ensemble;
use crate::requests::*;

#[test]
fn a_watch_fires_once_and_a_connection_hears_of_an_event_once() {
    let ensemble = Ensemble::new();
    let (mut writer, mut watcher) = (ensemble.client(0), ensemble.client(1));
    watcher.expect_errors([(exists("/a", true), -101), (children("/", true), 0)]);
    writer.ok(create("/a"));
    writer.ok(set("/a", "", -1));
    assert_eq!(watcher.summaries(), ["created /a", "children /"]);

    watcher.expect_errors([
        (get("/a", true), 0),
        (exists("/a", true), 0),
        (children("/a", true), 0),
    ]);
    writer.ok(set_acl("/a", OPEN, -1));
    writer.ok(multi([set("/a", "", -1), check("/a", 9)]));
    assert_eq!(ensemble.service(1).stats().watches, 2);
    let deletion = writer.ok(delete("/a", -1));
    let [event] = watcher.replies().try_into().unwrap();
    assert_eq!((event.summary().as_str(), event.zxid), ("deleted /a", deletion.zxid));
    assert_eq!(ensemble.service(1).stats().watches, 0);
}

#[test]
fn a_failed_read_sets_no_watch_and_a_closed_connection_keeps_none() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.ok(create_as("/locked", PERSISTENT, &[(2, "world", "anyone")]));
    client.expect_errors([
        (get("/a", true), -101),
        (children("/a", true), -101),
        (exists("/locked", true), -102),
        (get("/", true), 0),
    ]);
    assert_eq!(ensemble.service(0).stats().watches, 1);
    drop(client);
    assert_eq!(ensemble.service(0).stats().watches, 0);
}

#[test]
fn an_event_that_the_watcher_may_not_read_spends_the_watch_in_silence() {
    let ensemble = Ensemble::new();
    let (mut writer, mut watcher) = (ensemble.client(0), ensemble.client(1));
    watcher.call(exists("/a", true));
    writer.ok(create_as("/a", PERSISTENT, &[(2, "world", "anyone")]));
    assert_eq!(watcher.replies(), []);
    assert_eq!(ensemble.service(1).stats().watches, 0);
}

#[test]
fn events_follow_the_reply_that_set_the_watch_and_precede_any_that_shows_the_change() {
    let ensemble = Ensemble::new();
    let mut client = ensemble.client(0);
    client.send([
        create("/a"),
        get("/a", true),
        children("/a", true),
        multi([create("/a/b"), set("/a", "new", -1)]),
        get("/a", false),
    ]);
    ensemble.commit();
    assert_eq!(
        client.summaries(),
        ["reply 1", "reply 2", "reply 3", "children /a", "changed /a", "reply 4", "reply 5"]
    );
}

#[test]
fn set_watches_fires_what_was_missed_and_sets_the_rest() {
    for (opcode, empty_lists) in [(opcode::SET_WATCHES, 0), (opcode::SET_WATCHES2, 2)] {
        let ensemble = Ensemble::new();
        let (mut writer, mut watcher) = (ensemble.client(0), ensemble.client(1));
        writer.ok(multi(["/same", "/set", "/grown"].map(create)));
        writer.ok(multi([set("/set", "", -1), create("/grown/a")]));

        let nodes = ["/same", "/set", "/grown", "/gone"];
        let since_creation = Request::new(opcode).int(1).int(3);
        let request = since_creation.paths(&nodes).paths(&["/same", "/new"]).paths(&nodes);
        watcher.send([(0..empty_lists).fold(request, |request, _| request.paths(&[]))]);
        assert_eq!(
            watcher.summaries(),
            [
                "changed /set",
                "deleted /gone",
                "created /same",
                "children /grown",
                "deleted /gone",
                "reply 1"
            ]
        );
        writer.ok(multi([
            set("/grown", "", -1),
            create("/new"),
            create("/set/a"),
            set("/set", "", -1),
        ]));
        assert_eq!(watcher.summaries(), ["changed /grown", "created /new", "children /set"]);
    }
}
