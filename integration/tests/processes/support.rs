//! Steps and checks that several topics share.

use std::fs;
use std::ops::Range;

use integration::client::{Client, CreateMode, Request, Tree};
use integration::process::{Ensemble, Server};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// For tests that count on one leader throughout, however busy the machine is.
pub const NO_HASTY_ELECTIONS: &str = "zab.peerTimeoutMs=8000";

pub fn connect(server: &Server) -> Outcome<Client> {
    Ok(Client::connect(server.client_address())?)
}

/// Creates `/n<number>` for each number, pipelined.
pub fn create_nodes(client: &mut Client, numbers: Range<usize>) -> Outcome {
    for number in numbers.clone() {
        client.send(&Request::create(&format!("/n{number}"), b"data", CreateMode::Persistent))?;
    }
    for _ in numbers {
        client.receive()?.body()?;
    }
    Ok(())
}

/// Checks that the tree has what [`create_nodes`] makes of `0..count`.
#[track_caller]
pub fn assert_has_nodes(tree: &Tree, count: usize) {
    for path in (0..count).map(|number| format!("/n{number}")) {
        assert_eq!(tree.get(&path).map(|(data, _)| &data[..]), Some(&b"data"[..]), "{path}");
    }
}

/// The tree that every server holds. Panics if one differs in a node, its data or its stat.
pub fn common_tree(ensemble: &Ensemble) -> Outcome<Tree> {
    let first = connect(&ensemble[1])?.walk("/")?;
    for server in &ensemble.servers()[1..] {
        let other = connect(server)?.walk("/")?;
        for path in first.keys().chain(other.keys()) {
            assert_eq!(first.get(path), other.get(path), "{path} on 1 and on {}", server.id());
        }
    }
    Ok(first)
}

/// A series that has not been recorded yet counts as zero.
pub fn metric(server: &Server, series: &str) -> f64 {
    server.metrics().expect("the admin port answers").get(series).unwrap_or(0.0)
}

/// Adds a line to one server's `zoo.cfg`, where it overrides any earlier one.
pub fn configure(server: &Server, line: &str) -> Outcome {
    let text = fs::read_to_string(server.config_path())?;
    Ok(fs::write(server.config_path(), format!("{text}{line}\n"))?)
}

#[track_caller]
pub fn assert_mentions(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}
