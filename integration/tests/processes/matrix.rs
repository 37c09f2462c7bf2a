//! Runs a test on each backend. RocksDB takes part if this crate's `rocksdb` feature is on.

use std::net::UdpSocket;

use integration::process::{Backends, Ensemble, Peers, Server, Store};
use zab_storage::LogFormat;

use crate::support::*;

/// Makes tests of functions that take [`Backends`]: one for each transport with each log store.
macro_rules! on_every_backend {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            crate::matrix::on_both_stores!(@ $test, tcp, Tcp);
            crate::matrix::on_both_stores!(@ $test, tls, Tls);
            crate::matrix::on_both_stores!(@ $test, quic, Quic);
        }
    )+};
}

/// The same for tests in which the transport plays no part.
macro_rules! on_both_stores {
    (@ $test:ident, $module:ident, $peers:ident) => {
        mod $module {
            use integration::process::{Backends, Peers, Store};

            #[test]
            fn file() -> crate::support::Outcome {
                super::super::$test(Backends(Peers::$peers, Store::File))
            }

            #[cfg(feature = "rocksdb")]
            #[test]
            fn rocksdb() -> crate::support::Outcome {
                super::super::$test(Backends(Peers::$peers, Store::RocksDb))
            }
        }
    };
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            crate::matrix::on_both_stores!(@ $test, tcp, Tcp);
        }
    )+};
}

pub(crate) use {on_both_stores, on_every_backend};

on_every_backend!(a_write_through_any_server_reaches_all);

fn a_write_through_any_server_reaches_all(backends: Backends) -> Outcome {
    let ensemble = Ensemble::builder().backends(backends).start()?;
    for (round, server) in ensemble.servers().iter().enumerate() {
        assert_runs_on(server, backends)?;
        create_nodes(&mut connect(server)?, round * 100..(round + 1) * 100)?;
    }
    assert_has_nodes(&common_tree(&ensemble)?, 300);
    Ok(())
}

/// Without this, the whole matrix could pass on the default backends.
fn assert_runs_on(server: &Server, Backends(peers, store): Backends) -> Outcome {
    let format = if store == Store::File { LogFormat::File } else { LogFormat::RocksDb };
    assert_eq!(LogFormat::of(server.data_dir().join("zab/log"))?, Some(format));
    assert_eq!(UdpSocket::bind(server.quorum_address()).is_err(), peers == Peers::Quic);
    let settings = success(&mut tool(server, "check"))?;
    let has_secret = settings.lines().any(|line| line.starts_with("zab.clusterSecretFile=/"));
    assert_eq!(has_secret, peers != Peers::Tcp);
    Ok(())
}
