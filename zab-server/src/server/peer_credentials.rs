//! This server's credentials among its peers, kept in step with their files.

use tokio::runtime::Handle;
use tracing::{info, warn};
use zab_net::{ClusterSecret, Credentials, Keys};

use crate::config::{ConfigError, Ensemble, PeerKeys};
use crate::tls;

/// They follow the files for as long as `runtime` runs.
pub(super) fn load(
    ensemble: &Ensemble,
    source: &PeerKeys,
    runtime: &Handle,
) -> Result<Credentials, ConfigError> {
    let source = source.clone();
    let mut loaded = tls::watch_files(source.files(), move || source.load())?;
    let keys = loaded.borrow_and_update().clone();
    let credentials = Credentials::new(ensemble.id, keys.clone()).map_err(|error| ConfigError {
        subject: "the peers' keys".into(),
        problem: error.to_string(),
    })?;
    announce(&keys);
    for (id, line) in &ensemble.servers {
        credentials.expect(*id, &line.address.host);
    }

    let running = credentials.clone();
    runtime.spawn(async move {
        while loaded.changed().await.is_ok() {
            let keys = loaded.borrow_and_update().clone();
            match running.replace(keys.clone()) {
                Ok(()) => announce(&keys),
                Err(error) => warn!("keeping the peers' keys loaded earlier: {error}"),
            }
        }
    });
    Ok(credentials)
}

/// An operator who rotates keys waits for this line.
fn announce(keys: &Keys) {
    match keys {
        Keys::Secret(secret) if *secret == ClusterSecret::well_known() => {}
        Keys::Secret(secret) => info!("peers authenticate by a secret that {secret}"),
        Keys::Certificates(certificates) => {
            let own = certificates.own.cert.first().and_then(|it| tls::subject(it));
            info!(
                "peers authenticate by certificate, this server as {:?}",
                own.unwrap_or_default()
            );
        }
    }
}
