//! Peers that authenticate, on TCP with TLS and on QUIC.

mod changing_keys;
mod refusals;
mod set_up;
mod stores;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use integration::process::{Ensemble, Server, zab_server_binary};

use crate::support::{NO_HASTY_ELECTIONS, Outcome, configure, success};

/// Makes two tests of each function that takes a value of `zab.transport`.
macro_rules! on_tls_and_quic {
    ($($(#[$mark:meta])* $test:ident),*) => {$(
        mod $test {
            #[test]
            $(#[$mark])*
            fn on_tls() -> super::Outcome {
                super::$test("tcp")
            }

            #[test]
            $(#[$mark])*
            fn on_quic() -> super::Outcome {
                super::$test("quic")
            }
        }
    )*};
}
use on_tls_and_quic;

fn prepare(transport: &str) -> Outcome<Ensemble> {
    let transport = format!("zab.transport={transport}");
    Ok(Ensemble::builder().config(&transport).config(NO_HASTY_ELECTIONS).prepare()?)
}

fn keygen(file: &Path) -> Command {
    let mut command = Command::new(zab_server_binary());
    command.arg("keygen").arg(file);
    command
}

fn new_secret(ensemble: &Ensemble, name: &str) -> Outcome<PathBuf> {
    let file = ensemble.dir().join(name);
    success(&mut keygen(&file))?;
    Ok(file)
}

/// Each server has a copy of its own of its secret or key store.
fn keys_of(server: &Server) -> PathBuf {
    server.config_path().with_file_name("keys")
}

/// As an operator should: the server never sees half a file.
fn install(server: &Server, keys: &Path) -> Outcome {
    let next = keys_of(server).with_extension("next");
    fs::copy(keys, &next)?;
    Ok(fs::rename(next, keys_of(server))?)
}

fn give_secret(server: &Server, secret: &Path) -> Outcome {
    install(server, secret)?;
    configure(server, &format!("zab.clusterSecretFile={}", keys_of(server).display()))
}

/// Three running servers, and the file of the secret that they share.
fn start_with_secret(transport: &str) -> Outcome<(Ensemble, PathBuf)> {
    let mut ensemble = prepare(transport)?;
    let secret = new_secret(&ensemble, "secret")?;
    ensemble.servers().iter().try_for_each(|server| give_secret(server, &secret))?;
    ensemble.start_all()?;
    Ok((ensemble, secret))
}

fn remove_setting(server: &Server, key: &str) -> Outcome {
    let text = fs::read_to_string(server.config_path())?;
    let kept = text.split_inclusive('\n').filter(|line| !line.starts_with(key));
    Ok(fs::write(server.config_path(), String::from_iter(kept))?)
}

/// It rises with every election.
fn epoch(server: &Server) -> Outcome<i64> {
    Ok(crate::support::connect(server)?.set_data("/", b"")?.mzxid >> 32)
}
