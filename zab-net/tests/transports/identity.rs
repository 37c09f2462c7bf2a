//! Who is let in. Each test runs on TLS and on QUIC.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use zab_core::ServerId;
use zab_net::rustls::crypto::ring::cipher_suite::TLS13_AES_256_GCM_SHA384;
use zab_net::rustls::server::NoClientAuth;
use zab_net::{Certificates, ClusterSecret, Credentials, Keys, KeysError, QuicTransport};

use crate::support::{Server, any_ports, holder, quic, tls};

#[derive(Clone, Copy)]
enum Kind {
    Tls,
    Quic,
}

const KINDS: [Kind; 2] = [Kind::Tls, Kind::Quic];

impl Kind {
    async fn start(self, credentials: &Credentials) -> Server {
        match self {
            Self::Tls => Server::new(credentials.id(), tls(credentials.clone()).await),
            Self::Quic => Server::new(credentials.id(), quic(credentials.clone()).await),
        }
    }
}

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn sign(&self, params: &CertificateParams) -> Certificates {
        let key = KeyPair::generate().unwrap();
        let chain = vec![params.signed_by(&key, &self.0).unwrap().into()];
        let key = key.serialize_der().try_into().unwrap();
        Certificates::new(chain, key, [self.0.der().clone()]).unwrap()
    }

    fn issue(&self, host: &str) -> Certificates {
        self.sign(&CertificateParams::new([host.into()]).unwrap())
    }
}

/// Server 1 is on `one.example`, and server 3 on `three.example`.
fn certified(id: u64, certificates: Certificates) -> Credentials {
    let credentials = Credentials::new(ServerId(id), Keys::Certificates(certificates)).unwrap();
    credentials.expect(ServerId(1), "one.example");
    credentials.expect(ServerId(3), "three.example");
    credentials
}

#[tokio::test]
async fn only_holders_of_the_secret_connect() {
    for kind in KINDS {
        let secret = ClusterSecret::generate();
        let one = kind.start(&holder(1, &secret)).await;
        let two = kind.start(&holder(2, &secret)).await;
        let stranger = kind.start(&holder(3, &ClusterSecret::generate())).await;

        stranger.assert_is_refused(&two, "its certificate is not trusted").await;
        two.assert_is_refused(&stranger, "its certificate is not trusted").await;
        let (dialled, accepted) = one.connect(&two).await.unwrap();
        assert_eq!((dialled.authenticated, accepted.authenticated), (Some(two.id), Some(one.id)));
    }
}

#[tokio::test]
async fn a_holder_at_another_servers_address_is_not_taken_for_it() {
    for kind in KINDS {
        let secret = ClusterSecret::generate();
        let one = kind.start(&holder(1, &secret)).await;
        let misplaced = Server { id: ServerId(2), ..kind.start(&holder(3, &secret)).await };
        one.assert_is_refused(&misplaced, "not that of the server that was dialled").await;
    }
}

#[tokio::test]
async fn a_rotation_keeps_connections_and_ends_the_old_key() {
    for kind in KINDS {
        let old = ClusterSecret::generate();
        let credentials = [holder(1, &old), holder(2, &old)];
        let (one, two) = (kind.start(&credentials[0]).await, kind.start(&credentials[1]).await);
        let left_behind = holder(3, &old);
        let three = kind.start(&left_behind).await;
        let (mut dialled, mut accepted) = one.connect(&two).await.unwrap();
        three.connect(&two).await.unwrap();

        let steps = old.rotation();
        for step in &steps {
            for server in &credentials {
                server.replace(Keys::Secret(step.clone())).unwrap();
                one.connect(&two).await.unwrap();
                two.connect(&one).await.unwrap();
            }
        }
        dialled.stream.write_u8(7).await.and(dialled.stream.flush().await).unwrap();
        assert_eq!(accepted.stream.read_u8().await.unwrap(), 7);

        // It accepts the new key, so it is the listener that must refuse the old one.
        left_behind.replace(Keys::Secret(steps[0].clone())).unwrap();
        three.assert_is_refused(&two, "it says that our certificate is not trusted").await;
    }
}

#[tokio::test]
async fn a_certificate_must_name_the_host_of_the_id_that_it_claims() {
    for kind in KINDS {
        let authority = Authority::new("ours");
        let two = kind.start(&certified(2, authority.issue("localhost"))).await;
        let start = async |id, host| kind.start(&certified(id, authority.issue(host))).await;

        let one = start(1, "one.example").await;
        assert_eq!(one.connect(&two).await.unwrap().1.authenticated, Some(one.id));
        start(1, "three.example").await.assert_is_refused(&two, "expected another").await;
        start(4, "one.example").await.assert_is_refused(&two, "knows no host for server 4").await;
        two.assert_is_refused(&one, "not that of the server that was dialled").await;
    }
}

#[tokio::test]
async fn dialling_a_newcomer_makes_its_host_known() {
    for kind in KINDS {
        let authority = Authority::new("ours");
        let member = kind.start(&certified(2, authority.issue("localhost"))).await;
        let newcomer = kind.start(&certified(4, authority.issue("localhost"))).await;
        newcomer.assert_is_refused(&member, "knows no host").await;
        member.connect(&newcomer).await.unwrap();
        newcomer.connect(&member).await.unwrap();
    }
}

#[tokio::test]
async fn a_foreign_or_expired_certificate_is_refused() {
    for kind in KINDS {
        let authority = Authority::new("ours");
        let two = kind.start(&certified(2, authority.issue("localhost"))).await;
        let mut expired = CertificateParams::new(["one.example".into()]).unwrap();
        expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
        for (own, why) in [
            (Authority::new("theirs").issue("one.example").own, "our certificate is not trusted"),
            (authority.sign(&expired).own, "our certificate has expired"),
        ] {
            let certificates = Certificates { own, ..authority.issue("one.example") };
            kind.start(&certified(1, certificates)).await.assert_is_refused(&two, why).await;
        }
    }
}

#[tokio::test]
async fn cipher_suites_that_quic_cannot_use_are_an_error_and_work_on_tls() {
    let authority = Authority::new("ours");
    let cipher_suites = vec![TLS13_AES_256_GCM_SHA384];
    let strict = Certificates { cipher_suites, ..authority.issue("one.example") };
    let error = QuicTransport::bind(&any_ports(), certified(1, strict.clone())).await.unwrap_err();
    assert!(error.to_string().contains("QUIC needs the cipher suite"), "{error}");

    for kind in KINDS {
        let credentials = certified(1, authority.issue("one.example"));
        let one = kind.start(&credentials).await;
        let two = kind.start(&certified(2, authority.issue("localhost"))).await;
        credentials.replace(Keys::Certificates(strict.clone())).unwrap();
        match kind {
            Kind::Tls => drop(one.connect(&two).await.unwrap()),
            Kind::Quic => one.assert_is_refused(&two, "QUIC needs the cipher suite").await,
        }
    }
}

#[test]
fn a_verifier_that_asks_for_no_certificate_is_not_accepted() {
    let diallers = std::sync::Arc::new(NoClientAuth);
    let lax = Certificates { diallers, ..Authority::new("ours").issue("localhost") };
    let outcome = Credentials::new(ServerId(1), Keys::Certificates(lax));
    assert!(matches!(outcome, Err(KeysError::CertificateOptional)));
}
