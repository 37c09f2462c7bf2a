//! How peers talk, and how they know each other.

use std::path::PathBuf;

use zab_core::PeerAddress;
use zab_net::PlainText;

use super::endpoint::is_loopback;
use super::properties::Properties;
use super::setting::Setting;
use super::{ConfigError, Endpoint, read_backend, tls};
use crate::backends::{TRANSPORTS, TransportKind};
use crate::tls::{ClientAuth, TlsSettings, Version};

const SECRET_FILE: &str = "zab.clusterSecretFile";
const STORES: &str = "ssl.quorum.";

/// The rules for peer ports, whether their address is in the file or remembered from an earlier one.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct PeerPolicy {
    /// `zab.transport`.
    pub transport: TransportKind,
    /// `quorumListenOnAllIPs`.
    pub listens_everywhere: bool,
    /// `zab.peerSecurity=none`.
    pub trusts_network: bool,
    /// What peers authenticate with. Without it, they talk in plain text.
    pub keys: Option<PeerKeys>,
    /// `portUnification`, with `sslQuorum`.
    pub plain_text: PlainText,
}

/// Where the keys are by which peers know each other.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum PeerKeys {
    /// `zab.clusterSecretFile`.
    SecretFile(PathBuf),
    /// The stores under `ssl.quorum.`.
    Stores(TlsSettings),
    /// QUIC has been given none. That is safe only on loopback.
    WellKnown,
}

impl PeerPolicy {
    pub(super) fn read(properties: &mut Properties) -> Result<Self, ConfigError> {
        let transport = read_backend(properties, "zab.transport", ["tcp", "quic"], TRANSPORTS)?;
        let opt_out = properties.get("zab.peerSecurity", |it| it.choice(&[("none", ())]))?;
        let wants_tls = properties.get("sslQuorum", Setting::boolean)? == Some(true);
        let is_unified =
            properties.get("portUnification", |setting| match setting.boolean()? {
                true if !transport.has_plain_text() => {
                    Err(setting.error("QUIC has no plain text to accept; remove the setting"))
                }
                is_unified => Ok(is_unified),
            })?;
        let plain_text = match (is_unified == Some(true), wants_tls) {
            (false, _) => PlainText::Refused,
            (true, true) => PlainText::Accepted,
            (true, false) => PlainText::Dialled,
        };
        if plain_text != PlainText::Refused {
            let warning = "portUnification=true lets in peers that do not authenticate; remove it \
                           once every server runs with sslQuorum=true";
            properties.warnings.push(warning.into());
        }
        let keys = read_keys(properties, wants_tls || plain_text != PlainText::Refused)?;
        Ok(Self {
            transport,
            listens_everywhere: properties.get_or(
                "quorumListenOnAllIPs",
                false,
                Setting::boolean,
            )?,
            trusts_network: opt_out.is_some(),
            keys: keys.or((!transport.has_plain_text()).then_some(PeerKeys::WellKnown)),
            plain_text,
        })
    }

    /// Where a server with this address listens, if it may. An error names `source`.
    pub fn ports_for(
        &self,
        address: &PeerAddress,
        source: impl ToString,
    ) -> Result<PeerAddress, ConfigError> {
        const GIVE_KEYS: &str = "run `zab-server keygen cluster.secret` once, copy that file to \
                                 every server and name it in zab.clusterSecretFile";
        const OPT_OUT: &str = "if the network is trusted, set zab.peerSecurity=none";

        let mut address = address.clone();
        if self.listens_everywhere {
            address.host = Endpoint::ANY_HOST.into();
        }
        let fix = match &self.keys {
            _ if is_loopback(&address.host) => return Ok(address),
            Some(PeerKeys::WellKnown) => format!("{GIVE_KEYS}; QUIC cannot opt out"),
            _ if self.trusts_network => return Ok(address),
            Some(_) if self.plain_text == PlainText::Refused => return Ok(address),
            Some(_) => format!(
                "remove portUnification once every server has sslQuorum=true, or, {OPT_OUT}"
            ),
            None => format!("{GIVE_KEYS}, or, {OPT_OUT}"),
        };
        let problem = format!(
            "the peer ports would listen on {}, and peers need not authenticate, so whoever \
             reaches them can change any data; {fix}",
            address.host
        );
        Err(ConfigError::new(source, problem))
    }
}

/// A secret is used whenever it is given. The stores may be meant for HTTPS alone.
fn read_keys(
    properties: &mut Properties,
    needs_keys: bool,
) -> Result<Option<PeerKeys>, ConfigError> {
    let secret = properties.get(SECRET_FILE, Setting::path)?;
    let key_store = format!("{STORES}keyStore.location");
    match (secret, needs_keys, properties.has(&key_store)) {
        (secret, false, _) | (secret @ Some(_), true, false) => {
            Ok(secret.map(PeerKeys::SecretFile))
        }
        (None, true, true) => Ok(Some(PeerKeys::Stores(read_stores(properties)?))),
        (Some(_), true, true) => Err(properties
            .error(format!("{SECRET_FILE} and {key_store} both give the peers keys; remove one"))),
        (None, true, false) => Err(properties.error(format!(
            "sslQuorum and portUnification need keys; set {key_store} and \
             {STORES}trustStore.location, or {SECRET_FILE}"
        ))),
    }
}

/// Where ZooKeeper's settings ask for less than peers always do, the stricter rule holds.
fn read_stores(properties: &mut Properties) -> Result<TlsSettings, ConfigError> {
    let mut settings = tls::read(properties, STORES, true)?;
    if settings.trust_store.is_none() {
        let key = format!("{STORES}trustStore.location");
        return Err(properties.missing(&key, "/etc/zookeeper/truststore.p12"));
    }
    if std::mem::replace(&mut settings.client_auth, ClientAuth::Need) != ClientAuth::Need {
        properties
            .warnings
            .push(format!("{STORES}clientAuth has no effect; peers always show a certificate"));
    }
    let of_tls13 = crate::tls::cipher_suites().filter(|(_, version)| *version == Version::Tls13);
    let of_tls13 = Vec::from_iter(of_tls13.map(|(name, _)| name));
    settings.cipher_suites.retain(|name| of_tls13.contains(name));
    if settings.cipher_suites.is_empty() {
        properties
            .warnings
            .push(format!("{STORES}* asks for TLS 1.2, but peers always use TLS 1.3"));
        settings.cipher_suites = of_tls13;
    }
    settings.versions = vec![Version::Tls13];
    properties.show(&format!("{STORES}clientAuth"), "need");
    properties.show(&format!("{STORES}enabledProtocols"), Version::Tls13.name());
    properties.show(&format!("{STORES}ciphersuites"), settings.cipher_suites.join(","));
    Ok(settings)
}
