//! The first bytes inside a TLS or QUIC connection, which tie each end's certificate to an id.
//!
//! ```text
//! dialler:  verdict:u8 id:u64    (little-endian)
//! listener: verdict:u8
//! ```
//!
//! Each end gives its verdict on the other's certificate, so that both can log a refusal. The
//! version is in the name of the application protocol that TLS has agreed on.

use std::io;

use rustls::pki_types::CertificateDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use zab_core::{ByteStream, ServerId};

use super::{Credentials, NamesHost, derived, explain};

const WELCOME: u8 = 0;
const WRONG_NAME: u8 = 1;
const UNKNOWN_SERVER: u8 = 2;

struct Refusal {
    verdict: u8,
    why: String,
}

/// As the dialler, which meant to reach `peer` and was shown `chain`.
pub(crate) async fn offer(
    credentials: &Credentials,
    stream: &mut impl ByteStream,
    chain: &[CertificateDer<'_>],
    peer: ServerId,
) -> io::Result<()> {
    let rule = credentials.current().certificates.listener_is_named;
    say(stream, judge(credentials, rule, chain, peer), &credentials.id.0.to_le_bytes()).await?;
    heed(stream.read_u8().await?, credentials.id)
}

/// As the listener, which was shown `chain`. Returns who the dialler has proved to be.
pub(crate) async fn answer(
    credentials: &Credentials,
    stream: &mut impl ByteStream,
    chain: &[CertificateDer<'_>],
) -> io::Result<ServerId> {
    let (verdict, peer) = (stream.read_u8().await?, ServerId(stream.read_u64_le().await?));
    heed(verdict, credentials.id)?;
    let rule = credentials.current().certificates.dialler_is_named;
    say(stream, judge(credentials, rule, chain, peer), &[]).await?;
    Ok(peer)
}

fn judge(
    credentials: &Credentials,
    rule: Option<NamesHost>,
    chain: &[CertificateDer<'_>],
    peer: ServerId,
) -> Result<(), Refusal> {
    let Some(rule) = rule else { return Ok(()) };
    let names = |name: &str| chain.first().is_some_and(|it| rule(it, name));
    let host = credentials.hosts.lock().get(&peer).cloned();
    let (verdict, why) = match (credentials.current().is_derived, host) {
        (true, _) if names(&derived::name_of(peer)) => return Ok(()),
        (true, _) => (WRONG_NAME, format!("its certificate is not that of server {peer}")),
        (false, Some(host)) if names(&host) => return Ok(()),
        (false, Some(host)) => {
            let why = format!("its certificate does not name {host:?}, the host of server {peer}");
            (WRONG_NAME, why)
        }
        (false, None) => {
            (UNKNOWN_SERVER, format!("it claims to be server {peer}, whose host is not known here"))
        }
    };
    Err(Refusal { verdict, why })
}

async fn say(
    stream: &mut impl ByteStream,
    judgement: Result<(), Refusal>,
    rest: &[u8],
) -> io::Result<()> {
    let verdict = judgement.as_ref().map_or_else(|refusal| refusal.verdict, |()| WELCOME);
    let sent = stream.write_all(&[&[verdict], rest].concat()).await.and(stream.flush().await);
    judgement.map_err(|refusal| explain::refusal(refusal.why))?;
    sent
}

fn heed(verdict: u8, me: ServerId) -> io::Result<()> {
    let why = match verdict {
        WELCOME => return Ok(()),
        UNKNOWN_SERVER => {
            format!("it knows no host for server {me} to check our certificate against")
        }
        _ => format!(
            "it expected another certificate than that of this server, {me}; check that the two \
             agree on the servers' addresses, and that each certificate names its server's host"
        ),
    };
    Err(explain::refusal(why))
}
