//! The server's side of SASL DIGEST-MD5 (RFC 2831), with no protection of later traffic.

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

use crate::secret::Secret;

/// ZooKeeper's stand-in for a host name.
const REALM: &str = "zk-sasl-md5";
const URI: &str = "zookeeper/zk-sasl-md5";
/// The RFC's limit.
const MAX_RESPONSE_BYTES: usize = 4096;
/// A nonce is used once.
const NONCE_COUNT: &str = "00000001";

/// What starts an exchange.
pub fn challenge(nonce: &str) -> String {
    format!(r#"realm="{REALM}",nonce="{nonce}",charset=utf-8,algorithm=md5-sess"#)
}

/// The user whose password a response proves, and the token that proves that we know it too.
pub fn verify<'a>(
    response: &[u8],
    nonce: &str,
    users: &'a BTreeMap<String, Secret>,
) -> Option<(&'a str, String)> {
    let directives = Directives::parse(response)?;
    let is = |name, expected: &str| directives.get(name) == Some(expected.as_bytes());
    let (realm, uri) = (directives.get("realm").unwrap_or_default(), directives.get("digest-uri")?);
    let is_for_us = is("nonce", nonce)
        && is("nc", NONCE_COUNT)
        && (realm.is_empty() || is("realm", REALM))
        && (directives.get("qop").is_none() || is("qop", "auth"))
        && uri.eq_ignore_ascii_case(URI.as_bytes());
    let name = match directives.get("charset") {
        Some(_) => str::from_utf8(directives.get("username")?).ok()?.to_owned(),
        None => directives.get("username")?.iter().copied().map(char::from).collect(),
    };

    // An unknown user costs the same work as a wrong password.
    let user = users.get_key_value(&name);
    let password = user.map_or("", |(_, password)| password.reveal());
    let secret = md5(&[&latin1_if_possible(&name), realm, &latin1_if_possible(password)]);
    let (nonce, client_nonce) = (nonce.as_bytes(), directives.get("cnonce")?);
    let mut session = vec![&secret[..], nonce, client_nonce];
    // It enters the hash, but a user can act only as itself.
    session.extend(directives.get("authzid"));
    let session = hex::encode(md5(&session));
    let proof = |method: &[u8]| {
        let (count, request) = (NONCE_COUNT.as_bytes(), hex::encode(md5(&[method, uri])));
        let (session, request) = (session.as_bytes(), request.as_bytes());
        hex::encode(md5(&[session, nonce, count, client_nonce, b"auth", request]))
    };
    let is_right = proof(b"AUTHENTICATE").as_bytes().ct_eq(directives.get("response")?);
    let (name, _) = user.filter(|_| is_right.into()).filter(|_| is_for_us)?;
    Some((name, format!("rspauth={}", proof(b""))))
}

/// The hash of the parts, with colons between them.
fn md5(parts: &[&[u8]]) -> [u8; 16] {
    Md5::digest(parts.join(&b':')).into()
}

/// The RFC hashes names and passwords so, for the sake of HTTP's digests.
fn latin1_if_possible(text: &str) -> Vec<u8> {
    text.chars().map(u8::try_from).collect::<Result<_, _>>().unwrap_or_else(|_| text.into())
}

/// `name=value` or `name="value"`, between commas.
struct Directives(BTreeMap<Vec<u8>, Vec<u8>>);

impl Directives {
    fn parse(text: &[u8]) -> Option<Self> {
        let mut rest = Some(text).filter(|text| text.len() <= MAX_RESPONSE_BYTES)?;
        let is_separator = |byte: &u8| *byte == b',' || byte.is_ascii_whitespace();
        let mut directives = BTreeMap::new();
        while let Some(start) = rest.iter().position(|byte| !is_separator(byte)) {
            let equals = rest.iter().position(|&byte| byte == b'=')?;
            let name = rest[start..equals].trim_ascii().to_ascii_lowercase();
            let mut bytes = rest[equals + 1..].trim_ascii_start().iter();
            let value = match bytes.as_slice().first() {
                Some(b'"') => unquote(&mut bytes)?,
                _ => bytes.by_ref().take_while(|byte| !is_separator(byte)).copied().collect(),
            };
            if directives.insert(name, value).is_some() {
                return None;
            }
            rest = bytes.as_slice();
        }
        Some(Self(directives))
    }

    fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name.as_bytes()).map(Vec::as_slice)
    }
}

fn unquote(bytes: &mut std::slice::Iter<'_, u8>) -> Option<Vec<u8>> {
    let (_opening_quote, mut value) = (bytes.next(), Vec::new());
    loop {
        match bytes.next()? {
            b'"' => return Some(value),
            b'\\' => value.push(*bytes.next()?),
            &byte => value.push(byte),
        }
    }
}
