//! How servers prove to each other who they are, over TLS and QUIC alike.
//!
//! TLS shows that a peer holds a certificate which we trust. In the [`greeting`] that follows, the
//! peer claims an id, and the certificate must be the one for that id.

mod certificates;
mod derived;
pub(crate) mod explain;
pub(crate) mod greeting;
mod secret;

use std::collections::HashMap;
use std::sync::Arc;
use std::{fmt, io};

pub use certificates::{Certificates, KeysError, NamesHost};
use parking_lot::Mutex;
use ring::hkdf;
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::version::TLS13;
use rustls::{CipherSuite, ClientConfig, ServerConfig};
pub use secret::{ClusterSecret, SecretError};
use zab_core::ServerId;

const ALPN: &[u8] = b"zab/1";

/// What a server's identity rests on. Every server of a cluster must use the same kind.
#[derive(Clone, Debug)]
pub enum Keys {
    /// A secret that all the servers share.
    Secret(ClusterSecret),
    /// A certificate of this server's own.
    Certificates(Certificates),
}

/// How far a `TlsTransport` goes along with peers that have no keys.
///
/// Servers that are one value apart can talk, so a running cluster moves from plain TCP to
/// TLS by taking these in order. Until the last, whoever reaches the ports can act as any server.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum PlainText {
    /// Dials in plain text, and accepts either.
    Dialled,
    /// Dials with TLS, and accepts either.
    Accepted,
    /// TLS only.
    #[default]
    Refused,
}

/// A server's identity, for a transport that authenticates. Clones share it, so one that is kept
/// can replace the keys of a running transport.
///
/// ```
/// use zab_core::ServerId;
/// use zab_net::{ClusterSecret, Credentials, Keys};
///
/// let secret = ClusterSecret::generate();
/// let credentials = Credentials::new(ServerId(1), Keys::Secret(secret.clone()))?;
/// for step in secret.rotation() {
///     credentials.replace(Keys::Secret(step))?;
///     // Here, wait until every other server has taken this step too.
/// }
/// # Ok::<(), zab_net::KeysError>(())
/// ```
#[derive(Clone)]
pub struct Credentials {
    id: ServerId,
    current: Arc<Mutex<Arc<Identity>>>,
    hosts: Arc<Mutex<HashMap<ServerId, String>>>,
}

impl Credentials {
    /// The credentials of server `id`. A secret never fails.
    pub fn new(id: ServerId, keys: Keys) -> Result<Self, KeysError> {
        let current = Arc::new(Mutex::new(Arc::new(Identity::new(id, keys)?)));
        Ok(Self { id, current, hosts: Arc::default() })
    }

    /// Uses other keys for connections that open from now on. Open ones stay open, and an error
    /// changes nothing.
    pub fn replace(&self, keys: Keys) -> Result<(), KeysError> {
        *self.current.lock() = Arc::new(Identity::new(self.id, keys)?);
        Ok(())
    }

    /// Says which host the certificate of server `id` must name. Dialling a server does so too.
    ///
    /// Under [`Certificates::dialler_is_named`], a server whose host is unknown is refused. A
    /// secret has no need of hosts.
    pub fn expect(&self, id: ServerId, host: &str) {
        self.hosts.lock().insert(id, host.into());
    }

    /// The server that these are for.
    pub fn id(&self) -> ServerId {
        self.id
    }

    /// The keys with which to dial server `id` at `host`, and the name that it must have.
    pub(crate) fn for_dialling(
        &self,
        id: ServerId,
        host: &str,
    ) -> io::Result<(Arc<Identity>, ServerName<'static>)> {
        self.expect(id, host);
        let identity = self.current();
        let name = if identity.is_derived { derived::name_of(id) } else { host.into() };
        Ok((identity, name.try_into().map_err(io::Error::other)?))
    }

    pub(crate) fn current(&self) -> Arc<Identity> {
        self.current.lock().clone()
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("id", &self.id).finish_non_exhaustive()
    }
}

/// One set of keys, ready for handshakes.
pub(crate) struct Identity {
    pub client: Arc<ClientConfig>,
    pub server: Arc<ServerConfig>,
    certificates: Certificates,
    /// Whether certificates name ids, rather than hosts.
    is_derived: bool,
}

impl Identity {
    fn new(id: ServerId, keys: Keys) -> Result<Self, KeysError> {
        let (certificates, is_derived) = match keys {
            Keys::Secret(secret) => (derived::certificates(&secret, id)?, true),
            Keys::Certificates(certificates) => (certificates, false),
        };
        let Certificates { own, listeners, diallers, mut cipher_suites, .. } = certificates.clone();
        if !(diallers.offer_client_auth() && diallers.client_auth_mandatory()) {
            return Err(KeysError::CertificateOptional);
        }
        cipher_suites.retain(|it| it.tls13().is_some());
        // The fastest first.
        cipher_suites.sort_by_key(|it| it.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
        let provider = Arc::new(CryptoProvider { cipher_suites, ..ring_provider() });
        let own = Arc::new(SingleCertAndKey::from(own));

        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(listeners)
            .with_client_cert_resolver(own.clone());
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(diallers)
            .with_cert_resolver(own);
        (client.alpn_protocols, server.alpn_protocols) = (vec![ALPN.into()], vec![ALPN.into()]);
        client.enable_sni = false;
        // A resumed session shows no certificate, so it could outlive a withdrawn key.
        (client.resumption, server.send_tls13_tickets) = (Resumption::disabled(), 0);
        Ok(Self { client: client.into(), server: server.into(), certificates, is_derived })
    }

    /// A key that no stranger can guess, and that is the same after a restart.
    #[cfg(feature = "quic")]
    pub fn lasting_key(&self, purpose: &str) -> [u8; 32] {
        derive(&self.certificates.lasting_secret, purpose)
    }
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, as the README says")]
fn ring_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// HKDF with SHA-256.
fn derive(secret: &[u8], purpose: &str) -> [u8; 32] {
    let mut key = [0; 32];
    let extracted = hkdf::Salt::new(hkdf::HKDF_SHA256, b"zab 1").extract(secret);
    let filled =
        extracted.expand(&[purpose.as_bytes()], hkdf::HKDF_SHA256).map(|it| it.fill(&mut key));
    filled.flatten().expect("the key is as long as the hash");
    key
}
