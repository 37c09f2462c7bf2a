//! The client's half of DIGEST-MD5 (RFC 2831).

use md5::{Digest, Md5};

use crate::call::Text;

const REALM: &str = "zk-sasl-md5";
const URI: &str = "zookeeper/zk-sasl-md5";
const CLIENT_NONCE: &str = "differential";

#[derive(Default)]
pub struct Exchange {
    nonce: String,
    /// What a server that knows the password answers.
    confirmation: Option<String>,
}

impl Exchange {
    /// The response to the last challenge.
    pub fn proof(&mut self, user: &str, password: &str) -> Vec<u8> {
        let nonce = &self.nonce;
        let secret = Md5::new()
            .chain_update(Md5::digest(format!("{user}:{REALM}:{password}")))
            .chain_update(format!(":{nonce}:{CLIENT_NONCE}"));
        let secret = hex(&secret.finalize());
        let sign = |method| {
            let request = hex(&Md5::digest(format!("{method}:{URI}")));
            hex(&Md5::digest(format!("{secret}:{nonce}:00000001:{CLIENT_NONCE}:auth:{request}")))
        };
        self.confirmation = Some(format!("rspauth={}", sign("")));
        let response = sign("AUTHENTICATE");
        format!(
            "charset=utf-8,username=\"{user}\",realm=\"{REALM}\",nonce=\"{nonce}\",nc=00000001,\
             cnonce=\"{CLIENT_NONCE}\",digest-uri=\"{URI}\",response={response},qop=auth"
        )
        .into()
    }

    /// Notes a server's token, and takes what is random out of it.
    pub fn normalise(&mut self, token: &mut Text) {
        let text = String::from_utf8_lossy(token.bytes()).into_owned();
        if let Some((nonce, _)) = text.split_once("nonce=\"").and_then(|(_, s)| s.split_once('"')) {
            *token = text.replace(nonce, "NONCE").into();
            self.nonce = nonce.into();
        } else if self.confirmation == Some(text) {
            *token = "rspauth=CORRECT".into();
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
