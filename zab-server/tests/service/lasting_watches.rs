//! Persistent and recursive watches, and checking and removing any watch.

use zab_server::wire::opcode;

use crate::client::Client;
use crate::ensemble::Ensemble;
use crate::requests::*;

const PERSISTENT_WATCH: i32 = 0;
const RECURSIVE_WATCH: i32 = 1;

fn add_watch(path: &str, mode: i32) -> Request {
    Request::new(opcode::ADD_WATCH).text(path).int(mode)
}

fn watcher_and_writer() -> (Ensemble, Client, Client) {
    let ensemble = Ensemble::new();
    let (watcher, writer) = (ensemble.client(1), ensemble.client(0));
    (ensemble, watcher, writer)
}

fn life_of_a_family() -> Request {
    let changes = [set("/a", "", -1), set("/a/b", "", -1), create("/ab"), delete("/ab", -1)];
    let deaths = [delete("/a/b", -1), delete("/a", -1)];
    multi([create("/a"), create("/a/b")].into_iter().chain(changes).chain(deaths))
}

#[test]
fn a_persistent_watch_reports_its_node_and_its_list_of_children_every_time() {
    let (_, mut watcher, mut writer) = watcher_and_writer();
    assert_eq!(watcher.ok(add_watch("/a", PERSISTENT_WATCH)).body, [0; 4]);
    for _ in 0..2 {
        writer.ok(life_of_a_family());
        let expected = ["created /a", "children /a", "changed /a", "children /a", "deleted /a"];
        assert_eq!(watcher.summaries(), expected);
    }
}

#[test]
fn a_recursive_watch_reports_descendants_and_never_a_list_of_children() {
    let (_, mut watcher, mut writer) = watcher_and_writer();
    watcher.ok(add_watch("/a", RECURSIVE_WATCH));
    for _ in 0..2 {
        writer.ok(life_of_a_family());
        let expected = ["created /a", "created /a/b", "changed /a", "changed /a/b"];
        assert_eq!(watcher.summaries(), [&expected[..], &["deleted /a/b", "deleted /a"]].concat());
    }
}

#[test]
fn a_connection_gets_an_event_once_and_only_if_it_may_read_the_node() {
    let (ensemble, mut watcher, mut writer) = watcher_and_writer();
    writer.ok(create("/a"));
    watcher.ok(get("/a", true));
    watcher.ok(add_watch("/a", PERSISTENT_WATCH));
    watcher.ok(add_watch("/a", RECURSIVE_WATCH));
    watcher.ok(add_watch("/", RECURSIVE_WATCH));
    let secret = create_as("/secret", PERSISTENT, &[(31, "ip", "::1")]);
    writer.ok(multi([set("/a", "", -1), secret, set("/", "", -1)]));
    assert_eq!(watcher.summaries(), ["changed /a", "changed /"]);
    assert_eq!(ensemble.service(1).stats().watches, 3);
    drop(watcher);
    assert_eq!(ensemble.service(1).stats().watches, 0);
}

#[test]
fn each_kind_of_watch_is_checked_and_removed_by_itself() {
    let (ensemble, mut watcher, mut writer) = watcher_and_writer();
    let [check, remove] = [opcode::CHECK_WATCHES, opcode::REMOVE_WATCHES]
        .map(|opcode| move |kind| Request::new(opcode).text("/").int(kind));
    let set_all = |client: &mut Client| {
        let lasting = [PERSISTENT_WATCH, RECURSIVE_WATCH].map(|mode| add_watch("/", mode));
        for request in lasting.into_iter().chain([get("/", true), children("/", true)]) {
            client.ok(request);
        }
    };
    set_all(&mut watcher);
    ensemble.client(1).expect_errors([(check(3), -121), (remove(3), -121), (check(6), -5)]);
    for kind in [1, 2, 4, 5] {
        watcher.expect_errors([(check(3), 0), (check(kind), 0), (remove(kind), 0)]);
        watcher.expect_errors([(check(kind), -121), (remove(kind), -121)]);
    }
    set_all(&mut watcher);
    watcher.expect_errors([(remove(3), 0), (check(3), -121)]);
    writer.ok(multi([create("/a"), set("/", "", -1)]));
    assert_eq!((watcher.summaries().len(), ensemble.service(1).stats().watches), (0, 0));
}

#[test]
fn set_watches2_restores_lasting_watches_and_replays_only_for_the_others() {
    let (_, mut watcher, mut writer) = watcher_and_writer();
    writer.ok(multi([create("/data"), create("/p"), create("/r")]));
    let one_shot = Request::new(opcode::SET_WATCHES2).long(0).paths(&["/data"]).paths(&[]);
    watcher.send([one_shot.paths(&[]).paths(&["/p"]).paths(&["/r"])]);
    assert_eq!(watcher.summaries(), ["changed /data", "reply 1"]);
    writer.ok(multi([create("/p/a"), create("/r/a")]));
    assert_eq!(watcher.summaries(), ["children /p", "created /r/a"]);
}

#[test]
fn a_watch_that_is_added_behind_a_write_misses_it_and_sees_the_next() {
    let (ensemble, mut watcher, _) = watcher_and_writer();
    watcher.send([create("/a"), add_watch("/", RECURSIVE_WATCH), create("/b")]);
    ensemble.commit();
    assert_eq!(watcher.summaries(), ["reply 1", "reply 2", "created /b", "reply 3"]);
}

#[test]
fn a_client_that_leaves_its_events_unread_is_closed() {
    let (_, mut watcher, mut writer) = watcher_and_writer();
    let parent = format!("/{}", "p".repeat(1_000_000));
    writer.ok(create(&parent));
    watcher.ok(add_watch("/", RECURSIVE_WATCH));
    let events = (1..100).find(|_| {
        writer.ok(set(&parent, "", -1));
        watcher.is_closed()
    });
    assert_eq!(events, Some(68));
}
