//! Starting the servers, with the same settings on both sides.

use std::fs;

use integration::process::{Builder, Ensemble, Program};
use tempfile::NamedTempFile;

use crate::inputs::SUPER_DIGEST;
use crate::side::Side;

#[derive(Clone, Copy, Debug)]
pub enum Settings {
    Default,
    /// TTL nodes, hard quotas, SASL and reconfig are switched on.
    Everything,
}

const JAAS: &str = r#"Server {
    org.apache.zookeeper.server.auth.DigestLoginModule required
    user_alice="secret"
    user_super="secret";
};
"#;

/// No session expires, no leader changes and no node is reaped, however busy the machine is.
/// ZooKeeper's cache of replies is off, since it serves a quota's usage stale.
const TIMELESS: &str = "\
minSessionTimeout=3600000
maxSessionTimeout=7200000
zab.peerTimeoutMs=9000
maxResponseCacheSize=0";

const EVERYTHING: &str = "\
extendedTypesEnabled=true
enforceQuota=true
reconfigEnabled=true
authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider";

pub struct Setup {
    builder: Builder,
    is_zookeeper: bool,
    _jaas: NamedTempFile,
}

impl Setup {
    /// A standalone `zab-server`.
    pub fn ours(settings: Settings) -> Self {
        let jaas = NamedTempFile::new().unwrap();
        let mut builder = Ensemble::builder()
            .voters(1)
            .config(TIMELESS)
            .config(&format!("DigestAuthenticationProvider.superDigest={SUPER_DIGEST}"))
            .property("znode.container.checkIntervalMs", &i32::MAX.to_string());
        if let Settings::Everything = settings {
            fs::write(&jaas, JAAS).unwrap();

            builder = builder
                .config(EVERYTHING)
                .property("java.security.auth.login.config", jaas.path().to_str().unwrap());
        }
        Self { builder, is_zookeeper: false, _jaas: jaas }
    }

    /// A standalone ZooKeeper.
    pub fn zookeeper(settings: Settings) -> Self {
        Self { is_zookeeper: true, ..Self::ours(settings) }.with(|builder| {
            builder
                .program(Program::ZooKeeper)
                // The optimising compiler costs a short run more than it saves.
                .java_option("-XX:TieredStopAtLevel=1")
                // It would log a stack trace for every malformed request.
                .property("org.slf4j.simpleLogger.defaultLogLevel", "off")
        })
    }

    pub fn with(self, change: impl FnOnce(Builder) -> Builder) -> Self {
        Self { builder: change(self.builder), ..self }
    }

    pub fn start(self) -> Side {
        Side::new(self.builder.start().unwrap(), self.is_zookeeper)
    }
}
